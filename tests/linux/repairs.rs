//! The series in `repairs/`, and the script that makes a mailbox of it.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use crate::common::{Ran, mgm, run};
use crate::defects::{Edit, each};
use crate::trees::{MLX4, tree_with};
use crate::{Patched, TREE};

pub const MOVED_ENTRY: &str = "repairs/2-moved-entry.txt";
pub const LOST_ERROR: &str = "repairs/3-lost-error.txt";

/// The repairs of `mcg.c` in order, each with a rule that its defect breaks.
pub const REPAIRS: [(&str, &str); 5] = [
    (MOVED_ENTRY, "promisc-ineffective"),
    (LOST_ERROR, "attach-ineffective"),
    ("repairs/4-promiscuous-member.txt", "promisc-lost"),
    ("repairs/5-promiscuous-halfway.txt", "failed-promisc-took-effect"),
    ("repairs/6-no-room-in-new-entry.txt", "failed-attach-took-effect"),
];

fn script(tree: &str, repairs: &[&str]) -> Ran {
    run(Command::new("scripts/repairs.sh").arg(tree).args(repairs))
}

/// A folder with the file `mbox`.
fn mailbox(tree: &str, repairs: &[&str]) -> Patched {
    Patched::empty().with("mbox", &script(tree, repairs).exits(0).stdout)
}

fn repaired_tree(repairs: &[&str]) -> Patched {
    let (tree, mailbox) = (tree_with(&[]), mailbox(TREE, repairs));
    let patches = File::open(mailbox.file("mbox")).unwrap();
    run(Command::new("patch").args(["-p1", "--fuzz=0", "-d", tree.path()]).stdin(patches)).exits(0);
    tree
}

/// What these repairs do to stock `mcg.c`, as one edit, which must come before any other.
pub fn as_edit(repairs: &[&str]) -> [Edit; 1] {
    let text = |tree: &str| fs::read_to_string(format!("{tree}/{MLX4}/mcg.c")).unwrap().leak();
    [each(text(TREE), text(repaired_tree(repairs).path()))]
}

#[test]
#[ignore = "needs git, perl, and Linux's source: scripts/fetch-linux.sh"]
fn each_kernel_gets_a_series_that_its_checkpatch_passes() {
    let count = fs::read_dir("repairs").unwrap().count();
    for tree in ["target/linux/6.1", TREE, "target/linux/newest"] {
        let mailbox = mailbox(tree, &[]);
        run(Command::new("git").args(["mailsplit", "-o.", "mbox"]).current_dir(mailbox.path()))
            .says(&count.to_string());
        for number in 1..=count {
            let mail = mailbox.file(&format!("{number:04}"));
            let mut checkpatch = Command::new(format!("{tree}/scripts/checkpatch.pl"));
            run(checkpatch.args(["--strict", "--no-tree", "--no-signoff"]).arg(&mail)).exits(0);
            let text = fs::read_to_string(mail).unwrap().replace('\n', " ");
            assert!(text.contains("on an emulated") && text.contains("on no physical card"));
            assert!(!text.contains("Signed-off-by:") && !text.contains("Fixes:"), "{text}");
        }
        let unchanged = ["--check", "--quiet", "debian-checksums"];
        run(Command::new("sha256sum").args(unchanged).current_dir(tree)).exits(0);
    }
}

#[test]
#[ignore = "needs git, and Linux's source: scripts/fetch-linux.sh"]
fn each_patch_fixes_its_defect_and_introduces_none_even_with_faults() {
    let mailbox = mailbox(TREE, &REPAIRS.map(|(repair, _)| repair));
    let mailbox = mailbox.file("mbox").display().to_string();
    let ran = mgm(&["check", TREE, "--patch", &mailbox, "--faults", "--depth", "4", "--json"]);
    let report = ran.exits(0).json();
    for (number, (repair, rule)) in REPAIRS.into_iter().enumerate() {
        let row = &report["series"][number];
        assert!(row["fixed"].as_array().unwrap().contains(&json!(rule)), "{repair}: {row:#}");
        assert_eq!(row["new"], json!([]), "{repair}");
    }
}

#[test]
#[ignore = "needs git, and Linux's source: scripts/fetch-linux.sh"]
fn with_the_series_mlx4_passes_with_no_baseline() {
    let tree = repaired_tree(&[]);
    let rules = mgm(&["check", &format!("{}/{MLX4}", tree.path()), "--json"]).exits(0).rules();
    assert_eq!(rules, ["promisc-gap", "repeat-refused"]);
}

#[test]
#[ignore = "needs git, and Linux's source: scripts/fetch-linux.sh"]
fn an_edit_that_does_not_fit_is_named_and_nothing_is_printed() {
    const ANCHOR: &str = "if (amgm_index < dev";
    for (edit, complaint) in [
        (
            each(ANCHOR, "if (next < dev"),
            "has no 'if (amgm_index < dev' in mlx4_qp_detach_common()",
        ),
        (
            each("if (amgm_index) {", "if (amgm_index < dev) {"),
            "3 times in mlx4_qp_detach_common()",
        ),
        (
            each("can_remove_steering_entry", "can_go"),
            "does not define can_remove_steering_entry()",
        ),
        (each("index != -1) {\n\t\t/*", "index > 0) {\n\t\t/*"), "in place of 'if (prot =="),
    ] {
        let ran = script(tree_with(&[(MLX4, "mcg.c", &[edit])]).path(), &[]).exits(2);
        assert_eq!(ran.says(complaint).says(".txt:").says("mlx4/mcg.c").stdout, "");
    }
    script(TREE, &[REPAIRS[3].0]).exits(2).says("does not define mgm_has_qp()");
    script(&format!("{TREE}/{MLX4}"), &[]).exits(2).says("not the root of a kernel tree");
}

#[test]
#[ignore = "needs git, and Linux's source: scripts/fetch-linux.sh"]
fn a_repair_that_the_tree_has_is_left_out() {
    let tree = repaired_tree(&[MOVED_ENTRY]);
    let ran = script(tree.path(), &[MOVED_ENTRY, LOST_ERROR]).exits(0).says("already");
    assert!(ran.stdout.contains("mgm_has_qp") && !ran.stdout.contains("+\t\t\tmove_steering"));
    script(tree.path(), &[MOVED_ENTRY]).exits(2).says("nothing left to repair");
}

#[test]
#[ignore = "needs git, and Linux's source: scripts/fetch-linux.sh"]
fn a_repair_saved_on_windows_gives_the_same_patch() {
    let text = fs::read_to_string(LOST_ERROR).unwrap().trim_end().replace('\n', "\r\n");
    let saved = Patched::empty().with("repair", &format!("\u{feff}{text}"));
    let [ours, theirs] = [LOST_ERROR, saved.file("repair").to_str().unwrap()].map(|repair| {
        let mail = script(TREE, &[repair]).exits(0).stdout;
        mail[mail.find("Subject:").unwrap()..].to_owned()
    });
    assert_eq!(ours, theirs);
}
