/* Stands in when no mthca_provider.h lies beside the driver: what mthca_dev.h needs of it. */
#ifndef MTHCA_PROVIDER_H
#define MTHCA_PROVIDER_H

#define MTHCA_MPT_FLAG_LOCAL_READ 0
#define MTHCA_MPT_FLAG_LOCAL_WRITE 0

struct mthca_buf_list { void *buf; dma_addr_t mapping; };
union mthca_buf { struct mthca_buf_list direct, *page_list; };
struct mthca_eq { int eqn; };
struct mthca_mr { struct ib_mr ibmr; };
struct mthca_pd { u32 pd_num; };
struct mthca_uar { int index; };
struct mthca_wq { spinlock_t lock; };
struct mthca_qp {
	struct ib_qp ibqp;
	int refcount;
	u32 qpn;
	u8 port, transport, state;
	struct mthca_wq sq, rq;
	struct mutex mutex;
};

static inline struct mthca_qp *to_mqp(struct ib_qp *qp) { return container_of(qp, struct mthca_qp, ibqp); }

#endif
