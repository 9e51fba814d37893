# shellcheck shell=bash disable=SC2154,SC2034 # The script that sources this sets and uses these.
# What vm.sh and fabric.sh both do on the host: set up, start the server, and start QEMU.

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@" && exit 2; }
need() { for tool; do command -v "$tool" >/dev/null || die "$tool is needed, and is not installed"; done; }

cache=$root/target/vm
# shellcheck source=scripts/vm-fetch.sh
source "$root/scripts/vm-fetch.sh"
# shellcheck source=scripts/vm-guest.sh
source "$root/scripts/vm-guest.sh"

finish() {
    kill "${children[@]}" 2>/dev/null || true
    wait
    rm -rf "$scratch"
}

# prepare MODULE...: checks the common options, and fetches and builds what is missing. Puts these
# modules of the stock kernel in front of the user's.
prepare() {
    [[ $timeout =~ ^[0-9]+$ ]] || die "--timeout takes whole seconds, not '$timeout'"
    local suite stock
    case $linux in
    6.12) suite=trixie ;;
    6.1) suite=bookworm ;;
    *) die "--linux takes 6.12 or 6.1; boot any other with --kernel" ;;
    esac
    [[ $(uname -sm) == "Linux x86_64" ]] || die "this script needs Linux on x86-64"
    need cc xz flock

    scratch=$(mktemp -d)
    children=()
    trap finish EXIT
    trap 'exit 2' ERR INT TERM
    logs=${out:-$scratch}
    mkdir -p "$cache" "$logs"

    if [[ ! ${MGM:-} ]]; then
        need cargo
        cargo build --manifest-path "$root/Cargo.toml" --target-dir "$root/target" --bin mgm
        MGM=$root/target/debug/mgm
    fi
    choose_qemu
    fetch userland unpack_packages trixie busybox-static ibverbs-providers ibverbs-utils libibverbs-dev
    [[ $kernel ]] && return
    fetch "kernel-$linux" unpack_kernel "$suite"
    kernel=$cache/kernel-$linux/vmlinuz
    mapfile -t stock < <(for name; do find "$cache/kernel-$linux" -name "$name.ko*"; done)
    modules=("${stock[@]}" "${modules[@]}")
}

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

# start_server LAST-SOCKET OPTION...: starts mgm serve, and sets `server` to its process.
start_server() {
    mkfifo "$scratch/card"
    relay card <"$scratch/card" &
    "$MGM" serve "${@:2}" >"$scratch/card" &
    server=$! && children+=("$server")
    until [[ -S $1 ]]; do
        kill -0 "$server" 2>/dev/null || exit 2
        sleep 0.05
    done
}

# describe_machine SOCKET MEMORY KERNEL-ARGUMENTS: sets `machine` to the command of one guest.
describe_machine() {
    # The probe gives its first interrupt 100 ms. Waiting for each write to finish means that the
    # interrupt is on its way before the guest starts to count, however busy this machine is.
    local device='{"driver":"vfio-user-pci","x-no-posted-writes":true,"x-msg-timeout":60000,'
    device+='"socket":{"type":"unix","path":"'$1'"}}'
    machine=(timeout --foreground "$timeout" "${qemu[@]}" -accel tcg -m "$2" -nodefaults -display none
        -machine "q35,memory-backend=ram" -object "memory-backend-memfd,id=ram,size=$2,share=on"
        -kernel "$kernel" -initrd "$scratch/initrd" -no-reboot -device "$device"
        -append "console=ttyS0 panic=-1 quiet no_timer_check $3")
}
