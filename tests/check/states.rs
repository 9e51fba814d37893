//! Two states are equal only if the driver cannot tell them apart.

use serde_json::Value;

use crate::common::mgm;
use crate::portable::example;
use crate::{Edited, calls_in};

const DETACH: &str = "return change(bus, qpn, gid, remove_member);";
const ATTACH: &str = "return change(bus, qpn, gid, add_member);";
const NO_ROTATION: (&str, &str) = ("rotation++ % overflow", "tries");

/// The example, refusing a detach that repeats the last one. It keeps that in `last`.
fn remembering(last: &str, forgets_if: &str, more: &[(&str, &str)]) -> Edited {
    let detach = format!(
        "if (last->qpn == qpn && !memcmp(last->gid, gid, 16)) return -EINVAL;
        int error = change(bus, qpn, gid, remove_member);
        last->qpn = {forgets_if} ? 0 : qpn;
        memcpy(last->gid, gid, 16);
        return error;"
    );
    let memory = format!(
        "static uint8_t *in_use; struct last {{ uint32_t qpn; uint8_t gid[16]; }};\n{last}\n"
    );
    let edits = [
        (DETACH, detach.as_str()),
        (ATTACH, "last->qpn = 0; return change(bus, qpn, gid, add_member);"),
        ("static uint8_t *in_use;", &memory),
        ("bus->entries, MGM_HERE", "bus->entries + 64, MGM_HERE"),
        ("memset(in_use, 0, bus->entries)", "memset(in_use, 0, bus->entries + 64)"),
    ];
    example(&[&edits, more].concat())
}

#[test]
fn a_defect_that_only_the_driver_s_memory_shows_is_found() {
    let in_a_static = "static struct last last[1];";
    let in_a_block = "#define last ((struct last *)(in_use + (bus->entries + 3) / 4 * 4))";
    for (last, more) in
        [(in_a_static, &[NO_ROTATION][..]), (in_a_block, &[NO_ROTATION]), (in_a_static, &[])]
    {
        let wrong = remembering(last, "error && error != -ENOMEM", more);
        assert_eq!(calls_in(&wrong.breaks("detach-refused", &["--faults"])), 3);
        remembering(last, "error", more).check(&["--faults"]).exits(0);
    }
    let unreadable = remembering(in_a_block, "error && error != -ENOMEM", &[]);
    mgm(&["check", &unreadable.prebuilt(), "--faults", "--depth", "4"])
        .exits(1)
        .says("detach-refused");
}

fn tables(report: &Value) -> &[Value] {
    report["explored"]["tables"].as_array().unwrap()
}

#[test]
fn a_search_closes_only_if_states_repeat() {
    let finite = example(&[NO_ROTATION]);
    let report = mgm(&["check", &finite.path, "--depth", "all", "--json"]).exits(0).json();
    assert!(tables(&report).iter().all(|table| table["closed"] == true), "{report}");

    let counting = example(&[NO_ROTATION, (ATTACH, &format!("rotation++; {ATTACH}"))]);
    mgm(&["check", &counting.path, "--depth", "ALL"]).exits(2).says("too many states");
    let report = mgm(&["check", &counting.path, "--json"]).exits(0).json();
    assert_eq!(tables(&report)[0]["depth_by_table"], 6);
    assert!(tables(&report).iter().all(|table| table["closed"] == false), "{report}");
}

#[test]
fn memory_that_cannot_be_read_is_never_called_closed() {
    let edits = [NO_ROTATION, ("#include <string.h>", "#include <stdlib.h>\n#include <string.h>")];
    let with_malloc =
        example(&[&edits[..], &[("rotation = 0;", "free(malloc(bus->entries));")]].concat());
    for path in [with_malloc.path.clone(), example(&[NO_ROTATION]).prebuilt()] {
        let ran = mgm(&["check", &path, "--json"]).exits(0).says("memory cannot be read");
        assert!(tables(&ran.json()).iter().all(|table| table["closed"] == false));
    }
}
