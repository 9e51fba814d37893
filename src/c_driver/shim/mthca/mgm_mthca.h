/*
 * What mthca_mcg.c and mthca_allocator.c need of the rest of the driver. It is included in front
 * of every file. The mgm_lifted headers hold what was taken from the user's own mthca_dev.h, and
 * mgm_settings.h has an MGM_HAS_ macro for each such name that has a default here.
 */
#ifndef MGM_MTHCA_H
#define MGM_MTHCA_H

/* In case a header of the user's reaches the real ones. */
#define MTHCA_DEV_H
#define MTHCA_CMD_H
#define MTHCA_PROVIDER_H
#define MTHCA_MEMFREE_H

#include "kernel/kernel.h"
#include "mgm_settings.h"

struct mthca_dev;
struct mthca_icm_table;

struct mthca_qp { struct ib_qp ibqp; u32 qpn; u8 port; };
struct mthca_mailbox { dma_addr_t dma; void *buf; };

#ifndef MGM_HAS_struct_mthca_alloc
struct mthca_alloc {
	u32 last, top, max, mask;
	spinlock_t lock;
	unsigned long *table;
};
#endif
#ifndef MGM_HAS_MTHCA_MGM_ENTRY_SIZE
enum { MTHCA_MGM_ENTRY_SIZE = MGM_ENTRY_SIZE };
#endif

#include "mgm_lifted_types.h"

#ifndef MGM_HAS_MTHCA_QP_PER_MGM
enum { MTHCA_QP_PER_MGM = (MTHCA_MGM_ENTRY_SIZE - 32) / 4 };
#endif
#ifndef MGM_HAS_struct_mthca_mcg_table
struct mthca_mcg_table {
	struct mutex mutex;
	struct semaphore sem;
	struct mthca_alloc alloc;
	struct mthca_icm_table *table;
};
#endif
#ifndef MGM_HAS_mthca_alloc
u32 mthca_alloc(struct mthca_alloc *alloc);
#endif
#ifndef MGM_HAS_mthca_free
void mthca_free(struct mthca_alloc *alloc, u32 number);
#endif
#ifndef MGM_HAS_mthca_alloc_init
int mthca_alloc_init(struct mthca_alloc *alloc, u32 count, u32 mask, u32 reserved);
#endif
#ifndef MGM_HAS_mthca_alloc_cleanup
void mthca_alloc_cleanup(struct mthca_alloc *alloc);
#endif

struct mthca_dev {
	struct ib_device ib_dev;
	struct pci_dev *pdev;
	unsigned long mthca_flags;
	struct { int num_ports, num_qps, reserved_qps, num_mgms, num_amgms, reserved_mcgs; } limits;
	struct mthca_mcg_table mcg_table;
};

#define DRV_NAME "ib_mthca"
#define PFX DRV_NAME ": "
#define to_mdev(device) container_of(device, struct mthca_dev, ib_dev)
#define to_mqp(qp) container_of(qp, struct mthca_qp, ibqp)
#define mthca_is_memfree(card) ((void)(card), false)
#define mthca_err(card, ...) dev_err(&(card)->pdev->dev, __VA_ARGS__)
#define mthca_warn mthca_err
#define mthca_info mthca_err
#define mthca_dbg mthca_err

int mthca_init_mcg_table(struct mthca_dev *dev);
void mthca_cleanup_mcg_table(struct mthca_dev *dev);
int mthca_multicast_attach(struct ib_qp *qp, union ib_gid *gid, u16 lid);
int mthca_multicast_detach(struct ib_qp *qp, union ib_gid *gid, u16 lid);

#if MGM_PASSES_STATUS
#define MGM_STATUS_PARAMETER , u8 *status
#else
#define MGM_STATUS_PARAMETER
#endif
struct mthca_mailbox *mthca_alloc_mailbox(struct mthca_dev *dev, gfp_t flags);
void mthca_free_mailbox(struct mthca_dev *dev, struct mthca_mailbox *box);
int mthca_MGID_HASH(struct mthca_dev *dev, struct mthca_mailbox *box, u16 *hash MGM_STATUS_PARAMETER);
int mthca_READ_MGM(struct mthca_dev *dev, int index, struct mthca_mailbox *box MGM_STATUS_PARAMETER);
int mthca_WRITE_MGM(struct mthca_dev *dev, int index, struct mthca_mailbox *box MGM_STATUS_PARAMETER);
#define mthca_alloc_mailbox(...) MGM_TRACED(mthca_alloc_mailbox(__VA_ARGS__))
#define mthca_free_mailbox(...) MGM_TRACED(mthca_free_mailbox(__VA_ARGS__))
#define mthca_MGID_HASH(...) MGM_TRACED(mthca_MGID_HASH(__VA_ARGS__))
#define mthca_READ_MGM(...) MGM_TRACED(mthca_READ_MGM(__VA_ARGS__))
#define mthca_WRITE_MGM(...) MGM_TRACED(mthca_WRITE_MGM(__VA_ARGS__))
#define MTHCA_MAILBOX_SIZE 4096
#define MTHCA_CMD_STAT_OK 0x00
#define MTHCA_CMD_STAT_INTERNAL_ERR 0x01
#define MTHCA_CMD_STAT_BAD_INDEX 0x0a

/* The other half of mthca_allocator.c, on arrays and queue buffers, has only to compile. */
struct mthca_pd { u32 pd_num; };
struct mthca_mr;
struct mthca_array { struct { void **page; int used; } *page_list; };
struct mthca_buf_list { void *buf; dma_addr_t mapping; };
union mthca_buf { struct mthca_buf_list direct, *page_list; };
#define MTHCA_MPT_FLAG_LOCAL_READ 0
#define MTHCA_MPT_FLAG_LOCAL_WRITE 0
#define dma_alloc_coherent(...) MGM_UNMODELLED(void *, dma_alloc_coherent)
#define dma_free_coherent(...) MGM_UNMODELLED(void, dma_free_coherent)
#define mthca_mr_alloc_phys(...) MGM_UNMODELLED(int, mthca_mr_alloc_phys)
#define mthca_free_mr(...) MGM_UNMODELLED(void, mthca_free_mr)
#define dma_unmap_addr_set(holder, field, value) ((holder)->field = (value))
#define pci_unmap_addr_set dma_unmap_addr_set
void mthca_buf_free(struct mthca_dev *dev, int size, union mthca_buf *buf, int is_direct,
		    struct mthca_mr *mr);

#include "mgm_lifted_functions.h"

#endif
