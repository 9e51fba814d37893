#!/bin/sh
# Records the buckets that a real InfiniHost card gives to 377 GIDs, for `mgm hash`.
# This file stands alone: copy it to the host. See docs/bring-up.md.
set -eu

usage() {
    cat <<END
Usage, as root, with ib_mthca and ib_uverbs loaded:
  record-pins.sh [OPTION]... FILE

Attaches an idle QP to 377 groups in turn, detaches it again, and saves each group's bucket in FILE.
Nothing is sent on the fabric. It needs kprobes, cc, and libibverbs with its header.

  --device NAME   the card (default: mthca0)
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
#include <stdio.h>
#include <string.h>

static struct ibv_qp *qp;
static int visited;

static void *need(void *object, const char *what)
{
	if (!object)
		err(2, "cannot %s", what);
	return object;
}

/* One group at a time, so that the table never fills. */
static void visit(union ibv_gid group)
{
	int error = ibv_attach_mcast(qp, &group, 0xc000);

	if (!error)
		error = ibv_detach_mcast(qp, &group, 0xc000);
	if (error)
		errx(2, "cannot attach and detach group %d: %s", visited + 1, strerror(error));
	visited++;
}

int main(int count, char **arguments)
{
	/* The one GID whose bucket on a real card has been published. */
	const union ibv_gid known = { { 0xff, 0x12, 0x40, 1, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 10, 10, 10 } };
	struct ibv_device **card = need(ibv_get_device_list(NULL), "list the cards");
	struct ibv_qp_init_attr shape = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_UD };
	struct ibv_context *context;
	unsigned long long random = 1;
	union ibv_gid group;
	int i, byte;

	if (count != 2)
		errx(2, "name the card");
	while (*card && strcmp(ibv_get_device_name(*card), arguments[1]))
		card++;
	if (!*card)
		errx(2, "libibverbs does not see %s: is its mthca provider installed?", arguments[1]);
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
	/* These test it. They are the same on every host, so that cards can be compared. */
	for (i = 0; i < 256; i++) {
		for (byte = 1; byte < 16; byte++) {
			random = random * 6364136223846793005ULL + 1442695040888963407ULL;
			group.raw[byte] = random >> 56;
		}
		visit(group);
	}
	printf("%d\n", visited);
	return 0;
}
END
}

device=mthca0 program='' file=''
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --source) print_source && exit ;;
    --device) device=${2:?needs a name} && shift ;;
    --program) program=${2:?needs a path} && shift ;;
    -*) die "there is no option '$1'; see --help" ;;
    *) [ -z "$file" ] || die "name one file" && file=$1 ;;
    esac
    shift
done
[ -n "$file" ] || { usage >&2 && exit 2; }

card=/sys/class/infiniband/$device
[ ! -e "$file" ] || die "$file exists already"
[ "$(id -u)" = 0 ] || die "only root can trace the kernel"
[ -d "$card" ] || die "there is no card $device in /sys/class/infiniband"
[ "$(readlink -f "$card/device/driver")" = /sys/bus/pci/drivers/ib_mthca ] || die "ib_mthca does not drive $device"
[ -d /sys/module/ib_uverbs ] || die "ib_uverbs is not loaded: run modprobe ib_uverbs"

# The mount, the trace buffer and the probes are this run's own, so that other tracing goes on.
scratch=$(mktemp -d)
tracing=$scratch/tracing name=mgm_pins_$$
instance=$tracing/instances/$name

define() { echo "$*" >>"$tracing/kprobe_events"; }

# shellcheck disable=SC2317,SC2329 # The trap calls it.
clean_up() {
    set +e
    [ ! -d "$instance" ] || rmdir "$instance"
    for probe in hash read; do
        [ ! -d "$tracing/events/$name/$probe" ] || define "-:$name/$probe"
    done
    [ ! -e "$tracing/trace" ] || umount "$tracing"
    rm -f "$scratch/attach-gids" "$scratch/attach-gids.c" "$scratch/pins"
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

# The driver reads the head of a GID's chain straight after it has asked for the GID's hash.
# A mailbox's buffer is 8 bytes into it.
# shellcheck disable=SC2016 # The kernel expands these.
{
    mount -t tracefs tracefs "$tracing" &&
        define "p:$name/hash ib_mthca:mthca_MGID_HASH" 'gid=+0(+8($arg2)):x8[16]' &&
        define "p:$name/read ib_mthca:mthca_READ_MGM" 'index=$arg2:x32' &&
        mkdir "$instance"
} || die "the kernel has refused a probe: it needs KPROBE_EVENTS, 64 bits, and no lockdown"

# Only the program's own calls are recorded, and none of the groups that the host is using.
# shellcheck disable=SC2016 # The inner shell expands these.
asked=$(sh -c 'echo "common_pid == $$" >"$1/filter" && echo 1 >"$1/enable" && exec "$2" "$3"' \
    sh "$instance/events/$name" "$program" "$device") || die "nothing is saved"

{
    echo "# $(cat "$card/hca_type"), board $(cat "$card/board_id"), firmware $(cat "$card/fw_ver"), Linux $(uname -r)"
    echo "heads $(($(cat /sys/module/ib_mthca/parameters/num_mcg) / 2))"
    awk '/ hash: / {
        gid = ""
        gsub(/.*gid=[{]|[}].*|0x/, "")
        split($0, bytes, ",")
        for (i = 1; i <= 16; i++)
            gid = gid (i > 1 && i % 2 ? ":" : "") (length(bytes[i]) < 2 ? "0" : "") bytes[i]
    }
    / read: / && gid != "" {
        sub(/.*index=/, "")
        if (!seen[gid, $0]++) print "pin", gid, $0
        gid = ""
    }' "$instance/trace"
} >"$scratch/pins"

recorded=$(grep -c '^pin' "$scratch/pins") || true
[ "$recorded" = "$asked" ] || die "the trace shows $recorded buckets for $asked groups; nothing is saved"
cp "$scratch/pins" "$file"
echo "$file has the buckets of $recorded groups. Send it back, or run: mgm hash $file"
