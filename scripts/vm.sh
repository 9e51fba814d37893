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

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/vm-host.sh
source "$root/scripts/vm-host.sh"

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

run_guest() {
    describe_machine "$scratch/socket" 512M ""
    machine+=(-chardev "stdio,id=console,signal=off" -serial chardev:console -serial "file:$scratch/results")
    if [[ $interactive ]]; then
        "${machine[@]}"
    else
        "${machine[@]}" </dev/null > >(relay guest) &
        children+=($!)
        wait $!
    fi
}

prepare ib_core ib_uverbs ib_mthca
begin_guest "$job"
pack_guest

start_server "$scratch/socket" --socket "$scratch/socket" "$@"
run_guest || case $? in
124) die "the guest is still running after $timeout seconds; --timeout gives it longer" ;;
*) die "QEMU has failed" ;;
esac
wait "$server" && verdict=0 || verdict=$?
wait
children=()

status=$(tar -xzOf "$scratch/results" status 2>/dev/null) || die "the guest has not finished its command"
[[ ! $out ]] || tar -xzf "$scratch/results" -C "$out" --strip-components=1 --no-same-owner -m out
[[ $status == 0 ]] || say "the guest's command has exited with $status"
[[ $status == 0 || $verdict != 0 ]] || verdict=1
[[ $verdict == 0 ]] || exit "$verdict"
