#!/bin/sh
# Records the buckets that a real InfiniHost or ConnectX gives to 377 GIDs and some MACs, for `mgm hash`.
# This file stands alone: copy it to the host. See docs/bring-up.md.
set -eu

usage() {
    cat <<END
Usage, as root, with ib_uverbs loaded, and ib_mthca or mlx4_ib:
  record-pins.sh [OPTION]... FILE

Attaches an idle QP to 377 groups, detaches it again, and saves each group's bucket in FILE. Each
Ethernet port of a ConnectX that is up joins 112 made-up multicast addresses for a moment, too.
Nothing is sent. It needs kprobes, cc, and libibverbs with its header.

  --device NAME   the card, as in /sys/class/infiniband (default: the first that it can serve)
  --trace FILE    also save every table command, for mgm replay, by kprobe-trace.sh beside this file
  --source        print the C program that attaches, for a host that has no compiler
  --program PATH  run this build of that program
END
}

die() { echo "record-pins.sh: $*" >&2 && exit 2; }

print_source() {
    cat <<'END'
/* Build with: cc -o attach-gids attach-gids.c -libverbs */
#include <err.h>
#include <infiniband/verbs.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* So many groups at once make some chains, and are far from filling the table. */
enum { GROUPS_AT_ONCE = 128, MACS_AT_ONCE = 16 };

static struct ibv_qp *qp;
static union ibv_gid held[GROUPS_AT_ONCE];
static int held_count;

static void *need(void *object, const char *what)
{
	if (!object)
		err(2, "cannot %s", what);
	return object;
}

/* They are the same on every host, so that cards can be compared. */
static unsigned char random_byte(void)
{
	static unsigned long long state = 1;

	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return state >> 56;
}

static void leave_groups(void)
{
	int error, i;

	for (i = 0; i < held_count; i++)
		if ((error = ibv_detach_mcast(qp, &held[i], 0xc000)))
			errx(2, "cannot detach a group: %s", strerror(error));
	held_count = 0;
}

/* The program prints each GID and MAC that it uses, and no other is recorded. */
static void visit(union ibv_gid group)
{
	int error = ibv_attach_mcast(qp, &group, 0xc000), i;

	if (error)
		errx(2, "cannot attach a group: %s", strerror(error));
	for (i = 0; i < 16; i += 2)
		printf("%02x%02x%c", group.raw[i], group.raw[i + 1], i < 14 ? ':' : '\n');
	held[held_count++] = group;
	if (held_count == GROUPS_AT_ONCE)
		leave_groups();
}

/* A socket's addresses go with it. The driver attaches them a moment after they are joined. */
static void visit_macs(const char *interface)
{
	struct packet_mreq join = { if_nametoindex(interface), PACKET_MR_MULTICAST, 6, { 0 } };
	unsigned char *mac = join.mr_address;
	int i, byte, holder = -1;

	for (i = 0; i < 112; i++) {
		/* The first 48 differ in one bit each from a local address. The group bit stays. */
		for (byte = 0; byte < 6; byte++)
			mac[byte] = i < 48 ? "\3\155\147\155\0\0"[byte] ^ (byte == i / 8) << i % 8 : random_byte();
		mac[0] |= 1;
		if (i % MACS_AT_ONCE == 0)
			holder = socket(AF_PACKET, SOCK_RAW, 0);
		if (setsockopt(holder, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &join, sizeof(join)))
			err(2, "cannot join an address on %s", interface);
		for (byte = 0; byte < 6; byte++)
			printf("%02x%c", mac[byte], byte < 5 ? ':' : '\n');
		if (i % MACS_AT_ONCE == MACS_AT_ONCE - 1) {
			usleep(500000);
			close(holder);
		}
	}
}

int main(int count, char **arguments)
{
	/* The one GID whose bucket on a real card has been published. */
	const union ibv_gid known = { { 0xff, 0x12, 0x40, 1, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 10, 10, 10 } };
	struct ibv_device **card = need(ibv_get_device_list(NULL), "list the cards");
	struct ibv_qp_init_attr shape = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_UD };
	struct ibv_context *context;
	union ibv_gid group;
	int i, byte;

	if (count < 2)
		errx(2, "name the card, and then its Ethernet interfaces");
	while (*card && strcmp(ibv_get_device_name(*card), arguments[1]))
		card++;
	if (!*card)
		errx(2, "libibverbs does not see %s: is its provider installed?", arguments[1]);
	context = need(ibv_open_device(*card), "open the card");
	shape.send_cq = shape.recv_cq = need(ibv_create_cq(context, 2, NULL, NULL, 0), "create a CQ");
	/* The QP stays in reset, where it can neither send nor receive. */
	qp = need(ibv_create_qp(need(ibv_alloc_pd(context), "allocate a PD"), &shape), "create a QP");

	/* Each bit's own effect settles an affine hash. The kernel insists on the first byte. */
	visit(known);
	for (i = 8; i < 128; i++) {
		group = known;
		group.raw[i / 8] ^= 0x80 >> i % 8;
		visit(group);
	}
	/* These test it. */
	for (i = 0; i < 256; i++) {
		for (byte = 1; byte < 16; byte++)
			group.raw[byte] = random_byte();
		visit(group);
	}
	leave_groups();
	for (i = 2; i < count; i++)
		visit_macs(arguments[i]);
	return 0;
}
END
}

device='' program='' file='' trace=''
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --source) print_source && exit ;;
    --device) device=${2:?needs a name} && shift ;;
    --trace) trace=${2:?needs a file} && shift ;;
    --program) program=${2:?needs a path} && shift ;;
    -*) die "there is no option '$1'; see --help" ;;
    *) [ -z "$file" ] || die "name one file" && file=$1 ;;
    esac
    shift
done
[ -n "$file" ] || { usage >&2 && exit 2; }

driver_of() { basename "$(readlink -f "/sys/class/infiniband/$1/device/driver")"; }

for card in /sys/class/infiniband/*; do
    case $device/$(driver_of "${card##*/}") in /ib_mthca | /mlx4_core) device=${card##*/} ;; esac
done
card=/sys/class/infiniband/$device driver=$(driver_of "$device") tracer=$(dirname "$0")/kprobe-trace.sh
for name in "$file" "$trace"; do [ ! -e "$name" ] || die "$name exists already"; done
[ "$(id -u)" = 0 ] || die "only root can trace the kernel"
[ -n "$device" ] || die "/sys/class/infiniband has no card of ib_mthca or mlx4: for a ConnectX, run modprobe mlx4_ib"
[ -d "$card" ] || die "there is no card $device in /sys/class/infiniband"
[ "$driver" = ib_mthca ] || [ "$driver" = mlx4_core ] || die "neither ib_mthca nor mlx4_core drives $device"
[ -z "$trace" ] || [ -x "$tracer" ] || die "--trace needs $tracer"
[ -d /sys/module/ib_uverbs ] || die "ib_uverbs is not loaded: run modprobe ib_uverbs"

# Sets `heads`, and `interfaces` to the Ethernet ports that can be asked.
interfaces=''
if [ "$driver" = ib_mthca ]; then
    heads=$(($(cat /sys/module/ib_mthca/parameters/num_mcg) / 2))
else
    heads=4096 log_size=$(cat /sys/module/mlx4_core/parameters/log_num_mgm_entry_size)
    [ "$log_size" -gt 0 ] || die "mlx4_core has log_num_mgm_entry_size=$log_size, which puts every card that \
can in device-managed mode. There the firmware steers, and this table is not used, so there is no hash to learn. \
Linux's default, which uses the table, is 10"
    for port in "$card"/device/net/*; do
        [ "$(cat "$port/type" 2>/dev/null)" = 1 ] || continue
        # Of the flags for up, promiscuous and all multicast, it must have only the first.
        if [ $(($(cat "$port/flags") & 0x301)) = 1 ]; then
            interfaces="$interfaces ${port##*/}"
        else
            echo "${port##*/} is left out: it is down, or takes every multicast, so it attaches no address" >&2
        fi
    done
fi

# The mount, the trace buffer and the probes are this run's own, so that other tracing goes on.
scratch=$(mktemp -d)
tracing=$scratch/tracing name=mgm_pins_$$
instance=$tracing/instances/$name

define() { echo "$*" >>"$tracing/kprobe_events"; }

# shellcheck disable=SC2317,SC2329 # The trap calls it.
clean_up() {
    set +e
    [ ! -e "$scratch/is-tracing" ] || "$tracer" stop >/dev/null
    [ ! -d "$instance" ] || rmdir "$instance"
    for probe in hash read; do
        [ ! -d "$tracing/events/$name/$probe" ] || define "-:$name/$probe"
    done
    [ ! -e "$tracing/trace" ] || umount "$tracing"
    rm -f "$scratch/attach-gids" "$scratch/attach-gids.c" "$scratch/pins" "$scratch/asked" "$scratch/is-tracing"
    rmdir "$tracing" "$scratch"
}
mkdir "$tracing"
trap clean_up EXIT
trap 'exit 2' HUP INT TERM

if [ -z "$program" ]; then
    program=$scratch/attach-gids
    print_source >"$program.c"
    ${CC:-cc} -o "$program" "$program.c" -libverbs ||
        die "cannot compile: install a C compiler and libibverbs-dev (or rdma-core-devel), or see --help"
fi

# The driver reads the head of a key's chain straight after it has asked for the key's hash.
# shellcheck disable=SC2016 # The kernel expands these.
probe() {
    if [ "$driver" = ib_mthca ]; then
        # A mailbox's buffer is 8 bytes into it.
        define "p:$name/hash ib_mthca:mthca_MGID_HASH" 'gid=+0(+8($arg2)):x8[16]' &&
            define "p:$name/read ib_mthca:mthca_READ_MGM" 'index=$arg2:x32' && mkdir "$instance"
    else
        define "p:$name/hash mlx4_core:mlx4_qp_attach_common" 'gid=+0($arg3):x8[16]' &&
            define "p:$name/read mlx4_core:__mlx4_cmd" 'opcode=$arg7:u16 index=$arg5:x32' && mkdir "$instance" &&
            echo 'opcode == 37' >"$instance/events/$name/read/filter"
    fi
}
{ mount -t tracefs tracefs "$tracing" && probe; } ||
    die "the kernel has refused a probe: it needs KPROBE_EVENTS, 64 bits, and no lockdown"

if [ -n "$trace" ]; then DRIVER=$driver "$tracer" start && : >"$scratch/is-tracing"; fi
echo 1 >"$instance/events/$name/enable"
# shellcheck disable=SC2086 # It is a list.
"$program" "$device" $interfaces >"$scratch/asked" || die "nothing is saved"
if [ -n "$trace" ]; then sleep 1 && rm "$scratch/is-tracing" && "$tracer" stop >"$trace"; fi

# Only the program's own keys are kept, and none of those that the host is using.
{
    echo "# $(cat "$card/hca_type"), board $(cat "$card/board_id"), firmware $(cat "$card/fw_ver"), Linux $(uname -r)"
    echo "heads $heads"
    awk 'NR == FNR { asked[$0]; next }
    { task = $0; sub(/ +\[[0-9]+\].*/, "", task) }
    / hash: / {
        gsub(/.*gid=[{]|[}].*|0x/, "")
        split($0, bytes, ",")
        is_mac = bytes[1] != "ff"
        key[task] = ""
        port[task] = is_mac ? " port=" bytes[6] : ""
        for (i = is_mac ? 11 : 1; i <= 16; i++)
            key[task] = key[task] (key[task] != "" && (is_mac || i % 2) ? ":" : "") substr("0" bytes[i], length(bytes[i]))
    }
    / read: / && key[task] in asked {
        sub(/.*index=/, "")
        if (!seen[key[task], port[task], $0]++) print "pin", key[task], $0 port[task]
        key[task] = ""
    }' "$scratch/asked" "$instance/trace"
} >"$scratch/pins"

groups=$(grep -c '^pin ff..:' "$scratch/pins") || true
macs=$(grep -c port= "$scratch/pins") || true
asked=$(grep -c '^ff..:' "$scratch/asked") || true
[ $((groups == asked && asked > 0)) = 1 ] || die "the trace shows $groups buckets for $asked groups; nothing is saved"
[ -z "$interfaces" ] || [ "$macs" != 0 ] || echo "no address has reached the table: the card is in A0 mode" >&2
cp "$scratch/pins" "$file"
echo "$file has the buckets of $groups groups and $macs addresses. Send it back, or run: mgm hash $file"
[ -z "$trace" ] || echo "To see where the card and the model part, run: mgm replay $trace"
