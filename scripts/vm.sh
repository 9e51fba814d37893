#!/usr/bin/env bash
# Boots Linux in QEMU with `mgm serve` as its card. See docs/vm.md.
set -euo pipefail
shopt -s inherit_errexit

usage() {
    cat <<END
Usage: scripts/vm.sh [OPTION]... [-- OPTION OF mgm serve...]

Boots Linux with the emulated card, and runs a command in it: by default, two QPs on one group.
QEMU and the guest are unpacked from Debian's packages into target/vm. Nothing is installed.

  --run COMMAND    run this shell command in the guest
  --shell          give a shell in the guest instead
  --out DIR        save here the files that the command makes, guest.log and card.log
  --timeout N      stop the guest after N seconds (default 300; 0 for never)
$(common_usage)

Exit status: 0 all is well, 1 the command failed or the judge found an error, 2 the guest did not run.
Environment: MGM names a built mgm; DEBIAN_MIRROR a mirror, where apt knows none.
END
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/vm-host.sh
source "$root/scripts/vm-host.sh"

job='' interactive='' timeout=300
own_option() {
    case $1 in
    --shell) job='busybox sh' interactive=yes timeout=0 taken=1 ;;
    --run) need_value "$@" && job=$2 ;;
    *) return 1 ;;
    esac
}
read_options "$@"
[[ $job || $ports != eth,eth ]] || job='ports-up && frames && echo "each port gets the frames that it has joined"'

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

prepare
begin_guest "${job:-two-qps}"
pack_guest

mkfifo "$scratch/card"
relay card <"$scratch/card" &
start_server "$scratch/card" "$scratch/socket" --socket "$scratch/socket"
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
