/* Presents mlx4's mcg.c as an mgm_driver: cards in B0 mode, and the commands that reach them. */
#include "kernel/runtime.h"
#include <linux/mlx4/cmd.h>
#include "mlx4.h"

#undef SHIM_TRACED
#define SHIM_TRACED(call) (call)

enum { PORT_BYTE = 5, FLAGS_BYTE = 7, UNICAST = 1 << 1 };
/* Between __mlx4_cmd and the line that matters lie mlx4_cmd and one such as mlx4_READ_ENTRY. */
enum { COMMAND_WRAPPERS = 2 };

static struct card {
	struct mlx4_priv priv;
	struct mlx4_dev_persistent persistent;
	struct pci_dev pci_device;
	bool has_steering, has_table;
} *cards[MGM_CARDS];

#define CALLED_DEV (&cards[mgm_card_called()]->priv.dev)

int __weak mlx4_debug_level;
struct mlx4_qp *__weak mlx4_qp_lookup(struct mlx4_dev *dev, u32 qpn) { return NULL; }
int __weak mlx4_slave_convert_port(struct mlx4_dev *dev, int slave, int port) { return port; }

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
static void *buffer_for(struct mlx4_dev *dev, int command, u64 address, size_t size)
{
	shim_before_command(command, mgm_mailbox_buffer((void *)(uintptr_t)address), size);
	if (cards[1])
		mgm_machine.use_card(mgm_host, dev == &cards[1]->priv.dev);
	return mgm_mailbox_buffer((void *)(uintptr_t)address);
}

static bool is_reset(struct mlx4_dev *dev)
{
	return dev->persist->state & MLX4_DEVICE_STATE_INTERNAL_ERROR;
}

/* A timeout looks like any other failure. By default Linux then resets the card. */
static int errno_of(struct mlx4_dev *dev, int outcome)
{
	if (outcome != MGM_TIMEOUT)
		return mgm_command_errno(outcome);
	dev->persist->state |= MLX4_DEVICE_STATE_INTERNAL_ERROR;
	mgm_machine.reset_card(mgm_host);
	return -EIO;
}

static int hash(struct mlx4_dev *dev, u64 mailbox, u8 function, u64 *result)
{
	const u8 *gid = buffer_for(dev, SHIM_HASH_COMMAND, mailbox, sizeof(union ib_gid));
	typeof(mgm_host->mgid_hash) command = function ? mgm_host->ethernet_hash : mgm_host->mgid_hash;
	u16 bucket = 0;
	int error = is_reset(dev) ? -EIO : errno_of(dev, command(mgm_host, gid, &bucket, MGM_PLACE));

	*result = bucket;
	return error;
}

static int read_entry(struct mlx4_dev *dev, u64 mailbox, u32 index)
{
	void *entry = buffer_for(dev, SHIM_READ_COMMAND, mailbox, mgm_host->entry_size);

	return is_reset(dev) ? -EIO : errno_of(dev, mgm_host->read_mgm(mgm_host, index, entry, MGM_PLACE));
}

static int write_entry(struct mlx4_dev *dev, u64 mailbox, u32 which, bool is_default)
{
	const void *entry = buffer_for(dev, SHIM_WRITE_COMMAND, mailbox, mgm_host->entry_size);
	typeof(mgm_host->write_mgm) command = is_default ? mgm_host->write_default : mgm_host->write_mgm;

	if (is_default && mgm_machine.has_one_port && which >> 16 == 2)
		shim_report("command-rejected", "a default entry of port 2, which the card lacks, is written");
	return is_reset(dev) ? -EIO : errno_of(dev, command(mgm_host, which, entry, MGM_PLACE));
}

/* An SR-IOV host serves its own wrapped commands. Its tracker of each function's resources is left out. */
static int serve_attach(struct mlx4_dev *dev, u64 mailbox, u32 modifier, bool attaches)
{
	u8 *gid = mgm_mailbox_buffer((void *)(uintptr_t)mailbox);
	enum mlx4_steer_type type = gid[FLAGS_BYTE] & UNICAST ? MLX4_UC_STEER : MLX4_MC_STEER;
	enum mlx4_protocol protocol = modifier >> 28 & 7;
	struct mlx4_qp stand_in = { .qpn = modifier & 0xffffff };

	return attaches ? mlx4_qp_attach_common(dev, &stand_in, gid, modifier >> 31, protocol, type) :
			  mlx4_qp_detach_common(dev, &stand_in, gid, protocol, type);
}

static int serve_promisc(struct mlx4_dev *dev, u64 input, u32 modifier, u8 variant)
{
	struct mlx4_vhcr command = { .in_param = input, .in_modifier = modifier, .op = MLX4_CMD_PROMISC, .op_modifier = variant };

	return mlx4_PROMISC_wrapper(dev, mlx4_master_func_num(dev), &command, NULL, NULL, NULL);
}

int __mlx4_cmd(struct mlx4_dev *dev, u64 input, u64 *output, int is_immediate, u32 modifier, u8 variant,
	       u16 opcode, unsigned long timeout, int native)
{
	bool is_wrapped = mgm_machine.is_sriov_host && !native;

	MGM_CALLED(COMMAND_WRAPPERS);
	if (is_wrapped && opcode == MLX4_CMD_QP_ATTACH)
		return serve_attach(dev, input, modifier, variant);
	if (is_wrapped && opcode == MLX4_CMD_PROMISC)
		return serve_promisc(dev, input, modifier, variant);
	if (opcode == MLX4_CMD_MGID_HASH && variant <= 1)
		return hash(dev, input, variant, output);
	if (opcode == MLX4_CMD_READ_MCG && !variant)
		return read_entry(dev, *output, modifier);
	if (opcode == MLX4_CMD_WRITE_MCG && variant <= 1)
		return write_entry(dev, input, modifier, variant);
	shim_report("command-rejected", "command %#x with modifier %d, which B0 steering does not use, is issued", opcode, variant);
	return -EIO;
}

/* From the driver's main.c, or else from steering.c. */
int mgm_set_up_steering(struct mlx4_dev *dev);
void mgm_take_down_steering(struct mlx4_dev *dev);

static int init(const struct mgm_bus *bus)
{
	struct mlx4_dev *dev;
	struct card *card;
	int error;

	shim_start(bus, "mlx4_core");
	card = cards[mgm_card_called()] = mgm_own_memory(sizeof *card);
	dev = &card->priv.dev;
	card->pci_device = (struct pci_dev){ .vendor = 0x15b3, .device = 0x1003 };
	card->persistent = (struct mlx4_dev_persistent){ .pdev = &card->pci_device, .dev = dev, .state = MLX4_DEVICE_STATE_UP };
	dev->persist = &card->persistent;
	dev->flags = mgm_machine.is_sriov_host ? MLX4_FLAG_MASTER | MLX4_FLAG_SRIOV : 0;
	dev->oper_log_mgm_entry_size = ilog2(bus->entry_size);
	dev->caps.steering_mode = MLX4_STEERING_MODE_B0;
	dev->caps.flags = MLX4_DEV_CAP_FLAG_VEP_UC_STEER | MLX4_DEV_CAP_FLAG_VEP_MC_STEER;
	dev->caps.num_ports = mgm_machine.has_one_port ? 1 : 2;
	dev->caps.num_qps = 1 << 18;
	dev->caps.num_mgms = bus->heads;
	dev->caps.num_amgms = bus->entries - bus->heads;
	MGM_ENTER();
	dev->caps.num_qp_per_mgm = mlx4_get_qp_per_mgm(dev);
	error = mgm_set_up_steering(dev);
	card->has_steering = !error;
	error = error ?: mlx4_init_mcg_table(dev);
	card->has_table = !error;
	return mgm_leave(error);
}

static void set_up_qp(void *object, u32 qpn)
{
	((struct mlx4_qp *)object)->qpn = qpn;
}

/* mlx4_en leaves the unicast flag for the entry point to set. */
static int call(bool attaches, u32 qpn, const u8 *bytes, u32 code, int blocks_loopback)
{
	enum mlx4_protocol protocol = code;
	bool is_unicast = protocol == MLX4_PROT_ETH && bytes[FLAGS_BYTE] & UNICAST;
	struct mlx4_qp *qp = mgm_qp_object(qpn, sizeof *qp, set_up_qp);
	u8 *gid = mgm_callers_gid(bytes), port = protocol == MLX4_PROT_ETH ? bytes[PORT_BYTE] : 1;
	struct mlx4_dev *dev = CALLED_DEV;
	u64 rule = 0;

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
	return mgm_leave(changes[!!is_unicast][!!on](CALLED_DEV, qpn, port));
}

/* After an init that failed, it undoes the part that was done, as the probe would. */
static void cleanup(const struct mgm_bus *bus)
{
	struct card *card = cards[mgm_card_called()];

	MGM_ENTER();
	if (card->has_table)
		mlx4_cleanup_mcg_table(&card->priv.dev);
	if (card->has_steering)
		mgm_take_down_steering(&card->priv.dev);
	shim_release_managed(&card->pci_device.dev);
	mgm_leave(0);
	if (card == cards[0])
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
