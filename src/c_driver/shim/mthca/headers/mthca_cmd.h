/* Stands in when no mthca_cmd.h of the driver's calling convention lies beside it. */
#ifndef MTHCA_CMD_H
#define MTHCA_CMD_H

#include "mgm_settings.h"

#define MTHCA_MAILBOX_SIZE 4096
enum { MTHCA_CMD_STAT_OK, MTHCA_CMD_STAT_INTERNAL_ERR, MTHCA_CMD_STAT_BAD_INDEX = 0x0a };

struct mthca_dev;
struct mthca_mailbox { dma_addr_t dma; void *buf; };

struct mthca_mailbox *mthca_alloc_mailbox(struct mthca_dev *dev, gfp_t flags);
void mthca_free_mailbox(struct mthca_dev *dev, struct mthca_mailbox *box);
int mthca_MGID_HASH(struct mthca_dev *dev, struct mthca_mailbox *box, u16 *hash SHIM_STATUS_PARAMETER);
int mthca_READ_MGM(struct mthca_dev *dev, int index, struct mthca_mailbox *box SHIM_STATUS_PARAMETER);
int mthca_WRITE_MGM(struct mthca_dev *dev, int index, struct mthca_mailbox *box SHIM_STATUS_PARAMETER);

#endif
