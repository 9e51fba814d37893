//! With the fixes on, host, SA and card agree once things settle, whatever went before.

use std::collections::BTreeSet;
use std::fmt::Write;

use mgm_emu::{Mthca, Scenario};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::run;

const HOSTS: usize = 4;
const GROUPS: u8 = 3;
const TOPOLOGY: &str = "switch w\nswitch x\nswitch y\nswitch z
link w x\nlink x y\nlink y w\nlink y z
host h0 at w\nhost h1 at x stack=linux-2.6.24\nhost h2 at y\nhost h3 at z
";
const LINKS: [&str; 8] = ["w x", "x y", "y w", "y z", "h0 w", "h1 x", "h2 y", "h3 z"];
const IPOIB_QP: u32 = 0x404;

const PUBLISHED_FIXES: &[&str] = &["reregister=on", "leave-retries=1000", "busy-as-timeout=on"];
const OUR_FIX: &str = "thorough-leave=on";

#[derive(Clone, Debug)]
enum Step {
    /// A QP of a host joins a group if it is not in it, and leaves if it is.
    Toggle {
        host: usize,
        group: u8,
        qpn: u32,
    },
    Cut(usize),
    Restore(usize),
    Restart,
    Overload(&'static str, u8),
    Wait {
        microseconds: u32,
    },
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let toggle = (0..HOSTS, 0..GROUPS, IPOIB_QP..IPOIB_QP + 3);
    let wait = prop_oneof![0..2_000u32, 0..1_000_000u32, 0..15_000_000u32];
    let step = prop_oneof![
        6 => toggle.prop_map(|(host, group, qpn)| Step::Toggle { host, group, qpn }),
        2 => (0..LINKS.len()).prop_map(Step::Cut),
        3 => (0..LINKS.len()).prop_map(Step::Restore),
        1 => Just(Step::Restart),
        1 => (1..30u8).prop_map(|requests| Step::Overload("silent", requests)),
        1 => (1..30u8).prop_map(|requests| Step::Overload("busy", requests)),
        5 => wait.prop_map(|microseconds| Step::Wait { microseconds }),
    ];
    prop::collection::vec(step, 0..120)
}

/// The steps, time to settle, and then what the toggles alone say must hold. Unless `is_exact`,
/// the SA may keep a port that has left.
fn scenario(settings: &[&str], steps: &[Step], is_exact: bool) -> Result<String, std::fmt::Error> {
    let mut text = TOPOLOGY.to_owned();
    let mgid = |group: u8| format!("ff12:401b:ffff::{}", group + 1);
    for host in 0..HOSTS {
        settings.iter().try_for_each(|setting| writeln!(text, "on h{host} set {setting}"))?;
        writeln!(text, "on h{host} ipoib up")?;
    }
    let mut members = BTreeSet::new();
    for step in steps {
        match *step {
            Step::Toggle { host, group, qpn } => {
                let joins = !members.remove(&(host, group, qpn));
                members.extend(joins.then_some((host, group, qpn)));
                let (verb, option) = if joins { ("join", "rejoin=on") } else { ("leave", "") };
                match qpn {
                    IPOIB_QP => writeln!(text, "on h{host} ipoib {verb} {}", mgid(group)),
                    _ => writeln!(text, "on h{host} {verb} {qpn} {} {option}", mgid(group)),
                }
            }
            Step::Cut(link) => writeln!(text, "cut {}", LINKS[link]),
            Step::Restore(link) => writeln!(text, "restore {}", LINKS[link]),
            Step::Restart => writeln!(text, "sa restart"),
            Step::Overload(how, requests) => writeln!(text, "sa {how} {requests}"),
            Step::Wait { microseconds } => writeln!(text, "wait {microseconds}us"),
        }?;
    }
    LINKS.iter().try_for_each(|link| writeln!(text, "restore {link}"))?;
    writeln!(text, "wait 20min\n{}", if is_exact { "expect agreement" } else { "" })?;
    for group in 0..GROUPS {
        writeln!(text, "send {}", mgid(group))?;
        for host in 0..HOSTS {
            let own = members.range((host, group, 0)..(host, group + 1, 0));
            let qpns: Vec<String> = own.map(|member| member.2.to_string()).collect();
            let (views, qpns) = match (qpns.is_empty(), is_exact) {
                (false, _) => ("host=yes sa=yes card=yes", qpns.join(" ")),
                (true, true) => ("host=no sa=no card=no", "none".into()),
                (true, false) => ("host=no card=no", "none".into()),
            };
            writeln!(text, "on h{host} expect views {} {views}", mgid(group))?;
            writeln!(text, "on h{host} expect received {qpns}")?;
        }
    }
    Ok(text)
}

fn errors(text: &str) -> Vec<String> {
    let findings = text.parse::<Scenario>().unwrap().run(Mthca::default());
    findings.iter().filter(|it| it.is_error()).map(ToString::to_string).collect()
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(2007),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn with_every_fix_the_three_views_agree(steps in steps()) {
        let text = scenario(&[PUBLISHED_FIXES, &[OUR_FIX]].concat(), &steps, true).unwrap();
        prop_assert_eq!(errors(&text), [""; 0], "{}", text);
    }

    #[test]
    fn with_the_published_fixes_every_member_receives(steps in steps()) {
        let text = scenario(PUBLISHED_FIXES, &steps, false).unwrap();
        prop_assert_eq!(errors(&text), [""; 0], "{}", text);
    }
}

#[test]
fn without_the_fixes_the_same_checks_fail() {
    let [toggle, settle] =
        [Step::Toggle { host: 3, group: 0, qpn: 0x405 }, Step::Wait { microseconds: 15_000_000 }];
    let flap = [toggle.clone(), settle.clone(), Step::Cut(3), settle.clone()];
    let busy = [toggle.clone(), settle, Step::Overload("busy", 4), toggle];
    for steps in [flap, busy] {
        assert!(!errors(&scenario(&["reregister=off"], &steps, true).unwrap()).is_empty());
        assert!(errors(&scenario(PUBLISHED_FIXES, &steps, true).unwrap()).is_empty());
    }
}

/// What the published fixes leave open, and `thorough-leave` closes.
#[test]
fn two_races_leave_a_record_behind_unless_the_leave_is_thorough() {
    let join_crosses_an_event = "cut x y\nwait 10s\nrestore x y\nwait 9s
        join 1 ff12::1\nwait 500ms\nleave 1 ff12::1";
    let retries_are_spent = "join 1 ff12::1\nwait 1s\ncut x y\nwait 10s
        leave 1 ff12::1\nwait 0s\njoin 1 ff12::1 rejoin=on\nrestore x y\nwait 20s
        sa silent 11\nleave 1 ff12::1";
    for race in [join_crosses_an_event, retries_are_spent] {
        for (fix, sa) in [("thorough-leave=off", "yes"), (OUR_FIX, "no")] {
            let settings = [PUBLISHED_FIXES, &[fix]].concat().join("\nset ");
            run(&format!(
                "switch x\nswitch y\nlink x y\nhost a at y\nset {settings}\n{race}
                wait 1min\nexpect views ff12::1 host=no sa={sa}"
            ));
        }
    }
}
