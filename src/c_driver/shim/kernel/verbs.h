/* What the verbs layer hands a driver, and the helpers for GIDs. */
#ifndef MGM_VERBS_H
#define MGM_VERBS_H

#include "bytes.h"
#include "printk.h"

union ib_gid {
	u8 raw[16];
	struct { __be64 subnet_prefix, interface_id; } global;
};

enum ib_qp_type { IB_QPT_SMI, IB_QPT_GSI, IB_QPT_RC, IB_QPT_UC, IB_QPT_UD };
struct ib_device { char name[64]; struct device dev; };
struct ib_qp { struct ib_device *device; u32 qp_num; enum ib_qp_type qp_type; };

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

/* An IPv4 group, mapped, counts too. */
static inline bool rdma_is_multicast_addr(const struct in6_addr *address)
{
	const u8 *bytes = address->s6_addr;

	return bytes[0] == 0xff || (!memcmp(bytes, (u8[12]){ [10] = 0xff, 0xff }, 12) && bytes[12] >> 4 == 0xe);
}

#define ibdev_err(device, format, ...) printk("infiniband %s: " format, (device)->name, ##__VA_ARGS__)
#define ibdev_crit ibdev_err
#define ibdev_warn ibdev_err
#define ibdev_notice ibdev_err
#define ibdev_info ibdev_err
#define ibdev_dbg ibdev_err
#define ibdev_err_ratelimited ibdev_err
#define ibdev_warn_ratelimited ibdev_err
#define ibdev_info_ratelimited ibdev_err
#define ibdev_dbg_ratelimited ibdev_err

#endif
