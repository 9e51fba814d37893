//! What `mgm run` and the library give for a scenario with a topology.

use mgm_emu::{Bus, Driver, Errno, Gid, Lid, Qpn, Scenario};
use serde_json::json;

use crate::{PAIR, common, example, run, saved};

#[test]
fn steps_are_the_same_with_a_topology_as_without() {
    let card = "qp 0x407 state=init\nattach 0x406 ff12::1\nattach 0x407 ff12::1
        send ff12::1\nexpect received 0x406\nfail 3\ndetach 0x406 ff12::1\nexpect EIO";
    let mut expected = run(&format!("\n\n\n{card}")).0["steps"].clone();
    expected.as_array_mut().unwrap().iter_mut().for_each(|step| step["host"] = json!("b"));
    let on_b: String = card.lines().map(|line| format!("on b {line}\n")).collect();
    assert_eq!(run(&format!("{PAIR}{on_b}")).0["steps"], expected);
}

#[test]
fn a_missed_expect_names_the_hop() {
    let scenario = format!("{PAIR}on b attach 1 ff12::1\nsend ff12::1\non b expect received 1");
    common::mgm_with_input(&["run", "-"], scenario).exits(1).says(
        "error[expect-failed]: line 6: `on b expect received 0x1`, but it did not arrive: switch \
         sw does not forward LID 0xc000 to b",
    );
}

#[test]
fn a_missed_expect_points_out_a_forgotten_wait() {
    let scenario = format!("{PAIR}join 1 ff12::1\non b send ff12::1\nexpect received 1");
    common::mgm_with_input(&["run", "-"], scenario).exits(1).says("only `wait` lets it happen");
}

#[test]
fn show_gives_the_three_views() {
    let scenario = format!("{PAIR}join 1 ff12::1\nwait 1s\nattach 2 ff12::2\nshow");
    let ran = common::mgm_with_input(&["run", "-", "--allow", "attached-not-joined"], scenario);
    ran.says("ff12::1  host: full, SA: full, card: 0x1")
        .says("ff12::2  host: none, SA: none, card: 0x2")
        .says("1 s simulated, no findings");
}

#[test]
fn the_library_gives_its_driver_to_the_first_host() {
    struct Idle;

    impl Driver for Idle {
        fn init(&mut self, _: &mut Bus) -> Result<(), Errno> {
            Ok(())
        }

        fn attach(&mut self, _: &mut Bus, _: Qpn, _: Gid, _: Lid) -> Result<(), Errno> {
            Ok(())
        }

        fn detach(&mut self, _: &mut Bus, _: Qpn, _: Gid, _: Lid) -> Result<(), Errno> {
            Ok(())
        }
    }

    let scenario = format!("{PAIR}join 1 ff12::1\non b join 1 ff12::1\nwait 1s");
    let findings = scenario.parse::<Scenario>().unwrap().run(Idle);
    let found: Vec<_> = findings.iter().map(|it| (it.rule(), it.line())).collect();
    assert_eq!(found, [("attach-ineffective", Some(6)), ("joined-not-attached", Some(6))]);
    assert!(findings[0].message().starts_with("on a, "));
}

#[test]
fn replay_reads_back_the_timeline_from_the_log() {
    let kinds = [
        ("ipoib-join", "join"),
        ("join-ok", "join-ok"),
        ("join-failed", "join-failed"),
        ("attach", "attach"),
        ("detach", "detach"),
        ("port-event", "port-event"),
    ];
    for scenario in ["incident-2007-link-flap", "incident-2007-link-flap-log"].map(example) {
        let log = saved("--dmesg", &scenario);
        let replayed = common::mgm_with_input(&["replay", "--json", "-"], log).exits(0).json();
        let ran = run(&scenario);
        for (told, read) in kinds {
            let events = replayed["events"].as_array().unwrap().iter();
            let errnos = events.filter(|it| it["kind"] == read).map(|it| it["errno"].clone());
            assert_eq!(errnos.collect::<Vec<_>>(), ran.each(told, "errno"), "{told}");
        }
        // One for each host, so their lines were kept apart.
        let groups = replayed["groups"].as_array().unwrap().iter();
        assert_eq!(groups.map(|it| &it["received"]).collect::<Vec<_>>(), [&json!([0x404]); 2]);
    }
}
