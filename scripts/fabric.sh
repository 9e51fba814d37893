#!/usr/bin/env bash
# Boots several Linux guests in QEMU, on emulated cards and switches. See docs/vm.md.
set -euo pipefail
shopt -s inherit_errexit

usage() {
    cat <<END
Usage: scripts/fabric.sh [OPTION]... [-- OPTION OF mgm serve...]

Boots guests on one InfiniBand subnet, and runs a job: by default the report of 2006, in which
OpenSM brings the ports up and two mckey receivers on one card listen to 224.10.10.10.
QEMU and the guests are unpacked from Debian's packages into target/vm. Nothing is installed.

  --job FILE       run this bash script, which can call: on HOST COMMAND, start_opensm HOST, ...
  --shell          start OpenSM, and give a prompt from which to enter each guest
  --topology FILE  the switches, hosts and links (default: hosts a and b on one switch)
  --out DIR        run the job here, and save card.log and each guest's HOST.log (its console),
                   HOST.kernel.log and HOST.opensm.log
  --timeout N      stop the guests after N seconds (default 600; 0 for never)
$(common_usage)

For cards of both kinds, name one for each host: --device connectx,infinihost.
Exit status: 0 all is well, 1 the job failed or a judge found an error, 2 a guest did not run.
Environment: MGM names a built mgm. On a host that is not Debian, such as Ubuntu, install
debian-archive-keyring, and set DEBIAN_MIRROR to the address of a Debian mirror.
END
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/vm-host.sh
source "$root/scripts/vm-host.sh"
# shellcheck source=scripts/vm-jobs.sh
source "$root/scripts/vm-jobs.sh"

job=$root/examples/fabric/2006-report.sh topology='' timeout=600
own_option() {
    case $1 in
    --shell) job=$root/examples/fabric/prompt.sh timeout=0 detached=(setsid) taken=1 ;;
    --job) need_file "$@" && job=$(realpath "$2") ;;
    --topology) need_file "$@" && topology=$2 ;;
    *) return 1 ;;
    esac
}
read_options "$@"

# save_logs HOST. It runs in a subshell, since a guest that has gone ends only that.
save_logs() (
    on "$1" dmesg >"$out/$1.kernel.log"
    ! on "$1" test -e /var/log/opensm.log || on "$1" cat /var/log/opensm.log >"$out/$1.opensm.log"
)

prepare ib_umad rdma_ucm ib_ipoib
begin_guest fabric-node
add_fabric_tools
pack_guest

hosts=(a b) options=(--control "$scratch/control")
if [[ $topology ]]; then
    mapfile -t hosts < <(tr -cd '[:print:]\t\n' <"$topology" | awk '{ $0 = tolower($0) } $1 == "host" { print $2 }')
    ((${#hosts[@]})) || die "$topology has no line such as: host NAME at SWITCH"
    options+=(--topology "$topology")
fi
for host in "${hosts[@]}"; do options+=(--socket "$scratch/$host.socket"); done
mkfifo "$scratch"/{control,card}
relay card <"$scratch/card" &
start_server "$scratch/card" "$scratch/${hosts[-1]}.socket" "${options[@]}"

deadline=$((SECONDS + timeout))
for number in "${!hosts[@]}"; do
    start_guest "${hosts[number]}" 256M "NODE=${hosts[number]} NUMBER=$((number + 1))"
done
for host in "${hosts[@]}"; do read_answer "$host"; done

trap - ERR
# At the prompt, Ctrl-C ends only the command that was typed.
((${#detached[@]} == 0)) || trap : INT
set +e
(
    set -e
    [[ ! $out ]] || cd "$out"
    [[ $out ]] || cd "$scratch"
    # shellcheck source=/dev/null
    source "$job"
)
status=$?
for host in "${hosts[@]}"; do [[ ! $out ]] || save_logs "$host"; done
end_guests "${hosts[@]}"
wait "$server"
verdict=$?
wait
children=()
((status == 0)) || say "the job has exited with $status"
((verdict != 0)) || verdict=$((status == 2 ? 2 : status != 0))
exit "$verdict"
