/* The floor for attach_detach/model: Linux's mthca_mcg.c over a bare array, with no card at all. */
#include "mthca_dev.h"
#include "mthca_cmd.h"

#undef mthca_alloc_mailbox
#undef mthca_free_mailbox
#undef mthca_MGID_HASH
#undef mthca_READ_MGM
#undef mthca_WRITE_MGM

static u8 table[ENTRIES][MTHCA_MGM_ENTRY_SIZE] __aligned(64);
static u8 buffers[2][MTHCA_MAILBOX_SIZE] __aligned(64);
static struct mthca_mailbox mailboxes[2] = { { .buf = buffers[0] }, { .buf = buffers[1] } };
static int mailboxes_out;
int mthca_debug_level;
static struct mthca_dev card = { .pdev = &pci_device, .limits = { .num_mgms = HEADS, .num_amgms = HEADS } };

struct mthca_mailbox *mthca_alloc_mailbox(struct mthca_dev *dev, gfp_t flags)
{
	return &mailboxes[mailboxes_out++];
}

void mthca_free_mailbox(struct mthca_dev *dev, struct mthca_mailbox *box)
{
	mailboxes_out--;
}

int mthca_MGID_HASH(struct mthca_dev *dev, struct mthca_mailbox *box, u16 *hash)
{
	*hash = stand_in(box->buf);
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
