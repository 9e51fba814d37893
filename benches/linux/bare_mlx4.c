/* Linux's mcg.c over a bare array: the floor for a ConnectX, and what our card is compared with. */
#include <linux/mlx4/cmd.h>
#include "mlx4.h"

enum { PORTS = 2, LARGEST_ENTRY = 1024, LOGGED = 256 };

EXPORTED u8 table[ENTRIES * LARGEST_ENTRY] __aligned(64);
/* Port 1's multicast and unicast entries, then port 2's. */
EXPORTED u8 default_entries[2 * PORTS][LARGEST_ENTRY];
/* The opcode of each command of the last call, and its index or bucket. */
EXPORTED u32 issued[LOGGED][2];

static u8 buffers[4][MLX4_MAILBOX_SIZE] __aligned(64);
static struct mlx4_cmd_mailbox mailboxes[4];
static int mailboxes_out, given_bucket = -1;
static size_t entry_size;
static struct mlx4_priv card;
static struct mlx4_dev_persistent persistent = { .pdev = &pci_device, .dev = &card.dev };
static struct mlx4_steer steering[PORTS];

int mlx4_debug_level;
struct mlx4_qp *mlx4_qp_lookup(struct mlx4_dev *dev, u32 qpn) { return NULL; }
int mlx4_slave_convert_port(struct mlx4_dev *dev, int slave, int port) { return port; }

struct mlx4_cmd_mailbox *mlx4_alloc_cmd_mailbox(struct mlx4_dev *dev)
{
	struct mlx4_cmd_mailbox *box = &mailboxes[mailboxes_out];

	box->buf = __builtin_memset(buffers[mailboxes_out++], 0, entry_size);
	box->dma = (uintptr_t)box->buf;
	return box;
}

void mlx4_free_cmd_mailbox(struct mlx4_dev *dev, struct mlx4_cmd_mailbox *box)
{
	mailboxes_out--;
}

int __mlx4_cmd(struct mlx4_dev *dev, u64 input, u64 *output, int is_immediate, u32 modifier, u8 variant,
	       u16 opcode, unsigned long timeout, int native)
{
	if (opcode == MLX4_CMD_MGID_HASH)
		modifier = *output = given_bucket < 0 ? stand_in((void *)input) : given_bucket;
	else if (opcode == MLX4_CMD_READ_MCG)
		__builtin_memcpy((void *)*output, table + modifier * entry_size, entry_size);
	else if (variant)
		__builtin_memcpy(default_entries[2 * ((modifier >> 16) - 1) + (modifier >> 1 & 1)], (void *)input, entry_size);
	else
		__builtin_memcpy(table + modifier * entry_size, (void *)input, entry_size);
	if (given_bucket >= 0 && commands < LOGGED)
		issued[commands][0] = opcode, issued[commands][1] = opcode == MLX4_CMD_WRITE_MCG && variant ? -1 : modifier;
	commands++;
	return 0;
}

EXPORTED int reset(u32 entries, u32 size)
{
	struct mlx4_dev *dev = &card.dev;

	mgm_host = &host;
	entry_size = size;
	__builtin_memset(table, 0, entries * size);
	__builtin_memset(default_entries, 0, sizeof default_entries);
	dev->persist = &persistent;
	dev->oper_log_mgm_entry_size = ilog2(size);
	dev->caps.steering_mode = MLX4_STEERING_MODE_B0;
	dev->caps.flags = MLX4_DEV_CAP_FLAG_VEP_UC_STEER | MLX4_DEV_CAP_FLAG_VEP_MC_STEER;
	dev->caps.num_ports = PORTS;
	dev->caps.num_mgms = dev->caps.num_amgms = entries / 2;
	dev->caps.num_qp_per_mgm = mlx4_get_qp_per_mgm(dev);
	card.steer = steering;
	for (int list = 0; list < 2 * PORTS; list++) {
		INIT_LIST_HEAD(&steering[list / 2].promisc_qps[list % 2]);
		INIT_LIST_HEAD(&steering[list / 2].steer_entries[list % 2]);
	}
	return mlx4_init_mcg_table(dev);
}

/* An attach or a detach of a key that has this bucket, or with no key a change of promiscuous mode. */
EXPORTED int call(bool adds, u32 qpn, u8 *gid, u32 protocol, int bucket, u8 port, bool is_unicast, bool blocks, u64 *count)
{
	struct mlx4_dev *dev = &card.dev;
	struct mlx4_qp qp = { .qpn = qpn };
	int result;

	commands = 0;
	given_bucket = bucket;
	if (!gid && is_unicast)
		result = (adds ? mlx4_unicast_promisc_add : mlx4_unicast_promisc_remove)(dev, qpn, port);
	else if (!gid)
		result = (adds ? mlx4_multicast_promisc_add : mlx4_multicast_promisc_remove)(dev, qpn, port);
	else if (is_unicast)
		result = adds ? mlx4_unicast_attach(dev, &qp, gid, blocks, protocol) : mlx4_unicast_detach(dev, &qp, gid, protocol);
	else
		result = adds ? mlx4_multicast_attach(dev, &qp, gid, port, blocks, protocol, NULL) :
				mlx4_multicast_detach(dev, &qp, gid, protocol, 0);
	*count = commands;
	return result;
}

/* One iteration. It returns the number of commands, or 0 if a call failed. */
EXPORTED u64 attach_all_then_detach_all(union ib_gid *groups, size_t count, u32 first_qp, u32 end_qp)
{
	struct mlx4_qp qp = {};
	int failed = entry_size ? 0 : reset(ENTRIES, LARGEST_ENTRY);

	commands = 0;
	for (qp.qpn = first_qp; qp.qpn < end_qp; qp.qpn++)
		for (size_t i = 0; i < count; i++)
			failed |= mlx4_multicast_attach(&card.dev, &qp, groups[i].raw, 1, 0, MLX4_PROT_IB_IPV6, NULL);
	for (qp.qpn = first_qp; qp.qpn < end_qp; qp.qpn++)
		for (size_t i = 0; i < count; i++)
			failed |= mlx4_multicast_detach(&card.dev, &qp, groups[i].raw, MLX4_PROT_IB_IPV6, 0);
	return failed ? 0 : commands;
}
