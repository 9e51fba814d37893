//! The repairs of Linux, built into modules and booted.

use std::fs;
use std::process::Command;

use tempfile::NamedTempFile;

use crate::boot::Boot;
use crate::common::{mgm, run};
use crate::defects::hunt;

const TREE: &str = "target/linux/6.12";
const MODULE: [&str; 4] = ["--device", "connectx", "--module", "guest/mlx4_calls.c"];
const BY_CALLS: [&str; 4] =
    ["lost-error", "promiscuous-member", "promiscuous-halfway", "no-room-in-new-entry"];

/// Whether each of those was right, if the guest has said.
fn verdicts(boot: &Boot) -> [Option<bool>; 4] {
    let results = boot.file("results");
    let has = |name, verdict| results.contains(&format!("{name}: {verdict}\n"));
    BY_CALLS.map(|it| (has(it, "right") != has(it, "defect")).then(|| has(it, "right")))
}

#[test]
#[ignore = "builds a module and boots a guest; .ci/steps/vm.sh runs it"]
fn the_stock_modules_have_the_defects_that_need_calls() {
    let boot =
        Boot::run("6.12", &[&MODULE[..], &["--run", "sriov-defects >results"]].concat(), &[]);
    for (name, is_right) in BY_CALLS.iter().zip(verdicts(&boot)) {
        if is_right.expect(name) {
            eprintln!("{name} shows nothing: Debian's kernel has mended this defect");
        }
    }
}

/// The manual's way from a tree to a mailbox, its verdict, and a guest without the defects.
#[test]
#[ignore = "builds modules and boots guests; .ci/steps/vm.sh runs it"]
fn the_series_passes_and_its_modules_have_none_of_the_defects() {
    let mailbox = NamedTempFile::new().unwrap();
    fs::write(&mailbox, run(Command::new("scripts/repairs.sh").arg(TREE)).exits(0).stdout).unwrap();
    let patch = ["--patch", mailbox.path().to_str().unwrap()];
    mgm(&[["check", TREE, "--depth", "3"].as_slice(), &patch].concat())
        .exits(0)
        .says("not checked");

    let job = "moved-entry && two-lids && reload log_num_mgm_entry_size=7 && \
               allmulticast-leak 30 && sriov-defects >results";
    let options = [&MODULE[..], &patch, &["--ports", "eth,ib", "--run", job]].concat();
    let serve = ["--quiet", "--pins", "examples/moved-entry.pins"];
    let boot = Boot::run("6.12", &options, &serve).exits(0);
    assert_eq!((verdicts(&boot), boot.rules()), ([Some(true); 4], Vec::new()));
    hunt(&[&patch[..], &["--rounds", "2", "--", "--one-bucket"]].concat()).exits(0);
}
