//! Outside patches to mthca: the verdicts are model-labelled, and were written before any run.

use crate::defects::{each, nth};
use crate::outside_mlx4::Patch;

const MTHCA_MCG: &str = "drivers/infiniband/hw/mthca/mthca_mcg.c";
const MTHCA_H: &str = "drivers/infiniband/hw/mthca/mthca_dev.h";

pub const PATCHES: &[Patch] = &[
    Patch {
        subject: "mthca: remove a group with one write",
        is_right: true,
        reason: "The last detach no longer writes an empty entry first. A clean failure leaves \
                 the QP attached, so a retry works. A freed entry keeps old members, but attach \
                 clears it before use.",
        files: &[(
            MTHCA_MCG,
            &[nth(
                1,
                "err = mthca_WRITE_MGM(dev, index, mailbox);",
                "err = i > 1 ? mthca_WRITE_MGM(dev, index, mailbox) : 0;",
            )],
        )],
    },
    Patch {
        subject: "mthca: free AMGM indexes from a work item",
        is_right: false,
        reason: "Two detaches each remove an AMGM entry before the work runs. The second \
                 overwrites the one pending index, so the first is never freed.",
        files: &[
            (
                MTHCA_H,
                &[
                    nth(
                        0,
                        "#include <linux/mutex.h>",
                        "#include <linux/workqueue.h>\n#include <linux/mutex.h>",
                    ),
                    nth(
                        0,
                        "struct mthca_mcg_table {",
                        "struct mthca_mcg_table {\n\
                     \tstruct work_struct\treap;\n\
                     \tatomic_t\t\tdead;",
                    ),
                ],
            ),
            (
                MTHCA_MCG,
                &[
                    each(
                        "mthca_free(&dev->mcg_table.alloc, amgm_index_to_free)",
                        "free_later(&dev->mcg_table, amgm_index_to_free)",
                    ),
                    nth(1, "mthca_free(&dev->mcg_table.alloc,", "free_later(&dev->mcg_table,"),
                    nth(
                        0,
                        "int mthca_multicast_attach",
                        "static void reap_index(struct work_struct *work)\n\
                     {\n\
                     \tstruct mthca_mcg_table *t = container_of(work, struct \
                     mthca_mcg_table, reap);\n\
                     \tint index = atomic_xchg(&t->dead, 0);\n\n\
                     \tif (index)\n\
                     \t\tmthca_free(&t->alloc, index);\n\
                     }\n\n\
                     static void free_later(struct mthca_mcg_table *t, int index)\n\
                     {\n\
                     \tatomic_set(&t->dead, index);\n\
                     \tschedule_work(&t->reap);\n\
                     }\n\n\
                     int mthca_multicast_attach",
                    ),
                    nth(
                        0,
                        "index = mthca_alloc(",
                        "flush_work(&dev->mcg_table.reap);\n\t\tindex = mthca_alloc(",
                    ),
                    nth(
                        0,
                        "mutex_init(",
                        "INIT_WORK(&dev->mcg_table.reap, reap_index);\n\
                     \tatomic_set(&dev->mcg_table.dead, 0);\n\
                     \tmutex_init(",
                    ),
                    nth(
                        0,
                        "mthca_alloc_cleanup(",
                        "flush_work(&dev->mcg_table.reap);\n\tmthca_alloc_cleanup(",
                    ),
                ],
            ),
        ],
    },
    Patch {
        subject: "mthca: preallocate the mailbox for hashing",
        is_right: true,
        reason: "Each card has its own mailbox, used only under its mutex. It is freed at \
                 cleanup, and when the rest of the setup fails.",
        files: &[
            (
                MTHCA_H,
                &[nth(
                    0,
                    "struct mthca_mcg_table {",
                    "struct mthca_mcg_table {\n\tstruct mthca_mailbox   *hash_box;",
                )],
            ),
            (
                MTHCA_MCG,
                &[
                    nth(
                        0,
                        "mthca_alloc_mailbox(dev, GFP_KERNEL);\n\
                     \tif (IS_ERR(mailbox))\n\
                     \t\treturn -ENOMEM;",
                        "dev->mcg_table.hash_box;",
                    ),
                    nth(0, "\tmthca_free_mailbox(dev, mailbox);\n", ""),
                    nth(
                        0,
                        "mutex_init(",
                        "dev->mcg_table.hash_box = mthca_alloc_mailbox(dev, GFP_KERNEL);\n\
                     \terr = PTR_ERR_OR_ZERO(dev->mcg_table.hash_box);\n\
                     \tif (err) {\n\
                     \t\tmthca_alloc_cleanup(&dev->mcg_table.alloc);\n\
                     \t\treturn err;\n\
                     \t}\n\
                     \tmutex_init(",
                    ),
                    nth(33, "{", "{\n\tmthca_free_mailbox(dev, dev->mcg_table.hash_box);"),
                ],
            ),
        ],
    },
    Patch {
        subject: "mthca: skip MGID_HASH for a repeated GID",
        is_right: false,
        reason: "Two cards with tables of different sizes attach the same GID in turn. The \
                 cache is static, so the second uses the bucket of the first, and its QP \
                 receives nothing.",
        files: &[(
            MTHCA_MCG,
            &[
                nth(
                    0,
                    "static const u8 zero_gid",
                    "static DEFINE_MUTEX(memo_lock);\n\
                     static struct { u8 gid[16]; u16 hash; bool valid; } memo;\n\n\
                     static int memo_hash(struct mthca_dev *dev, struct mthca_mailbox *box, \
                     u16 *hash)\n\
                     {\n\
                     \tint err = 0;\n\n\
                     \tmutex_lock(&memo_lock);\n\
                     \tif (!memo.valid || memcmp(memo.gid, box->buf, 16)) {\n\
                     \t\terr = mthca_MGID_HASH(dev, box, &memo.hash);\n\
                     \t\tmemcpy(memo.gid, box->buf, 16);\n\
                     \t\tmemo.valid = !err;\n\
                     \t}\n\
                     \t*hash = memo.hash;\n\
                     \tmutex_unlock(&memo_lock);\n\
                     \treturn err;\n\
                     }\n\n\
                     static const u8 zero_gid",
                ),
                nth(0, "mthca_MGID_HASH(dev, mailbox", "memo_hash(dev, mailbox"),
            ],
        )],
    },
    Patch {
        subject: "mthca: see whether a link that timed out has landed",
        is_right: false,
        reason: "attach P A, then attach P B in the same bucket, whose link write times out and \
                 never lands. The check reads the new entry, not its predecessor, so the call \
                 returns 0 and P misses B.",
        files: &[(
            MTHCA_MCG,
            &[nth(
                0,
                "WRITE_MGM(dev, prev, mailbox);",
                "WRITE_MGM(dev, prev, mailbox);\n\
                     \tif (err && !mthca_READ_MGM(dev, index, mailbox) && !memcmp(mgm->gid, \
                     gid->raw, 16))\n\
                     \t\terr = 0;",
            )],
        )],
    },
    Patch {
        subject: "mthca: try a failed read once more, and drop a useless one",
        is_right: true,
        reason: "A read changes nothing on the card, so a second try is safe, and none follows \
                 a timeout. The dropped read fetched a free entry that the next line cleared.",
        files: &[(
            MTHCA_MCG,
            &[
                nth(0, "err = mthca_READ_MGM(dev, index, mailbox);\n\t\tif (err) {\n\t\t\t", ""),
                nth(
                    0,
                    "mthca_err(dev, \"READ_MGM failed (%d)\\n\", err);\n\
                     \t\t\tgoto out;\n\
                     \t\t}\n\
                     \t\t",
                    "",
                ),
                each("mthca_READ_MGM(", "read_entry("),
                nth(
                    0,
                    "static const u8 zero_gid",
                    "static int read_entry(struct mthca_dev *dev, int index, struct \
                     mthca_mailbox *box)\n\
                     {\n\
                     \tint err = mthca_READ_MGM(dev, index, box);\n\n\
                     \treturn err && err != -EBUSY ? mthca_READ_MGM(dev, index, box) : err;\n\
                     }\n\n\
                     static const u8 zero_gid",
                ),
            ],
        )],
    },
    Patch {
        subject: "mthca: do not search an AMGM that is known to be full",
        is_right: false,
        reason: "Fill the AMGM and let one more attach fail. Then detach a head that has a \
                 successor, which frees an index but leaves the flag set. The next colliding \
                 attach gets ENOMEM.",
        files: &[
            (
                MTHCA_H,
                &[nth(
                    0,
                    "struct mthca_mcg_table {",
                    "struct mthca_mcg_table {\n\tbool\t\t\texhausted;",
                )],
            ),
            (
                MTHCA_MCG,
                &[
                    nth(
                        0,
                        "mthca_alloc(&dev->mcg_table.alloc);",
                        "dev->mcg_table.exhausted ? -1 : mthca_alloc(&dev->mcg_table.alloc);\n\
                     \t\tdev->mcg_table.exhausted = index == -1;",
                    ),
                    each("alloc, index);", "alloc, index);\n\t\tdev->mcg_table.exhausted = false;"),
                    nth(0, "mutex_init(", "dev->mcg_table.exhausted = false;\n\tmutex_init("),
                ],
            ),
        ],
    },
    Patch {
        subject: "mthca: read the predecessor back after a failed link",
        is_right: true,
        reason: "If the predecessor points at the new entry, the attach has taken effect and \
                 succeeds with its index kept. If it does not, or the read fails, the call ends \
                 as in stock.",
        files: &[(
            MTHCA_MCG,
            &[nth(
                0,
                "WRITE_MGM(dev, prev, mailbox);",
                "WRITE_MGM(dev, prev, mailbox);\n\
                     \tif (err && !mthca_READ_MGM(dev, prev, mailbox) &&\n\
                     \t    be32_to_cpu(mgm->next_gid_index) >> 6 == index)\n\
                     \t\terr = 0;",
            )],
        )],
    },
];
