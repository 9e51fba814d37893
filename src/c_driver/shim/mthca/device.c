/* Presents mthca_mcg.c as an mgm_driver, and gives it mailboxes and the three commands. */
#include "kernel/runtime.h"

#undef MGM_TRACED
#define MGM_TRACED(call) (call)

#undef mthca_alloc_mailbox
#undef mthca_free_mailbox
#undef mthca_MGID_HASH
#undef mthca_READ_MGM
#undef mthca_WRITE_MGM

static struct pci_dev pci_device;
static struct mthca_dev card;
static bool is_initialised;
/* These two serve the rule on locks in sync.c. */
static u16 last_bucket;
void mgm_before_access(u32 bucket, u32 index, bool writes);

struct mthca_mailbox *mthca_alloc_mailbox(struct mthca_dev *dev, gfp_t flags)
{
	struct mthca_mailbox *box = (void *)mgm_allocate_mailbox(flags);

	static_assert(sizeof *box <= sizeof_field(struct mgm_mailbox, drivers_struct));
	if (!box)
		return ERR_PTR(-ENOMEM);
	box->buf = mgm_mailbox_buffer(box);
	box->dma = (uintptr_t)box;
	return box;
}

void mthca_free_mailbox(struct mthca_dev *dev, struct mthca_mailbox *box)
{
	mgm_free_mailbox(box);
}

#if MGM_PASSES_STATUS
/* Until 2011 a firmware status was no error, and the caller had to look at it. */
#define RETURN(call) ({ int result = (call); return result == MGM_TIMEOUT ? -EBUSY : (*status = result, 0); })
#else
#define RETURN(call) return mgm_command_errno(call)
#endif

/* The other caller may free the mailbox while this one waits for its turn. */
static void *buffer_for(int command, struct mthca_mailbox *box, size_t size)
{
	mgm_before_command(command, mgm_mailbox_buffer(box), size);
	return mgm_mailbox_buffer(box);
}

int mthca_MGID_HASH(struct mthca_dev *dev, struct mthca_mailbox *box, u16 *hash MGM_STATUS_PARAMETER)
{
	const u8 *gid = buffer_for(MGM_HASH_COMMAND, box, sizeof(union ib_gid));
	u16 bucket = 0;
	int outcome = mgm_host->mgid_hash(mgm_host, gid, &bucket, MGM_PLACE);

	mgm_access(hash, sizeof *hash, true);
	*hash = last_bucket = bucket;
	RETURN(outcome);
}

int mthca_READ_MGM(struct mthca_dev *dev, int index, struct mthca_mailbox *box MGM_STATUS_PARAMETER)
{
	void *entry = buffer_for(MGM_READ_COMMAND, box, MTHCA_MGM_ENTRY_SIZE);

	mgm_before_access(last_bucket, index, false);
	RETURN(mgm_host->read_mgm(mgm_host, index, entry, MGM_PLACE));
}

int mthca_WRITE_MGM(struct mthca_dev *dev, int index, struct mthca_mailbox *box MGM_STATUS_PARAMETER)
{
	const void *entry = buffer_for(MGM_WRITE_COMMAND, box, MTHCA_MGM_ENTRY_SIZE);

	mgm_before_access(last_bucket, index, true);
	RETURN(mgm_host->write_mgm(mgm_host, index, entry, MGM_PLACE));
}

static int init(const struct mgm_bus *bus)
{
	int error;

	mgm_start(bus);
	__builtin_strcpy(card.ib_dev.name, "mthca0");
	card.pdev = &pci_device;
	card.limits.num_ports = 2;
	card.limits.num_qps = 1 << 16;
	card.limits.reserved_qps = 1024;
	card.limits.num_mgms = bus->heads;
	card.limits.num_amgms = bus->entries - bus->heads;
	MGM_ENTER();
	error = mthca_init_mcg_table(&card);
	is_initialised = !error;
	return mgm_leave(error);
}

static struct ib_qp *qp_numbered(u32 qpn)
{
	bool is_new;
	struct mthca_qp *qp = mgm_qp_object(qpn, sizeof *qp, &is_new);

	if (is_new)
		*qp = (struct mthca_qp){ { &card.ib_dev, qpn, IB_QPT_UD }, qpn, 1 };
	return &qp->ibqp;
}

static int call(int (*verb)(struct ib_qp *, union ib_gid *, u16), u32 qpn, const u8 *bytes, u16 lid)
{
	struct ib_qp *qp = qp_numbered(qpn);
	union ib_gid *gid = mgm_callers_gid(bytes);
	int result;

	MGM_ENTER();
	result = verb(qp, gid, lid);
	if (__builtin_memcmp(gid, bytes, sizeof *gid) || qp->qp_num != qpn)
		mgm_host->report(mgm_host, "memory-misuse", "the call overwrote its caller's GID or QP");
	return mgm_leave(result);
}

static int attach(const struct mgm_bus *bus, u32 qpn, const u8 *gid, u16 lid)
{
	return call(mthca_multicast_attach, qpn, gid, lid);
}

static int detach(const struct mgm_bus *bus, u32 qpn, const u8 *gid, u16 lid)
{
	return call(mthca_multicast_detach, qpn, gid, lid);
}

/* After an init that failed, it only looks for leaks. */
static void cleanup(const struct mgm_bus *bus)
{
	MGM_ENTER();
	if (is_initialised)
		mthca_cleanup_mcg_table(&card);
	mgm_leave(0);
	mgm_finish();
}

const struct mgm_driver mgm_driver = {
	.abi_version = MGM_ABI_VERSION,
	.entry_size = MTHCA_MGM_ENTRY_SIZE,
	.init = init,
	.attach = attach,
	.detach = detach,
	.cleanup = cleanup,
};
