/* Presents mthca_mcg.c as an mgm_driver, and gives it mailboxes and the three commands. */
#include "kernel/runtime.h"
#include "mgm_settings.h"
#include "mthca_dev.h"
#include "mthca_cmd.h"

#undef SHIM_TRACED
#define SHIM_TRACED(call) (call)

static struct card { struct mthca_dev dev; struct pci_dev pci_device; bool is_initialised; } *cards[MGM_CARDS];

int __weak mthca_debug_level;
struct mutex __weak mthca_device_mutex = __MUTEX_INITIALIZER(mthca_device_mutex);

/* A memory-free card's whole table is mapped at probe, so these have nothing to do. */
int __weak mthca_table_get(struct mthca_dev *dev, struct mthca_icm_table *table, int object) { return 0; }
void __weak mthca_table_put(struct mthca_dev *dev, struct mthca_icm_table *table, int object) {}

struct mthca_mailbox *mthca_alloc_mailbox(struct mthca_dev *dev, gfp_t flags)
{
	struct mthca_mailbox *box = (MGM_CALLED(0), (void *)mgm_allocate_mailbox(flags));

	static_assert(sizeof *box <= sizeof_field(struct mgm_mailbox, drivers_struct));
	if (!box)
		return ERR_PTR(-ENOMEM);
	box->buf = mgm_mailbox_buffer(box);
	box->dma = (uintptr_t)box;
	return box;
}

void mthca_free_mailbox(struct mthca_dev *dev, struct mthca_mailbox *box)
{
	MGM_CALLED(0);
	mgm_free_mailbox(box);
}

#if MGM_PASSES_STATUS
/* Until 2011 a firmware status was no error, and the caller had to look at it. */
#define RETURN(call) ({ int result = (call); return result == MGM_TIMEOUT ? -EBUSY : (*status = result, 0); })
#else
#define RETURN(call) return mgm_command_errno(call)
#endif

/* The other caller may free the mailbox while this one waits for its turn. */
static void *buffer_for(struct mthca_dev *dev, int command, struct mthca_mailbox *box, size_t size)
{
	shim_before_command(command, mgm_mailbox_buffer(box), size);
	if (cards[1])
		mgm_machine.use_card(mgm_host, dev == &cards[1]->dev);
	return mgm_mailbox_buffer(box);
}
#define buffer_for(...) (MGM_CALLED(0), buffer_for(__VA_ARGS__))

int mthca_MGID_HASH(struct mthca_dev *dev, struct mthca_mailbox *box, u16 *hash SHIM_STATUS_PARAMETER)
{
	const u8 *gid = buffer_for(dev, SHIM_HASH_COMMAND, box, sizeof(union ib_gid));
	u16 bucket = 0;
	int outcome = mgm_host->mgid_hash(mgm_host, gid, &bucket, MGM_PLACE);

	shim_access(hash, sizeof *hash, true);
	*hash = bucket;
	RETURN(outcome);
}

int mthca_READ_MGM(struct mthca_dev *dev, int index, struct mthca_mailbox *box SHIM_STATUS_PARAMETER)
{
	void *entry = buffer_for(dev, SHIM_READ_COMMAND, box, MTHCA_MGM_ENTRY_SIZE);

	RETURN(mgm_host->read_mgm(mgm_host, index, entry, MGM_PLACE));
}

int mthca_WRITE_MGM(struct mthca_dev *dev, int index, struct mthca_mailbox *box SHIM_STATUS_PARAMETER)
{
	const void *entry = buffer_for(dev, SHIM_WRITE_COMMAND, box, MTHCA_MGM_ENTRY_SIZE);

	RETURN(mgm_host->write_mgm(mgm_host, index, entry, MGM_PLACE));
}

/* As a probe leaves it, as far as the driver's header has the fields. */
static void probe(const struct mgm_bus *bus, struct mthca_dev *dev, struct pci_dev *pci)
{
	bool is_tavor = bus->model == MGM_MODEL_TAVOR, is_sinai = bus->model == MGM_MODEL_SINAI;

	*pci = (struct pci_dev){ .dev = { dev }, .vendor = 0x15b3 };
	pci->device = is_tavor ? 0x5a44 : is_sinai ? 0x6274 : 0x6282;
	dev->pdev = pci;
	__builtin_strcpy(dev->ib_dev.name, mgm_card_called() ? "mthca1" : "mthca0");
	dev->ib_dev.phys_port_cnt = is_sinai ? 1 : 2;
	dev->limits.num_mgms = bus->heads;
	dev->limits.num_amgms = bus->entries - bus->heads;
	IF_HAS_num_ports(dev->limits.num_ports = dev->ib_dev.phys_port_cnt);
	IF_HAS_num_qps(dev->limits.num_qps = 1 << 16);
	IF_HAS_reserved_qps(dev->limits.reserved_qps = 1024);
	IF_HAS_MTHCA_FLAG_MEMFREE(dev->mthca_flags |= is_tavor ? 0 : MTHCA_FLAG_MEMFREE);
	IF_HAS_MTHCA_FLAG_PCIE(dev->mthca_flags |= is_tavor ? 0 : MTHCA_FLAG_PCIE);
	IF_HAS_MTHCA_FLAG_SINAI_OPT(dev->mthca_flags |= is_sinai ? MTHCA_FLAG_SINAI_OPT : 0);
	IF_HAS_fw_ver(dev->fw_ver = is_tavor ? 0x300050000 : is_sinai ? 0x100020000 : 0x500030000);
	IF_HAS_cap_mask_mutex(mutex_init(&dev->cap_mask_mutex));
	IF_HAS_hcr_mutex(mutex_init(&dev->cmd.hcr_mutex));
	IF_HAS_sm_lock(spin_lock_init(&dev->sm_lock));
	IF_HAS_mthca_qp_table(spin_lock_init(&dev->qp_table.lock));
}

static int init(const struct mgm_bus *bus)
{
	struct card *card;
	int error;

	shim_start(bus, "ib_mthca");
	card = cards[mgm_card_called()] = mgm_own_memory(sizeof *card);
	MGM_ENTER();
	probe(bus, &card->dev, &card->pci_device);
	error = mthca_init_mcg_table(&card->dev);
	card->is_initialised = !error;
	IF_HAS_active(card->dev.active = true);
	return mgm_leave(error);
}

static void set_up_qp(void *object, u32 qpn)
{
	enum { TRANSPORT_UD = 2 };
	struct ib_device *device = &cards[mgm_card_called()]->dev.ib_dev;
	struct mthca_qp *qp = object;

	qp->ibqp = (struct ib_qp){ device, qpn, IB_QPT_UD, .port = 1, .real_qp = &qp->ibqp };
	qp->qpn = qpn, qp->port = 1, qp->transport = TRANSPORT_UD, qp->state = IB_QPS_RTS;
	qp->sq.lock = qp->rq.lock = (spinlock_t)__SPIN_LOCK_UNLOCKED(queues);
	IF_HAS_mutex(qp->mutex = (struct mutex)__MUTEX_INITIALIZER(mutex));
}

static int call(int (*verb)(struct ib_qp *, union ib_gid *, u16), u32 qpn, const u8 *bytes, u16 lid)
{
	struct ib_qp *qp = &((struct mthca_qp *)mgm_qp_object(qpn, sizeof(struct mthca_qp), set_up_qp))->ibqp;
	union ib_gid *gid = mgm_callers_gid(bytes);
	int result;

	/* The module's parameter, which is off unless someone keeps the log. */
	mthca_debug_level = mgm_host->logging;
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
	struct card *card = cards[mgm_card_called()];

	MGM_ENTER();
	if (card->is_initialised)
		mthca_cleanup_mcg_table(&card->dev);
	shim_release_managed(&card->pci_device.dev);
	mgm_leave(0);
	if (card == cards[0])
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
