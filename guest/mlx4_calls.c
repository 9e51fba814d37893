/*
 * A kernel module that makes mlx4_core's multicast calls on port 1, as SR-IOV's virtual functions do.
 * Write a call to /sys/module/mlx4_calls/parameters/call, and read its answer from there:
 *
 *   attach QPN MAC    detach QPN MAC    promisc-on QPN    promisc-off QPN     0, or the errno
 *   members MAC                                                               the QPs in its entry
 */
#include <linux/if_ether.h>
#include <linux/mlx4/cmd.h>
#include <linux/mlx4/device.h>
#include <linux/module.h>
#include <linux/pci.h>

enum { CONNECTX_3 = 0x1003, PORT = 1, ETHERNET_HASH = 1, NUMBER_MASK = 0xffffff };

struct entry {
	__be32 link, count, reserved[2];
	u8 gid[16];
	__be32 qps[];
};

static char answer[PAGE_SIZE];

static bool read_key(const char *mac, u8 gid[16])
{
	memset(gid, 0, 16);
	gid[5] = PORT;
	return sscanf(mac, "%hhx:%hhx:%hhx:%hhx:%hhx:%hhx",
		      gid + 10, gid + 11, gid + 12, gid + 13, gid + 14, gid + 15) == ETH_ALEN;
}

/* Walks the card's own table, so the answer owes nothing to the driver's records. */
static int list_members(struct mlx4_dev *card, const u8 gid[16], struct mlx4_cmd_mailbox *mailbox)
{
	struct entry *entry = mailbox->buf;
	int steps = card->caps.num_amgms + 1, length = 0, error;
	u64 index;

	memcpy(mailbox->buf, gid, 16);
	error = mlx4_cmd_imm(card, mailbox->dma, &index, 0, ETHERNET_HASH, MLX4_CMD_MGID_HASH,
			     MLX4_CMD_TIME_CLASS_A, MLX4_CMD_NATIVE);
	if (error)
		return error;
	do {
		if (!steps--)
			return -ELOOP;
		error = mlx4_cmd_box(card, 0, mailbox->dma, (u16)index, 0, MLX4_CMD_READ_MCG,
				     MLX4_CMD_TIME_CLASS_A, MLX4_CMD_NATIVE);
		if (error)
			return error;
		if (!memcmp(entry->gid, gid, 16)) {
			int count = min_t(int, be32_to_cpu(entry->count) & NUMBER_MASK, card->caps.num_qp_per_mgm);

			for (int i = 0; i < count; i++)
				length += scnprintf(answer + length, sizeof(answer) - length, "%u\n",
						    be32_to_cpu(entry->qps[i]) & NUMBER_MASK);
			break;
		}
		index = be32_to_cpu(entry->link) >> 6;
	} while (index);
	return 0;
}

static int answer_members(struct mlx4_dev *card, const u8 gid[16])
{
	struct mlx4_cmd_mailbox *mailbox = mlx4_alloc_cmd_mailbox(card);
	int error;

	if (IS_ERR(mailbox))
		return PTR_ERR(mailbox);
	error = list_members(card, gid, mailbox);
	mlx4_free_cmd_mailbox(card, mailbox);
	return error;
}

static int answer_call(struct mlx4_dev *card, const char *call)
{
	struct mlx4_qp qp = {};
	char mac[18] = "";
	u8 gid[16];
	u64 rule;
	int result;

	answer[0] = 0;
	if (sscanf(call, "members %17s", mac) == 1 && read_key(mac, gid))
		return answer_members(card, gid);
	if (sscanf(call, "attach %i %17s", &qp.qpn, mac) == 2 && read_key(mac, gid))
		result = mlx4_multicast_attach(card, &qp, gid, PORT, 0, MLX4_PROT_ETH, &rule);
	else if (sscanf(call, "detach %i %17s", &qp.qpn, mac) == 2 && read_key(mac, gid))
		result = mlx4_multicast_detach(card, &qp, gid, MLX4_PROT_ETH, 0);
	else if (sscanf(call, "promisc-on %i", &qp.qpn) == 1)
		result = mlx4_multicast_promisc_add(card, qp.qpn, PORT);
	else if (sscanf(call, "promisc-off %i", &qp.qpn) == 1)
		result = mlx4_multicast_promisc_remove(card, qp.qpn, PORT);
	else
		return -EINVAL;
	snprintf(answer, sizeof(answer), "%d\n", -result);
	return 0;
}

static int write_call(const char *call, const struct kernel_param *parameter)
{
	struct pci_dev *device = pci_get_device(PCI_VENDOR_ID_MELLANOX, CONNECTX_3, NULL);
	struct mlx4_dev_persistent *driven = device ? pci_get_drvdata(device) : NULL;
	int error = driven ? answer_call(driven->dev, call) : -ENODEV;

	pci_dev_put(device);
	return error;
}

static int read_answer(char *page, const struct kernel_param *parameter)
{
	return sysfs_emit(page, "%s", answer);
}

static const struct kernel_param_ops call_ops = { .set = write_call, .get = read_answer };
module_param_cb(call, &call_ops, NULL, 0600);

MODULE_DESCRIPTION("Makes mlx4_core's multicast calls for a test");
/* mlx4_core exports these calls to no other kind of module. */
MODULE_LICENSE("GPL");
