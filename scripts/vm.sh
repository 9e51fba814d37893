#!/usr/bin/env bash
# Boots Linux in QEMU with `mgm serve` as its InfiniBand card. See docs/vm.md.
set -euo pipefail
shopt -s inherit_errexit

usage() {
    cat <<END
Usage: scripts/vm.sh [OPTION]... [-- OPTION OF mgm serve...]

Boots Linux with the emulated card, and runs a command in it: by default, two QPs on one group.
QEMU and the guest are unpacked from Debian's packages into target/vm. Nothing is installed.

  --run COMMAND    run this shell command in the guest
  --shell          give a shell in the guest instead
  --add FILE       put a program, script or data in the guest's /usr/local/bin; FILE.c is compiled
  --out DIR        save here the files that the command makes, guest.log and card.log
  --linux VERSION  Debian's kernel 6.12 (the default) or 6.1
  --kernel FILE    boot this x86-64 kernel instead
  --module FILE    load this ib_core.ko, ib_uverbs.ko or ib_mthca.ko; others go to /modules
  --timeout N      stop the guest after N seconds (default 300; 0 for never)

Exit status: 0 all is well, 1 the command failed or the judge found an error, 2 the guest did not run.
Environment: MGM names a built mgm; DEBIAN_MIRROR a mirror, where apt knows none.
END
}

say() { echo "vm.sh: $*" >&2; }
die() { say "$@" && exit 2; }
need() { for tool; do command -v "$tool" >/dev/null || die "$tool is needed, and is not installed"; done; }

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=$root/target/vm
# shellcheck source=scripts/vm-fetch.sh
source "$root/scripts/vm-fetch.sh"
# shellcheck source=scripts/vm-guest.sh
source "$root/scripts/vm-guest.sh"

job=two-qps interactive='' out='' linux=6.12 kernel='' timeout=300 additions=() modules=()
while (($#)); do
    case $1 in
    -h | --help) usage && exit ;;
    --) shift && break ;;
    --shell) job=sh interactive=yes timeout=0 && shift && continue ;;
    --add | --kernel | --module) [[ -f ${2:-} ]] || die "$1 needs a file, and '${2:-}' is none" ;;&
    --run | --out | --linux | --timeout) (($# > 1)) || die "$1 needs a value" ;;&
    --run) job=$2 ;;
    --add) additions+=("$2") ;;
    --out) out=$2 ;;
    --linux) linux=$2 ;;
    --kernel) kernel=$2 ;;
    --module) modules+=("$2") ;;
    --timeout) timeout=$2 ;;
    *) die "there is no option '$1'; see --help, and put those of mgm serve after --" ;;
    esac
    shift 2
done
[[ $timeout =~ ^[0-9]+$ ]] || die "--timeout takes whole seconds, not '$timeout'"
case $linux in
6.12) suite=trixie ;;
6.1) suite=bookworm ;;
*) die "--linux takes 6.12 or 6.1; boot any other with --kernel" ;;
esac
[[ $(uname -sm) == "Linux x86_64" ]] || die "this script needs Linux on x86-64"
need cc xz flock

scratch=$(mktemp -d)
children=()
finish() {
    kill "${children[@]}" 2>/dev/null || true
    wait
    rm -rf "$scratch"
}
trap finish EXIT
trap 'exit 2' ERR INT TERM
logs=${out:-$scratch}
mkdir -p "$cache" "$logs"

# Sets `qemu` to the command of a QEMU that has vfio-user.
choose_qemu() {
    qemu=(qemu-system-x86_64)
    [[ $("${qemu[@]}" -device help 2>/dev/null) == *vfio-user-pci* ]] && return
    fetch qemu unpack_packages trixie-backports qemu-system-x86
    local usr=$cache/qemu/usr libraries=$cache/qemu/usr/lib/x86_64-linux-gnu
    qemu=(env "QEMU_MODULE_DIR=$libraries/qemu" "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries"
        "$usr/bin/qemu-system-x86_64" -L "$usr/share/qemu" -L "$usr/share/seabios")
}

# relay NAME: saves what comes in as NAME.log, and shows it in whole lines with the name in front.
relay() {
    trap '' INT
    sed -u 's/\r$//' | tee -p "$logs/$1.log" | sed -u "s/^/$(printf %-5s "$1") | /"
}

start_card() {
    mkfifo "$scratch/card"
    relay card <"$scratch/card" &
    "$MGM" serve --socket "$scratch/socket" "$@" >"$scratch/card" &
    card=$! && children+=("$card")
    until [[ -S $scratch/socket ]]; do
        kill -0 "$card" 2>/dev/null || exit 2
        sleep 0.05
    done
}

run_guest() {
    # The probe gives its first interrupt 100 ms. Waiting for each write to finish means that the
    # interrupt is on its way before the guest starts to count, however busy this machine is.
    local device='{"driver":"vfio-user-pci","x-no-posted-writes":true,"x-msg-timeout":60000,'
    device+='"socket":{"type":"unix","path":"'$scratch/socket'"}}'
    local machine=(timeout --foreground "$timeout" "${qemu[@]}" -accel tcg -m 512 -nodefaults -display none
        -machine "q35,memory-backend=ram" -object "memory-backend-memfd,id=ram,size=512M,share=on"
        -kernel "$kernel" -initrd "$scratch/initrd" -no-reboot -device "$device"
        -append "console=ttyS0 panic=-1 quiet no_timer_check"
        -chardev "stdio,id=console,signal=off" -serial chardev:console -serial "file:$scratch/results")
    if [[ $interactive ]]; then
        "${machine[@]}"
    else
        "${machine[@]}" </dev/null > >(relay guest) &
        children+=($!)
        wait $!
    fi
}

if [[ ! ${MGM:-} ]]; then
    need cargo
    cargo build --manifest-path "$root/Cargo.toml" --target-dir "$root/target" --bin mgm
    MGM=$root/target/debug/mgm
fi
choose_qemu
fetch userland unpack_packages trixie busybox-static ibverbs-providers ibverbs-utils libibverbs-dev
if [[ ! $kernel ]]; then
    fetch "linux-$linux" unpack_kernel "$suite"
    kernel=$cache/linux-$linux/vmlinuz
    mapfile -t stock < <(find "$cache/linux-$linux" -regex '.*/ib_\(core\|uverbs\|mthca\)\.ko.*')
    modules=("${stock[@]}" "${modules[@]}")
fi
begin_guest "$job"
for file in "${modules[@]}"; do add_module "$file"; done
for file in "${additions[@]}"; do add_file "$file"; done
pack_guest >"$scratch/initrd"

start_card "$@"
run_guest || case $? in
124) die "the guest is still running after $timeout seconds; --timeout gives it longer" ;;
*) die "QEMU has failed" ;;
esac
wait "$card" && verdict=0 || verdict=$?
wait
children=()

status=$(tar -xzOf "$scratch/results" status 2>/dev/null) || die "the guest has not finished its command"
[[ ! $out ]] || tar -xzf "$scratch/results" -C "$out" --strip-components=1 --no-same-owner -m out
[[ $status == 0 ]] || say "the guest's command has exited with $status"
[[ $status == 0 || $verdict != 0 ]] || verdict=1
[[ $verdict == 0 ]] || exit "$verdict"
