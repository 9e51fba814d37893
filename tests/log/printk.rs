//! The 2006 trace, and stock mthca's messages.

use crate::common::{mgm, mgm_with_input};
use crate::{MTHCA, Scratch, events, findings, items, replay, rows};

pub const TRACE: &str = include_str!("../../examples/two-qps-one-gid.dmesg");

/// The trace with one value of one line changed.
fn changed(line: usize, from: &str, to: &str) -> String {
    let mut lines: Vec<_> = TRACE.lines().map(str::to_owned).collect();
    assert!(lines[line - 1].contains(from));
    lines[line - 1] = lines[line - 1].replacen(from, to, 1);
    lines.join("\n")
}

fn second_call() -> String {
    TRACE.lines().skip(5).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_2006_trace_agrees_and_both_qps_receive() {
    for log in [TRACE.to_owned(), TRACE.replace('\n', " "), TRACE.replace('\n', "")] {
        let ran = replay(log, &[]).exits(0);
        let expected = ["1030", "1031"].map(|qpn| format!("attach ff12:4001:ffff::a:a0a {qpn} 0"));
        assert_eq!(events(&ran), expected);
        assert_eq!(rows(&ran, "groups", &["index", "received"]), ["2592 [1030,1031]"]);
        assert!(ran.rules().is_empty());
    }
    let ran = mgm(&["replay", "examples/two-qps-one-gid.dmesg"]).says("the table is right");
    assert!(ran.stdout.lines().count() <= 24, "it has to fit one screen");
}

#[test]
fn any_changed_value_diverges_at_the_first_line_that_contradicts() {
    // The changed line, the change, where it shows, and what the message has to name.
    for (line, from, to, place, named) in [
        (2, "406", "408", (5, 59), ["80000406", "80000408", "line 2"]),
        (2, "0a0a0a", "0a0a0b", (4, 60), ["::a:a0a", "::a:a0b", "line 2"]),
        (3, "hash a20", "hash a21", (3, 77), ["a20", "a21", "line 3"]),
        (3, "hash a20", "hash 1a20", (3, 51), ["1a20", "4096 of them heads", "line 3"]),
        (3, "ffffffff", "123", (3, 61), ["123", "ffffffff", "line 3"]),
        (3, "index a20", "index 1000", (3, 77), ["1000", "a20", "line 3"]),
        (3, "index a20", "index ffffffff", (3, 77), ["ffffffff", "a20", "line 3"]),
        (4, "ff12", "ff13", (4, 60), ["ff13:", "ff12:", "line 2"]),
        (5, "[0]", "[1]", (9, 56), ["slot is 1", "has 2", "line 5"]),
        (5, "[0]", "[56]", (5, 56), ["slot is 56", "56 QPs each", "line 5"]),
        (5, "80000406", "00000406", (5, 59), ["80000406", "valid bit", "line 2"]),
        (6, "407", "406", (9, 56), ["0x406 is a member", "two copies", "line 5"]),
        (6, "407", "417", (9, 59), ["80000407", "80000417", "line 6"]),
        (6, "0a0a0a", "0a0a0b", (7, 61), ["::a:a0a", "::a:a0b", "line 2"]),
        (7, "hash a20", "hash a21", (7, 51), ["a21", "a20", "line 3"]),
        (7, "ffffffff", "a20", (7, 61), ["a20", "ffffffff", "line 2"]),
        (7, "index a20", "index a21", (7, 77), ["a21", "a20", "line 2"]),
        (8, "0a0a0a", "0a0a0b", (8, 60), ["::a:a0b", "::a:a0a", "line 6"]),
        (9, "[1]", "[0]", (9, 56), ["has 1", "0x406 stops receiving", "line 5"]),
        (9, "[1]", "[2]", (9, 56), ["slot is 2", "has 1", "line 5"]),
        (9, "80000407", "c0000407", (9, 59), ["c0000407", "80000407", "line 6"]),
    ] {
        let ran = replay(changed(line, from, to), &[]).exits(1);
        let finding = &items(&ran, "findings")[0];
        assert_eq!(finding["rule"], "divergence");
        assert_eq!(
            (&finding["line"], &finding["column"]),
            (&place.0.into(), &place.1.into()),
            "{finding}"
        );
        let message = finding["message"].as_str().unwrap();
        assert!(named.iter().all(|name| message.contains(name)), "{message}");
    }
}

#[test]
fn a_wrong_write_shows_in_who_receives() {
    for (from, to, received) in [("80000407", "00000407", "[1030]"), ("[1]", "[0]", "[1031]")] {
        assert_eq!(rows(&replay(changed(9, from, to), &[]), "groups", &["received"]), [received]);
    }
}

#[test]
fn unseen_state_is_a_note_unless_the_log_starts_at_a_reset() {
    let ran = replay(second_call(), &[]).exits(0);
    assert_eq!(ran.rules(), ["unseen-state"]);
    assert_eq!(rows(&ran, "groups", &["received"]), ["[1031]"]);
    assert_eq!(replay(second_call(), &["--from-reset"]).exits(1).rules(), ["divergence"]);
    replay(TRACE, &["--from-reset"]).exits(0);
}

#[test]
fn lost_lines_make_the_table_unknown_and_a_probe_empties_it() {
    let late = second_call().replace("407", "409").replace("[1]", "[3]");
    replay(format!("{TRACE}{late}"), &[]).exits(1);
    for marker in ["** 4 printk messages dropped **", "printk: 4 callbacks suppressed"] {
        let ran = replay(format!("{TRACE}{marker}\n{late}"), &["--from-reset"]).exits(0);
        assert_eq!(ran.rules(), ["lines-lost", "unseen-state"]);
    }
    let probe = "ib_mthca: Initializing 0000:04:00.0";
    replay(format!("{TRACE}{probe}\n{TRACE}"), &[]).exits(0);
    replay(format!("{TRACE}{probe}\n{}", second_call()), &[]).exits(1);
    assert!(items(&replay(format!("{TRACE}{probe}\n"), &[]), "groups").is_empty());
    let crash = format!("{MTHCA} Catastrophic error detected: internal error");
    assert_eq!(replay(format!("{TRACE}{crash}\n{TRACE}"), &[]).exits(0).rules(), ["card-failed"]);
}

#[test]
fn the_table_has_the_shape_that_flags_or_the_log_give() {
    let ninth = second_call().replace("[1]", "[8]");
    replay(&ninth, &[]).exits(0);
    replay(&ninth, &["--entry-size", "64"]).exits(1);
    let profile = format!("{MTHCA} profile[ 7]-- 8/13 @ 0x      fce6700000 (size 0x   80000)\n");
    let devinfo = "hca_id: mthca0\n\tmax_mcast_grp:\t8192\n\tmax_mcast_qp_attach:\t8\n";
    for told in [&profile, devinfo] {
        replay(format!("{told}{ninth}"), &[]).exits(1);
        replay(format!("{told}{ninth}"), &["--entry-size", "256"]).exits(0);
    }
    replay(TRACE, &["--heads", "2048"]).exits(1);
    replay(TRACE.replace("a20", "1a20"), &["--heads", "8192"]).exits(0);
    replay(TRACE, &["--entries", "3000"]).exits(2).says("power of two");
}

#[test]
fn a_group_that_is_full_with_8_tells_the_entry_size() {
    let attaches: String = (0..9).map(|qp| format!("attach {} ff12::1\n", 0x400 + qp)).collect();
    let (log, _) = Scratch::new().dmesg_of(&format!("device tavor entry-size=64\n{attaches}"), &[]);
    let (_, untold) = log.split_once('\n').unwrap();
    let ran = replay(untold, &[]).exits(0);
    assert_eq!(findings(&ran), ["warning group-full application"]);
    assert_eq!(rows(&ran, "tables", &["entry_size"]), ["64"]);
    assert_eq!(replay(untold, &["--entry-size", "256"]).exits(1).rules()[0], "divergence");
}

#[test]
fn every_stock_message_is_read_in_both_wordings() {
    let not_found = "MGID ff12:401b:ffff:0000:0000:0000:0000:0001 not found";
    for (message, rule, event) in [
        ("MGID_HASH failed (-5)", "command-failed", None),
        ("READ_MGM failed (-16)", "command-failed", None),
        ("READ_MGM failed -5", "command-failed", Some("attach-failed -5")),
        ("WRITE_MGM failed -5", "command-failed", Some("attach-failed -22")),
        ("READ_MGM returned -5", "command-failed", Some("detach-failed -5")),
        ("WRITE_MGM returned -16", "command-failed", None),
        ("MGID_HASH returned status 01", "command-failed", None),
        ("READ_MGM returned status 0a", "command-failed", None),
        ("WRITE_MGM returned status 03", "command-failed", None),
        ("Command 26 completed with status 01", "command-failed", None),
        ("Found zero MGID in AMGM.", "zero-gid-in-chain", None),
        ("No AMGM entries left", "table-full", Some("attach-failed -12")),
        ("MGM at index a20 is full.", "group-full", Some("attach-failed -12")),
        (not_found, "not-a-member", Some("detach-failed ff12:401b:ffff::1 -22")),
        ("QP 000406 not found in MGM", "not-a-member", Some("detach-failed 1030 -22")),
    ] {
        let ran = replay(format!("{MTHCA} {message}\n"), &[]).exits(1);
        assert_eq!(ran.rules(), [rule], "{message}");
        assert_eq!(events(&ran), Vec::from_iter(event), "{message}");
    }
    let ran = replay(format!("{MTHCA} QP 000406 already a member of MGM"), &[]).exits(0);
    assert_eq!(events(&ran), ["attach 1030 0"]);
}

#[test]
fn a_refusal_that_the_model_would_not_make_diverges() {
    let without_write = TRACE.trim_end().rsplit_once('\n').unwrap().0;
    for message in
        ["MGM at index a20 is full.", "QP 000407 already a member of MGM", "No AMGM entries left"]
    {
        let ran = replay(format!("{without_write}\n{MTHCA} {message}"), &[]).exits(1);
        assert_eq!(rows(&ran, "findings", &["rule", "line"])[0], "divergence 9", "{message}");
    }
}

#[test]
fn a_replay_saves_its_scenario_pins_and_image() {
    let scratch = Scratch::new();
    let [scenario, pins, image] = ["scenario", "pins", "image"].map(|name| scratch.path(name));
    replay(TRACE, &["--emit-scenario", &scenario, "--save-pins", &pins, "--image", &image])
        .exits(0);
    assert_eq!(scratch.text("pins"), "pin ff12:4001:ffff::a:a0a 0xa20\n");
    assert!(scratch.text("scenario").ends_with("expect received 0x406 0x407\n"));
    mgm(&["run", &scenario, "--image", &scratch.path("again")]).exits(0);
    assert!(scratch.read("image") == scratch.read("again"));

    replay(TRACE, &["--pins", &pins]).exits(0);
    replay(TRACE.replace("a20", "a21"), &["--pins", &pins]).exits(1).says("the command line gives");
    replay(second_call(), &["--image", &scratch.path("partial")])
        .exits(2)
        .says("does not show all");
    assert!(!std::fs::exists(scratch.path("partial")).unwrap());
}

#[test]
fn a_log_with_nothing_in_it_never_agrees() {
    let boot = "[0.000000] Linux version 6.1.0\n[3.000000] eth0: link becomes ready\n";
    for log in ["", boot, "\0\u{1}\u{2}", "mthca_multicast_attach+0x4c/0x200 [ib_mthca]"] {
        let ran = mgm_with_input(&["replay", "-"], log).exits(2).says("it looks for");
        assert_eq!(ran.stdout, "");
    }
}
