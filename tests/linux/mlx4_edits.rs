//! Edits of mlx4's `mcg.c`: the defects that it once had, and rewrites that do no harm.

use crate::defects::{Edit, each, nth};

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
