//! The four incidents: each example meets its `expect`s, and does so only through its fix.

use mgm_emu::{Mthca, Scenario};

use crate::{common, example, run, saved};

#[test]
fn each_example_shows_its_failure_and_nothing_else() {
    for (name, rules) in [
        ("2005-send-without-join", &["packet-lost", "packet-lost"][..]),
        ("2007-link-flap", &["sa-forgot-port", "packet-lost"]),
        ("2007-link-flap-log", &[]),
        ("2011-busy-sa", &["sa-kept-port"]),
        ("winof-close-hangs", &["attached-not-joined", "close-timed-out"]),
    ] {
        assert_eq!(run(&example(&format!("incident-{name}"))).rules(), rules, "{name}");
    }
}

#[test]
fn without_its_setting_no_fix_works() {
    for (name, fix, instead) in [
        ("2005-send-without-join", "join-on-send=ipv4", "join-on-send=off"),
        ("2007-link-flap", "reregister=on", "reregister=off"),
        ("2011-busy-sa", "leave-retries=6", "leave-retries=5"),
        ("2011-busy-sa", "busy-as-timeout=on", "busy-as-timeout=off"),
        ("winof-close-hangs", "join-handle=callback", "join-handle=returned"),
    ] {
        let text = example(&format!("incident-{name}")).replace(fix, instead);
        let findings = text.parse::<Scenario>().unwrap().run(Mthca::default());
        assert!(findings.iter().any(|it| it.rule() == "expect-failed"), "{name} with {instead}");
    }
}

/// What the report of 2007 shows from the reconnection on.
fn reported_order() -> Vec<&'static str> {
    let first = ["event", "-102", "flush", "leave", "join"];
    let again = ["event", "flush", "join"].repeat(4);
    [&first[..], &again, &["pkey", "-110", "join", "0"]].concat()
}

#[test]
fn the_link_flap_log_has_the_reported_order() {
    let log = String::from_utf8(saved("--dmesg", &example("incident-2007-link-flap-log"))).unwrap();
    let marks = [
        ("Port state change event", "event"),
        ("pkey change event on port:1", "pkey"),
        ("flushing multicast list", "flush"),
        ("leaving MGID", "leave"),
        ("joining MGID", "join"),
        ("(status -102)", "-102"),
        ("(status -110)", "-110"),
        ("(status 0)", "0"),
    ];
    let lines = log.lines().filter(|line| line.contains(" node kernel: "));
    let seen = lines.filter_map(|line| Some(marks.iter().find(|mark| line.contains(mark.0))?.1));
    assert_eq!(seen.collect::<Vec<_>>(), [vec!["join", "0"], reported_order()].concat());
    assert!(log.contains(
        "Jan  1 00:00:26 node kernel: [   26.000000] ib0: multicast join failed for \
         ff12:401b:ffff:0000:0000:0000:ffff:ffff, status -110\n"
    ));
}

#[test]
fn a_silent_sa_outlasts_a_leave_unless_it_has_more_retries() {
    let leave = |stack: &str, retries: u16, is_kept: &str| {
        run(&format!(
            "switch sw\nhost h at sw stack={stack}
            set leave-retries={retries}
            set busy-as-timeout=on
            join 0x406 ff12::1\nwait 1s
            sa silent 20s
            leave 0x406 ff12::1\nwait 1min
            expect views ff12::1 host=no sa={is_kept}"
        ))
    };
    assert_eq!(leave("linux-2.6.24", 3, "yes").times("leave-abandoned"), [1.0 + 12.0]);
    let modern = leave("linux-6.12", 3, "yes");
    assert_eq!(modern.times("leave-abandoned"), [14.2]);
    assert_eq!(modern.times("sa-leave").len(), 44);
    assert_eq!(leave("linux-2.6.24", 10, "no").times("group-deleted"), [22.0005]);
}

#[test]
fn the_hang_follows_the_destroy_timeout_and_is_called_a_hypothesis() {
    let scenario = "switch sw\nhost pc at sw stack=windows
        set destroy-timeout=20s
        ibal join 0x406 ff12::1\nwait 1s\nibal leave 0x406 ff12::1\nibal close\nwait 1h";
    let ran = common::mgm_with_input(&["run", "-"], scenario).exits(0);
    ran.says("ib_close_al returns after 204.008 s").says("hypothesis");
}

#[test]
fn without_the_leak_a_lost_leave_delays_the_close_by_half_a_second() {
    let ran = run("switch sw\nhost pc at sw stack=windows
        set join-handle=callback
        ibal join 0x406 ff12::1\nwait 1s
        sa busy 1\nibal close\nwait 1s\nexpect ok");
    assert_eq!(ran.times("ibal-closed"), [1.5]);
    assert_eq!(ran.rules(), ["sa-kept-port"]);
}
