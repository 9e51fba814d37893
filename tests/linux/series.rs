//! Series of patches to a kernel tree.

use std::fs;

use serde_json::{Value, json};

use crate::common::{mgm, mgm_with_input};
use crate::defects::{Edit, each, nth};
use crate::repairs::{LOST_ERROR, as_edit};
use crate::trees::{MLX4, MTHCA, WRONG_LINK, change, git, repository};
use crate::{Patched, TREE};

const COMMENT: &[Edit] = &[nth(0, "#include <", "/* new */\n#include <")];

fn commit(tree: &Patched, subject: &str, changes: &[(&str, &str, &[Edit])]) {
    change(tree, changes);
    git(tree, &["commit", "-qam", subject]);
}

fn column(report: &Value, field: &str) -> Value {
    report["series"].as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

#[test]
#[ignore = "needs git, and Linux's source: scripts/fetch-linux.sh"]
fn the_wrong_patch_in_a_mailbox_is_named_though_a_later_one_mends_it() {
    let tree = repository();
    let mcg = |edits| [(MTHCA, "mthca_mcg.c", edits)];
    commit(&tree, "Comment", &mcg(COMMENT));
    commit(&tree, "Break", &mcg(WRONG_LINK));
    commit(&tree, "Elsewhere", &[(MTHCA, "mthca_qp.c", COMMENT)]);
    commit(&tree, "Mend", &mcg(const { &[each("(index << 5)", "(index << 6)")] }));
    let mailbox = git(&tree, &["format-patch", "--stdout", "--cover-letter", "stock"]);
    let ran = mgm_with_input(&["check", TREE, "--patch", "-", "--depth", "3", "--json"], mailbox);
    let report = ran.exits(1).json();
    assert_eq!(column(&report, "verdict"), json!(["passed", "failed", "not checked", "passed"]));
    let (new, fixed) = (column(&report, "new"), column(&report, "fixed"));
    assert_eq!((&new, &fixed), (&json!([[], new[1], [], []]), &json!([[], [], [], fixed[3]])));
    assert!(fixed[3].as_array().unwrap().contains(&new[1][0]), "{report}");

    // The driver's folder, taken out of its tree, takes the tree's patches.
    let folder = Patched::alone(&crate::stock("mthca_mcg.c"));
    let diff = git(&tree, &["diff", "stock", "HEAD~2"]);
    mgm_with_input(&["check", folder.path(), "--patch", "-", "--depth", "2"], diff).exits(1);
}

#[test]
#[ignore = "needs git, and Linux's source: scripts/fetch-linux.sh"]
fn a_mended_defect_is_fixed_whatever_else_breaks_its_rule() {
    let tree = repository();
    let [last, first] = ["mgm->qp[members_count - 1] = 0;\n\tmgm->m", "mgm->qp[0] = 0;\n\tmgm->m"];
    commit(&tree, "Break", &[(MLX4, "mcg.c", &[each(last, first)]), (MLX4, "en_rx.c", COMMENT)]);
    commit(&tree, "Mend", &[(MLX4, "mcg.c", &[each(first, last)])]);
    commit(&tree, "Repair", &[(MLX4, "mcg.c", &as_edit(&[LOST_ERROR]))]);
    // The commits are read from git, whatever the working tree has.
    fs::write(tree.file("include/linux/mlx4/device.h"), "oops").unwrap();
    let ran = mgm(&["check", tree.path(), "--commits", "stock..", "--depth", "2", "--json"]);
    let report = ran.exits(1).json();
    assert_eq!(column(&report, "verdict"), json!(["failed", "passed", "passed"]));
    assert_eq!(column(&report, "not_run"), json!([[format!("{MLX4}/en_rx.c")], [], []]));
    let names =
        |field, at: usize, rule: &str| column(&report, field)[at].to_string().contains(rule);
    assert!(
        names("fixed", 1, "member-lost") && !names("partly_fixed", 1, "member-lost"),
        "{report}"
    );
    assert!(
        names("fixed", 2, "attach-ineffective") && names("causes", 2, "returns ENOMEM"),
        "{report}"
    );
}

#[test]
#[ignore = "needs git, and Linux's source: scripts/fetch-linux.sh"]
fn a_series_to_parts_of_mlx4_that_never_run_does_not_pass() {
    let tree = repository();
    commit(&tree, "Ethernet", &[(MLX4, "en_netdev.c", COMMENT)]);
    commit(
        &tree,
        "Files that the build reads",
        &[
            (MLX4, "Kconfig", &[nth(0, "config MLX4_EN", "# new\nconfig MLX4_EN")]),
            (MLX4, "main.c", &[each("mutex_init(&priv->port_mutex);", "")]),
            (MLX4, "mcg.c", &[each("Fail to detach network rule", "Cannot detach network rule")]),
            ("include/linux/mlx4", "device.h", &[each("#define MAX_MSIX\t", "#define MAX_MSIX ")]),
        ],
    );
    for (file, edit) in [
        ("mcg.c", each("[MLX4_FS_MC_DEFAULT] = 0x3", "[MLX4_FS_MC_DEFAULT] = 0x2")),
        ("mlx4.h", each("#define MLX4_MAX_MAC_NUM\t128", "#define MLX4_MAX_MAC_NUM\t64")),
    ] {
        commit(&tree, "A value that no running code reads", &[(MLX4, file, &[edit])]);
    }
    let ran = mgm(&["check", tree.path(), "--commits", "stock..", "--depth", "1", "--json"]);
    let report = ran.exits(2).json();
    assert_eq!(column(&report, "verdict"), json!(vec!["not checked"; 4]));
    assert_eq!(column(&report, "not_run")[1].as_array().unwrap().len(), 4, "{report}");
}
