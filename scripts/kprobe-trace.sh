#!/bin/sh
# Records what a stock ib_mthca does to its multicast table, for `mgm replay`. See docs/bring-up.md.
set -eu

usage() {
    cat <<END
Usage, as root, with ib_mthca loaded:
  kprobe-trace.sh start          begin to record attaches, detaches and table commands
  kprobe-trace.sh stop >TRACE    print the record, and remove the probes

Environment: BUFFER_KB is the space for each CPU (default 8192, which holds about 25000 commands).
QP_NUM_OFFSET is offsetof(struct ib_qp, qp_num), for kernels other than 6.1 and 6.12.
END
}

die() { echo "kprobe-trace.sh: $*" >&2 && exit 2; }

tracing=/sys/kernel/tracing
instance=$tracing/instances/mgm

define() { echo "$*" >>$tracing/dynamic_events; }

# Real-time and lock-debugging kernels have larger locks, which move the field.
known_qp_num_offset() {
    case $(uname -m)/$(uname -r) in
    *-rt* | *debug*) ;;
    *64*/6.1.*) echo 176 && return ;;
    *64*/6.12.*) echo 216 && return ;;
    esac
    die "set QP_NUM_OFFSET to the offset of qp_num that \`pahole -C ib_qp ib_core\` shows"
}

# probe_call NAME FUNCTION
probe_call() {
    define "p:mgm/mgm_$1 ib_mthca:$2 card=+0(\$arg1):x32 qpn=+$qp_num_offset(\$arg1):x32" \
        "gid=+0(\$arg2):x8[16] lid=\$arg3:x16"
    define "r1024:mgm/mgm_$1_done ib_mthca:$2 result=\$retval:s32"
}

# probe_command NAME FUNCTION FIRST SECOND FIELDS
# A command's results are in memory when it returns, but by then its arguments are gone. So a
# histogram keeps two of them for each task, and hands them to a synthetic event that FIELDS reads.
probe_command() {
    define "p:mgm_parts/$1_begins ib_mthca:$2 card=\$arg1:u64 first=$3:u64 second=$4:u64"
    define "r:mgm_parts/$1_ends ib_mthca:$2 result=\$retval:s32"
    define "s:mgm_$1_whole u64 card; u64 first; u64 second; s32 result"
    echo "hist:keys=common_pid:$1_card=card,$1_first=first,$1_second=second:size=32768" \
        >>"$tracing/events/mgm_parts/$1_begins/trigger"
    echo "hist:keys=common_pid:onmatch(mgm_parts.$1_begins).mgm_$1_whole(\$$1_card,\$$1_first,\$$1_second,result)" \
        >>"$tracing/events/mgm_parts/$1_ends/trigger"
    define "e:mgm/mgm_$1 synthetic/mgm_$1_whole card=\$card:x32 result=\$result:s32 $5"
}

# shellcheck disable=SC2016 # The kernel expands these.
start() {
    [ -d /sys/module/ib_mthca ] || die "ib_mthca is not loaded"
    [ ! -d $instance ] || die "a record is already being made; stop it first"
    qp_num_offset=${QP_NUM_OFFSET:-$(known_qp_num_offset)}
    mkdir $instance
    trap 'remove_probes; die "the kernel has refused a probe: see $tracing/error_log, and docs/bring-up.md for what it needs"' EXIT

    probe_call attach mthca_multicast_attach
    probe_call detach mthca_multicast_detach
    # A mailbox's buffer is 8 bytes into it, and an array has at most 64 elements.
    entry='index=$first:x32'
    for at in 0 64 128 192; do entry="$entry bytes$at=+$at(\$second):x8[64]"; done
    probe_command hash mthca_MGID_HASH '+8($arg2)' '$arg3' 'gid=+0($first):x8[16] hash=+0($second):x16'
    probe_command read mthca_READ_MGM '$arg2' '+8($arg3)' "$entry"
    probe_command write mthca_WRITE_MGM '$arg2' '+8($arg3)' "$entry"
    define 'p:mgm/mgm_init ib_mthca:mthca_INIT_HCA card=$arg1:x32' \
        'log_entries=+113($arg2):u8 heads=+106($arg2):u16 log_entry_size=+104($arg2):u16'

    echo "${BUFFER_KB:-8192}" >$instance/buffer_size_kb
    # One clock for all CPUs keeps the order. When the buffer is full, the start of the record stays.
    echo global >$instance/trace_clock
    echo 0 >$instance/options/overwrite
    entries=$(cat /sys/module/ib_mthca/parameters/num_mcg)
    echo "mgm_table: entries=$entries heads=$((entries / 2)) entry_size=256" >$instance/trace_marker
    echo 1 >$instance/events/mgm/enable
    trap - EXIT
}

remove_probes() {
    rmdir $instance
    for command in hash read write; do
        define -:mgm/mgm_$command || true
        for part in ends begins; do
            trigger=$tracing/events/mgm_parts/${command}_$part/trigger
            [ ! -e $trigger ] || : >$trigger
        done
        for event in mgm_parts/${command}_ends mgm_parts/${command}_begins synthetic/mgm_${command}_whole; do
            define "-:$event" || true
        done
    done 2>/dev/null
    [ ! -d $tracing/events/mgm ] || define -:mgm/
}

stop() {
    [ -d $instance ] || die "no record is being made"
    echo 0 >$instance/tracing_on
    cat $instance/trace
    lost=$(awk '/^dropped events/ { sum += $3 } END { print sum + 0 }' $instance/per_cpu/*/stats)
    remove_probes
    [ "$lost" = 0 ] || die "the last $lost events did not fit, and are missing: raise BUFFER_KB"
}

case $* in
start | stop) ;;
-h | --help) usage && exit ;;
*) usage >&2 && exit 2 ;;
esac
[ "$(id -u)" = 0 ] || die "only root can trace the kernel"
[ -e $tracing/trace ] || mount -t tracefs tracefs $tracing
"$1"
