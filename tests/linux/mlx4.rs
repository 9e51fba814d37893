//! Linux's `mcg.c` on a ConnectX.

use std::fs;

use crate::common::{Ran, mgm};
use crate::defects::{Edit, each, edited};
use crate::mlx4_edits::{HARMLESS, OLD_DEFECTS};
use crate::repairs::{REPAIRS, as_edit};
use crate::{Patched, TREE, run};

pub const FOLDER: &str = "target/linux/6.12/drivers/net/ethernet/mellanox/mlx4";

pub fn patched<'a>(edits: impl IntoIterator<Item = &'a [Edit]>) -> Patched {
    let stock = fs::read_to_string(format!("{FOLDER}/mcg.c")).unwrap();
    let source = edits.into_iter().fold(stock, |source, edits| edited(&source, edits));
    Patched::empty().with("mcg.c", &source)
}

pub fn check(driver: &Patched, flags: &[&str]) -> Ran {
    mgm(&[&["check", driver.path(), "-I", FOLDER], flags].concat())
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn each_cause_in_stock_linux_has_a_scenario_that_our_driver_passes() {
    let report = mgm(&["check", FOLDER, "--json"]).exits(1).json();
    let findings = report["findings"].as_array().unwrap();
    for rule in REPAIRS.map(|(_, rule)| rule).into_iter().chain(["repeat-refused"]) {
        let found = findings.iter().find(|finding| finding["rule"] == rule).expect(rule);
        let scenario = found["scenario"].as_str().unwrap();
        assert!(run(scenario, TREE).rules().contains(&rule.to_owned()), "{scenario}");
        assert_eq!(run(scenario, "connectx").exits(0).rules(), [""; 0]);
    }
    mgm(&["check", FOLDER]).says("when a detach has ended with READ_MGM").says("SR-IOV");
    mgm(&["check", TREE, "--depth", "1"]).exits(0).says("mlx4/mcg.c");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn each_old_defect_is_new_against_stock_linux() {
    let mut missed = Vec::new();
    for (name, needs_faults, edits) in OLD_DEFECTS {
        let flags = ["--baseline", TREE, "--depth", "5", "--faults"];
        let ran = check(&patched([edits]), &flags[..flags.len() - usize::from(!needs_faults)]);
        missed.extend((ran.status != 1).then(|| format!("{name}\n{}{}", ran.stdout, ran.stderr)));
    }
    assert!(missed.is_empty(), "{}", missed.concat());
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn harmless_rewrites_are_no_worse() {
    let mut blamed = Vec::new();
    for (name, edits) in HARMLESS {
        let ran = check(&patched([edits]), &["--baseline", TREE, "--depth", "5"]);
        blamed.extend((ran.status != 0).then(|| format!("{name}\n{}{}", ran.stdout, ran.stderr)));
    }
    assert!(blamed.is_empty(), "{}", blamed.concat());
    mgm(&["check", FOLDER, "--faults", "--baseline", TREE, "--depth", "4"]).exits(0);
}

/// It changes which cases one of stock's defects strikes, so it fails some that stock passes.
#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn another_order_of_indices_uncovers_an_old_defect_and_has_none_after_the_repairs() {
    let reordered = [each("MLX4_USE_RR", "MLX4_NO_RR")];
    check(&patched([&reordered[..]]), &["--baseline", TREE, "--depth", "5"])
        .exits(0)
        .says("uncovered");
    let repaired = patched([&as_edit(&REPAIRS.map(|(repair, _)| repair))[..], &reordered]);
    check(&repaired, &["--depth", "5"]).exits(0);
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_missing_lock_and_missing_headers_are_named() {
    let unlocked = [each("mutex_lock(", "(void)("), each("mutex_unlock(", "(void)(")];
    let driver = patched([&unlocked[..]]);
    check(&driver, &["--depth", "2", "--baseline", TREE]).exits(1).says("command-without-lock");
    mgm(&["check", driver.path()]).exits(2).says("mlx4.h").says("-I TREE");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn the_trace_header_prints_what_replays_to_the_same_table_and_findings() {
    let include = [each("#include \"mlx4.h\"", "#include \"mlx4.h\"\n#include \"mgm_trace.h\"")];
    let driver = patched([&include[..]]);
    let [log, ran, replayed] =
        ["dmesg", "ran", "replayed"].map(|name| driver.file(name).display().to_string());
    for (example, status) in [("connectx", 0), ("mlx4-moved-entry", 1)] {
        let scenario = format!("examples/{example}.mgm");
        let flags = ["-I", FOLDER, "--dmesg", &log, "--image", &ran];
        mgm(&[&["run", &scenario, "--driver", driver.path()], &flags[..]].concat()).exits(status);
        let rules = mgm(&["replay", &log, "--image", &replayed, "--json"]).exits(status).rules();
        assert_eq!(rules.contains(&"promisc-ineffective".to_owned()), status == 1, "{rules:?}");
        assert!(fs::read(&ran).unwrap() == fs::read(&replayed).unwrap(), "{example}");
    }
}
