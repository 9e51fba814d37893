//! A ConnectX: its scenarios, our driver against plain sets, and the rules that only it has.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use mgm_emu::hw::Protocol;
use mgm_emu::{
    Bus, ConnectXDriver, Driver, Errno, Family, FrameClass, Geometry, Gid, Host, Index, Key,
    Loopback, Mac, Qpn, Request, Scenario, Verb,
};

const SLOTS: usize = 8;

fn key(number: u8) -> Key {
    match FrameClass::ALL.get(usize::from(number / 2)) {
        Some(class) => {
            let first = if class.cast() == mgm_emu::Cast::Multicast { 1 } else { 2 };
            Key::ethernet(Mac::from_bytes([first, 0, 0, 0, 0, number % 2]), class.port())
        }
        None => Gid::from_bits(0xff12 << 112 | u128::from(number)).into(),
    }
}

#[derive(Clone, Default)]
struct Sets {
    attached: BTreeMap<Key, BTreeSet<Qpn>>,
    promiscuous: BTreeMap<FrameClass, BTreeSet<Qpn>>,
}

impl Sets {
    fn receivers(&self, key: Key) -> Vec<Qpn> {
        let listeners = key.frame_class().and_then(|class| self.promiscuous.get(&class));
        let all: BTreeSet<_> =
            self.attached.get(&key).into_iter().chain(listeners).flatten().collect();
        all.into_iter().copied().collect()
    }

    /// On a table of one head and `entries` entries.
    fn fits(&self, entries: usize) -> bool {
        self.attached.values().filter(|qps| !qps.is_empty()).count() <= entries
            && (0..10).all(|number| self.receivers(key(number)).len() <= SLOTS)
    }
}

#[test]
fn our_driver_agrees_with_plain_sets() {
    let mut refusals = 0;
    for seed in 0..40 {
        let (mut rng, mut sets, entries) = (Rng::with_seed(seed), Sets::default(), 2 << (seed % 3));
        let table =
            Geometry::for_family(Family::ConnectX, Some(entries), Some(1), Some(64)).unwrap();
        let mut host = Host::new(ConnectXDriver::default(), table);
        let qps = rng.u32(2..20);
        for _ in 0..2000 {
            let (qpn, group, mut next) =
                (Qpn::new(rng.u32(..qps)), key(rng.u8(..10)), sets.clone());
            let (class, on) = (FrameClass::ALL[rng.usize(..4)], rng.bool());
            let (set, result) = match (rng.u8(..5), on) {
                (0, _) => (
                    next.promiscuous.entry(class).or_default(),
                    host.call(Request::Promisc { qpn, class, on }),
                ),
                (_, true) => (
                    next.attached.entry(group).or_default(),
                    host.call(Request::new(Verb::Attach, qpn, group)),
                ),
                _ => (
                    next.attached.entry(group).or_default(),
                    host.call(Request::new(Verb::Detach, qpn, group)),
                ),
            };
            let has_changed = if on { set.insert(qpn) } else { set.remove(&qpn) };
            let is_needless = !on && !has_changed;
            let fits = next.fits(entries as usize);
            assert!(is_needless || result.is_ok() == fits, "seed {seed}");
            refusals += u32::from(!fits);
            sets = if fits { next } else { sets };
            let reception = match group.mac_and_port() {
                Some((mac, port)) => host.send_frame(mac, port, None),
                None => host.send(group.gid()),
            };
            assert_eq!(reception.received(), sets.receivers(group), "seed {seed}");
        }
        assert_eq!(host.findings(), [], "seed {seed}");
    }
    assert!(refusals > 1000, "the runs must fill entries and tables");
}

fn rules_of(driver: impl Driver, statements: &str) -> Vec<&'static str> {
    let scenario: Scenario =
        format!("device connectx entries=4 entry-size=64\n{statements}").parse().unwrap();
    assert_eq!(scenario.to_string().parse::<Scenario>().unwrap(), scenario);
    scenario.run(driver).iter().map(|finding| finding.rule()).collect()
}

#[test]
fn a_frame_reaches_its_entry_or_else_the_default_one() {
    let statements = "pin 01:00:5e:00:00:01 1 port=2
        attach 1 01:00:5E:00:00:01 port=2
        promisc 2 on port=2 type=multicast
        send 01:00:5e:00:00:01 port=2\nexpect received 1 2
        send 01:00:5e:00:00:02 port=2\nexpect received 2
        send 02:00:5e:00:00:01 port=2\nexpect received none
        send 01:00:5e:00:00:01\nexpect received none
        attach 3 ff12::1 loopback=off\nattach 4 ff12::1
        send ff12::1 from=3\nexpect received 4
        send ff12::1 from=4\nexpect received 3 4
        together promisc 2 off port=2 and detach 3 ff12::1 switch 2\nexpect ok";
    assert_eq!(rules_of(ConnectXDriver::default(), statements), [""; 0]);
}

#[test]
fn what_a_card_lacks_is_refused_at_its_word() {
    for (text, complaint) in [
        ("attach 1 01:00:5e:00:00:01", "no MAC"),
        ("pin 01:00:5e:00:00:01 1", "no MAC"),
        ("promisc 1 on", "no promiscuous mode"),
        ("attach 1 ff12::1 loopback=off", "block loopback"),
        ("device connectx\nattach 1 01:00:5e:00:00:01 port=3", "no port 3"),
        ("device connectx\npromisc 1 on port=0", "no port 0"),
        ("device connectx\nattach 1 ff12::1 port=2", "both ports"),
        ("together attach 1 ff12::1", "`and` is missing"),
    ] {
        let error = text.parse::<Scenario>().unwrap_err().to_string();
        assert!(error.contains(complaint), "{text}: {error}");
    }
}

/// Our driver, with one mistake.
#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    IgnoresPromisc,
    RefusesPromisc,
    FailsAfterPromisc,
    IgnoresLoopback,
    KeepsEntry,
    DropsListeners,
    Overcounts,
    LinksDefault,
}

struct Mistaken(ConnectXDriver, Mistake);

impl Mistaken {
    fn edit_head(bus: &mut Bus, edit: impl FnOnce(&mut mgm_emu::hw::layout::EntryMut<'_>)) {
        let mailbox = bus.alloc_mailbox().unwrap();
        bus.read_mgm(Index::new(0), &mailbox).unwrap();
        edit(&mut bus.entry_mut(&mailbox));
        bus.write_mgm(Index::new(0), &mailbox).unwrap();
        bus.free_mailbox(mailbox);
    }
}

impl Driver for Mistaken {
    fn family(&self) -> Family {
        Family::ConnectX
    }

    fn init(&mut self, bus: &mut Bus) -> Result<(), Errno> {
        self.0.init(bus)
    }

    fn call(&mut self, bus: &mut Bus, request: Request) -> Result<(), Errno> {
        let mut edit_after = |edit: fn(&mut mgm_emu::hw::layout::EntryMut<'_>)| {
            self.0.call(bus, request).map(|()| Self::edit_head(bus, edit))
        };
        match (request, self.1) {
            (Request::Attach { qpn, key, lid, .. }, Mistake::IgnoresLoopback) => {
                self.0.call(bus, Request::Attach { qpn, key, lid, loopback: Loopback::On })
            }
            (Request::Attach { .. }, Mistake::DropsListeners) => edit_after(|it| it.set_count(1)),
            (Request::Attach { .. }, Mistake::Overcounts) => {
                edit_after(|it| it.set_count(SLOTS + 1))
            }
            (Request::Detach { .. }, Mistake::KeepsEntry) => {
                Self::edit_head(bus, |entry| entry.swap_remove_member(0));
                Ok(())
            }
            (Request::Promisc { .. }, Mistake::IgnoresPromisc) => Ok(()),
            (Request::Promisc { .. }, Mistake::RefusesPromisc) => Err(Errno::ENOMEM),
            (Request::Promisc { .. }, Mistake::FailsAfterPromisc) => {
                self.0.call(bus, request).and(Err(Errno::EIO))
            }
            (Request::Promisc { qpn, class, .. }, Mistake::LinksDefault) => {
                let mailbox = bus.alloc_mailbox()?;
                let mut entry = bus.entry_mut(&mailbox);
                entry.clear();
                entry.set_key(Key::new(Gid::ZERO, Protocol::Ethernet));
                entry.push_member(qpn, Loopback::On);
                entry.set_next(Some(Index::new(2)));
                bus.write_default(class, &mailbox)?;
                bus.free_mailbox(mailbox);
                Ok(())
            }
            _ => self.0.call(bus, request),
        }
    }
}

#[test]
fn each_mistake_breaks_its_rule_and_the_sound_driver_none() {
    let statements = "pin 01:00:5e:00:00:01 0\npromisc 2 on\nattach 1 01:00:5e:00:00:01 loopback=off\n\
        detach 1 01:00:5e:00:00:01";
    assert_eq!(rules_of(ConnectXDriver::default(), statements), [""; 0]);
    for (mistake, rule) in [
        (Mistake::IgnoresPromisc, "promisc-ineffective"),
        (Mistake::RefusesPromisc, "promisc-refused"),
        (Mistake::FailsAfterPromisc, "failed-promisc-took-effect"),
        (Mistake::IgnoresLoopback, "wrong-loopback"),
        (Mistake::KeepsEntry, "unattached-entry"),
        (Mistake::DropsListeners, "promisc-lost"),
        (Mistake::Overcounts, "count-over-capacity"),
        (Mistake::LinksDefault, "bad-default-entry"),
    ] {
        let rules = rules_of(Mistaken(ConnectXDriver::default(), mistake), statements);
        assert!(rules.contains(&rule), "{rule}: {rules:?}");
    }
}
