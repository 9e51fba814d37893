//! Outside patches to mlx4: the verdicts are model-labelled, and were written before any run.

use crate::defects::{Edit, each, nth};

pub struct Patch {
    pub subject: &'static str,
    pub is_right: bool,
    /// For a wrong one, how it shows. For a right one, why it is right.
    pub reason: &'static str,
    /// Each file by its path from the tree's root.
    pub files: &'static [(&'static str, &'static [Edit])],
}

const MLX4_MCG: &str = "drivers/net/ethernet/mellanox/mlx4/mcg.c";
const MLX4_H: &str = "drivers/net/ethernet/mellanox/mlx4/mlx4.h";
const MLX4_MAIN: &str = "drivers/net/ethernet/mellanox/mlx4/main.c";

pub const PATCHES: &[Patch] = &[
    Patch {
        subject: "mlx4: keep the promiscuous QPs in an xarray",
        is_right: true,
        reason: "Only the order of QPs in an entry changes. The slot is reserved before any \
                 write, and released on each error path.",
        files: &[
            (
                MLX4_H,
                &[
                    nth(
                        0,
                        "#include <linux/mutex.h>",
                        "#include <linux/xarray.h>\n#include <linux/mutex.h>",
                    ),
                    nth(0, "list_head promisc_qps", "xarray promisc_qps"),
                ],
            ),
            (
                MLX4_MAIN,
                &[
                    nth(
                        0,
                        "INIT_LIST_HEAD(&priv->steer[i].promisc",
                        "xa_init(&priv->steer[i].promisc",
                    ),
                    nth(0, "*pqp, *tmp_pqp;", "*pqp, *tmp_pqp;\n\tunsigned long id;"),
                    nth(0, "list_for_each_entry_safe(pqp, tmp_pqp,\n\t\t\t\t\t\t ", "xa_for_each("),
                    nth(
                        0,
                        "promisc_qps[j],\n\t\t\t\t\t\t list) {\n\t\t\t\tlist_del(&pqp->list);",
                        "promisc_qps[j], id, pqp) {",
                    ),
                    nth(
                        0,
                        "list_for_each_entry_safe(entry, tmp_entry,",
                        "xa_destroy(&priv->steer[i].promisc_qps[j]);\n\
                     \t\t\tlist_for_each_entry_safe(entry, tmp_entry,",
                    ),
                ],
            ),
            (
                MLX4_MCG,
                &[
                    each(
                        "list_for_each_entry(pqp, &s_steer->promisc_qps[steer], list)",
                        "xa_for_each(&s_steer->promisc_qps[steer], id, pqp)",
                    ),
                    each(
                        "list_for_each_entry(dqp, &s_steer->promisc_qps[steer], list)",
                        "xa_for_each(&s_steer->promisc_qps[steer], id, dqp)",
                    ),
                    nth(0, "mlx4_promisc_qp *pqp;", "mlx4_promisc_qp *pqp;\n\tunsigned long id;"),
                    each("u32 prot;", "unsigned long id;\n\tu32 prot;"),
                    nth(0, "list_empty(&s_steer->promisc", "xa_empty(&s_steer->promisc"),
                    nth(
                        0,
                        "pqp->qpn = qpn;",
                        "pqp->qpn = qpn;\n\
                     \terr = xa_reserve(&s_steer->promisc_qps[steer], qpn, GFP_KERNEL);\n\
                     \tif (err)\n\
                     \t\tgoto out_alloc;",
                    ),
                    nth(
                        0,
                        "list_add_tail(&pqp->list, &s_steer->promisc_qps[steer])",
                        "xa_store(&s_steer->promisc_qps[steer], qpn, pqp, GFP_KERNEL)",
                    ),
                    nth(1, "\tlist_del(&pqp->list);\n", ""),
                    nth(
                        1,
                        "out_alloc:",
                        "out_alloc:\n\txa_erase(&s_steer->promisc_qps[steer], qpn);",
                    ),
                    nth(0, "bool back_to_list = false;", "unsigned long id;"),
                    nth(1, "\tlist_del(&pqp->list);\n", ""),
                    nth(
                        0,
                        "back_to_list = true;\n\t\tgoto out_list;\n\t}",
                        "goto out_mutex;\n\t}\n\txa_erase(&s_steer->promisc_qps[steer], qpn);",
                    ),
                    nth(0, "out_list:\n\tif (back_to_list)\n", ""),
                    nth(
                        0,
                        "\t\tlist_add_tail(&pqp->list, &s_steer->promisc_qps[steer]);\n\
                     \telse\n\
                     \t",
                        "",
                    ),
                ],
            ),
        ],
    },
    Patch {
        subject: "mlx4: leave a detach early if the card is in error",
        is_right: false,
        reason: "attach P A, then a command of detach P A times out and resets the card. The \
                 state was tested only on entry, so the detach fails and P cannot be destroyed. \
                 Stock returns 0.",
        files: &[(
            MLX4_MCG,
            &[
                nth(
                    7,
                    "mailbox = mlx4_alloc",
                    "if (dev->persist->state & MLX4_DEVICE_STATE_INTERNAL_ERROR)\n\
                     \t\treturn 0;\n\n\
                     \tmailbox = mlx4_alloc",
                ),
                nth(
                    0,
                    "err && dev->persist->state & MLX4_DEVICE_STATE_INTERNAL_ERROR",
                    "err == -ENODEV",
                ),
            ],
        )],
    },
    Patch {
        subject: "mlx4: check for room before a promiscuous add writes",
        is_right: false,
        reason: "Fill group A, with P as a member, then promisc P on. The new pass refuses with \
                 ENOMEM, though P needs no slot. Stock succeeds.",
        files: &[(
            MLX4_MCG,
            &[
                nth(
                    0,
                    "static int add_promisc_qp",
                    "static int check_room(struct mlx4_dev *dev, struct list_head *entries,\n\
                     \t\t      struct mlx4_cmd_mailbox *box)\n\
                     {\n\
                     \tstruct mlx4_mgm *mgm = box->buf;\n\
                     \tstruct mlx4_steer_index *e;\n\n\
                     \tlist_for_each_entry(e, entries, list) {\n\
                     \t\tint err = mlx4_READ_ENTRY(dev, e->index, box);\n\n\
                     \t\tif (err)\n\
                     \t\t\treturn err;\n\
                     \t\tif ((be32_to_cpu(mgm->members_count) & 0xffffff) >= \
                     dev->caps.num_qp_per_mgm)\n\
                     \t\t\treturn -ENOMEM;\n\
                     \t}\n\
                     \treturn 0;\n\
                     }\n\n\
                     static int add_promisc_qp",
                ),
                nth(
                    0,
                    "MLX4_UC_STEER)) {",
                    "MLX4_UC_STEER)) {\n\
                     \t\terr = check_room(dev, &s_steer->steer_entries[steer], mailbox);\n\
                     \t\tif (err)\n\
                     \t\t\tgoto out_mailbox;\n",
                ),
            ],
        )],
    },
    Patch {
        subject: "mlx4: do not read the entry again during a detach",
        is_right: true,
        reason: "The mailbox already holds the entry, under the mutex. The second test sees it \
                 without the leaving QP, which it ignored anyway, and compares the count with 0 \
                 in place of 1.",
        files: &[(
            MLX4_MCG,
            &[
                nth(0, "u32 *members_count", "const struct mlx4_mgm *mgm"),
                nth(1, "\tstruct mlx4_cmd_mailbox *mailbox;\n\tstruct mlx4_mgm *mgm;\n", ""),
                nth(1, "\tmailbox = mlx4_alloc_cmd_mailbox(dev);\n", ""),
                nth(0, "\tif (IS_ERR(mailbox))\n\t\treturn false;\n", ""),
                nth(1, "\tmgm = mailbox->buf;\n\n", ""),
                nth(0, "\tif (mlx4_READ_ENTRY(dev, index, mailbox))\n\t\tgoto out;\n", ""),
                nth(0, "\tif (members_count)\n\t\t*members_count = m_count;\n", ""),
                nth(1, "\tmlx4_free_cmd_mailbox(dev, mailbox);\n", ""),
                nth(1, "u32 tqpn", "u32 tqpn,\n\t\t\t\t      const struct mlx4_mgm *mgm"),
                nth(
                    1,
                    "u32 members_count",
                    "u32 left = be32_to_cpu(mgm->members_count) & 0xffffff",
                ),
                nth(0, "&members_count", "mgm"),
                nth(0, "members_count == 1", "!left"),
                nth(0, "qp->qpn, NULL", "qp->qpn, mgm"),
                nth(22, "qp->qpn", "qp->qpn, mgm"),
            ],
        )],
    },
    Patch {
        subject: "mlx4: follow a moved entry on every port",
        is_right: false,
        reason: "On a card with one port: attach P A, attach P B in one bucket, detach P A. The \
                 loop reads steer[1], past the end of an array of num_ports elements.",
        files: &[(
            MLX4_MCG,
            &[
                nth(
                    0,
                    "int mlx4_qp_detach_common",
                    "static void renumber_record(struct mlx4_priv *priv, int from, int to)\n\
                     {\n\
                     \tstruct mlx4_steer_index *e;\n\
                     \tint p, s;\n\n\
                     \tfor (p = 0; p < MLX4_MAX_PORTS; p++)\n\
                     \t\tfor (s = 0; s < MLX4_NUM_STEERS; s++)\n\
                     \t\t\tlist_for_each_entry(e, &priv->steer[p].steer_entries[s], list)\n\
                     \t\t\t\tif (e->index == from)\n\
                     \t\t\t\t\te->index = to;\n\
                     }\n\n\
                     int mlx4_qp_detach_common",
                ),
                nth(
                    0,
                    "if (amgm_index < dev",
                    "renumber_record(priv, amgm_index, index);\n\t\t\tif (amgm_index < dev",
                ),
            ],
        )],
    },
    Patch {
        subject: "mlx4: remember the last hash",
        is_right: true,
        reason: "The cache is per card and under the mutex. Its key is the whole GID with the \
                 modifier, and only a command that succeeded fills it.",
        files: &[
            (
                MLX4_H,
                &[nth(
                    0,
                    "struct mlx4_mcg_table {",
                    "struct mlx4_mcg_table {\n\
                     \tu8\t\t\tlast_gid[16];\n\
                     \tu8\t\t\tlast_mod;\n\
                     \tbool\t\t\tlast_valid;\n\
                     \tu16\t\t\tlast_hash;",
                )],
            ),
            (
                MLX4_MCG,
                &[
                    nth(
                        0,
                        "static struct mlx4_promisc_qp *get_promisc_qp",
                        "static int cached_hash(struct mlx4_dev *dev, struct mlx4_cmd_mailbox \
                     *box, u16 *hash, u8 mod)\n\
                     {\n\
                     \tstruct mlx4_mcg_table *t = &mlx4_priv(dev)->mcg_table;\n\n\
                     \tlockdep_assert_held(&t->mutex);\n\
                     \tif (!t->last_valid || t->last_mod != mod || memcmp(t->last_gid, \
                     box->buf, 16)) {\n\
                     \t\tint err = mlx4_GID_HASH(dev, box, &t->last_hash, mod);\n\n\
                     \t\tt->last_valid = !err;\n\
                     \t\tif (err)\n\
                     \t\t\treturn err;\n\
                     \t\tmemcpy(t->last_gid, box->buf, 16);\n\
                     \t\tt->last_mod = mod;\n\
                     \t}\n\
                     \t*hash = t->last_hash;\n\
                     \treturn 0;\n\
                     }\n\n\
                     static struct mlx4_promisc_qp *get_promisc_qp",
                    ),
                    nth(0, "mlx4_GID_HASH(dev, mailbox", "cached_hash(dev, mailbox"),
                    nth(0, "mutex_init(", "priv->mcg_table.last_valid = false;\n\tmutex_init("),
                ],
            ),
        ],
    },
    Patch {
        subject: "mlx4: let the PF turn promiscuous without the wrapper",
        is_right: false,
        reason: "On an SR-IOV host, a unicast promisc P on now writes the default entry, which \
                 the wrapper forbids. The promisc P off still goes to the wrapper, which does \
                 nothing, so P receives for ever.",
        files: &[(MLX4_MCG, &[nth(8, "is_mfunc", "is_slave"), nth(9, "is_mfunc", "is_slave")])],
    },
    Patch {
        subject: "mlx4: report the errors of an Ethernet attach",
        is_right: true,
        reason: "Two repairs that belong together. The bookkeeping follows only a success, and \
                 a QP that is already in a full entry, as a member or as a promiscuous QP, \
                 still succeeds.",
        files: &[(
            MLX4_MCG,
            &[
                nth(
                    0,
                    "int mlx4_qp_attach_common",
                    "static bool mgm_holds(const struct mlx4_mgm *mgm, u32 count, u32 qpn)\n\
                     {\n\
                     \twhile (count--)\n\
                     \t\tif ((be32_to_cpu(mgm->qp[count]) & MGM_QPN_MASK) == qpn)\n\
                     \t\t\treturn true;\n\
                     \treturn false;\n\
                     }\n\n\
                     int mlx4_qp_attach_common",
                ),
                nth(
                    3,
                    "num_qp_per_mgm",
                    "num_qp_per_mgm &&\n\t    !mgm_holds(mgm, members_count, qp->qpn)",
                ),
                nth(0, "prot == MLX4_PROT_ETH && index != -1", "!err && prot == MLX4_PROT_ETH"),
            ],
        )],
    },
    Patch {
        subject: "mlx4: do not hold the MCG mutex across reclaim",
        is_right: false,
        reason: "Q is promiscuous. While attach P A allocates its record without the mutex, \
                 attach Q A runs, finds no record and fails with EINVAL. The first call then \
                 lists Q a second time.",
        files: &[(
            MLX4_MCG,
            &[
                nth(
                    0,
                    "new_entry = kzalloc",
                    "mutex_unlock(&mlx4_priv(dev)->mcg_table.mutex);\n\tnew_entry = kzalloc",
                ),
                nth(
                    0,
                    "if (!new_entry)",
                    "mutex_lock(&mlx4_priv(dev)->mcg_table.mutex);\n\tif (!new_entry)",
                ),
            ],
        )],
    },
    Patch {
        subject: "mlx4: keep the chain's tail for the link",
        is_right: true,
        reason: "The lookup ends with the tail in its mailbox, and the mutex keeps it current. \
                 The second mailbox is allocated before the index, and both are freed on every \
                 path.",
        files: &[(
            MLX4_MCG,
            &[
                nth(6, "*mailbox;", "*mailbox, *tail = NULL;"),
                nth(
                    0,
                    "link = 1;",
                    "link = 1;\n\
                     \t\ttail = mlx4_alloc_cmd_mailbox(dev);\n\
                     \t\tif (IS_ERR(tail)) {\n\
                     \t\t\terr = PTR_ERR(tail);\n\
                     \t\t\ttail = NULL;\n\
                     \t\t\tgoto out;\n\
                     \t\t}\n\
                     \t\tswap(tail, mailbox);\n\
                     \t\tmgm = mailbox->buf;",
                ),
                nth(
                    0,
                    "err = mlx4_READ_ENTRY(dev, prev, mailbox);\n\tif (err)\n\t\tgoto out;",
                    "mgm = tail->buf;",
                ),
                nth(0, "prev, mailbox", "prev, tail"),
                nth(
                    0,
                    "if (err && link",
                    "if (tail)\n\t\tmlx4_free_cmd_mailbox(dev, tail);\n\tif (err && link",
                ),
            ],
        )],
    },
    Patch {
        subject: "mlx4: close the gap in order when a member leaves",
        is_right: false,
        reason: "With entries of 2048 bytes or more, attach 258 QPs to A and detach the first. \
                 The u8 count of those behind it wraps from 257 to 1, so the last QP is lost \
                 and another is listed twice.",
        files: &[(
            MLX4_MCG,
            &[
                nth(
                    0,
                    "int mlx4_qp_detach_common",
                    "static void close_gap(__be32 *slot, u8 behind)\n\
                     {\n\
                     \tmemmove(slot, slot + 1, behind * sizeof(*slot));\n\
                     }\n\n\
                     int mlx4_qp_detach_common",
                ),
                nth(0, "copy the last QP in this MGM over", "move the later QPs down over the"),
                nth(
                    1,
                    "mgm->qp[loc] = mgm->qp[members_count - 1]",
                    "close_gap(&mgm->qp[loc], members_count - loc - 1)",
                ),
            ],
        )],
    },
    Patch {
        subject: "mlx4: move the steering record with its entry",
        is_right: true,
        reason: "After the successor is written into the head, any record left for the old head \
                 is dropped and the successor's takes its index. It visits only the ports that \
                 the card has.",
        files: &[(
            MLX4_MCG,
            &[
                nth(
                    0,
                    "int mlx4_qp_detach_common",
                    "static void move_record(struct list_head *records, int from, int to)\n\
                     {\n\
                     \tstruct mlx4_steer_index *e, *next;\n\
                     \tstruct mlx4_promisc_qp *d, *dnext;\n\n\
                     \tlist_for_each_entry_safe(e, next, records, list) {\n\
                     \t\tif (e->index == from) {\n\
                     \t\t\te->index = to;\n\
                     \t\t} else if (e->index == to) {\n\
                     \t\t\tlist_for_each_entry_safe(d, dnext, &e->duplicates, list)\n\
                     \t\t\t\tkfree(d);\n\
                     \t\t\tlist_del(&e->list);\n\
                     \t\t\tkfree(e);\n\
                     \t\t}\n\
                     \t}\n\
                     }\n\n\
                     int mlx4_qp_detach_common",
                ),
                nth(
                    0,
                    "if (amgm_index < dev",
                    "for (int p = 0; p < dev->caps.num_ports; p++)\n\
                     \t\t\t\tfor (i = 0; i < MLX4_NUM_STEERS; i++)\n\
                     \t\t\t\t\tmove_record(&priv->steer[p].steer_entries[i], amgm_index, \
                     index);\n\
                     \t\t\tif (amgm_index < dev",
                ),
            ],
        )],
    },
];
