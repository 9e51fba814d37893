//! Reading and printing scenarios that have a topology.

use fastrand::Rng;
use mgm_emu::{InputError, Mthca, Scenario};

use crate::{PAIR, common, example};

const TOPOLOGY: &str = "device arbel entries=8 entry-size=64\npin ff12::1 0\npin ff12::2 0
    switch x\nswitch Y\nswitch z\nlink x y\nlink z y\nsm at y
    host a at x stack=windows\nhost b at y stack=linux-2.6.24\nhost c at z\n";

/// Every form of statement. `|` separates them.
const STATEMENTS: &str = "wait 0s|wait 700us|wait 1.5s|wait 1MIN|wait 11s|cut x y|restore y x|\
    cut y z|restore y z|cut a x|restore x a|cut b y|restore b y|sa busy 3|sa silent 2|sa silent 4s|\
    sa restart|set reregister=off|set reregister=on|set sweep=2s|set port-sets=3|set pkey-set=on|set mlids=2|\
    set join-on-send=ipv4|set join-on-send=off|set leave-retries=0|set busy-as-timeout=yes|\
    set thorough-leave=on|set join-handle=callback|set destroy-timeout=1us|event lid-change|\
    event port-active|event pkey-change|join 1 ff12::1|join 2 ff12::1 rejoin=on|leave 1 ff12::1|\
    leave 2 ff12::1|join 0x404 ff12:401b:ffff::1 state=non-member|leave 0x404 ff12:401b:ffff::1|\
    join 1 ff12::2 state=send-only-full qkey=1 pkey=0x7fff mlid=0xc005 mtu=1024 create=off|\
    ipoib up|ipoib down|ipoib join 224.0.0.1|ipoib leave 224.0.0.1|ipoib send 224.0.0.1|\
    ipoib join broadcast|ipoib leave broadcast|ipoib send broadcast|ipoib send ff02::1:ff00:1|\
    ipoib send 33:33:00:00:00:01|on a ibal join 1 ff12::1|on a ibal leave 1 ff12::1|\
    on a ibal join 2 ff12::2|on a ibal close|attach 1 ff12::1|detach 1 ff12::1|destroy 1|\
    destroy 0x404|qp 1 type=rc|qp 0x404 state=init|fail 2|fail 3 late|fail alloc 1|audit|show|\
    send ff12::1|send ff12::1 from=1 lid=5|send ff12::2 port=2|expect ok|expect pending|\
    expect received 1|expect packet held|expect agreement|expect views 224.0.0.1 sa=no card=yes";

fn random_scenario(rng: &mut Rng) -> String {
    let mut text = format!("{TOPOLOGY}send ff12::1\ndestroy 9\non b destroy 9\non c destroy 9\n");
    let statements: Vec<&str> = STATEMENTS.split('|').collect();
    for _ in 0..300 {
        let statement = rng.choice(&statements).unwrap();
        let host = rng.choice(["", "on a ", "on B ", "on c "]).unwrap();
        text.extend([if statement.starts_with("on ") { "" } else { host }, statement, "\n"]);
    }
    text
}

#[test]
fn any_scenario_prints_as_it_parses_and_runs_the_same_each_time() {
    for seed in 0..100 {
        let scenario: Scenario = random_scenario(&mut Rng::with_seed(seed)).parse().unwrap();
        let printed: Scenario = scenario.to_string().parse().unwrap();
        assert_eq!(printed, scenario, "seed {seed}");
        let [first, second] = [scenario, printed]
            .map(|it| it.run(Mthca::default()).iter().map(ToString::to_string).collect::<Vec<_>>());
        assert_eq!(first, second, "seed {seed}");
    }
}

#[test]
fn letter_case_and_line_ends_change_nothing() {
    let text = example("incident-2005-send-without-join");
    let saved = format!("\u{feff}{}", text.to_uppercase().replace('\n', "\r\n\r\n"));
    assert_eq!(saved.parse::<Scenario>().unwrap(), text.parse().unwrap());
}

#[test]
fn a_mistake_has_a_place_and_a_hint() {
    let alone = [
        ("wait 1s", 1, "needs a topology"),
        ("expect agreement", 8, "needs a topology"),
        ("switch sw", 8, "has no host"),
        ("switch sw\nhost a sw", 8, "expected `at`"),
        ("switch sw\nhost a at sx", 11, "no switch named `sx`"),
        ("switch a\u{1b}b", 8, "cannot be a name"),
    ];
    let after_pair = [
        ("switch island", 8, "no links lead from switch island"),
        ("host A at sw", 6, "the name a is taken"),
        ("link sw sw", 9, "two different switches"),
        ("switch x\nlink x sw\nlink sw x", 9, "linked already"),
        ("sm at sw\nsm at sw", 1, "has its place"),
        ("wait 1s\nhost c at sw", 1, "comes too late"),
        ("on c show", 4, "no host named `c`"),
        ("on a on b show", 6, "cannot follow"),
        ("cut a b", 7, "no link between a and b"),
        ("wait 5", 6, "expected a time"),
        ("wait -1s", 6, "expected a time"),
        ("wait 1e9s", 6, "expected a time"),
        ("wait 99999999999999999999999h", 6, "too long"),
        ("wait 23h\nwait 2h", 6, "over 24h"),
        ("set sweep=0s", 11, "cannot be 0"),
        ("set leave-retries=10001", 19, "out of range"),
        ("set reregistr=on", 5, "unknown setting"),
        ("join 1 ::", 8, "does not make up MGIDs"),
        ("ipoib send 10.0.0.1", 12, "not a multicast address"),
        ("ipoib join fe80::1", 12, "not a multicast address"),
        ("ibal close", 1, "has no IBAL"),
        ("join 1 ff12::1\non b expect ok", 6, "no call on this host"),
        ("expect packet sent", 1, "no send"),
        ("expect views broadcast", 8, "no view is named"),
    ];
    let after_pair = after_pair.map(|(text, column, says)| (format!("{PAIR}{text}"), column, says));
    let alone = alone.map(|(text, column, says)| (text.to_owned(), column, says));
    for (text, column, says) in alone.into_iter().chain(after_pair) {
        let Err(InputError::Mistake(mistake)) = text.parse::<Scenario>() else { panic!("{text}") };
        assert!(mistake.message().contains(says), "{text}: {mistake}");
        assert_eq!((mistake.line() as usize, mistake.column()), (text.lines().count(), column));
        assert!(mistake.advice().is_some(), "{text}");
    }
}

#[test]
fn too_many_hosts_are_refused() {
    let hosts: String = (0..=20_000).map(|host| format!("host h{host} at sw\n")).collect();
    let ran = common::mgm_with_input(&["run", "-"], format!("switch sw\n{hosts}"));
    ran.exits(2).says("at most 20000 hosts").says("20002");
}

#[test]
fn a_missed_expectation_without_on_names_the_host_that_it_means() {
    let hint = "without `on`, this is about the first host, a";
    for (on, is_hinted) in [("", true), ("on a ", false)] {
        let text = format!("{TOPOLOGY}send ff12::1\n{on}expect received 1\n");
        let findings = text.parse::<Scenario>().unwrap().run(Mthca::default());
        assert_eq!(findings[0].message().contains(hint), is_hinted, "{findings:?}");
    }
}
