/* The floor for attach_detach/model: Linux's mthca_mcg.c over a bare array, with no card at all. */
#include "kernel/runtime.h"

#undef mthca_alloc_mailbox
#undef mthca_free_mailbox
#undef mthca_MGID_HASH
#undef mthca_READ_MGM
#undef mthca_WRITE_MGM

#define EXPORTED __attribute__((visibility("default")))
enum { ENTRIES = 8192, HEADS = ENTRIES / 2 };

static u8 table[ENTRIES][MTHCA_MGM_ENTRY_SIZE] __aligned(64);
static u8 buffers[2][MTHCA_MAILBOX_SIZE] __aligned(64);
static struct mthca_mailbox mailboxes[2] = { { .buf = buffers[0] }, { .buf = buffers[1] } };
static int mailboxes_out;
static struct pci_dev pci_device;
static struct mthca_dev card = { .pdev = &pci_device, .limits = { .num_mgms = HEADS, .num_amgms = HEADS } };
static u64 commands;

static void *allocate(const struct mgm_bus *bus, size_t size, const char *file, int line) { return __builtin_malloc(size); }
static const struct mgm_bus host = { .alloc = allocate };
void mgm_init_lock(struct mgm_lock *lock, int kind, int count) {}
int mgm_acquire(struct mgm_lock *lock, int how) { return 0; }
void mgm_release(struct mgm_lock *lock, int how) {}
int mgm_depth(int section) { return 0; }
void mgm_set_depth(int section, int depth) {}
void mgm_may_sleep(void) {}
void mgm_before_atomic(const volatile void *address, unsigned long size, int how) {}
void mgm_access(const volatile void *address, unsigned long size, bool writes) {}
int mgm_caller(void) { return 0; }
void mgm_before_allocation(void) {}

struct mthca_mailbox *mthca_alloc_mailbox(struct mthca_dev *dev, gfp_t flags)
{
	return &mailboxes[mailboxes_out++];
}

void mthca_free_mailbox(struct mthca_dev *dev, struct mthca_mailbox *box)
{
	mailboxes_out--;
}

static u64 mix(u64 value)
{
	return (value ^ value >> 32) * 0x9e3779b97f4a7c15;
}

/* The model's stand-in hash. The benchmark checks that the two make the same number of commands. */
int mthca_MGID_HASH(struct mthca_dev *dev, struct mthca_mailbox *box, u16 *hash)
{
	u64 halves[2];

	memcpy(halves, box->buf, sizeof halves);
	*hash = (mix(mix(mix(be64_to_cpu(halves[0])) ^ be64_to_cpu(halves[1]))) >> 48) % HEADS;
	commands++;
	return 0;
}

int mthca_READ_MGM(struct mthca_dev *dev, int index, struct mthca_mailbox *box)
{
	memcpy(box->buf, table[index], sizeof *table);
	commands++;
	return 0;
}

int mthca_WRITE_MGM(struct mthca_dev *dev, int index, struct mthca_mailbox *box)
{
	memcpy(table[index], box->buf, sizeof *table);
	commands++;
	return 0;
}

/* One iteration. It returns the number of commands, or 0 if a call failed. */
EXPORTED u64 attach_all_then_detach_all(union ib_gid *groups, size_t count, u32 first_qp, u32 end_qp)
{
	struct ib_qp qp = { .device = &card.ib_dev };
	int failed = card.mcg_table.alloc.table ? 0 : (mgm_host = &host, mthca_init_mcg_table(&card));

	commands = 0;
	for (qp.qp_num = first_qp; qp.qp_num < end_qp; qp.qp_num++)
		for (size_t i = 0; i < count; i++)
			failed |= mthca_multicast_attach(&qp, &groups[i], 0xc000);
	for (qp.qp_num = first_qp; qp.qp_num < end_qp; qp.qp_num++)
		for (size_t i = 0; i < count; i++)
			failed |= mthca_multicast_detach(&qp, &groups[i], 0xc000);
	return failed ? 0 : commands;
}
