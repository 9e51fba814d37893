/*
 * Makes Linux's mthca print the trace that `mgm replay` reads (docs/trace-format.md).
 *
 * Put this file beside mthca_mcg.c, and add after that file's own includes:
 *
 *	#include "mgm_trace.h"
 *
 * It renames the file's attach, detach and init functions, and wraps them and the three table
 * commands. It takes no lock, allocates nothing and changes no result. It serves both calling
 * conventions: today's, and the one with a last argument `u8 *status` that was in use until 2011.
 */
#ifndef MGM_TRACE_H
#define MGM_TRACE_H

#ifndef MGM_TRACE_LEVEL
#define MGM_TRACE_LEVEL KERN_INFO
#endif

/* Kernels that still define BUS_ID_SIZE may be too old for dev_name(). */
#ifdef BUS_ID_SIZE
#define mgm_trace_name(card) pci_name((card)->pdev)
#else
#define mgm_trace_name(card) dev_name(&(card)->pdev->dev)
#endif

#define mgm_trace_print(card, what, format, ...) \
	printk(MGM_TRACE_LEVEL "mgm-trace/1 %s dev=%s " format ";\n", \
	       what, mgm_trace_name(card), __VA_ARGS__)

#define MGM_TRACE_SHAPE "entries=%d heads=%d entry-size=%d"
#define mgm_trace_shape(card) \
	(int)((card)->limits.num_mgms + (card)->limits.num_amgms), \
	(int)(card)->limits.num_mgms, (int)MTHCA_MGM_ENTRY_SIZE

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

static inline int mgm_trace_hash(struct mthca_dev *card, const u8 *gid, const u16 *bucket,
				 int err, const u8 *status)
{
	unsigned int code = mgm_trace_status(err, status);
	char text[MGM_TRACE_GID_TEXT];

	mgm_trace_print(card, "hash", "gid=%s err=%d status=0x%02x bucket=0x%x",
			mgm_trace_hex(text, gid, 16, 1), err, code, err || code ? 0 : *bucket);
	return err;
}

static inline int mgm_trace_entry(struct mthca_dev *card, int is_write, int index,
				  const u8 *entry, int err, const u8 *status)
{
	unsigned int code = mgm_trace_status(err, status);
	char text[2 * MGM_TRACE_BYTES_PER_LINE + 1];
	/* Only a write that timed out can have failed and still have its bytes matter. */
	int has_bytes = !code && (!err || (is_write && err == -EBUSY));
	int length = has_bytes ? MTHCA_MGM_ENTRY_SIZE : 0;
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
			mgm_trace_print(card, is_write ? "write" : "read",
					"index=0x%x err=%d status=0x%02x length=%d data=%s",
					index, err, code, length, text);
		else
			mgm_trace_print(card, "more", "offset=%d data=%s", offset, text);
		offset += count;
	} while (offset < length);
	return err;
}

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
	mgm_trace_hash(mgm_card, mgm_box->buf, mgm_bucket, mgm_err, \
		       mgm_trace_status_of(box, ##__VA_ARGS__)); \
})

#define mgm_trace_command(command, is_write, card, index, box, ...) ({ \
	struct mthca_dev *mgm_card = (card); \
	int mgm_index = (index); \
	struct mthca_mailbox *mgm_box = (box); \
	int mgm_err = (command)(mgm_card, mgm_index, mgm_box, ##__VA_ARGS__); \
	mgm_trace_entry(mgm_card, is_write, mgm_index, mgm_box->buf, mgm_err, \
			mgm_trace_status_of(box, ##__VA_ARGS__)); \
})

#define mthca_READ_MGM(...) mgm_trace_command(mthca_READ_MGM, 0, __VA_ARGS__)
#define mthca_WRITE_MGM(...) mgm_trace_command(mthca_WRITE_MGM, 1, __VA_ARGS__)

#endif
