//! Edits of mlx4's `mcg.c`: the repair of each of its defects, and the defects that it once had.

use crate::defects::{Edit, each, nth};

pub struct Repair {
    pub name: &'static str,
    /// A rule that only this defect breaks, once the others are repaired.
    pub rule: &'static str,
    pub edits: &'static [Edit],
}

const ATTACH: &str = "int mlx4_qp_attach_common(";
const IS_FULL: &str = "if (members_count == dev->caps.num_qp_per_mgm) {\n\t\tmlx4_err";

pub const REPAIRS: [Repair; 6] = [
    Repair {
        name: "the record of a moved entry follows it",
        rule: "promisc-ineffective",
        edits: &[
            each("if (amgm_index < dev", "follow(dev, amgm_index, index); if (amgm_index < dev"),
            each(
                ATTACH,
                "static void follow(struct mlx4_dev *card, int from, int to) {
                    struct mlx4_steer_index *record;
                    for (int list = 0; list < 2 * card->caps.num_ports; list++)
                        list_for_each_entry(record, &mlx4_priv(card)->steer[list / 2].steer_entries[list % 2], list)
                            if (record->index == from) record->index = to;
                }
                int mlx4_qp_attach_common(",
            ),
        ],
    },
    Repair {
        name: "an Ethernet attach keeps its error",
        rule: "attach-ineffective",
        edits: &[each("if (prot == MLX4_PROT_ETH && index", "if (!err && prot == MLX4_PROT_ETH && index")],
    },
    Repair {
        name: "a promiscuous QP stays while another is attached",
        rule: "promisc-lost",
        edits: &[
            each(
                "!promisc_steering_entry(dev, port, steer, index, qp->qpn, NULL))",
                "(!promisc_steering_entry(dev, port, steer, index, qp->qpn, NULL) || is_shared(dev, port, steer, index)))",
            ),
            each(
                ATTACH,
                "static bool is_shared(struct mlx4_dev *card, u8 port, int type, int at) {
                    struct mlx4_steer_index *record;
                    list_for_each_entry(record, &mlx4_priv(card)->steer[port - 1].steer_entries[type], list)
                        if (record->index == at) return !list_empty(&record->duplicates);
                    return false;
                }
                int mlx4_qp_attach_common(",
            ),
        ],
    },
    Repair {
        name: "a promiscuous add looks for room first",
        rule: "failed-promisc-took-effect",
        edits: &[nth(
            0,
            "if (!(mlx4_is_mfunc(dev) && steer == MLX4_UC_STEER)) {",
            "err = -ENOMEM;
            if (list_count_nodes(&s_steer->promisc_qps[steer]) == dev->caps.num_qp_per_mgm) goto out_mailbox;
            list_for_each_entry(entry, &s_steer->steer_entries[steer], list) {
                int strangers = 0;
                if ((err = mlx4_READ_ENTRY(dev, entry->index, mailbox))) goto out_mailbox;
                for (int at = be32_to_cpu(mgm->members_count) & 0xffffff; at--;)
                    strangers += (be32_to_cpu(mgm->qp[at]) & MGM_QPN_MASK) != qpn;
                if ((err = strangers == dev->caps.num_qp_per_mgm ? -ENOMEM : 0)) goto out_mailbox;
            }
            if (!(mlx4_is_mfunc(dev) && steer == MLX4_UC_STEER)) {",
        )],
    },
    Repair {
        name: "membership is tested before fullness",
        rule: "repeat-refused",
        edits: &[each(
            IS_FULL,
            "for (i = 0; i < members_count && (be32_to_cpu(mgm->qp[i]) & MGM_QPN_MASK) != qp->qpn;) i++;
            if (i == dev->caps.num_qp_per_mgm) {\n\t\tmlx4_err",
        )],
    },
    Repair {
        name: "a new entry is not begun without room for the promiscuous QPs",
        rule: "failed-attach-took-effect",
        edits: &[each(
            "if (block_mcast_loopback)\n",
            "if (new_entry && prot == MLX4_PROT_ETH && !get_promisc_qp(dev, port, steer, qp->qpn) &&
                list_count_nodes(&priv->steer[port - 1].promisc_qps[steer]) == dev->caps.num_qp_per_mgm) {
                err = -ENOMEM;
                new_entry = 0;
                goto out;
            }
            if (block_mcast_loopback)\n",
        )],
    },
];

/// Each with its year, and whether it needs `--faults` to show.
pub const OLD_DEFECTS: [(&str, bool, &[Edit]); 9] = [
    (
        "2010: the count is read without its mask",
        false,
        &[each(
            "if (!(be32_to_cpu(mgm->members_count) & 0xffffff)) {",
            "if (!be32_to_cpu(mgm->members_count)) {",
        )],
    ),
    (
        "2011: a record is put back after it was freed",
        true,
        &[each("back_to_list = true;", "back_to_list = true; kfree(pqp);")],
    ),
    (
        "2012: unicast calls use the multicast lists",
        false,
        &[each("prot, MLX4_UC_STEER);", "prot, MLX4_MC_STEER);")],
    ),
    ("2012: both ports use port 1's lists", false, &[each("steer[port - 1]", "steer[0]")]),
    (
        "2012: 0 is returned after a failed allocation",
        true,
        &[each("if (!dqp) {\n\t\t\t\t\t\terr = -ENOMEM;", "if (!dqp) {\n\t\t\t\t\t\terr = 0;")],
    ),
    (
        "2014: a record outlives its entry",
        false,
        &[each(
            "if (list_empty(&entry->duplicates) ||",
            "if (members_count == 1 && get_promisc_qp(dev, port, steer, tqpn)) ret = false; else if (list_empty(&entry->duplicates) ||",
        )],
    ),
    ("2014: a remove writes to slot -1", false, &[each("if (loc < 0) {", "if (0) {")]),
    (
        "2014: the default entry overflows",
        false,
        &[each("num_qp_per_mgm) {\n\t\t\t/* entry is full */", "num_qp_per_mgm && 0) {")],
    ),
    (
        "2016: the index is not initialised",
        true,
        &[each("int index = -1, prev;", "int index, prev;")],
    ),
];

pub const HARMLESS: [(&str, &[Edit]); 3] = [
    (
        "members shift down",
        &[nth(
            1,
            "mgm->qp[loc] = mgm->qp[members_count - 1];",
            "memmove(&mgm->qp[loc], &mgm->qp[loc + 1], 4 * (members_count - 1 - loc));",
        )],
    ),
    ("other errnos", &[each("-EINVAL", "-ENOENT")]),
    (
        "an emptied head is cleared whole",
        &[each("memset(mgm->gid, 0, 16);", "memset(mgm, 0, sizeof(*mgm));")],
    ),
];
