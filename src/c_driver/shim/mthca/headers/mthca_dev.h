/*
 * Stands in when no mthca_dev.h that defines the device lies beside the driver. A header with only
 * some declarations is included here, and mgm_settings.h has an MGM_HAS_ macro for each of them.
 */
#ifndef MGM_MTHCA_DEV_H
#define MGM_MTHCA_DEV_H

#include "mthca_cmd.h"
#include "mthca_provider.h"

#ifndef MGM_HAS_struct_mthca_alloc
struct mthca_alloc {
	u32 last, top, max, mask;
	spinlock_t lock;
	unsigned long *table;
};
#endif
#ifndef MGM_HAS_MTHCA_MGM_ENTRY_SIZE
enum { MTHCA_MGM_ENTRY_SIZE = SHIM_ENTRY_SIZE };
#endif

#include "shim_partial_header.h"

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

#define MTHCA_FLAG_MEMFREE (1 << 6)
#define MTHCA_FLAG_PCIE (1 << 7)
#define MTHCA_FLAG_SINAI_OPT (1 << 8)
struct mthca_array { struct { void **page; int used; } *page_list; };
struct mthca_dev {
	struct ib_device ib_dev;
	struct pci_dev *pdev;
	unsigned long mthca_flags;
	u64 fw_ver;
	struct mutex cap_mask_mutex;
	struct { int num_ports, num_qps, reserved_qps, num_mgms, num_amgms, reserved_mcgs; } limits;
	struct mthca_mcg_table mcg_table;
	bool active;
};

extern int mthca_debug_level;
#define DRV_NAME "ib_mthca"
#define PFX DRV_NAME ": "
#define to_mdev(device) container_of(device, struct mthca_dev, ib_dev)
#define mthca_is_memfree(card) ((int)((card)->mthca_flags & MTHCA_FLAG_MEMFREE))
#define mthca_err(card, ...) dev_err(&(card)->pdev->dev, __VA_ARGS__)
#define mthca_warn mthca_err
#define mthca_info mthca_err
#define mthca_dbg(...) ((void)(mthca_debug_level && mthca_err(__VA_ARGS__)))

u32 mthca_alloc(struct mthca_alloc *alloc);
void mthca_free(struct mthca_alloc *alloc, u32 number);
int mthca_alloc_init(struct mthca_alloc *alloc, u32 count, u32 mask, u32 reserved);
void mthca_alloc_cleanup(struct mthca_alloc *alloc);
int mthca_init_mcg_table(struct mthca_dev *dev);
void mthca_cleanup_mcg_table(struct mthca_dev *dev);
int mthca_multicast_attach(struct ib_qp *qp, union ib_gid *gid, u16 lid);
int mthca_multicast_detach(struct ib_qp *qp, union ib_gid *gid, u16 lid);

/* The other half of mthca_allocator.c, on queue buffers, has only to compile. */
#define mthca_mr_alloc_phys(...) SHIM_UNMODELLED(int, mthca_mr_alloc_phys)
#define mthca_free_mr(...) SHIM_UNMODELLED(void, mthca_free_mr)
void mthca_buf_free(struct mthca_dev *dev, int size, union mthca_buf *buf, int is_direct,
		    struct mthca_mr *mr);

#endif
