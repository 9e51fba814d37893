//! Each of the outside patches gets the verdict that was written down for it.

use crate::common::mgm;
use crate::{TREE, outside_mlx4, outside_mthca};

use crate::trees::tree_with;

fn assert_verdicts(is_right: bool) {
    let mut misjudged = String::new();
    let patches = outside_mlx4::PATCHES.iter().chain(outside_mthca::PATCHES);
    for patch in patches.filter(|patch| patch.is_right == is_right) {
        let tree =
            tree_with(&Vec::from_iter(patch.files.iter().map(|&(path, edits)| ("", path, edits))));
        let ran = mgm(&["check", tree.path(), "--faults", "--baseline", TREE, "--depth", "3"]);
        if ran.status != i32::from(!is_right) {
            misjudged +=
                &format!("{}: {}\n{}{}", patch.subject, patch.reason, ran.stdout, ran.stderr);
        }
    }
    assert!(misjudged.is_empty(), "{misjudged}");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn each_wrong_patch_fails() {
    assert_verdicts(false);
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn each_right_patch_passes() {
    assert_verdicts(true);
}
