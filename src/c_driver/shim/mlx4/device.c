/* Presents mlx4's mcg.c as an mgm_driver: a card in B0 mode with two ports, and no SR-IOV. */
#include "kernel/runtime.h"
#include <linux/mlx4/cmd.h>
#include "mlx4.h"

#undef MGM_TRACED
#define MGM_TRACED(call) (call)

enum { PORTS = 2, PORT_BYTE = 5, FLAGS_BYTE = 7, UNICAST = 1 << 1 };
/* Between __mlx4_cmd and the line that matters lie mlx4_cmd and one such as mlx4_READ_ENTRY. */
enum { COMMAND_WRAPPERS = 2 };

/* Too large for a static variable, which each init would have to put back. */
static struct mlx4_priv *card;
static struct mlx4_dev_persistent persistent;
static struct pci_dev pci_device = { .vendor = 0x15b3, .device = 0x1003 };
static struct mlx4_steer steering[PORTS];
static bool is_initialised;

int __weak mlx4_debug_level;
struct mlx4_qp *__weak mlx4_qp_lookup(struct mlx4_dev *dev, u32 qpn) { return NULL; }
int __weak mlx4_slave_convert_port(struct mlx4_dev *dev, int slave, int port) { return port; }

__attribute__((constructor)) static void on_load(void)
{
	card = __builtin_calloc(1, sizeof *card);
}

/* Unlike mthca's, these come zeroed. */
struct mlx4_cmd_mailbox *mlx4_alloc_cmd_mailbox(struct mlx4_dev *dev)
{
	struct mlx4_cmd_mailbox *box = (MGM_CALLED(0), (void *)mgm_allocate_mailbox(GFP_KERNEL | __GFP_ZERO));

	if (!box)
		return ERR_PTR(-ENOMEM);
	box->buf = mgm_mailbox_buffer(box);
	box->dma = (uintptr_t)box;
	return box;
}

void mlx4_free_cmd_mailbox(struct mlx4_dev *dev, struct mlx4_cmd_mailbox *box)
{
	MGM_CALLED(0);
	mgm_free_mailbox(box);
}

/* The other caller may free the mailbox while this one waits for its turn. */
static void *buffer_for(int command, u64 address, size_t size)
{
	mgm_before_command(command, mgm_mailbox_buffer((void *)(uintptr_t)address), size);
	return mgm_mailbox_buffer((void *)(uintptr_t)address);
}

static int hash(u64 mailbox, u8 function, u64 *result)
{
	const u8 *gid = buffer_for(MGM_HASH_COMMAND, mailbox, sizeof(union ib_gid));
	u16 bucket = 0;
	int outcome = (function ? mgm_host->ethernet_hash : mgm_host->mgid_hash)(mgm_host, gid, &bucket, MGM_PLACE);

	*result = bucket;
	return outcome;
}

int __mlx4_cmd(struct mlx4_dev *dev, u64 input, u64 *output, int is_immediate, u32 modifier, u8 variant,
	       u16 opcode, unsigned long timeout, int native)
{
	int outcome = 0;
	void *entry;

	MGM_CALLED(COMMAND_WRAPPERS);
	if (opcode == MLX4_CMD_MGID_HASH && variant <= 1) {
		outcome = hash(input, variant, output);
	} else if (opcode == MLX4_CMD_READ_MCG && !variant) {
		entry = buffer_for(MGM_READ_COMMAND, *output, mgm_host->entry_size);
		outcome = mgm_host->read_mgm(mgm_host, modifier, entry, MGM_PLACE);
	} else if (opcode == MLX4_CMD_WRITE_MCG && variant <= 1) {
		entry = buffer_for(MGM_WRITE_COMMAND, input, mgm_host->entry_size);
		outcome = (variant ? mgm_host->write_default : mgm_host->write_mgm)(mgm_host, modifier, entry, MGM_PLACE);
	} else {
		mgm_report("command-rejected", "command %#x with modifier %d, which B0 steering does not use, is issued", opcode, variant);
	}
	return mgm_command_errno(outcome);
}

#define FOR_EACH_LIST(port, type) \
	for (struct mlx4_steer *port = steering; port < steering + PORTS; port++) \
		for (int type = 0; type < MLX4_NUM_STEERS; type++)

static int init(const struct mgm_bus *bus)
{
	struct mlx4_dev *dev = &card->dev;
	int error;

	mgm_start(bus, "mlx4_core");
	__builtin_memset(card, 0, sizeof *card);
	persistent = (struct mlx4_dev_persistent){ .pdev = &pci_device, .dev = dev, .state = MLX4_DEVICE_STATE_UP };
	dev->persist = &persistent;
	dev->oper_log_mgm_entry_size = ilog2(bus->entry_size);
	dev->caps.steering_mode = MLX4_STEERING_MODE_B0;
	dev->caps.flags = MLX4_DEV_CAP_FLAG_VEP_UC_STEER | MLX4_DEV_CAP_FLAG_VEP_MC_STEER;
	dev->caps.num_ports = PORTS;
	dev->caps.num_qps = 1 << 18;
	dev->caps.num_mgms = bus->heads;
	dev->caps.num_amgms = bus->entries - bus->heads;
	card->steer = steering;
	FOR_EACH_LIST(port, type) {
		INIT_LIST_HEAD(&port->promisc_qps[type]);
		INIT_LIST_HEAD(&port->steer_entries[type]);
	}
	MGM_ENTER();
	dev->caps.num_qp_per_mgm = mlx4_get_qp_per_mgm(dev);
	error = mlx4_init_mcg_table(dev);
	is_initialised = !error;
	return mgm_leave(error);
}

/* mlx4_en leaves the unicast flag for the entry point to set. */
static int call(bool attaches, u32 qpn, const u8 *bytes, u32 code, int blocks_loopback)
{
	enum mlx4_protocol protocol = code;
	bool is_new, is_unicast = protocol == MLX4_PROT_ETH && bytes[FLAGS_BYTE] & UNICAST;
	struct mlx4_qp *qp = mgm_qp_object(qpn, sizeof *qp, &is_new);
	u8 *gid = mgm_callers_gid(bytes), port = protocol == MLX4_PROT_ETH ? bytes[PORT_BYTE] : 1;
	struct mlx4_dev *dev = &card->dev;
	u64 rule = 0;

	qp->qpn = qpn;
	gid[FLAGS_BYTE] &= is_unicast ? ~UNICAST : ~0;
	mlx4_debug_level = mgm_host->logging;
	MGM_ENTER();
	if (is_unicast)
		return mgm_leave(attaches ? mlx4_unicast_attach(dev, qp, gid, blocks_loopback, protocol) :
					    mlx4_unicast_detach(dev, qp, gid, protocol));
	return mgm_leave(attaches ? mlx4_multicast_attach(dev, qp, gid, port, blocks_loopback, protocol, &rule) :
				    mlx4_multicast_detach(dev, qp, gid, protocol, rule));
}

static int attach(const struct mgm_bus *bus, u32 qpn, const u8 *gid, u32 protocol, int blocks_loopback)
{
	return call(true, qpn, gid, protocol, blocks_loopback);
}

static int detach(const struct mgm_bus *bus, u32 qpn, const u8 *gid, u32 protocol)
{
	return call(false, qpn, gid, protocol, false);
}

static int set_promiscuous(const struct mgm_bus *bus, u32 qpn, u8 port, int is_unicast, int on)
{
	static int (*const changes[2][2])(struct mlx4_dev *, u32, u8) = {
		{ mlx4_multicast_promisc_remove, mlx4_multicast_promisc_add },
		{ mlx4_unicast_promisc_remove, mlx4_unicast_promisc_add },
	};

	MGM_ENTER();
	return mgm_leave(changes[!!is_unicast][!!on](&card->dev, qpn, port));
}

static void free_qps(struct list_head *qps)
{
	struct mlx4_promisc_qp *qp, *next;

	list_for_each_entry_safe(qp, next, qps, list)
		kfree(qp);
}

/* What is still on the lists is the rest of the driver's to free. */
static void cleanup(const struct mgm_bus *bus)
{
	struct mlx4_steer_index *entry, *next;

	MGM_ENTER();
	if (is_initialised)
		mlx4_cleanup_mcg_table(&card->dev);
	FOR_EACH_LIST(port, type) {
		free_qps(&port->promisc_qps[type]);
		list_for_each_entry_safe(entry, next, &port->steer_entries[type], list) {
			free_qps(&entry->duplicates);
			kfree(entry);
		}
	}
	mgm_leave(0);
	mgm_finish();
}

const struct mgm_driver mgm_driver = {
	.abi_version = MGM_ABI_VERSION,
	.family = MGM_FAMILY_CONNECTX,
	.init = init,
	.attach_key = attach,
	.detach_key = detach,
	.set_promiscuous = set_promiscuous,
	.cleanup = cleanup,
};
