/* A small driver in the kernel's style, which serves groups in heads and refuses collisions. */
#include <linux/slab.h>

#include "mthca_dev.h"
#include "mthca_cmd.h"

struct entry {
	__be32 header[4];
	union ib_gid gid;
	__be32 slots[MTHCA_QP_PER_MGM];
};

static int edit_entry(struct entry *entry, __be32 word, union ib_gid *gid, bool adds)
{
	int used = 0, own = -1;

	for (; used < (int)ARRAY_SIZE(entry->slots) && entry->slots[used]; used++)
		if (entry->slots[used] == word)
			own = used;
	if (unlikely(used && memcmp(&entry->gid, gid, sizeof(*gid))))
		return -EBUSY;
	if (!adds && own >= 0) {
		entry->slots[own] = entry->slots[--used];
		entry->slots[used] = 0;
	} else if (adds && own < 0) {
		if (used == MTHCA_QP_PER_MGM)
			return -ENOMEM;
		entry->slots[used++] = word;
	}
	entry->gid = used ? *gid : (union ib_gid){};
	return 0;
}

static int change(struct ib_qp *qp, union ib_gid *gid, bool adds)
{
	struct mthca_dev *dev = to_mdev(qp->device);
	struct mthca_mailbox *box = mthca_alloc_mailbox(dev, GFP_KERNEL);
	u16 bucket;
	int error;

	if (IS_ERR(box))
		return PTR_ERR(box);
	memcpy(box->buf, gid, sizeof(*gid));
	mutex_lock(&dev->mcg_table.mutex);
	error = mthca_MGID_HASH(dev, box, &bucket) ?: mthca_READ_MGM(dev, bucket, box) ?:
		edit_entry(box->buf, cpu_to_be32(BIT(31) | qp->qp_num), gid, adds) ?:
		mthca_WRITE_MGM(dev, bucket, box);
	mutex_unlock(&dev->mcg_table.mutex);
	mthca_free_mailbox(dev, box);
	return error;
}

int mthca_multicast_attach(struct ib_qp *qp, union ib_gid *gid, u16 lid __always_unused)
{
	return change(qp, gid, true);
}

int mthca_multicast_detach(struct ib_qp *qp, union ib_gid *gid, u16 lid __always_unused)
{
	return change(qp, gid, false);
}

int mthca_init_mcg_table(struct mthca_dev *dev)
{
	mutex_init(&dev->mcg_table.mutex);
	return 0;
}

void mthca_cleanup_mcg_table(struct mthca_dev *dev)
{
	mutex_destroy(&dev->mcg_table.mutex);
}
