//! Traces that give each command's bytes: our own format, and kprobes.

use crate::common::mgm;
use crate::{Scratch, events, findings, replay, rows};

const TRACE: &str = include_str!("../../examples/portable-trace.dmesg");
const KPROBES: &str = include_str!("../fixtures/kprobe/guest.trace");

fn without(lines: &[usize]) -> String {
    let kept = TRACE.lines().zip(1..).filter(|(_, number)| !lines.contains(number));
    kept.map(|(line, _)| format!("{line}\n")).collect()
}

fn with_line(number: usize, from: &str, to: &str) -> String {
    let mut lines: Vec<_> = TRACE.lines().map(str::to_owned).collect();
    assert!(lines[number - 1].contains(from));
    lines[number - 1] = lines[number - 1].replace(from, to);
    lines.join("\n")
}

#[test]
fn a_sound_trace_replays_clean_whatever_the_policy() {
    let other_order = with_line(10, "8000040680000407", "8000040780000406");
    let no_reads = without(&[4, 9]);
    let (no_init, second_call) = (without(&[1]), without(&[1, 2, 3, 4, 5, 6]));
    for log in [TRACE, &other_order, &no_reads, &no_init, &second_call] {
        let ran = replay(log, &[]).exits(0);
        assert_eq!(rows(&ran, "groups", &["index", "received"]), ["2592 [1030,1031]"]);
        assert!(ran.rules().is_empty(), "{log}");
    }
    assert_eq!(
        rows(&replay(TRACE, &[]), "events", &["line", "qpn", "errno"]),
        ["2 1030 0", "7 1031 0"]
    );
}

#[test]
fn written_bytes_are_judged_by_the_rules() {
    for (line, from, to, rule) in [
        (10, "80000407;", "00000407;", "attach-ineffective"),
        (10, "8000040680000407", "8000040700000000", "member-lost"),
        (10, "data=00000000", "data=00028800", "chain-cycle"),
        (11, "err=0", "err=-22", "failed-attach-took-effect"),
        (8, "bucket=0xa20", "bucket=0xa21", "bad-hash"),
    ] {
        assert!(
            replay(with_line(line, from, to), &[]).exits(1).rules().contains(&rule.to_owned()),
            "{rule}"
        );
    }
}

#[test]
fn a_read_that_differs_from_the_write_is_the_cards_fault() {
    let flipped = with_line(9, "80000406", "80000404");
    let ran = replay(&flipped, &[])
        .exits(1)
        .says("80000404 at offset 0x20 (slot 0), but line 5 wrote 80000406");
    assert_eq!(findings(&ran), ["error read-differs firmware"]);
    assert_eq!(rows(&ran, "findings", &["line"]), ["9"]);

    let reserved = with_line(9, "data=0000000000", "data=0000000001");
    assert_eq!(findings(&replay(reserved, &[]).exits(0)), ["warning read-differs firmware"]);
    let dirty = with_line(4, "length=0 data=", "length=4 data=00000001");
    replay(dirty, &[]).exits(1).says("nothing has written it since the reset");
}

#[test]
fn lost_lines_are_not_the_cards_fault() {
    for log in [
        with_line(5, "mgm-trace/1", "** 1 printk messages dropped **"),
        with_line(5, "06;", ""),
        without(&[2, 5]),
    ] {
        assert!(replay(&log, &[]).exits(0).rules().contains(&"lines-lost".to_owned()), "{log}");
    }
}

#[test]
fn a_log_that_begins_within_a_call_takes_its_shape_from_the_next() {
    let log = without(&[1, 2]).replace("entries=8192 heads=4096", "entries=16384 heads=8192");
    let ran = replay(log.replace("0xa20", "0x1a20"), &[]).exits(0);
    assert_eq!(rows(&ran, "groups", &["index", "received"]), ["6688 [1030,1031]"]);
    assert!(ran.rules().is_empty());
}

#[test]
fn a_call_that_never_ends_is_named_and_the_table_is_not_called_right() {
    assert_eq!(replay(TRACE, &[]).json()["verdict"], "table-right");
    for log in [without(&[11]), without(&[10, 11]), without(&[10, 11]) + TRACE] {
        let ran = replay(log, &[]).exits(0);
        assert_eq!(rows(&ran, "findings", &["rule", "line", "qpn"]), ["call-unfinished 7 1031"]);
        assert_eq!(ran.json()["verdict"], "warning");
    }
}

#[test]
fn an_entry_that_the_log_has_not_shown_gets_no_qp_and_no_gid() {
    // The head links to entry 0x1000, and the call writes it back without the link.
    let linked = with_line(9, "data=00000000", "data=00040000");
    let second_call = linked.lines().skip(6).collect::<Vec<_>>().join("\n");
    let ran = replay(second_call, &[]).exits(1).says("entry 0x1000, which the log has not shown");
    assert_eq!(rows(&ran, "findings", &["rule", "gid", "qpn"]), ["member-lost"]);
    assert!(!ran.stdout.contains("ffffff") && !ran.stdout.contains("ffff:ffff"));
}

#[test]
fn an_entry_can_go_on_over_several_lines() {
    let split = TRACE
        .replace("0a0a0a8000", "0a0a0a;\nmgm-trace/1 more dev=0000:04:00.0 offset=32 data=8000");
    assert_eq!(rows(&replay(&split, &[]).exits(0), "groups", &["received"]), ["[1030,1031]"]);
    assert_eq!(
        replay(split.replace("offset=32", "offset=36"), &[]).exits(0).rules(),
        ["lines-lost"]
    );
}

#[test]
fn calls_that_overlap_raise_no_false_alarm() {
    let lines: Vec<_> = TRACE.lines().collect();
    let log = [0, 1, 6, 2, 3, 4, 7, 5, 8, 9, 10].map(|line| lines[line]).join("\n");
    assert_eq!(replay(log, &[]).exits(0).rules(), ["unseen-state"]);
}

#[test]
fn a_kprobe_trace_of_linux_gives_the_table_that_its_calls_make() {
    let scratch = Scratch::new();
    let [scenario, image, again] = ["scenario", "image", "again"].map(|name| scratch.path(name));
    let ran = replay(KPROBES, &["--emit-scenario", &scenario, "--image", &image]).exits(0);
    assert_eq!(findings(&ran), ["warning group-full application"]);
    assert!(events(&ran).contains(&"attach-failed ff12::f 1092 -12".to_owned()));
    let groups = [
        "ff12:4001:ffff::a:a0a 2122",
        "ff12::f 2321",
        "ff12::c2 2592",
        "ff12::c4 4098",
        "ff12::c1 4096",
    ];
    assert_eq!(rows(&ran, "groups", &["gid", "index"]), groups);

    mgm(&["run", &scenario, "--image", &again]).exits(0);
    assert!(scratch.read("image") == scratch.read("again"));
}

#[test]
fn a_kprobe_trace_can_begin_anywhere() {
    let lines: Vec<_> = KPROBES.lines().collect();
    for start in (13..130).step_by(9) {
        let rules = replay(lines[start..140].join("\n"), &[]).exits(0).rules();
        assert!(rules.iter().all(|rule| rule == "call-unfinished"), "{start}: {rules:?}");
    }
}
