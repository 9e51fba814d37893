//! Which of a kernel tree's drivers a check is of.

use std::fs;
use std::process::Command;

use crate::common::{mgm, run};
use crate::defects::{Edit, each, edited};
use crate::{Patched, TREE};

pub const MLX4: &str = "drivers/net/ethernet/mellanox/mlx4";
pub const MTHCA: &str = "drivers/infiniband/hw/mthca";
pub const WRONG_LINK: &[Edit] = &[each("(index << 6)", "(index << 5)")];

/// A copy of the stock tree, with edits to the files that are named.
pub fn tree_with(changes: &[(&str, &str, &[Edit])]) -> Patched {
    let tree = Patched::empty();
    run(Command::new("cp").args(["-r", &format!("{TREE}/."), tree.path()])).exits(0);
    change(&tree, changes);
    tree
}

pub fn git(tree: &Patched, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.args(["-C", tree.path(), "-c", "user.name=test", "-c", "user.email=test@example.org"]);
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE");
    run(git.args(arguments)).exits(0).stdout
}

/// A repository with the stock tree in one commit, which has the tag `stock`.
pub fn repository() -> Patched {
    let tree = tree_with(&[]);
    for arguments in
        [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "stock"], &["tag", "stock"]]
    {
        git(&tree, arguments);
    }
    tree
}

pub fn change(tree: &Patched, changes: &[(&str, &str, &[Edit])]) {
    for (folder, name, edits) in changes {
        let path = tree.file(folder).join(name);
        fs::write(&path, edited(&fs::read_to_string(&path).unwrap(), edits)).unwrap();
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn each_driver_whose_files_differ_is_checked_and_the_verdict_names_one_left_out() {
    let comment = &[each("#include <linux/", "/* new */\n#include <linux/")][..];
    let verdict = |changes: &[_], status| {
        let ran = mgm(&["check", tree_with(changes).path(), "--baseline", TREE, "--depth", "2"]);
        ran.exits(status).stdout
    };
    let last = |text: String| text.lines().last().unwrap().to_owned();
    assert!(last(verdict(&[(MLX4, "mcg.c", WRONG_LINK)], 1)).contains("mthca was not checked"));
    assert!(last(verdict(&[], 0)).contains("mlx4 was not checked"));
    let both = |mlx4| [(MTHCA, "mthca_mcg.c", comment), (MLX4, "mcg.c", mlx4)];
    assert!(last(verdict(&both(comment), 0)).contains("in mthca and mlx4"));
    verdict(&both(WRONG_LINK), 1);
    assert!(verdict(&[(MLX4, "en_rx.c", comment)], 0).contains("en_rx.c, though it differs"));

    let tree = tree_with(&both(WRONG_LINK));
    let ran = mgm(&["check", tree.path(), "--baseline", TREE, "--depth", "2", "--json"]);
    let report = ran.exits(1).json();
    assert!(
        report["also_checked"][0]["driver"]["yours"][0].as_str().unwrap().ends_with("mlx4/mcg.c")
    );
    assert!(report["not_run"].to_string().contains("mlx4: device-managed"), "{report}");
}

#[test]
#[ignore = "needs git, and Linux's source: scripts/fetch-linux.sh"]
fn a_revision_says_which_driver_a_patch_is_to() {
    let tree = repository();
    let check = || mgm(&["check", tree.path(), "--baseline", "git:HEAD", "--depth", "2"]);
    check().exits(0).says("mlx4 was not checked");
    change(&tree, &[(MLX4, "mcg.c", WRONG_LINK)]);
    check().exits(1).says("mthca was not checked");
}
