#!/usr/bin/env bash
# Boots several Linux guests in QEMU, on emulated cards and switches. See docs/fabric.md.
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
  --add FILE       put a program, such as your opensm, in each /usr/local/bin; FILE.c is compiled
  --out DIR        run the job here, and save card.log and each guest's HOST.log (its console),
                   HOST.kernel.log and HOST.opensm.log
  --linux VERSION  Debian's kernel 6.12 (the default) or 6.1
  --kernel FILE    boot this x86-64 kernel instead
  --module FILE    load this module, such as ib_mthca.ko or ib_ipoib.ko, in place of the stock one
  --timeout N      stop the guests after N seconds (default 600; 0 for never)

Exit status: 0 all is well, 1 the job failed or a judge found an error, 2 a guest did not run.
Environment: MGM names a built mgm. On a host that is not Debian, such as Ubuntu, install
debian-archive-keyring, and set DEBIAN_MIRROR to the address of a Debian mirror.
END
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/vm-host.sh
source "$root/scripts/vm-host.sh"
# shellcheck source=scripts/fabric-jobs.sh
source "$root/scripts/fabric-jobs.sh"

job=$root/examples/fabric/2006-report.sh topology='' out='' linux=6.12 kernel='' timeout=600
additions=() modules=()
while (($#)); do
    case $1 in
    -h | --help) usage && exit ;;
    --) shift && break ;;
    --shell) job=$root/examples/fabric/prompt.sh timeout=0 && shift && continue ;;
    --add | --job | --kernel | --module | --topology) [[ -f ${2:-} ]] || die "$1 needs a file, and '${2:-}' is none" ;;&
    --out | --linux | --timeout) (($# > 1)) || die "$1 needs a value" ;;&
    --job) job=$(realpath "$2") ;;
    --topology) topology=$2 ;;
    --add) additions+=("$2") ;;
    --out) out=$(realpath -m "$2") ;;
    --linux) linux=$2 ;;
    --kernel) kernel=$2 ;;
    --module) modules+=("$2") ;;
    --timeout) timeout=$2 ;;
    *) die "there is no option '$1'; see --help, and put those of mgm serve after --" ;;
    esac
    shift 2
done

# start_guest HOST NUMBER. Only QEMU holds the pipe of answers open, so it ends when QEMU does.
start_guest() {
    local pipes=$scratch/$1 answer
    mkfifo "$pipes".{commands,shell}.{in,out}
    describe_machine "$pipes.socket" 256M "NODE=$1 NUMBER=$2"
    "${machine[@]}" -serial "file:$logs/$1.log" -serial "pipe:$pipes.commands" \
        -chardev "pipe,id=shell,path=$pipes.shell" -device isa-serial,chardev=shell,index=2,irq=5 \
        </dev/null 3<>"$pipes.commands.out" &
    children=($! "${children[@]}") guests+=($!)
    exec {answer}<"$pipes.commands.out"
    answers[$1]=$answer
}

# save_logs HOST. It runs in a subshell, since a guest that has gone ends only that.
save_logs() (
    on "$1" dmesg >"$out/$1.kernel.log"
    ! on "$1" test -e /var/log/opensm.log || on "$1" cat /var/log/opensm.log >"$out/$1.opensm.log"
)

prepare configfs ib_core ib_uverbs ib_umad ib_mthca ib_cm iw_cm rdma_cm rdma_ucm ib_ipoib
begin_guest fabric-node
add_fabric_tools
pack_guest

hosts=(a b) guests=() options=(--control "$scratch/control")
declare -A answers
if [[ $topology ]]; then
    mapfile -t hosts < <(tr -cd '[:print:]\t\n' <"$topology" | awk '{ $0 = tolower($0) } $1 == "host" { print $2 }')
    ((${#hosts[@]})) || die "$topology has no line such as: host NAME at SWITCH"
    options+=(--topology "$topology")
fi
for host in "${hosts[@]}"; do options+=(--socket "$scratch/$host.socket"); done
mkfifo "$scratch/control"
start_server "$scratch/${hosts[-1]}.socket" "${options[@]}" "$@"

deadline=$((SECONDS + timeout))
for number in "${!hosts[@]}"; do start_guest "${hosts[number]}" $((number + 1)); done
for host in "${hosts[@]}"; do read_answer "$host"; done

trap - ERR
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
for host in "${hosts[@]}"; do echo @end 1<>"$scratch/$host.commands.in"; done
for host in "${hosts[@]}"; do cat <&"${answers[$host]}" >/dev/null; done
wait "${guests[@]}"
wait "$server"
verdict=$?
wait
children=()
((status == 0)) || say "the job has exited with $status"
((verdict != 0)) || verdict=$((status == 2 ? 2 : status != 0))
exit "$verdict"
