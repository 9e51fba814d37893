/* What the verbs layer hands a driver, and the helpers for GIDs. */
#ifndef MGM_VERBS_H
#define MGM_VERBS_H

#include "bytes.h"
#include "atomic.h"
#include "printk.h"

union ib_gid {
	u8 raw[16];
	struct { __be64 subnet_prefix, interface_id; } global;
};

enum ib_qp_type { IB_QPT_SMI, IB_QPT_GSI, IB_QPT_RC, IB_QPT_UC, IB_QPT_UD };
#define IB_DEVICE_NAME_MAX 64
struct ib_device { char name[IB_DEVICE_NAME_MAX]; struct device dev; u32 phys_port_cnt; __be64 node_guid; };
struct ib_qp {
	struct ib_device *device;
	u32 qp_num;
	enum ib_qp_type qp_type;
	u32 port;
	atomic_t usecnt;
	struct ib_pd *pd;
	struct ib_cq *send_cq, *recv_cq;
	struct ib_srq *srq;
	struct ib_qp *real_qp;
	void *uobject, *qp_context;
};
enum ib_qp_state { IB_QPS_RESET, IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS, IB_QPS_SQD, IB_QPS_SQE, IB_QPS_ERR };

/* A driver's headers embed or name these, and its table code has no use for their contents. */
struct ib_ah { struct ib_device *device; };
struct ib_cq { struct ib_device *device; };
struct ib_fmr { struct ib_device *device; };
struct ib_mr { struct ib_device *device; u32 lkey, rkey; };
struct ib_pd { struct ib_device *device; };
struct ib_srq { struct ib_device *device; };
struct ib_ucontext { struct ib_device *device; };
struct ib_fmr_attr { int max_pages; };
struct ib_ud_header { int grh_present; };
struct ib_sge { u64 addr; u32 length, lkey; };
struct ib_grh; struct ib_mad; struct ib_udata; struct ib_wc; struct rdma_ah_attr;
struct ib_qp_attr; struct ib_qp_cap; struct ib_qp_init_attr; struct ib_srq_attr; struct ib_recv_wr; struct ib_send_wr;
enum ib_cq_notify_flags; enum ib_event_type; enum ib_srq_attr_mask;
enum ib_sig_type { IB_SIGNAL_ALL_WR, IB_SIGNAL_REQ_WR };

#define IB_MULTICAST_LID_BASE cpu_to_be16(0xc000)
#define IB_LID_PERMISSIVE cpu_to_be16(0xffff)
#define IB_MULTICAST_QPN 0xffffff
#define IB_QPN_MASK 0xffffff

struct in6_addr { union { u8 s6_addr[16]; __be16 s6_addr16[8]; __be32 s6_addr32[4]; }; };
static const union ib_gid zgid __maybe_unused;
#define rdma_is_zero_gid(gid) mem_is_zero(gid, 16)
#define ipv6_addr_any rdma_is_zero_gid
#define ipv6_addr_cmp(a, b) memcmp(a, b, 16)
#define ipv6_addr_equal(a, b) (!ipv6_addr_cmp(a, b))
#define ipv6_addr_is_multicast(address) ((address)->s6_addr[0] == 0xff)

#define ipv6_addr_v4mapped(address) (!memcmp(address, (u8[12]){ [10] = 0xff, 0xff }, 12))
#define ipv4_is_multicast(address) (ntohl(address) >> 28 == 0xe)

/* An IPv4 group, mapped, counts too. */
static inline bool rdma_is_multicast_addr(const struct in6_addr *address)
{
	const u8 *bytes = address->s6_addr;

	return bytes[0] == 0xff || (ipv6_addr_v4mapped(bytes) && bytes[12] >> 4 == 0xe);
}

#define ibdev_err(device, format, ...) printk("infiniband %s: " format, (device)->name, ##__VA_ARGS__)
#define ibdev_crit ibdev_err
#define ibdev_warn ibdev_err
#define ibdev_notice ibdev_err
#define ibdev_info ibdev_err
#define ibdev_dbg(...) SHIM_IF_DEBUG(ibdev_err(__VA_ARGS__))
#define ibdev_err_ratelimited(...) SHIM_LIMITED(ibdev_err(__VA_ARGS__))
#define ibdev_warn_ratelimited ibdev_err_ratelimited
#define ibdev_info_ratelimited ibdev_err_ratelimited
#define ibdev_dbg_ratelimited ibdev_dbg

#endif
