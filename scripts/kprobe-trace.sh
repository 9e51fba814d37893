#!/bin/sh
# Records what a stock ib_mthca or mlx4_core does to its multicast table, for `mgm replay`.
# This file stands alone: copy it to the host. See docs/bring-up.md.
# shellcheck disable=SC2016 # The kernel expands the probes' variables.
set -eu

usage() {
    cat <<END
Usage, as root, with ib_mthca or mlx4_core loaded:
  kprobe-trace.sh start          begin to record attaches, detaches and table commands
  kprobe-trace.sh stop >TRACE    print the record, and remove the probes

Environment: BUFFER_KB is the space for each CPU (default 8192, which holds about 25000 commands of
mthca, or 7000 of mlx4). DRIVER is ib_mthca or mlx4_core, on a host that has both. QP_NUM_OFFSET is
offsetof(struct ib_qp, qp_num), for ib_mthca on a kernel that cannot tell.
END
}

die() { echo "kprobe-trace.sh: $*" >&2 && exit 2; }

tracing=/sys/kernel/tracing
instance=$tracing/instances/mgm

define() { echo "$*" >>$tracing/dynamic_events; }

# trigger EVENT HISTOGRAM
trigger() { echo "hist:$2" >>"$tracing/events/$1/trigger"; }

choose_driver() {
    found=$(for name in ib_mthca mlx4_core; do ! ls -d /sys/bus/pci/drivers/$name/*:* >/dev/null 2>&1 || echo $name; done)
    case ${DRIVER:-$found} in
    ib_mthca | mlx4_core) driver=${DRIVER:-$found} ;;
    '') die "neither ib_mthca nor mlx4_core drives a card here" ;;
    *) die "set DRIVER to ib_mthca or mlx4_core" ;;
    esac
    [ -d "/sys/module/$driver" ] || die "$driver is not loaded"
}

# Real-time and lock-debugging kernels have larger locks, which move the field. From 6.6 on, a kernel
# with BTF finds it by its name.
qp_number() {
    case ${QP_NUM_OFFSET:+given}/$(uname -m)/$(uname -r) in
    given/*) echo "+$QP_NUM_OFFSET(\$arg1)" && return ;;
    *-rt* | *debug*) ;;
    /*64*/6.1.*) echo '+176($arg1)' && return ;;
    /*64*/6.12.*) echo '+216($arg1)' && return ;;
    esac
    if [ ! -e /sys/kernel/btf/ib_mthca ] || ! grep -qF -- '->field' $tracing/README; then
        die "set QP_NUM_OFFSET to the offset of qp_num that \`pahole -C ib_qp ib_core\` shows"
    fi
    echo 'ibqp->qp_num'
}

# probe_call NAME FUNCTION RETURN FIELDS
probe_call() {
    # A probe outlives a reload only if it names its module, and the kernel then finds no field by name.
    case $4 in
    *'->'*) define "p:mgm/mgm_$1 $2 $4" ;;
    *) define "p:mgm/mgm_$1 $driver:$2 $4" ;;
    esac
    define "r1024:mgm/mgm_$3 $driver:$2 result=\$retval:s32"
}

# probe_mthca_command NAME FUNCTION FIRST SECOND FIELDS
# A command's results are in memory when it returns, but by then its arguments are gone. So a
# histogram keeps two of them for each task, and hands them to a synthetic event that FIELDS reads.
probe_mthca_command() {
    define "p:mgm_parts/$1_begins ib_mthca:$2 card=\$arg1:u64 first=$3:u64 second=$4:u64"
    define "r:mgm_parts/$1_ends ib_mthca:$2 result=\$retval:s32"
    define "s:mgm_$1_whole u64 card; u64 first; u64 second; s32 result"
    trigger "mgm_parts/$1_begins" "keys=common_pid:$1_card=card,$1_first=first,$1_second=second:size=32768"
    trigger "mgm_parts/$1_ends" \
        "keys=common_pid:onmatch(mgm_parts.$1_begins).mgm_$1_whole(\$$1_card,\$$1_first,\$$1_second,result)"
    define "e:mgm/mgm_$1 synthetic/mgm_$1_whole card=\$card:x32 result=\$result:s32 $5"
}

prepare_ib_mthca() {
    call="card=+0(\$arg1):x32 qpn=$(qp_number):x32 gid=+0(\$arg2):x8[16] lid=\$arg3:x16"
    entries=$(cat /sys/module/ib_mthca/parameters/num_mcg)
    table="mgm_table: entries=$entries heads=$((entries / 2)) entry_size=256"
}

probe_ib_mthca() {
    for verb in attach detach; do probe_call $verb mthca_multicast_$verb ${verb}_done "$call"; done
    # A mailbox's buffer is 8 bytes into it, and an array has at most 64 elements.
    entry='index=$first:x32'
    for at in 0 64 128 192; do entry="$entry bytes$at=+$at(\$second):x8[64]"; done
    probe_mthca_command hash mthca_MGID_HASH '+8($arg2)' '$arg3' 'gid=+0($first):x8[16] hash=+0($second):x16'
    probe_mthca_command read mthca_READ_MGM '$arg2' '+8($arg3)' "$entry"
    probe_mthca_command write mthca_WRITE_MGM '$arg2' '+8($arg3)' "$entry"
    define 'p:mgm/mgm_init ib_mthca:mthca_INIT_HCA card=$arg1:x32' \
        'log_entries=+113($arg2):u8 heads=+106($arg2):u16 log_entry_size=+104($arg2):u16'
}

prepare_mlx4_core() {
    log_size=$(cat /sys/module/mlx4_core/parameters/log_num_mgm_entry_size)
    [ "$log_size" -gt 0 ] || die "mlx4_core has log_num_mgm_entry_size=$log_size, which puts every card that \
can in device-managed mode. There the firmware steers, and this table is not used, so there is nothing to trace. \
Linux's default, which uses the table, is 10"
    [ "$log_size" -le 10 ] || die "an entry of 2^$log_size bytes does not fit a line of the trace; the most is 2^10"
    [ "$(printf '\001\000' | od -An -tu2)" -eq 1 ] || die "mlx4 can be traced only on a little-endian host"
    table="mgm_mlx4_table: entries=8192 heads=4096 entry_size=$((1 << log_size))"
}

# probe_mlx4_command NAME OPCODE MAILBOX FIELDS
# MAILBOX is the argument that has the mailbox's bus address, by which a histogram finds its buffer.
probe_mlx4_command() {
    define "s:mgm_$1_whole u64 card; u64 buffer; u64 answer; u64 index; u64 variant; s32 result"
    trigger synthetic/mgm_command \
        "keys=$3:onmatch(mgm_parts.mailbox).mgm_$1_whole(card,\$mgm_buffer,answer,index,variant,result) if opcode == $2"
    define "e:mgm/mgm_mlx4_$1 synthetic/mgm_$1_whole card=\$card:x32 result=\$result:s32 $4"
}

probe_mlx4_core() {
    group='card=$arg1:x32 qpn=+8($arg2):x32 gid=+0($arg3):x8[16]'
    probe_call mlx4_attach mlx4_qp_attach_common attach_done "$group protocol=\$arg5:u32 block=\$arg4:s32"
    probe_call mlx4_detach mlx4_qp_detach_common detach_done "$group protocol=\$arg4:u32"
    for name in multicast_promisc_add multicast_promisc_remove unicast_promisc_add unicast_promisc_remove; do
        probe_call mlx4_$name mlx4_$name ${name}_done 'card=$arg1:x32 qpn=$arg2:x32 port=$arg3:u8'
    done

    # One function runs every command, and gets only the bus address of its mailbox.
    define 'r:mgm_parts/mailbox mlx4_core:mlx4_alloc_cmd_mailbox buffer=+0($retval):u64 address=+8($retval):u64'
    define 'p:mgm_parts/begins mlx4_core:__mlx4_cmd card=$arg1:u64 input=$arg2:u64 output=+0($arg3):u64' \
        'answer=$arg3:u64 index=$arg5:u64 variant=$arg6:u64 opcode=$arg7:u16'
    define 'r1024:mgm_parts/ends mlx4_core:__mlx4_cmd result=$retval:s32'
    define 's:mgm_command u64 card; u64 input; u64 output; u64 answer; u64 index; u64 variant; u16 opcode; s32 result'
    saved='' given=''
    for name in card input output answer index variant opcode; do saved="$saved,mgm_$name=$name" given="$given\$mgm_$name,"; done
    trigger mgm_parts/mailbox 'keys=address:mgm_buffer=buffer:size=32768'
    trigger mgm_parts/begins "keys=common_pid:${saved#,}:size=32768"
    trigger mgm_parts/ends "keys=common_pid:onmatch(mgm_parts.begins).mgm_command(${given}result)"

    # Bytes would make the line too long, and an array has at most 64 elements.
    half=$((1 << (log_size - 1)))
    entry="index=\$index:x32 variant=\$variant:u8 first=+0(\$buffer):x64[$((half / 8))] second=+$half(\$buffer):x64[$((half / 8))]"
    probe_mlx4_command hash 39 input 'gid=+0($buffer):x8[16] hash=+0($answer):x16 variant=$variant:u8'
    probe_mlx4_command read 37 output "$entry"
    probe_mlx4_command write 38 input "$entry"
    probe_mlx4_command init 7 input 'log_entries=+219($buffer):u8 log_heads=+215($buffer):u8 log_entry_size=+211($buffer):u8'
}

start() {
    choose_driver
    [ ! -d $instance ] || die "a record is already being made; stop it first"
    "prepare_$driver"
    mkdir $instance
    trap 'remove_probes; die "the kernel has refused a probe: see $tracing/error_log, and docs/bring-up.md for what it needs"' EXIT
    "probe_$driver"

    echo "${BUFFER_KB:-8192}" >$instance/buffer_size_kb
    # One clock for all CPUs keeps the order. When the buffer is full, the start of the record stays.
    echo global >$instance/trace_clock
    echo 0 >$instance/options/overwrite
    echo "$table" >$instance/trace_marker
    echo 1 >$instance/events/mgm/enable
    trap - EXIT
}

# Each part goes before those that it uses.
remove_probes() {
    rmdir $instance
    [ ! -d $tracing/events/mgm ] || define -:mgm/
    for event in "$tracing"/events/synthetic/mgm_command "$tracing"/events/mgm_parts/*ends "$tracing"/events/mgm_parts/*/; do
        [ ! -e "$event/trigger" ] || : >"$event/trigger"
    done
    [ ! -d $tracing/events/mgm_parts ] || define -:mgm_parts/
    for name in command hash_whole read_whole write_whole init_whole; do
        [ ! -d $tracing/events/synthetic/mgm_$name ] || define -:synthetic/mgm_$name
    done
}

stop() {
    [ -d $instance ] || die "no record is being made"
    echo 0 >$instance/tracing_on
    cat $instance/trace
    lost=$(awk '/^dropped events/ { sum += $3 } END { print sum + 0 }' $instance/per_cpu/*/stats)
    unseen=$(! grep -qF -- 'ibqp->qp_num' $tracing/dynamic_events || grep -m 1 mgm_init: $instance/trace || true)
    remove_probes
    [ -z "$unseen" ] || die "the calls since ib_mthca was reloaded may be missing: to trace a reload on this kernel, set QP_NUM_OFFSET"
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
