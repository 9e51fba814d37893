/* What a driver's headers mention of buses, DMA and the network. Table code needs little of it. */
#ifndef MGM_DEVICES_H
#define MGM_DEVICES_H

#include "bytes.h"
#include "bug.h"

struct page;
struct scatterlist { dma_addr_t dma_address; unsigned int length; };
struct auxiliary_device { struct device dev; };
struct auxiliary_driver { const char *name; };
struct notifier_block { int priority; };
struct atomic_notifier_head { struct notifier_block *head; };
struct devlink_port { unsigned int index; };
typedef struct cpumask { unsigned long bits[1]; } *cpumask_var_t;
typedef int irqreturn_t;

#define dev_get_drvdata(device) ((device)->driver_data)
#define pci_get_drvdata(pci) dev_get_drvdata(&(pci)->dev)
#define dev_to_node(device) NUMA_NO_NODE
#define pci_channel_offline(pci) ((void)(pci), false)
#define is_kdump_kernel() false
#define capable(capability) true

#define DEFINE_DMA_UNMAP_ADDR(name) dma_addr_t name
#define DECLARE_PCI_UNMAP_ADDR(name) dma_addr_t name;
#define dma_unmap_addr(holder, field) ((holder)->field)
#define dma_unmap_addr_set(holder, field, value) ((holder)->field = (value))
#define pci_unmap_addr dma_unmap_addr
#define pci_unmap_addr_set dma_unmap_addr_set
#define sg_dma_address(list) ((list)->dma_address)
#define sg_dma_len(list) ((list)->length)
#define dma_alloc_coherent(...) SHIM_UNMODELLED(void *, dma_alloc_coherent)
#define dma_free_coherent(...) SHIM_UNMODELLED(void, dma_free_coherent)
#define readl(...) SHIM_UNMODELLED(u32, readl)
#define writel(...) SHIM_UNMODELLED(void, writel)
#define __raw_writel writel
#define __raw_writeq writel
#define writeq writel

#define ETH_ALEN 6
#define ETH_P_IP 0x0800
#define ETH_P_IPV6 0x86dd
#define ether_addr_copy(to, from) ((void)memcpy(to, from, ETH_ALEN))
#define ether_addr_equal(a, b) (!memcmp(a, b, ETH_ALEN))
#define ether_addr_equal_64bits ether_addr_equal
#define eth_zero_addr(address) ((void)memset(address, 0, ETH_ALEN))
#define eth_broadcast_addr(address) ((void)memset(address, 0xff, ETH_ALEN))
#define is_zero_ether_addr(address) (!memchr_inv(address, 0, ETH_ALEN))
#define is_broadcast_ether_addr(address) (!memchr_inv(address, 0xff, ETH_ALEN))
#define is_multicast_ether_addr(address) ((bool)(*(const u8 *)(address) & 1))
#define is_unicast_ether_addr(address) (!is_multicast_ether_addr(address))
#define is_valid_ether_addr(address) ({ const u8 *shim_mac = (address); is_unicast_ether_addr(shim_mac) && !is_zero_ether_addr(shim_mac); })
static inline u64 ether_addr_to_u64(const u8 *address) { return (u64)get_unaligned_be16(address) << 32 | get_unaligned_be32(address + 2); }

/* Only named in the prototypes of mlx4. */
struct ifla_vf_info;
struct ifla_vf_stats;

#endif
