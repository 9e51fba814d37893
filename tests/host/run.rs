//! `mgm run` on one host: its reports, its files and its exit status.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::common::{Ran, mgm, mgm_with_input};
use crate::rig::{A, B, P, entry};

/// Three groups that collide in head 1, on a table whose AMGM is entries 2 and 3.
const COLLIDING: &str = "device entries=4 entry-size=64
    pin ff12::1a 1
    pin ff12::1b 1
    pin ff12::1c 1
";

fn run(flags: &[&str], scenario: &str) -> Ran {
    mgm_with_input(&[&["run", "-"], flags].concat(), scenario)
}

/// A step's commands, as in `H R1 W1`.
fn commands(step: &Value) -> String {
    let brief = |command: &Value| match command["op"].as_str().unwrap() {
        "MGID_HASH" => "H".to_owned(),
        op => format!("{}{}", &op[..1], command["index"]),
    };
    step["commands"].as_array().unwrap().iter().map(brief).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_reference_driver_issues_linuxs_commands_in_linuxs_order() {
    let calls = [
        ("detach 1 ff12::1a", -22, "H R1"),
        ("attach 1 ff12::1a", 0, "H R1 W1"),
        ("attach 1 ff12::1a", 0, "H R1"),
        ("attach 1 ff12::1b", 0, "H R1 R2 W2 R1 W1"),
        ("detach 1 ff12::1c", -22, "H R1 R2"),
        ("attach 1 ff12::1c", 0, "H R1 R2 R3 W3 R2 W2"),
        ("attach 2 ff12::1c", 0, "H R1 R2 R3 W3"),
        ("detach 1 ff12::1c", 0, "H R1 R2 R3 W3"),
        ("detach 2 ff12::1c", 0, "H R1 R2 R3 W3 R2 W2"),
        ("detach 1 ff12::1a", 0, "H R1 W1 R2 W1"),
        ("detach 1 ff12::1b", 0, "H R1 W1 W1"),
        ("attach 1 fe80::1", -22, ""),
    ];
    let scenario = COLLIDING.to_owned() + &calls.map(|(call, ..)| call).join("\n");
    let report = run(&["--json"], &scenario).exits(0).json();
    for (position, (call, errno, expected)) in calls.into_iter().enumerate() {
        let step = &report["steps"][position];
        assert_eq!((&step["errno"], commands(step).as_str()), (&json!(errno), expected), "{call}");
    }
}

#[test]
fn json_has_a_step_for_each_attach_detach_and_send() {
    let scenario = "pin ff12::1 0xa20
        attach 0x407 ff12::1
        attach 0x406 ff12::1
        # Neither this nor the next three lines is a step.
        show
        destroy 0x408
        fail 2
        detach 0x406 ff12::1
        send ff12::1
        send ff12::2";
    let report = run(&["--json"], scenario).exits(0).json();
    let steps = report["steps"].as_array().unwrap();
    assert_eq!(steps.iter().map(|step| &step["line"]).collect::<Vec<_>>(), [2, 3, 8, 9, 10]);
    assert_eq!(steps[0]["commands"][2], json!({"op": "WRITE_MGM", "index": 0xa20}));
    assert_eq!((&steps[2]["errno"], commands(&steps[2]).as_str()), (&json!(-5), "H R2592"));
    assert_eq!(steps[3], json!({"line": 9, "received": [0x406, 0x407]}));
    assert_eq!((&steps[4]["received"], &report["findings"]), (&json!([]), &json!([])));
}

#[test]
fn an_error_exits_1_unless_its_rule_is_allowed() {
    let scenario = "fail 3 late\nattach 0x406 FF12:0:0:0:0:0:0:0001";
    let finding = &run(&["--json"], scenario).exits(1).json()["findings"][0];
    let fields = ["rule", "severity", "line", "gid", "qpn"].map(|field| &finding[field]);
    assert_eq!(json!(fields), json!(["failed-attach-took-effect", "error", 2, "ff12::1", 0x406]));

    run(&[], scenario).exits(1).says(finding["message"].as_str().unwrap());
    run(&["--allow", "member-lost"], scenario).exits(1);
    let allowed = run(&["--json", "--allow", "failed-attach-took-effect"], scenario);
    assert!(allowed.exits(0).rules().is_empty());
    run(&["--driver", "hardened"], scenario).exits(0);
}

#[test]
fn a_note_exits_0() {
    let ran = run(&["--json"], "fail 9\nattach 1 ff12::1\nattach 2 ff12::1\nexpect ok");
    assert_eq!(ran.exits(0).rules(), ["fault-not-reached"]);
}

#[test]
fn the_image_is_the_whole_raw_table() {
    let folder = tempfile::tempdir().unwrap();
    let image = folder.path().join("table.bin");
    let flags = ["--image", image.to_str().unwrap()];
    run(&flags, &format!("{COLLIDING}attach 0x406 ff12::1a\nattach 0x406 ff12::1b")).exits(0);
    let expected = [vec![0; 64], entry(A, &[P], 2), entry(B, &[P], 0), vec![0; 64]].concat();
    assert_eq!(fs::read(&image).unwrap(), expected);

    run(&flags, "atach").exits(2);
    assert_eq!(fs::read(&image).unwrap(), expected, "a run that never began leaves it alone");
    run(&flags, "send ff12::1").exits(0);
    assert_eq!(fs::metadata(&image).unwrap().len(), 8192 * 256);
}

#[test]
fn show_draws_a_chain_in_plain_text() {
    let scenario = format!("{COLLIDING}attach 1 ff12::1a\nattach 2 ff12::1b\nshow");
    let ran = run(&[], &scenario).exits(0).says("head 0x1 -> 0x2");
    assert!(!ran.stdout.contains('\x1b') && ran.stderr.is_empty(), "{ran:?}");
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    for flags in [&[][..], &["--json"]] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mgm"));
        command.args(["run", "-"]).args(flags);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        drop(child.stdout.take());
        child.stdin.take().unwrap().write_all("send ff12::1\n".repeat(5000).as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    }
}

#[test]
fn every_example_but_the_incidents_passes() {
    let paths = fs::read_dir("examples").unwrap().map(|file| file.unwrap().path());
    let mut paths: Vec<String> = paths.map(|path| path.display().to_string()).collect();
    paths.retain(|path| path.ends_with(".mgm") && !path.contains("incident"));
    assert!(paths.len() >= 4, "{paths:?}");
    for path in paths {
        mgm(&["run", &path]).exits(0);
    }
}

#[test]
fn two_lids_leave_a_programs_qp_stuck_and_one_lid_twice_does_not() {
    let stuck = "qp 0x405 owner=program
        attach 0x405 ff12::1 lid=0xc001
        attach 0x405 ff12::1 lid=0xc002
        detach 0x405 ff12::1 lid=0xc001
        send ff12::1
        expect received none
        detach 0x405 ff12::1 lid=0xc002
        expect EINVAL
        destroy 0x405
        expect EBUSY";
    let run = |text: &str| mgm_with_input(&["run", "-", "--json"], text);
    for device in ["tavor", "connectx"] {
        assert_eq!(run(&format!("device {device}\n{stuck}")).exits(1).rules(), ["qp-stuck"]);
    }
    let twin = run(&stuck.replace("0xc002", "0xc001").replace("EBUSY", "ok")).exits(0);
    assert_eq!(twin.rules(), [""; 0]);
    let steps = twin.json()["steps"].clone();
    assert_eq!(steps[1]["commands"], serde_json::json!([]), "the repeat reaches no driver");
}
