//! Long random sequences on tiny tables, against a plain map of sets.

use std::collections::{BTreeMap, BTreeSet};

use mgm_emu::{Driver, Fault, Hardened, Host, Mthca, Qpn};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::rig::*;

/// Entries and heads: one chain, no AMGM at all, and two with several chains.
const TABLES: [(u32, u32); 4] = [(4, 1), (2, 2), (4, 2), (8, 4)];
const GROUPS: [u32; 9] = [0x00, 0x01, 0x02, 0x03, 0x10, 0x11, 0x12, 0x20, 0x21];

#[derive(Clone, Copy, Debug)]
struct Call {
    attaches: bool,
    qpn: Qpn,
    group: u32,
}

/// The first group has enough QPs to fill it. The others have two, so that they often empty.
fn any_call() -> impl Strategy<Value = Call> {
    let crowded = (prop::bool::weighted(0.8), 0..10u32, Just(GROUPS[0]));
    let sparse = (prop::bool::weighted(0.4), 0..2u32, prop::sample::select(&GROUPS[1..]));
    prop_oneof![1 => crowded, 2 => sparse].prop_map(|(attaches, qp, group)| Call {
        attaches,
        qpn: Qpn::new(qp << 16 | 0x406),
        group,
    })
}

struct Model {
    entries: u32,
    heads: u32,
    groups: BTreeMap<u32, BTreeSet<Qpn>>,
}

impl Model {
    fn new((entries, heads): (u32, u32)) -> Self {
        Self { entries, heads, groups: BTreeMap::new() }
    }

    /// Each bucket's first group is in its head; the others need the AMGM.
    fn has_room_for(&self, newcomer: u32) -> bool {
        let groups = self.groups.keys().chain([&newcomer]);
        let buckets: BTreeSet<u32> = groups.map(|group| (group >> 4) % self.heads).collect();
        self.groups.len() + 1 - buckets.len() <= (self.entries - self.heads) as usize
    }

    fn answer(&self, Call { attaches, qpn, group }: Call) -> Returned {
        match (attaches, self.groups.get(&group)) {
            (_, Some(members)) if members.contains(&qpn) => Ok(()),
            (true, Some(members)) if members.len() < 8 => Ok(()),
            (true, None) if self.has_room_for(group) => Ok(()),
            (true, _) => ENOMEM,
            (false, _) => EINVAL,
        }
    }

    /// Makes the call, takes it in if it succeeds, and sends a packet to every group.
    fn follow(&mut self, host: &mut Host<impl Driver>, call: Call) -> Returned {
        let verb = if call.attaches { Host::attach } else { Host::detach };
        let result = verb(host, call.qpn, group(call.group));
        if result.is_ok() {
            let members = self.groups.entry(call.group).or_default();
            members.retain(|&member| member != call.qpn);
            members.extend(call.attaches.then_some(call.qpn));
            self.groups.retain(|_, members| !members.is_empty());
        }
        for number in GROUPS {
            let members: Vec<Qpn> =
                self.groups.get(&number).into_iter().flatten().copied().collect();
            assert_eq!(host.send(group(number)).received(), members, "{number:#x} after {call:?}");
        }
        result
    }
}

fn agrees_with_the_model(driver: impl Driver, table: (u32, u32), calls: &[Call]) {
    let (mut host, mut model) = (host_of(driver, table.0, table.1), Model::new(table));
    for &call in calls {
        let expected = model.answer(call);
        assert_eq!(model.follow(&mut host, call), expected, "{call:?}");
    }
    host.audit();
    host.shut_down();
    host.broke(&[]);
}

proptest! {
    #![proptest_config(Config {
        cases: 8,
        max_shrink_iters: 200,
        rng_seed: RngSeed::Fixed(2006),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn the_reference_driver_is_a_map_of_sets(calls in prop::collection::vec(any_call(), 0..400)) {
        for table in TABLES {
            agrees_with_the_model(Mthca::default(), table, &calls);
        }
    }

    #[test]
    fn the_hardened_driver_is_a_map_of_sets(calls in prop::collection::vec(any_call(), 0..400)) {
        for table in TABLES {
            agrees_with_the_model(Hardened::default(), table, &calls);
        }
    }

    #[test]
    fn under_faults_a_hardened_call_happens_whole_or_not_at_all(
        calls in prop::collection::vec((any_call(), 1..12u32, 1..12u32, 1..12u32), 0..400),
    ) {
        for table in TABLES {
            let mut host = host_of(Hardened::default(), table.0, table.1);
            let mut model = Model::new(table);
            for &(call, failing, late, allocation) in &calls {
                host.fail_command(failing, Fault::Fail);
                host.fail_command(late, Fault::Late);
                host.fail_allocation(allocation);
                let expected = model.answer(call);
                let result = model.follow(&mut host, call);
                prop_assert!([expected, EIO, EBUSY, ENOMEM].contains(&result), "{call:?}");
            }
            host.audit();
            host.shut_down();
            prop_assert_eq!(host.findings().iter().find(|it| it.rule() != "fault-not-reached"), None);
        }
    }
}
