//! The portable interface, through the example driver.

use crate::common::mgm;
use crate::{Edited, calls_in};

const BEFORE_COLLISION: &str = "uint32_t index = take_index(edit->bus);";

pub fn example(edits: &[(&str, &str)]) -> Edited {
    Edited::new("driver.c", include_str!("../../examples/driver.c"), edits)
}

/// The example, doing something of its own when a group first needs an AMGM entry.
pub fn on_collision(deed: &str) -> Edited {
    let header =
        ("#include <string.h>", "#include <string.h>\n#include <stdio.h>\n#include <unistd.h>");
    example(&[header, (BEFORE_COLLISION, &format!("{deed}; {BEFORE_COLLISION}"))])
}

#[test]
fn another_correct_policy_passes_under_faults() {
    let report = example(&[]).check(&["--faults", "--json"]).exits(0).json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 0);
    assert!(report["explored"]["faults"].as_u64().unwrap() > 1000);
}

#[test]
fn a_shared_object_is_taken_as_it_is() {
    let driver = example(&[("index << 6", "index << 5")]);
    mgm(&["check", &driver.prebuilt(), "--depth", "2"]).exits(1).says("attach-ineffective");
}

#[test]
fn a_reproducer_is_shortest_and_names_the_source_of_each_command() {
    let driver = example(&[("in_use[is_head ? successor : edit->index] = false;", ";")]);
    let scenario = driver.breaks("leaked-index", &[]);
    assert_eq!(calls_in(&scenario), 4, "{scenario}");
    assert!(scenario.contains("WRITE_MGM 0x1 at driver.c:"), "{scenario}");
}

#[test]
fn a_defect_beyond_the_tiny_tables_is_found_and_shrunk() {
    for (edit, calls) in [
        (("gid, 16);\n\t\tif (edit->found", "gid, 15);\n\t\tif (edit->found"), 2),
        (
            ("put(entry->slots[0], VALID | qpn)", "put(entry->slots[0], VALID | (qpn & 0x7fffff))"),
            1,
        ),
        (
            ("put(edit->entry->link, index << 6)", "put(edit->entry->link, (index & 0x7fff) << 6)"),
            2,
        ),
    ] {
        assert_eq!(
            calls_in(&example(&[edit]).breaks("attach-ineffective", &[])),
            calls,
            "{edit:?}"
        );
    }
}

#[test]
fn crashes_and_loops_are_findings() {
    for (rule, deed) in [
        ("driver-crash", "*(volatile int *)8 = 0"),
        ("driver-crash", "((volatile char *)edit->spare)[edit->bus->entry_size] = 0"),
        ("driver-crash", "edit->bus->read_mgm(edit->bus, 0, NULL, MGM_HERE)"),
        ("driver-crash", "volatile char few[2]; few[qpn % 2 + 2] = 0"),
        ("driver-crash", "execlp(\"true\", \"true\", (char *)0)"),
        ("driver-hang", "for (;;)"),
        ("runaway-walk", "for (;;) load(edit, 0)"),
        ("memory-leak", "edit->bus->alloc(edit->bus, 1, MGM_HERE)"),
        ("memory-misuse", "edit->bus->free(edit->bus, edit->spare, MGM_HERE)"),
    ] {
        assert_eq!(calls_in(&on_collision(deed).breaks(rule, &[])), 2, "{deed}");
    }
}

#[test]
fn a_driver_that_sleeps_for_ever_is_a_finding() {
    on_collision("for (;;) pause()").check(&["--json"]).exits(1).says("driver-hang");
}

#[test]
fn what_a_driver_prints_stays_out_of_the_report() {
    let driver = on_collision("puts(\"hello\")");
    let ran = mgm(&["run", "examples/collision-chain.mgm", "--json", "--driver", &driver.path]);
    assert_eq!(ran.exits(0).says("hello").rules().len(), 0);
}

#[test]
fn declared_limits_are_respected_and_said() {
    let limited = |qps: u32| {
        let capacity =
            ("return (bus->entry_size - sizeof(struct entry)) / 4;", format!("return {qps};"));
        let declaration = (".init = init,", format!(".init = init, .max_qps_per_group = {qps},"));
        example(&[(capacity.0, &capacity.1), (declaration.0, &declaration.1)])
    };
    limited(4).check(&[]).exits(0).says("4 QPs a group");
    assert_eq!(limited(1).check(&["--json"]).exits(1).rules(), ["single-qp-groups"]);
    limited(1).check(&["--allow", "single-qp-groups"]).exits(0).says("1 QP a group");
    example(&[("count == capacity(edit->bus)", "count == 4")]).breaks("attach-refused", &[]);
}

#[test]
fn a_baseline_sorts_findings_and_only_new_ones_fail() {
    let careless = example(&[("result == MGM_TIMEOUT", "false")]);
    let standings = |driver: &Edited, baseline: &str, status| {
        let report =
            driver.check(&["--faults", "--baseline", baseline, "--json"]).exits(status).json();
        let mut standings = report["findings"].as_array().unwrap().clone();
        standings.dedup_by_key(|finding| finding["standing"].clone());
        standings
            .iter()
            .map(|finding| finding["standing"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(standings(&careless, "examples/driver.c", 1), ["new"]);
    assert_eq!(standings(&careless, &careless.path, 0), ["unchanged"]);
    assert_eq!(standings(&example(&[]), &careless.path, 0), ["fixed"]);
}

#[test]
fn what_cannot_be_run_exits_with_2() {
    example(&[("static uint32_t rotation;", "oops")]).check(&[]).exits(2).says("driver.c:");
    example(&[(".abi_version = MGM_ABI_VERSION", ".abi_version = 9")])
        .check(&[])
        .exits(2)
        .says("abi_version is 9");
    mgm(&["check", "Cargo.toml"]).exits(2).says("defines neither");
    mgm(&["check", "docs"]).exits(2).says("no mthca_mcg.c");
    mgm(&["check", "reference", "--entry-size", "100"]).exits(2).says("^^^");
}

#[test]
fn a_driver_may_decline_groups_if_it_says_so() {
    let refusing = |says: &str, test: &str| {
        let function = format!(
            "static int refuses(const uint8_t *gid) {{ return {test}; }}\nstatic int attach("
        );
        let edits = [
            ("static int attach(", function.as_str()),
            ("(void)lid;", "if (refuses(gid)) return -22;"),
            (".init = init,", says),
        ];
        Edited::new("driver.c", include_str!("../../examples/driver.c"), &edits)
    };
    const RESERVED_SCOPE: &str = "(gid[1] & 0xf) == 0 || (gid[1] & 0xf) == 0xf";
    const SAYS_SO: &str = ".init = init, .refuses = refuses,";
    refusing(SAYS_SO, RESERVED_SCOPE).check(&[]).exits(0).says("note[attach-declined]");
    refusing(".init = init,", RESERVED_SCOPE).breaks("attach-refused", &[]);
    refusing(SAYS_SO, "gid[0]").breaks("attach-refused", &[]);
}
