//! How each cause stands against a baseline that has defects of its own.

use serde_json::Value;

use crate::defects::{Edit, each};
use crate::mlx4::{check, patched};
use crate::repairs::{LOST_ERROR, MOVED_ENTRY, as_edit};

/// The causes of a check with faults that passes, but for those that are unchanged.
fn changed_causes(driver: &[&[Edit]], baseline: &[&[Edit]]) -> Vec<Value> {
    let [driver, baseline] = [driver, baseline].map(|edits| patched(edits.iter().copied()));
    let flags = ["--faults", "--depth", "4", "--json", "--baseline", baseline.path()];
    let report = check(&driver, &flags).exits(0).json();
    assert!(report["explored"]["uncompared"].is_u64());
    let causes = report["causes"].as_array().unwrap().iter();
    causes.filter(|cause| cause["standing"] != "unchanged").cloned().collect()
}

#[track_caller]
fn standing_of(causes: &[Value], when: &str) -> String {
    let mut found = causes.iter().filter(|cause| cause["when"].as_str().unwrap().starts_with(when));
    let cause = found.next().unwrap_or_else(|| panic!("no {when} in {causes:#?}"));
    assert!(found.next().is_none(), "{causes:#?}");
    cause["standing"].as_str().unwrap().to_owned()
}

const MOVE: &str = "when a detach has ended with READ_MGM";

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_whole_repair_is_fixed_and_half_of_it_partly_fixed() {
    let whole = &as_edit(&[MOVED_ENTRY]);
    assert_eq!(standing_of(&changed_causes(&[whole], &[]), MOVE), "fixed");
    let multicast_only = [each("steer++)", "steer += 2)")];
    assert_eq!(standing_of(&changed_causes(&[whole, &multicast_only], &[]), MOVE), "partly fixed");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn the_second_repair_passes_against_its_parent() {
    let causes =
        changed_causes(&[&as_edit(&[MOVED_ENTRY, LOST_ERROR])], &[&as_edit(&[MOVED_ENTRY])]);
    assert!(causes.iter().any(|cause| cause["standing"] == "fixed"), "{causes:#?}");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn another_order_of_a_list_only_uncovers_old_defects() {
    let reversed = [each("list_add_tail(&new_entry->list", "list_add(&new_entry->list")];
    let causes = changed_causes(&[&reversed], &[]);
    assert!(
        !causes.is_empty() && causes.iter().all(|it| it["standing"] == "uncovered"),
        "{causes:#?}"
    );
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn an_old_defect_that_strikes_more_often_is_introduced() {
    // Stock loses a promiscuous QP only when it detaches beside another promiscuous member.
    let always = [each("!promisc_steering_entry(dev, port, steer, index, qp->qpn, NULL))", "0)")];
    let stock = patched([]);
    let ran = check(&patched([&always[..]]), &["--depth", "4", "--baseline", stock.path()]);
    ran.exits(1).says("introduced").says("could not be compared");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_defect_that_needs_hundreds_of_calls_is_compared_too() {
    let twins = crate::twins::Twins {
        file: "static {{u8 => u32}} attaches;",
        locked: "if (++attaches == 0) { UNLOCK(dev); mthca_free_mailbox(dev, mailbox); return -EINVAL; }",
        ..Default::default()
    };
    let flags = ["--baseline", crate::TREE, "--depth", "1"];
    let [wrong, right] =
        twins.drivers().map(|it| crate::common::mgm(&[&["check", it.path()], &flags[..]].concat()));
    wrong.exits(1).says("attach-refused");
    right.exits(0);
}
