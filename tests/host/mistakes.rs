//! A mistake in a scenario or a flag exits 2 with its place, a caret and a hint.

use std::fs;

use crate::common::{Ran, mgm, mgm_with_input};

/// Asserts that the carets stand under `culprit`, and that the hint has this in it.
#[track_caller]
fn points_at(ran: Ran, culprit: &str, hint: &str) -> Ran {
    let ran = ran.exits(2);
    let lines: Vec<&str> = ran.stderr.lines().collect();
    let carets = lines.iter().position(|line| line.contains('^')).expect(&ran.stderr);
    let marked = lines[carets - 1].chars().zip(lines[carets].chars());
    let marked: String = marked.filter(|&(_, mark)| mark == '^').map(|(it, _)| it).collect();
    assert_eq!((marked.as_str(), ran.stdout.as_str()), (culprit, ""), "{}", ran.stderr);
    assert!(
        lines.iter().any(|line| line.contains("hint") && line.contains(hint)),
        "{}",
        ran.stderr
    );
    ran
}

#[test]
fn a_mistake_in_a_statement_is_pointed_at() {
    for (scenario, culprit, hint) in [
        ("atach 1 ff12::1", "atach", "`attach`"),
        ("attach ff12::1 0x406", "ff12::1", "decimal"),
        ("attach 0x1000000 ff12::1", "0x1000000", "0xffffff"),
        ("attach 1 ff12:::1", "ff12:::1", "ff12:401b:ffff::1"),
        ("attach 1", "", "attach QPN GID"),
        ("attach 1 ff12::1 lid=0x10000", "0x10000", "16 bits"),
        ("send ff12::1 qkye=1", "qkye", "`qkey`"),
        ("send ff12::1 lid=1 lid=2", "lid", "keep one"),
        ("qp 1 state=ready", "ready", "rts"),
        ("device sinai\nqp 1 port=2", "2", "it has 1"),
        ("fail 0", "0", "`fail 1`"),
        ("fail 1 lat", "lat", ""),
        ("expect ok", "expect", "follows"),
        ("attach 1 ff12::1\nexpect received 1", "expect", "follows"),
        ("attach 1 ff12::1\nexpect EWHAT", "EWHAT", "ERRNO"),
        ("show\ndevice tavor", "device", "first"),
        ("pin ff12::1 1\npin ff12::1 2", "2", "one bucket"),
    ] {
        points_at(mgm_with_input(&["run", "-", "--json"], scenario), culprit, hint);
    }
}

#[test]
fn the_limits_are_reached_and_not_passed() {
    let largest = "device entries=1048576 heads=32768 entry-size=4096
        pin ff12::1 0x7fff
        attach 0xffffff ff12::1
        expect ok";
    mgm_with_input(&["run", "-"], largest).exits(0);
    for (scenario, culprit, hint) in [
        ("device entries=2097152 heads=2", "2097152", "8192"),
        ("device entries=1000", "1000", "8192"),
        ("device entries=131072", "131072", "heads=32768"),
        ("device entries=131072 heads=65536", "65536", "half"),
        ("device entries=4 heads=8", "8", "half"),
        ("device entry-size=32", "32", "256"),
        ("pin ff12::1 0x1000", "0x1000", "0xfff"),
        ("device entries=1048576 heads=1\naudit", "audit", "more heads"),
    ] {
        points_at(mgm_with_input(&["run", "-"], scenario), culprit, hint);
    }
    mgm_with_input(&["run", "-"], "x".repeat(1 << 20)).exits(2).says("64 KiB");
}

#[test]
fn a_mistake_in_a_flag_is_pointed_at() {
    let run = |flags: &[&str]| mgm(&[&["run", "examples/two-qps.mgm"], flags].concat());
    points_at(run(&["--jsno"]), "--jsno", "--json");
    points_at(run(&["--allow", "member-lots"]), "member-lots", "").says("`member-lost`");
}

#[test]
fn a_file_is_named_with_the_line_and_column() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("typo.mgm").display().to_string();
    mgm(&["run", &path]).exits(2).says("typo.mgm");
    fs::write(&path, "# first\r\n\r\nsend nowhere\r\n").unwrap();
    points_at(mgm(&["run", &path]), "nowhere", "hex digits").says("typo.mgm:3:6");
}

#[test]
fn an_output_never_replaces_the_scenario() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    fs::write(path, "show").unwrap();
    mgm(&["run", path, "--image", path]).exits(2);
    assert_eq!(fs::read(path).unwrap(), b"show");
}

#[test]
fn control_characters_in_a_mistake_do_not_reach_the_terminal() {
    let ran = mgm_with_input(&["run", "-"], b"\x1b[2J\x07\xff\x00 1").exits(2);
    assert!(!ran.stderr.contains(|c: char| c.is_control() && c != '\n'), "{ran:?}");
}
