/*
 * Makes Linux's mthca or mlx4 print the trace that `mgm replay` reads (docs/bring-up.md).
 *
 * Put this file beside mthca_mcg.c, or beside mlx4's mcg.c, and add after that file's own includes:
 *
 *	#include "mgm_trace.h"
 *
 * It renames the file's entry points, and wraps them and the table commands. It takes no lock,
 * allocates nothing and changes no result. For mthca it serves both calling conventions: today's,
 * and the one with a last argument `u8 *status` that was in use until 2011. For mlx4 it traces a
 * card in B0 steering mode without SR-IOV, and prints nothing for any other.
 */
#ifndef MGM_TRACE_H
#define MGM_TRACE_H

#ifndef MGM_TRACE_LEVEL
#define MGM_TRACE_LEVEL KERN_INFO
#endif

#ifdef MLX4_H
#define mgm_trace_device mlx4_dev
#define mgm_trace_name(card) dev_name(&(card)->persist->pdev->dev)
#define mgm_trace_heads(card) (card)->caps.num_mgms
#define mgm_trace_overflow(card) (card)->caps.num_amgms
#define mgm_trace_entry_size(card) (1 << (card)->oper_log_mgm_entry_size)
#else
#define mgm_trace_device mthca_dev
#define mgm_trace_heads(card) (card)->limits.num_mgms
#define mgm_trace_overflow(card) (card)->limits.num_amgms
#define mgm_trace_entry_size(card) MTHCA_MGM_ENTRY_SIZE
/* Kernels that still define BUS_ID_SIZE may be too old for dev_name(). */
#ifdef BUS_ID_SIZE
#define mgm_trace_name(card) pci_name((card)->pdev)
#else
#define mgm_trace_name(card) dev_name(&(card)->pdev->dev)
#endif
#endif

#define mgm_trace_print(card, what, format, ...) \
	printk(MGM_TRACE_LEVEL "mgm-trace/1 %s dev=%s " format ";\n", \
	       what, mgm_trace_name(card), __VA_ARGS__)

#define MGM_TRACE_SHAPE "entries=%d heads=%d entry-size=%d"
#define mgm_trace_shape(card) \
	(int)(mgm_trace_heads(card) + mgm_trace_overflow(card)), \
	(int)mgm_trace_heads(card), (int)mgm_trace_entry_size(card)

#define MGM_TRACE_GID_TEXT 40
#define MGM_TRACE_BYTES_PER_LINE 64

/*
 * Old kernels have neither %pI6 nor %*phN. With `colons`, a colon follows every second byte but
 * the last.
 */
static inline char *mgm_trace_hex(char *text, const u8 *bytes, int count, int colons)
{
	char *at = text;
	int i;

	for (i = 0; i < count; ++i) {
		if (colons && i > 0 && i % 2 == 0)
			*at++ = ':';
		*at++ = "0123456789abcdef"[bytes[i] >> 4];
		*at++ = "0123456789abcdef"[bytes[i] & 0xf];
	}
	*at = '\0';
	return text;
}

/* A status is written only by a command that completed, and only in the old convention. */
static inline unsigned int mgm_trace_status(int err, const u8 *status)
{
	return status && !err ? *status : 0;
}

static inline int mgm_trace_hash(struct mgm_trace_device *card, const char *what, const u8 *gid,
				 const u16 *bucket, int err, const u8 *status)
{
	unsigned int code = mgm_trace_status(err, status);
	char text[MGM_TRACE_GID_TEXT];

	mgm_trace_print(card, what, "gid=%s err=%d status=0x%02x bucket=0x%x",
			mgm_trace_hex(text, gid, 16, 1), err, code, err || code ? 0 : *bucket);
	return err;
}

static inline int mgm_trace_entry(struct mgm_trace_device *card, const char *what, int index,
				  const u8 *entry, int err, const u8 *status)
{
	unsigned int code = mgm_trace_status(err, status);
	char text[2 * MGM_TRACE_BYTES_PER_LINE + 1];
	/* Only a write that timed out can have failed and still have its bytes matter. */
	int has_bytes = !code && (!err || (*what != 'r' && err == -EBUSY));
	int length = has_bytes ? mgm_trace_entry_size(card) : 0;
	int offset = 0;

	while (length > 0 &&
	       !(entry[length - 1] | entry[length - 2] | entry[length - 3] | entry[length - 4]))
		length -= 4;

	do {
		int count = length - offset;

		if (count > MGM_TRACE_BYTES_PER_LINE)
			count = MGM_TRACE_BYTES_PER_LINE;
		mgm_trace_hex(text, entry + offset, count, 0);
		if (offset == 0)
			mgm_trace_print(card, what,
					"index=0x%x err=%d status=0x%02x length=%d data=%s",
					index, err, code, length, text);
		else
			mgm_trace_print(card, "more", "offset=%d data=%s", offset, text);
		offset += count;
	} while (offset < length);
	return err;
}

#ifdef MLX4_H

#define mgm_trace_is_on(card) ((card)->caps.steering_mode == MLX4_STEERING_MODE_B0 && !mlx4_is_mfunc(card))
#define MGM_TRACE_CALL "what=%s qpn=0x%x gid=%s protocol=%d"

/* The key is the one that the table will hold, which for unicast has a flag in its byte 7. */
#define mgm_trace_call(card, what, qpn, gid, is_unicast, protocol, block, call) ({ \
	char mgm_text[MGM_TRACE_GID_TEXT]; \
	u8 mgm_key[16]; \
	int mgm_err; \
	memcpy(mgm_key, gid, sizeof(mgm_key)); \
	mgm_key[7] |= (is_unicast) && (protocol) == MLX4_PROT_ETH ? MLX4_UC_STEER << 1 : 0; \
	mgm_trace_hex(mgm_text, mgm_key, sizeof(mgm_key), 1); \
	if (mgm_trace_is_on(card)) \
		mgm_trace_print(card, "call", MGM_TRACE_CALL " block=%d " MGM_TRACE_SHAPE, what, \
				qpn, mgm_text, protocol, !!(block), mgm_trace_shape(card)); \
	mgm_err = (call); \
	if (mgm_trace_is_on(card)) \
		mgm_trace_print(card, "return", MGM_TRACE_CALL " err=%d", what, qpn, mgm_text, protocol, mgm_err); \
	mgm_err; \
})

/* The file's own definitions get the name on the right, and take their linkage from here. */
#define MGM_TRACE_RENAME(name) static typeof(mlx4_##name) mgm_untraced_##name
MGM_TRACE_RENAME(init_mcg_table);
MGM_TRACE_RENAME(multicast_attach);
MGM_TRACE_RENAME(multicast_detach);
MGM_TRACE_RENAME(unicast_attach);
MGM_TRACE_RENAME(unicast_detach);

int mlx4_init_mcg_table(struct mlx4_dev *card)
{
	if (mgm_trace_is_on(card))
		mgm_trace_print(card, "connectx", MGM_TRACE_SHAPE, mgm_trace_shape(card));
	return mgm_untraced_init_mcg_table(card);
}

int mlx4_multicast_attach(struct mlx4_dev *card, struct mlx4_qp *qp, u8 gid[16], u8 port, int block,
			  enum mlx4_protocol protocol, u64 *rule)
{
	return mgm_trace_call(card, "attach", qp->qpn, gid, false, protocol, block,
			      mgm_untraced_multicast_attach(card, qp, gid, port, block, protocol, rule));
}

int mlx4_multicast_detach(struct mlx4_dev *card, struct mlx4_qp *qp, u8 gid[16],
			  enum mlx4_protocol protocol, u64 rule)
{
	return mgm_trace_call(card, "detach", qp->qpn, gid, false, protocol, false,
			      mgm_untraced_multicast_detach(card, qp, gid, protocol, rule));
}

int mlx4_unicast_attach(struct mlx4_dev *card, struct mlx4_qp *qp, u8 gid[16], int block,
			enum mlx4_protocol protocol)
{
	return mgm_trace_call(card, "attach", qp->qpn, gid, true, protocol, block,
			      mgm_untraced_unicast_attach(card, qp, gid, block, protocol));
}

int mlx4_unicast_detach(struct mlx4_dev *card, struct mlx4_qp *qp, u8 gid[16], enum mlx4_protocol protocol)
{
	return mgm_trace_call(card, "detach", qp->qpn, gid, true, protocol, false,
			      mgm_untraced_unicast_detach(card, qp, gid, protocol));
}

#define MGM_TRACE_PROMISC(name, what, is_unicast) \
	static int mgm_untraced_##name(struct mlx4_dev *card, u32 qpn, u8 port); \
	int mlx4_##name(struct mlx4_dev *card, u32 qpn, u8 port) \
	{ \
		u8 gid[16] = { [5] = port }; \
		return mgm_trace_call(card, what, qpn, gid, is_unicast, MLX4_PROT_ETH, false, \
				      mgm_untraced_##name(card, qpn, port)); \
	}
MGM_TRACE_PROMISC(multicast_promisc_add, "on", false)
MGM_TRACE_PROMISC(multicast_promisc_remove, "off", false)
MGM_TRACE_PROMISC(unicast_promisc_add, "on", true)
MGM_TRACE_PROMISC(unicast_promisc_remove, "off", true)

/* With arguments, so that each EXPORT_SYMBOL still names the wrapper. */
#define mlx4_init_mcg_table(...) mgm_untraced_init_mcg_table(__VA_ARGS__)
#define mlx4_multicast_attach(...) mgm_untraced_multicast_attach(__VA_ARGS__)
#define mlx4_multicast_detach(...) mgm_untraced_multicast_detach(__VA_ARGS__)
#define mlx4_unicast_attach(...) mgm_untraced_unicast_attach(__VA_ARGS__)
#define mlx4_unicast_detach(...) mgm_untraced_unicast_detach(__VA_ARGS__)
#define mlx4_multicast_promisc_add(...) mgm_untraced_multicast_promisc_add(__VA_ARGS__)
#define mlx4_multicast_promisc_remove(...) mgm_untraced_multicast_promisc_remove(__VA_ARGS__)
#define mlx4_unicast_promisc_add(...) mgm_untraced_unicast_promisc_add(__VA_ARGS__)
#define mlx4_unicast_promisc_remove(...) mgm_untraced_unicast_promisc_remove(__VA_ARGS__)

/*
 * A command is given only its mailbox's bus address. Each function that issues a table command has
 * a `mailbox` of its own, which hides this one.
 */
static struct mlx4_cmd_mailbox *const mailbox __maybe_unused;

static inline int mgm_trace_command(struct mlx4_dev *card, u16 opcode, u8 variant, u32 index,
				    const struct mlx4_cmd_mailbox *box, const u64 *result, int err)
{
	u16 bucket = result && !err ? *result : 0;

	if (!box || !mgm_trace_is_on(card))
		return err;
	if (opcode == MLX4_CMD_MGID_HASH)
		return mgm_trace_hash(card, variant ? "ethernet-hash" : "hash", box->buf, &bucket, err, NULL);
	if (opcode == MLX4_CMD_READ_MCG)
		return mgm_trace_entry(card, "read", index, box->buf, err, NULL);
	if (opcode == MLX4_CMD_WRITE_MCG)
		return mgm_trace_entry(card, variant ? "default" : "write", index, box->buf, err, NULL);
	return err;
}

#define mlx4_cmd(card, in, index, variant, opcode, ...) \
	mgm_trace_command(card, opcode, variant, index, mailbox, NULL, \
			  (mlx4_cmd)(card, in, index, variant, opcode, __VA_ARGS__))
#define mlx4_cmd_box(card, in, out, index, variant, opcode, ...) \
	mgm_trace_command(card, opcode, variant, index, mailbox, NULL, \
			  (mlx4_cmd_box)(card, in, out, index, variant, opcode, __VA_ARGS__))
#define mlx4_cmd_imm(card, in, result, index, variant, opcode, ...) \
	mgm_trace_command(card, opcode, variant, index, mailbox, result, \
			  (mlx4_cmd_imm)(card, in, result, index, variant, opcode, __VA_ARGS__))

#else

static inline int mgm_trace_call(const char *begin, const char *end,
				 int (*call)(struct ib_qp *, union ib_gid *, u16),
				 struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	struct mthca_dev *card = to_mdev(qp->device);
	char text[MGM_TRACE_GID_TEXT];
	int err;

	mgm_trace_hex(text, gid->raw, 16, 1);
	mgm_trace_print(card, begin, "qpn=0x%x gid=%s lid=0x%x " MGM_TRACE_SHAPE,
			qp->qp_num, text, lid, mgm_trace_shape(card));
	err = call(qp, gid, lid);
	mgm_trace_print(card, end, "qpn=0x%x gid=%s err=%d", qp->qp_num, text, err);
	return err;
}

/* The file's own definitions get these names, and take their linkage from here. */
static int mgm_untraced_attach(struct ib_qp *qp, union ib_gid *gid, u16 lid);
static int mgm_untraced_detach(struct ib_qp *qp, union ib_gid *gid, u16 lid);
static int mgm_untraced_init(struct mthca_dev *card);

int mthca_multicast_attach(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	return mgm_trace_call("attach", "end-attach", mgm_untraced_attach, qp, gid, lid);
}

int mthca_multicast_detach(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	return mgm_trace_call("detach", "end-detach", mgm_untraced_detach, qp, gid, lid);
}

int mthca_init_mcg_table(struct mthca_dev *card)
{
	mgm_trace_print(card, "init", MGM_TRACE_SHAPE, mgm_trace_shape(card));
	return mgm_untraced_init(card);
}

#define mthca_multicast_attach mgm_untraced_attach
#define mthca_multicast_detach mgm_untraced_detach
#define mthca_init_mcg_table mgm_untraced_init

/* The status argument, or a null pointer if the convention has none. */
#define mgm_trace_second(first, second, ...) second
#define mgm_trace_status_of(last, ...) mgm_trace_second(last, ##__VA_ARGS__, NULL, unused)

#define mthca_MGID_HASH(card, box, bucket, ...) ({ \
	struct mthca_dev *mgm_card = (card); \
	struct mthca_mailbox *mgm_box = (box); \
	u16 *mgm_bucket = (bucket); \
	int mgm_err = (mthca_MGID_HASH)(mgm_card, mgm_box, mgm_bucket, ##__VA_ARGS__); \
	mgm_trace_hash(mgm_card, "hash", mgm_box->buf, mgm_bucket, mgm_err, \
		       mgm_trace_status_of(box, ##__VA_ARGS__)); \
})

#define mgm_trace_command(command, what, card, index, box, ...) ({ \
	struct mthca_dev *mgm_card = (card); \
	int mgm_index = (index); \
	struct mthca_mailbox *mgm_box = (box); \
	int mgm_err = (command)(mgm_card, mgm_index, mgm_box, ##__VA_ARGS__); \
	mgm_trace_entry(mgm_card, what, mgm_index, mgm_box->buf, mgm_err, \
			mgm_trace_status_of(box, ##__VA_ARGS__)); \
})

#define mthca_READ_MGM(...) mgm_trace_command(mthca_READ_MGM, "read", __VA_ARGS__)
#define mthca_WRITE_MGM(...) mgm_trace_command(mthca_WRITE_MGM, "write", __VA_ARGS__)

#endif
#endif
