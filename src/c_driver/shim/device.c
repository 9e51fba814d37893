/* Presents mthca_mcg.c as an mgm_driver, and gives it mailboxes, memory and the three commands. */
#include "runtime.h"

#undef mthca_alloc_mailbox
#undef mthca_free_mailbox
#undef mthca_MGID_HASH
#undef mthca_READ_MGM
#undef mthca_WRITE_MGM

enum { MAX_MAILBOXES = 16 };

static struct pci_dev pci_device;
static struct mthca_dev card;
/* A free one has no buffer. They are used in turn, so that a stale pointer stays recognisable. */
static struct mthca_mailbox mailboxes[MAX_MAILBOXES];
static struct mgm_place allocated_at[MAX_MAILBOXES];
static unsigned int next_mailbox;
static u16 last_bucket;
/* A block of its own, so that reading past the caller's GID faults. */
static union ib_gid *callers_gid;

void *mgm_allocate(size_t count, size_t size, gfp_t flags)
{
	void *memory;

	if (flags & MGM_GFP_SLEEPS)
		mgm_check_sleep();
	if (__builtin_mul_overflow(count, size, &size))
		return NULL;
	memory = mgm_host->alloc(mgm_host, size, MGM_PLACE);
	return memory && flags & __GFP_ZERO ? memset(memory, 0, size) : memory;
}

void mgm_free(const void *memory)
{
	mgm_host->free(mgm_host, (void *)memory, MGM_PLACE);
}

static void report_leaked_mailbox(void)
{
	for (int i = 0; i < MAX_MAILBOXES; i++) {
		if (mailboxes[i].buf) {
			mgm_place = allocated_at[i];
			mgm_report("memory-leak", "a mailbox is never freed after its allocation");
		}
	}
}

struct mthca_mailbox *mthca_alloc_mailbox(struct mthca_dev *dev __always_unused, gfp_t flags)
{
	for (int tries = 0; tries < MAX_MAILBOXES; tries++) {
		unsigned int i = next_mailbox++ % MAX_MAILBOXES;

		if (!mailboxes[i].buf) {
			allocated_at[i] = mgm_place;
			mailboxes[i].buf = mgm_allocate(1, MTHCA_MAILBOX_SIZE, flags);
			return mailboxes[i].buf ? &mailboxes[i] : ERR_PTR(-ENOMEM);
		}
	}
	report_leaked_mailbox();
	return ERR_PTR(-ENOMEM);
}

static void *buffer_of(struct mthca_mailbox *box)
{
	if (box < mailboxes || box >= mailboxes + MAX_MAILBOXES)
		mgm_report("memory-misuse", "something that is not a mailbox is used as one");
	if (!box->buf)
		mgm_report("memory-misuse", "a mailbox that was freed is used again");
	return box->buf;
}

void mthca_free_mailbox(struct mthca_dev *dev __always_unused, struct mthca_mailbox *box)
{
	if (box) {
		mgm_free(buffer_of(box));
		box->buf = NULL;
	}
}

/* Until 2011 a firmware status was no error, and the caller had to look at it. */
static int complete(int result MGM_STATUS_PARAMETER)
{
	if (result == MGM_TIMEOUT)
		return -EBUSY;
#if MGM_PASSES_STATUS
	*status = result;
	return 0;
#else
	/* The model's table commands have no other statuses to give. */
	return result == MTHCA_CMD_STAT_OK ? 0 : result == MTHCA_CMD_STAT_BAD_INDEX ? -EBADF : -EIO;
#endif
}
#if MGM_PASSES_STATUS
#define complete(result) complete(result, status)
#endif

int mthca_MGID_HASH(struct mthca_dev *dev __always_unused, struct mthca_mailbox *box,
		    u16 *hash MGM_STATUS_PARAMETER)
{
	int result;

	mgm_check_sleep();
	last_bucket = 0;
	result = mgm_host->mgid_hash(mgm_host, buffer_of(box), &last_bucket, MGM_PLACE);
	*hash = last_bucket;
	return complete(result);
}

int mthca_READ_MGM(struct mthca_dev *dev __always_unused, int index,
		   struct mthca_mailbox *box MGM_STATUS_PARAMETER)
{
	mgm_locks_before_access(last_bucket, index, false);
	return complete(mgm_host->read_mgm(mgm_host, index, buffer_of(box), MGM_PLACE));
}

int mthca_WRITE_MGM(struct mthca_dev *dev __always_unused, int index,
		    struct mthca_mailbox *box MGM_STATUS_PARAMETER)
{
	mgm_locks_before_access(last_bucket, index, true);
	return complete(mgm_host->write_mgm(mgm_host, index, buffer_of(box), MGM_PLACE));
}

static int returning(int result)
{
	mgm_locks_after_call();
	return result;
}

static int init(const struct mgm_bus *bus)
{
	mgm_host = bus;
	memcpy(card.ib_dev.name, "mthca0", sizeof "mthca0");
	callers_gid = kmalloc(sizeof *callers_gid, GFP_KERNEL);
	card.pdev = &pci_device;
	card.limits.num_ports = 2;
	card.limits.num_qps = 1 << 16;
	card.limits.reserved_qps = 1024;
	card.limits.num_mgms = bus->heads;
	card.limits.num_amgms = bus->entries - bus->heads;
	return returning(mthca_init_mcg_table(&card));
}

static int call(int (*verb)(struct ib_qp *, union ib_gid *, u16), u32 qpn, const u8 *bytes, u16 lid)
{
	struct mthca_qp qp = { { &card.ib_dev, qpn, IB_QPT_UD }, qpn, 1 };
	int result;

	memcpy(callers_gid, bytes, sizeof *callers_gid);
	mgm_locks_before_call(__builtin_frame_address(0));
	result = verb(&qp.ibqp, callers_gid, lid);
	if (memcmp(callers_gid, bytes, sizeof *callers_gid) || qp.ibqp.qp_num != qpn)
		mgm_host->report(mgm_host, "memory-misuse", "the call overwrote its caller's GID or QP");
	if (result > 0)
		mgm_host->report(mgm_host, "positive-errno", "the call returns an error without its minus sign");
	return returning(result);
}

static int attach(const struct mgm_bus *bus __always_unused, u32 qpn, const u8 *gid, u16 lid)
{
	return call(mthca_multicast_attach, qpn, gid, lid);
}

static int detach(const struct mgm_bus *bus __always_unused, u32 qpn, const u8 *gid, u16 lid)
{
	return call(mthca_multicast_detach, qpn, gid, lid);
}

static void cleanup(const struct mgm_bus *bus __always_unused)
{
	mthca_cleanup_mcg_table(&card);
	kfree(callers_gid);
	mgm_locks_after_call();
	report_leaked_mailbox();
}

const struct mgm_driver mgm_driver = {
	.abi_version = MGM_ABI_VERSION,
	.entry_size = MTHCA_MGM_ENTRY_SIZE,
	.init = init,
	.attach = attach,
	.detach = detach,
	.cleanup = cleanup,
};
