//! Whatever the reference driver logs, replay agrees with it.

use proptest::prelude::*;

use crate::common::{Ran, mgm};
use crate::{Scratch, items, replay, rows, seeded};

const GROUPS: u32 = 7;

/// Calls on a table so small that chains form, groups fill and the AMGM runs out.
pub fn scenarios(with_faults: bool) -> impl Strategy<Value = String> {
    let fault = prop_oneof![
        24 => Just(String::new()),
        2 => (1..7).prop_map(|nth| format!("fail {nth}\n")),
        1 => (1..7).prop_map(|nth| format!("fail {nth} late\n")),
        1 => (1..3).prop_map(|nth| format!("fail alloc {nth}\n")),
    ];
    let group = prop_oneof![3 => 1..=GROUPS, 1 => Just(1)];
    let call = (fault, prop::bool::weighted(0.55), 0..10u32, group).prop_map(
        move |(fault, attach, qp, group)| {
            let (verb, qps) =
                (if attach { "attach" } else { "detach" }, if group == 1 { 10 } else { 2 });
            let fault = if with_faults { fault.as_str() } else { "" };
            format!("{fault}{verb} {} ff12::{group}\n", 0x406 + qp % qps)
        },
    );
    (prop::collection::vec(call, 1..120), prop::bool::ANY).prop_map(|(calls, is_crowded)| {
        let heads = if is_crowded { "entries=4 heads=1" } else { "entries=8 heads=2" };
        let sends: String = (1..=GROUPS).map(|group| format!("send ff12::{group}\n")).collect();
        format!("device tavor {heads} entry-size=64\n{}{sends}", calls.concat())
    })
}

/// Each group that a packet reaches, and whom.
fn deliveries(run: &Ran) -> Vec<String> {
    let sends = items(run, "steps").into_iter().filter_map(|step| step.get("received").cloned());
    let sends = sends.zip(1..).filter(|(received, _)| *received != serde_json::json!([]));
    sends.map(|(received, group)| format!("ff12::{group} {received}")).collect()
}

fn groups(replayed: &Ran) -> Vec<String> {
    let mut groups = rows(replayed, "groups", &["gid", "received"]);
    groups.retain(|group| !group.ends_with("[]"));
    groups.sort();
    groups
}

fn assert_no_divergence(replayed: &Ran) {
    let rules = replayed.rules();
    assert!(
        !rules.iter().any(|rule| rule == "divergence" || rule == "unparsed-line"),
        "{}",
        replayed.stdout
    );
}

/// The log from each of a few lines on, as after `dmesg -c`.
fn assert_tails_agree(log: &str, shape: &Ran) {
    let shape = rows(shape, "tables", &["entries", "heads"]).concat();
    let (entries, heads) = shape.split_once(' ').unwrap();
    let lines: Vec<_> = log.lines().collect();
    for start in [1, 2, 3].map(|quarter| quarter * lines.len() / 4) {
        let flags = ["--entries", entries, "--heads", heads, "--entry-size", "64"];
        assert_no_divergence(&replay(lines[start..].join("\n"), &flags));
    }
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn a_run_replays_to_the_same_results(scenario in scenarios(false)) {
        let scratch = Scratch::new();
        let (log, run) = scratch.dmesg_of(&scenario, &[]);
        let replayed = replay(&log, &[]).exits(0);
        let mut errnos = rows(&run, "steps", &["errno"]);
        errnos.retain(|errno| !errno.is_empty());
        prop_assert_eq!(rows(&replayed, "events", &["errno"]), errnos);
        prop_assert_eq!(groups(&replayed), deliveries(&run));
        assert_tails_agree(&log, &replayed);
    }

    #[test]
    fn a_run_with_faults_replays_without_divergence(scenario in scenarios(true)) {
        let scratch = Scratch::new();
        let (log, run) = scratch.dmesg_of(&scenario, &[]);
        let replayed = replay(&log, &["--emit-scenario", &scratch.path("again")]);
        assert_no_divergence(&replayed);
        prop_assert!(replayed.status <= run.status, "{}", replayed.stdout);
        mgm(&["run", &scratch.path("again"), "--json"]).rules().iter().for_each(|rule| assert_ne!(rule, "expect-failed"));

        // The log leaves some outcomes open, but whoever is said to receive does.
        let truth = deliveries(&run);
        for group in items(&replayed, "groups") {
            let real = truth.iter().find(|it| it.starts_with(group["gid"].as_str().unwrap()));
            for qpn in group["received"].as_array().unwrap() {
                prop_assert!(real.is_some_and(|real| real.contains(&qpn.to_string())), "{group}");
            }
        }
    }
}

#[test]
fn a_saved_scenario_repeats_each_failed_command() {
    let table =
        "device tavor entries=8 heads=1 entry-size=64\nattach 1 ff12::1\nattach 1 ff12::2\n";
    for (call, nth) in [1, 2, 4, 5, 6, 7]
        .map(|nth| ("attach 1 ff12::3", nth))
        .into_iter()
        .chain([("detach 1 ff12::2", 5)])
    {
        let scratch = Scratch::new();
        let (log, _) = scratch.dmesg_of(&format!("{table}fail {nth}\n{call}\n"), &[]);
        replay(&log, &["--emit-scenario", &scratch.path("again")]);
        assert_eq!(scratch.dmesg_of(&scratch.text("again"), &[]).0, log, "fail {nth}");
    }
}
