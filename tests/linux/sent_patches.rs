//! Twenty patches of the kinds that people send. Their verdicts are model-labelled, and were written
//! before any run.

use crate::defects::{Edit, each, nth};

pub struct Patch {
    pub subject: &'static str,
    pub is_right: bool,
    /// For a wrong one, how it shows. For a right one, why it is right.
    pub reason: &'static str,
    /// Each file by its path from the tree's root.
    pub files: &'static [(&'static str, &'static [Edit])],
}

const MLX4: &str = "drivers/net/ethernet/mellanox/mlx4/mcg.c";
const MLX4_H: &str = "drivers/net/ethernet/mellanox/mlx4/mlx4.h";
const MTHCA: &str = "drivers/infiniband/hw/mthca/mthca_mcg.c";
const MTHCA_H: &str = "drivers/infiniband/hw/mthca/mthca_dev.h";

pub const PATCHES: &[Patch] = &[
    Patch {
        subject: "remember the last hash",
        is_right: false,
        reason: "after a failed hash, a retry uses the bucket of the group before",
        files: &[
            (MLX4_H, &[
                each("struct mlx4_mcg_table {",
                    "struct mlx4_mcg_table { u8 last_gid[16]; u16 last_hash;"),
            ]),
            (MLX4, &[
                each("err = mlx4_GID_HASH(dev, mailbox, &hash, op_mod);",
                    "struct mlx4_mcg_table *own = &mlx4_priv(dev)->mcg_table;
                    err = memcmp(own->last_gid, gid, 16) ? mlx4_GID_HASH(dev, mailbox, &own->last_hash, op_mod) : 0;
                    memcpy(own->last_gid, gid, 16);
                    hash = own->last_hash;"),
            ]),
        ],
    },
    Patch {
        subject: "remember the last hash that succeeded",
        is_right: true,
        reason: "the cache is per card, under its lock, and a failure leaves it as it was",
        files: &[
            (MLX4_H, &[
                each("struct mlx4_mcg_table {",
                    "struct mlx4_mcg_table { u8 last_gid[16]; u16 last_hash;"),
            ]),
            (MLX4, &[
                each("err = mlx4_GID_HASH(dev, mailbox, &hash, op_mod);",
                    "struct mlx4_mcg_table *own = &mlx4_priv(dev)->mcg_table;
                    err = memcmp(own->last_gid, gid, 16) ? mlx4_GID_HASH(dev, mailbox, &own->last_hash, op_mod) : 0;
                    if (!err) memcpy(own->last_gid, gid, 16);
                    hash = own->last_hash;"),
            ]),
        ],
    },
    Patch {
        subject: "count AMGM entries, and refuse early",
        is_right: false,
        reason: "an attach whose write fails frees its entry and keeps its count",
        files: &[
            (MLX4_H, &[
                each("struct mlx4_mcg_table {",
                    "struct mlx4_mcg_table { int used;"),
            ]),
            (MLX4, &[
                each("index = mlx4_bitmap_alloc(&priv->mcg_table.bitmap);",
                    "index = priv->mcg_table.used == dev->caps.num_amgms ? -1 : mlx4_bitmap_alloc(&priv->mcg_table.bitmap);
                    priv->mcg_table.used += index != -1;"),
                nth(2, "mlx4_bitmap_free(",
                    "priv->mcg_table.used--, mlx4_bitmap_free("),
                nth(1, "mlx4_bitmap_free(",
                    "priv->mcg_table.used--, mlx4_bitmap_free("),
            ]),
        ],
    },
    Patch {
        subject: "count AMGM entries on every path",
        is_right: true,
        reason: "the count follows each allocation and each free",
        files: &[
            (MLX4_H, &[
                each("struct mlx4_mcg_table {",
                    "struct mlx4_mcg_table { int used;"),
            ]),
            (MLX4, &[
                each("index = mlx4_bitmap_alloc(&priv->mcg_table.bitmap);",
                    "index = priv->mcg_table.used == dev->caps.num_amgms ? -1 : mlx4_bitmap_alloc(&priv->mcg_table.bitmap);
                    priv->mcg_table.used += index != -1;"),
                nth(2, "mlx4_bitmap_free(",
                    "priv->mcg_table.used--, mlx4_bitmap_free("),
                nth(1, "mlx4_bitmap_free(",
                    "priv->mcg_table.used--, mlx4_bitmap_free("),
                nth(0, "mlx4_bitmap_free(",
                    "priv->mcg_table.used--, mlx4_bitmap_free("),
            ]),
        ],
    },
    Patch {
        subject: "do not search the duplicates",
        is_right: false,
        reason: "a promiscuous QP attaches twice, and its second record outlives the mode",
        files: &[
            (MLX4, &[
                each("if (qpn == dqp->qpn)",
                    "if (0)"),
            ]),
        ],
    },
    Patch {
        subject: "put the newest promiscuous QP first",
        is_right: true,
        reason: "the order of slots is no matter",
        files: &[
            (MLX4, &[
                nth(0, "list_add_tail(&pqp->list",
                    "list_add(&pqp->list"),
            ]),
        ],
    },
    Patch {
        subject: "shorten the error path of a new record",
        is_right: false,
        reason: "a promiscuous QP starts a group, a command fails, and its duplicate leaks",
        files: &[
            (MLX4, &[
                each("\tif (dqp) {",
                    "\tif (0) {"),
            ]),
        ],
    },
    Patch {
        subject: "keep a QP whose default entry was not rewritten",
        is_right: true,
        reason: "nothing has changed on the card by then",
        files: &[
            (MLX4, &[
                nth(1, "err = mlx4_WRITE_PROMISC(dev, port, steer, mailbox);",
                    "back_to_list = (err = mlx4_WRITE_PROMISC(dev, port, steer, mailbox));"),
            ]),
        ],
    },
    Patch {
        subject: "leave a dead card alone",
        is_right: false,
        reason: "after a timeout, a member cannot detach",
        files: &[
            (MLX4, &[
                each("bool removed_entry = false;",
                    "bool removed_entry = false;
                    if (dev->persist->state & MLX4_DEVICE_STATE_INTERNAL_ERROR) return -EIO;"),
            ]),
        ],
    },
    Patch {
        subject: "hash in the mailbox of the caller",
        is_right: true,
        reason: "the first read overwrites it",
        files: &[
            (MLX4, &[
                each("mgid = mailbox->buf;",
                    "mlx4_free_cmd_mailbox(dev, mailbox); mgid = mgm_mailbox->buf;"),
                each("err = mlx4_GID_HASH(dev, mailbox, &hash, op_mod);\n\tmlx4_free_cmd_mailbox(dev, mailbox);",
                    "err = mlx4_GID_HASH(dev, mgm_mailbox, &hash, op_mod);"),
            ]),
        ],
    },
    Patch {
        subject: "let the host mark unicast keys",
        is_right: false,
        reason: "on an SR-IOV host a unicast address becomes a multicast key",
        files: &[
            (MLX4, &[
                nth(0, "gid[7] |= (MLX4_UC_STEER << 1);",
                    "gid[7] |= mlx4_is_mfunc(dev) ? 0 : MLX4_UC_STEER << 1;"),
            ]),
        ],
    },
    Patch {
        subject: "try a read twice",
        is_right: true,
        reason: "a read has no effect",
        files: &[
            (MLX4, &[
                each("static int mlx4_READ_ENTRY(",
                    "static int read_once("),
                each("static int mlx4_WRITE_ENTRY(",
                    "#define mlx4_READ_ENTRY(...) (read_once(__VA_ARGS__) ? read_once(__VA_ARGS__) : 0)\nstatic int mlx4_WRITE_ENTRY("),
            ]),
        ],
    },
    Patch {
        subject: "remember where the last group lies",
        is_right: false,
        reason: "a removal that leaves the head in place keeps the place of a group that is gone",
        files: &[
            (MTHCA_H, &[
                each("struct mthca_mcg_table {",
                    "struct mthca_mcg_table { u8 last_gid[16]; int last_index, last_prev;"),
            ]),
            (MTHCA, &[
                each("\tmailbox = mthca_alloc_mailbox(dev, GFP_KERNEL);\n\tif (IS_ERR(mailbox))\n\t\treturn -ENOMEM;",
                    "if (!memcmp(dev->mcg_table.last_gid, gid, 16)) {
                        *index = dev->mcg_table.last_index, *prev = dev->mcg_table.last_prev;
                        return mthca_READ_MGM(dev, *index, mgm_mailbox);
                    }
                    if (IS_ERR(mailbox = mthca_alloc_mailbox(dev, GFP_KERNEL))) return -ENOMEM;"),
                each("if (!memcmp(mgm->gid, gid, 16))\n\t\t\tgoto out;",
                    "if (!memcmp(mgm->gid, gid, 16)) {
                        memcpy(dev->mcg_table.last_gid, gid, 16);
                        dev->mcg_table.last_index = *index, dev->mcg_table.last_prev = *prev;
                        goto out;
                    }"),
                each("\tif (prev == -1) {",
                    "if (prev == -1) memset(dev->mcg_table.last_gid, 0, 16);
                    if (prev == -1) {"),
            ]),
        ],
    },
    Patch {
        subject: "remember that until any removal",
        is_right: true,
        reason: "only a removal moves or frees an entry",
        files: &[
            (MTHCA_H, &[
                each("struct mthca_mcg_table {",
                    "struct mthca_mcg_table { u8 last_gid[16]; int last_index, last_prev;"),
            ]),
            (MTHCA, &[
                each("\tmailbox = mthca_alloc_mailbox(dev, GFP_KERNEL);\n\tif (IS_ERR(mailbox))\n\t\treturn -ENOMEM;",
                    "if (!memcmp(dev->mcg_table.last_gid, gid, 16)) {
                        *index = dev->mcg_table.last_index, *prev = dev->mcg_table.last_prev;
                        return mthca_READ_MGM(dev, *index, mgm_mailbox);
                    }
                    if (IS_ERR(mailbox = mthca_alloc_mailbox(dev, GFP_KERNEL))) return -ENOMEM;"),
                each("if (!memcmp(mgm->gid, gid, 16))\n\t\t\tgoto out;",
                    "if (!memcmp(mgm->gid, gid, 16)) {
                        memcpy(dev->mcg_table.last_gid, gid, 16);
                        dev->mcg_table.last_index = *index, dev->mcg_table.last_prev = *prev;
                        goto out;
                    }"),
                each("\tif (prev == -1) {",
                    " memset(dev->mcg_table.last_gid, 0, 16);
                    if (prev == -1) {"),
            ]),
        ],
    },
    Patch {
        subject: "stop the search one slot sooner",
        is_right: false,
        reason: "the member in the last slot cannot detach",
        files: &[
            (MTHCA, &[
                each("i = 0; i < MTHCA_QP_PER_MGM; ++i) {",
                    "i = 0; i < MTHCA_QP_PER_MGM - 1; ++i) {"),
            ]),
        ],
    },
    Patch {
        subject: "allocate under the lock",
        is_right: true,
        reason: "both may sleep",
        files: &[
            (MTHCA, &[
                each("\tmutex_lock(&dev->mcg_table.mutex);",
                    ""),
                each("\tmutex_unlock(&dev->mcg_table.mutex);",
                    ""),
                each("\tint err;\n\n\tmailbox = mthca_alloc_mailbox(dev, GFP_KERNEL);\n\tif (IS_ERR(mailbox))\n\t\treturn PTR",
                    "int err;
                    guard(mutex)(&dev->mcg_table.mutex);
                    if (IS_ERR(mailbox = mthca_alloc_mailbox(dev, GFP_KERNEL))) return PTR"),
            ]),
        ],
    },
    Patch {
        subject: "never free an entry that was written",
        is_right: false,
        reason: "it mends the self-linked entry, but a failed read of the previous one now leaks",
        files: &[
            (MTHCA, &[
                each("\tif (!link)\n\t\tgoto out;",
                    "if (!link) goto out;
                    link = 0;"),
            ]),
        ],
    },
    Patch {
        subject: "keep the tail, and spare its second read",
        is_right: true,
        reason: "the lock keeps the copy current, and it is made before an index is taken",
        files: &[
            (MTHCA, &[
                each("int link = 0;",
                    "int link = 0; void *tail __free(kfree) = NULL;"),
                each("link = 1;",
                    "if (!(tail = kmemdup(mgm, sizeof *mgm, GFP_KERNEL))) { err = -ENOMEM; goto out; }
                    link = 1;"),
                nth(0, "err = mthca_READ_MGM(dev, prev, mailbox);",
                    "memcpy(mgm, tail, sizeof *mgm);"),
            ]),
        ],
    },
    Patch {
        subject: "free an index at the next removal",
        is_right: false,
        reason: "an attach is refused while the last free entry waits",
        files: &[
            (MTHCA_H, &[
                each("struct mthca_mcg_table {",
                    "struct mthca_mcg_table { int waiting;"),
            ]),
            (MTHCA, &[
                each("mthca_free(&dev->mcg_table.alloc, amgm_index_to_free);",
                    "swap(dev->mcg_table.waiting, amgm_index_to_free);
                    if (amgm_index_to_free) mthca_free(&dev->mcg_table.alloc, amgm_index_to_free);"),
            ]),
        ],
    },
    Patch {
        subject: "keep the last freed index for the next attach",
        is_right: true,
        reason: "the next attach takes it first",
        files: &[
            (MTHCA_H, &[
                each("struct mthca_mcg_table {",
                    "struct mthca_mcg_table { int spare;"),
            ]),
            (MTHCA, &[
                each("index = mthca_alloc(&dev->mcg_table.alloc);",
                    "index = dev->mcg_table.spare ?: mthca_alloc(&dev->mcg_table.alloc);
                    dev->mcg_table.spare = 0;"),
                each("mthca_free(&dev->mcg_table.alloc, amgm_index_to_free);",
                    "swap(dev->mcg_table.spare, amgm_index_to_free);
                    if (amgm_index_to_free) mthca_free(&dev->mcg_table.alloc, amgm_index_to_free);"),
            ]),
        ],
    },
];
