//! The fuzzers' input format, their committed seeds, and the commands that handle their files.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::mgm;
use mgm_emu::unstable::{Input, Interpreter, encode, log, triage};
use mgm_emu::{Hardened, Mthca, Rule, Scenario, hw};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

fn decoded(bytes: &[u8]) -> Input {
    let mut input = Input::default();
    input.decode(bytes);
    input
}

fn seeds(target: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(Path::new("fuzz/seeds").join(target)).unwrap();
    let read = |path: PathBuf| (path.clone(), fs::read(path).unwrap());
    let seeds: Vec<_> = paths.map(|entry| read(entry.unwrap().path())).collect();
    assert!(!seeds.is_empty(), "{target} has no seeds");
    seeds
}

#[test]
fn seeds_of_calls_pass_on_each_sound_driver() {
    let mut reference = Interpreter::new(Mthca::default(), &[]);
    let mut hardened = Interpreter::new(Hardened::default(), &[]);
    for (path, bytes) in seeds("attach_detach") {
        let input = decoded(&bytes);
        assert_eq!(hardened.run(&input), None, "{path:?}");
        assert!(input.has_faults() || reference.run(&input).is_none(), "{path:?}");
    }
    mgm(&["triage", "fuzz/seeds/attach_detach", "--driver", "examples/driver.c"]).exits(0);
}

#[test]
fn seeds_of_scenarios_print_and_parse_again() {
    for (path, bytes) in seeds("scenario") {
        let scenario = Scenario::read(&bytes[..]).unwrap();
        assert_eq!(scenario.to_string().parse::<Scenario>().unwrap(), scenario, "{path:?}");
    }
}

/// Each of these functions asserts what its target does.
#[test]
fn the_other_seeds_pass_their_targets() {
    seeds("registers").iter().for_each(|(_, bytes)| hw::unstable::fuzz_registers(bytes));
    assert!(
        seeds("management").iter().all(|(_, bytes)| mgm_emu::unstable::fuzz_management(bytes) > 0)
    );
    seeds("log").iter().for_each(|(_, bytes)| log::fuzz_log(bytes));
    seeds("image").iter().for_each(|(_, bytes)| log::fuzz_image(bytes));
}

#[track_caller]
fn assert_means(bytes: &[u8], text: &str) {
    let expected: Scenario = text.replace('G', "ff12:401b:ffff::").parse().unwrap();
    assert_eq!(decoded(bytes).to_scenario().to_string(), expected.to_string());
}

/// Users keep corpora, so no expectation in this test or the next may ever change.
#[test]
fn first_bytes_choose_the_table() {
    assert_means(&[], "");
    assert_means(&[0x00], "device tavor entries=2");
    assert_means(&[0x0b], "device tavor entries=16 entry-size=64");
    assert_means(&[0x17], "device tavor entries=256");
    assert_means(&[0xd9], "device tavor entries=4 entry-size=128");
    assert_means(&[0xf0, 5, 2, 3], "device tavor entries=32 heads=4 entry-size=512");
    assert_means(&[0xff, 24, 25, 7], "device tavor entries=8 heads=8 entry-size=64");
    assert_means(&[0xf0, 5], "");
}

#[test]
fn each_opcode_keeps_its_meaning() {
    let group = [&[0x10][..], &[0xff; 16], &[0x00, 0x05]].concat();
    let unpinned = [&[0x10][..], &[0xff; 18]].concat();
    let ones = "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff";
    let operations: [(_, &[u8], _); 13] = [
        (0x00..=0x5f, &[0x52], "pin G6 1\nattach 0x408 G6".to_owned()),
        (0x60..=0xaf, &[0xff], "pin G10 3\ndetach 0x415 G10".into()),
        (0xb0..=0xb3, &[0x01, 65], "pin G1 0\nattach 0x407 G1\nattach 0x408 G1".into()),
        (0xb4..=0xb7, &[0x01, 0], "pin G1 0\ndetach 0x407 G1".into()),
        (0xb8..=0xbf, &[0x1f], "pin G2 0\nsend G2".into()),
        (
            0xc0..=0xc7,
            &[&group[..], &[0, 0x10]].concat(),
            format!("pin {ones} 1\nattach 0x406 {ones}"),
        ),
        (0xc0..=0xc7, &[&unpinned[..], &[0, 0x10]].concat(), format!("attach 0x406 {ones}")),
        (0xc8..=0xcf, &[0x03, 0xab, 0xcd, 0xef, 0, 0x03], "pin G1 0\nattach 0xabcdef G1".into()),
        (0xd0..=0xd3, &[0xc1, 0x23, 0, 0], "pin G1 0\nattach 0x406 G1 lid=0xc123".into()),
        (0xd4..=0xd7, &[0], "audit".into()),
        (0xd8..=0xdb, &[0xd9], "fail 2".into()),
        (0xdc..=0xdf, &[0xff], "fail 32 late".into()),
        (0xe0..=0xe1, &[0xe8], "fail alloc 9".into()),
    ];
    for (opcodes, operands, text) in operations {
        for opcode in opcodes {
            let bytes = [&[0x02, opcode], operands].concat();
            assert_means(&bytes, &format!("device tavor entries=8\n{text}"));
            assert_means(&bytes[..bytes.len() - 1], "device tavor entries=8");
        }
    }
    (0xe2..=0xff)
        .for_each(|it| assert_means(&[0x02, it, 0, 0xd4, 0], "device tavor entries=8\naudit"));
    assert_means(&[0xf0, 9, 8, 2, 0xd4, 0], "device tavor entries=512");
    let five_faults = [&[0x02][..], &[0xd8, 0].repeat(5)].concat();
    assert_means(&five_faults, &format!("device tavor entries=8{}", "\nfail 1".repeat(4)));
}

fn marked(body: &[u8]) -> Vec<u8> {
    [b"mgm-fuzz/2", body].concat()
}

#[test]
fn after_the_mark_reserved_opcodes_are_any_fault() {
    let kinds = ["2", "2 late", "2 lost", "alloc 2", "wait 2", "2", "2 lost", "2 lost"];
    for (kind, text) in (0..).zip(kinds) {
        for opcode in 0xe2..=0xe6 {
            let bytes = marked(&[0x02, opcode, 1, kind, opcode, 1, 0xf8 | kind]);
            assert_means(&bytes, &format!("device entries=8\nfail {text}\nfail {text} onward"));
        }
        let bytes = marked(&[0x02, 0xd4, 0, 0xe7, 1, kind]);
        assert_means(&bytes, &format!("device entries=8\nfail init {text}\naudit"));
        assert!(decoded(&bytes).has_faults());
    }
}

#[test]
fn a_seed_is_marked_only_if_it_needs_to_be() {
    let is_marked = |text: &str| encode(text.parse().unwrap()).0.starts_with(b"mgm-fuzz/2");
    assert!(!is_marked("fail 1\nfail 2 late\nfail alloc 1\nattach 8 ff12::1\naudit"));
    assert!(
        ["fail 1 lost", "fail 1 onward", "fail wait 1", "fail init 1"].into_iter().all(is_marked)
    );
}

/// Of either version. Opcodes from 0xd4 up, faults among them, come more often than by chance.
fn inputs() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![4 => any::<u8>(), 1 => 0xd4..=0xff_u8];
    (any::<bool>(), prop::collection::vec(byte, 0..160))
        .prop_map(|(is_marked, body)| if is_marked { marked(&body) } else { body })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_input_survives_the_way_through_text_and_back(bytes in inputs()) {
        let scenario = decoded(&bytes).to_scenario();
        let (again, left_out) = encode(scenario.to_string().parse().unwrap());
        prop_assert_eq!((decoded(&again).to_scenario(), left_out), (scenario, 0));
    }

    #[test]
    fn the_hardened_driver_passes_any_input(bytes in inputs()) {
        let input = decoded(&bytes);
        let rule = Interpreter::new(Hardened::default(), &[]).run(&input);
        prop_assert_eq!(rule, None, "\n{}", input.to_scenario());
    }

    #[test]
    fn a_used_interpreter_agrees_with_a_fresh_run_and_with_triage(first in inputs(), second in inputs()) {
        let (mut input, mut interpreter) = (decoded(&first), Interpreter::new(Mthca::default(), &[]));
        interpreter.run(&input);
        input.decode(&second);
        let (rule, scenario) = (interpreter.run(&input), decoded(&second).to_scenario());
        let findings = scenario.run(Mthca::default());
        prop_assert_eq!(rule, findings.iter().find(|it| it.is_error()).map(|it| it.rule()));
        let triaged = triage(&mut Mthca::default(), None, scenario, &[], false);
        prop_assert_eq!(rule, triaged.map(|it| it.finding().rule()));
    }
}

/// An attach whose write times out but takes effect, alone and amid other calls.
const LATE_ATTACH: &[u8] = &[0x00, 0xdc, 2, 0x00, 0x00];
const LATE_ATTACH_AMID_OTHERS: &[u8] =
    &[0x0c, 0x00, 0x11, 0x00, 0x22, 0xdc, 2, 0x00, 0x97, 0x60, 0x11];
const ONE_ATTACH: &[u8] = &[0x00, 0x00, 0x00];

fn folder_of(inputs: &[&[u8]]) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    for (number, bytes) in inputs.iter().enumerate() {
        fs::write(folder.path().join(format!("crash-{number}")), bytes).unwrap();
    }
    let path = folder.path().to_str().unwrap().to_owned();
    (folder, path)
}

#[test]
fn an_allowed_rule_is_no_finding() {
    let (input, rule) = (decoded(LATE_ATTACH), Rule::find("failed-attach-took-effect").unwrap());
    assert_eq!(Interpreter::new(Mthca::default(), &[]).run(&input), Some(rule.id()));
    assert_eq!(Interpreter::new(Mthca::default(), &[rule]).run(&input), None);
    let (_folder, path) = folder_of(&[LATE_ATTACH]);
    mgm(&["triage", &path, "--allow", rule.id()]).exits(0);
}

#[test]
fn triage_groups_artifacts_and_saves_scenarios_that_fail_again() {
    let (_folder, path) = folder_of(&[LATE_ATTACH, LATE_ATTACH_AMID_OTHERS, ONE_ATTACH]);
    let out = format!("{path}/out");
    mgm(&["triage", &path, "--out", &out])
        .exits(1)
        .says("3 artifacts: 2 failing, in 1 scenario under 1 rule");
    let saved = format!("{out}/failed-attach-took-effect-1.mgm");
    assert_eq!(mgm(&["run", &saved, "--json"]).exits(1).rules(), ["failed-attach-took-effect"]);

    let report = mgm(&["triage", &path, "--json"]).exits(1).json();
    assert_eq!(report["findings"][0]["artifacts"].as_array().unwrap().len(), 2);
    assert_eq!(report["passing"][0], format!("{path}/crash-2"));
}

#[test]
fn triage_counts_only_what_the_baseline_passes() {
    let (_folder, path) = folder_of(&[LATE_ATTACH]);
    mgm(&["triage", &path, "--baseline", "reference"]).exits(0);
    mgm(&["triage", &path, "--baseline", "hardened"]).exits(1);
}

#[test]
fn triage_shrinks_on_a_c_driver() {
    let collision = [0x03, 0x00, 0x80, 0x00, 0x03, 0xb8, 0x00, 0x00, 0x14, 0x60, 0x03];
    let ((_inputs, path), (_sources, sources)) = (folder_of(&[&collision]), folder_of(&[]));
    let (driver, source) =
        (format!("{sources}/driver.c"), fs::read_to_string("examples/driver.c").unwrap());
    fs::write(&driver, source.replace(">> 6", ">> 5").replace("<< 6", "<< 5")).unwrap();
    let ran = mgm(&["triage", &path, "--driver", &driver]).exits(1).says("attach-ineffective");
    assert_eq!(ran.stdout.matches(" -> ok").count(), 2, "{}", ran.stdout);
}

#[test]
fn a_seed_decodes_to_its_scenarios_calls() {
    let (_folder, path) = folder_of(&[]);
    mgm(&["seed", "examples/two-qps.mgm", "--out", &path])
        .exits(0)
        .says("cannot say all of 7 statements");
    let decoded = mgm(&["decode", &format!("{path}/two-qps.seed")]).exits(0);
    decoded
        .says("entry-size=64")
        .says("a:a0a 0xa20")
        .says("detach 0x406 ff12:4001:ffff::a:a0a lid=0xc003");
}

#[test]
fn files_that_cannot_be_used_are_refused() {
    let (_folder, path) = folder_of(&[&vec![0; 2 << 20], b"attack 1"]);
    mgm(&["decode", &format!("{path}/crash-0")]).exits(2).says("over 1 MiB");
    mgm(&["triage", &format!("{path}/missing")]).exits(2).says("missing");
    mgm(&["seed", &format!("{path}/crash-1"), "--out", &path]).exits(2).says("attack");
    mgm(&["seed", "examples/two-qps.mgm", "fuzz/seeds/scenario/two-qps.mgm", "--out", &path])
        .exits(2);
}
