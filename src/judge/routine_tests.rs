//! Sound drivers plan each call's writes, which are then spoilt a little, and two judges hear them:
//! one that takes the shortcut, and one that does not.

use std::collections::BTreeSet;

use fastrand::Rng;
use mgm_hw_model::layout::{Entry, EntryMut, Slot};
use mgm_hw_model::{Card, Entries, Family, Geometry, Gid, Index, Qpn};

use super::routine::members_if_others_kept;
use super::{Change, GroupCall, Judge, Outcome};
use crate::driver::{Bus, Driver, Hardened, Mthca, Purpose, Request, Verb};
use crate::report::rules::FAMILIES;
use crate::report::{Finding, Findings};

const RUNS: u64 = 3000;
const ENTRIES: u32 = 8;
const ENTRY_SIZE: usize = 64;

type Write = (Index, [u8; ENTRY_SIZE]);

fn group(number: u8) -> Gid {
    Gid::from_bits(0xff12 << 112 | u128::from(number))
}

/// Groups 0 to 3 share a bucket, and 4 and 5 another.
fn bus() -> Bus {
    let mut card = Card::default();
    (0..6).for_each(|number| card.hash_mut().pin(group(number), Index::new((number / 4).into())));
    let mut bus = Bus::new(card);
    bus.bring_up(Geometry::new(ENTRIES, 4, ENTRY_SIZE as u32).unwrap());
    bus
}

fn plan(driver: &mut dyn Driver, bus: &mut Bus, rng: &mut Rng) -> (Outcome, Vec<Write>) {
    let verb = if rng.u8(..5) < 3 { Verb::Attach } else { Verb::Detach };
    let qps = if rng.bool() { 1 } else { 4 };
    let call = Request::new(verb, Qpn::new(rng.u32(..qps)), group(rng.u8(..6)));
    bus.begin(Purpose::Call);
    let result = driver.call(bus, call);
    let writes = (1..).zip(bus.caller.journal.written()).map(|(done, &index)| {
        let moment = bus.caller.journal.rewound(bus.card.table(), done);
        (index, moment.entry(index).unwrap().bytes().try_into().unwrap())
    });
    (Outcome::plain(call, result), writes.collect())
}

fn spoil(writes: &mut Vec<Write>, bus: &Bus, rng: &mut Rng) {
    let index = Index::new(rng.u32(..ENTRIES));
    let stored = (index, bus.card.table().entry(index).unwrap().bytes().try_into().unwrap());
    if writes.is_empty() || rng.u8(..4) == 0 {
        writes.insert(rng.usize(..=writes.len()), stored);
    }
    let at = rng.usize(..writes.len());
    if rng.u8(..4) == 0 {
        writes.insert(at, writes[at]);
    }
    let mut entry = EntryMut::of(Family::InfiniHost, &mut writes[at].1).unwrap();
    match rng.u8(..12) {
        0 => entry.set_next(None),
        1 | 2 => entry.set_next(Some(Index::new(rng.u32(..=ENTRIES)))),
        3 => entry.set_gid(if rng.bool() { Gid::ZERO } else { group(rng.u8(..6)) }),
        4 => entry.set_slot(rng.usize(..3), Slot::EMPTY),
        5 | 6 => entry.set_slot(rng.usize(..5), Slot::holding(Qpn::new(rng.u32(..4)))),
        7 => writes[at].1[rng.usize(..ENTRY_SIZE)] ^= 1 << rng.u8(..8),
        8 => writes[at].0 = index,
        9 => writes[at].1 = stored.1,
        10 => drop(writes.remove(at)),
        _ => writes.swap(0, at),
    }
}

fn apply(writes: &[Write], bus: &mut Bus) {
    bus.begin(Purpose::Call);
    let mailbox = bus.alloc_mailbox().unwrap();
    for (index, bytes) in writes {
        bus.mailbox_mut(&mailbox).copy_from_slice(bytes);
        bus.write_mgm(*index, &mailbox).unwrap();
    }
    bus.free_mailbox(mailbox);
}

fn start(seed: u64) -> (Rng, Box<dyn Driver>, Bus) {
    let mut driver: Box<dyn Driver> =
        if seed.is_multiple_of(2) { Box::<Mthca>::default() } else { Box::<Hardened>::default() };
    let mut bus = bus();
    driver.init(&mut bus).unwrap();
    (Rng::with_seed(seed), driver, bus)
}

#[test]
fn the_shortcut_changes_no_finding() {
    let mut broken = BTreeSet::new();
    for seed in 0..RUNS {
        let ((mut rng, mut driver, mut planner), mut bus) = (start(seed), bus());
        let mut judges = [true, false]
            .map(|is_sound| (Judge { is_sound, ..Judge::default() }, Findings::default()));
        let first_spoilt = rng.usize(..16);
        for number in 0..first_spoilt + 3 {
            let (outcome, mut writes) = plan(&mut driver, &mut planner, &mut rng);
            if number >= first_spoilt {
                (0..rng.u8(..3)).for_each(|_| spoil(&mut writes, &bus, &mut rng));
            }
            apply(&writes, &mut bus);
            judges[1].0.is_sound = false;
            let [quick, full] = judges.each_mut().map(|(judge, found)| {
                judge.judge(
                    bus.card.table(),
                    bus.card.hash(),
                    &bus.caller.journal,
                    Some(&outcome),
                    found,
                );
                (found.as_slice(), judge.linked_entries())
            });
            assert_eq!(quick, full, "seed {seed}, call {number}");
            broken.extend(full.0.iter().map(Finding::rule));
        }
    }
    let others = ["member-lost", "stranger-added", "transient-loss", "link-before-write"];
    let (_, table_rules) = FAMILIES[0];
    for rule in table_rules.iter().map(|rule| rule.id()).chain(others) {
        assert!(broken.contains(rule), "no spoilt call broke {rule}");
    }
}

#[test]
fn every_call_of_a_sound_driver_is_routine() {
    for seed in 0..20 {
        let (mut rng, mut driver, mut bus) = start(seed);
        let mut judge = Judge::default();
        judge.adopt(bus.card.table());
        assert!(judge.is_sound);
        for _ in 0..100 {
            let (outcome, writes) = plan(&mut driver, &mut bus, &mut rng);
            let (table, journal) = (bus.card.table(), &bus.caller.journal);
            let earlier = journal.rewound(table, 0);
            let (hash, requests) = (bus.card.hash(), &[outcome.call]);
            let change = Change { table, earlier: &earlier, journal, hash, requests };
            let call = GroupCall::new(&change, &outcome).unwrap();
            assert!(writes.is_empty() || judge.accepts_as_routine(&call), "{}", outcome.call);
        }
        judge.adopt(bus.card.table());
        assert!(!judge.is_sound, "an adopted table has not been judged");
    }
}

#[test]
fn members_may_change_only_by_the_calls_own_qp() {
    let bytes = |members: &[u32]| {
        let mut bytes = [0; ENTRY_SIZE];
        let mut entry = EntryMut::of(Family::InfiniHost, &mut bytes).unwrap();
        (0..).zip(members).for_each(|(at, &it)| entry.set_slot(at, Slot::holding(Qpn::new(it))));
        bytes
    };
    let old = bytes(&[1, 2, 3, 4]);
    for (qpn, new, is_routine) in [
        (5, &[1, 2, 3, 4, 5][..], true),
        (2, &[1, 2, 3, 4], true),
        (2, &[1, 4, 3], true),
        (2, &[1, 3, 4], true),
        (4, &[1, 2, 3], true),
        (2, &[1, 2, 3, 4, 2], false),
        (5, &[1, 2, 3, 4, 6], false),
        (5, &[1, 2, 3, 6, 5], false),
        (2, &[1, 2, 3], false),
        (2, &[1, 4, 4], false),
        (2, &[5, 3, 4], false),
        (2, &[1, 3], false),
    ] {
        let (old, bytes) =
            (Entry::of(Family::InfiniHost, &old).unwrap().member_words(), bytes(new));
        let kept = members_if_others_kept(
            old,
            Entry::of(Family::InfiniHost, &bytes).unwrap(),
            Qpn::new(qpn),
        );
        assert_eq!(kept, is_routine.then_some(new.len()), "QP {qpn}, {new:?}");
    }
}
