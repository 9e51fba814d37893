//! The tiny tables that the search covers, each with the calls that are made on it.

use mgm_hw_model::{FrameClass, Key, Model};

use super::script::{Script, qps};
use crate::check::names::{
    attach, attach_without_loopback, detach, nth_group, nth_mac, nth_qp, promisc,
};
use crate::check::target::Target;
use crate::driver::{CardId, Machine, Request};
use crate::scenario::HostScenario;

/// Entries, the bucket of each group, and QPs.
const INFINIBAND: [(&str, u32, &[u32], usize); 4] = [
    // One head and one AMGM entry, which runs out.
    ("last entry", 2, &[0, 0, 0], 2),
    // They compete for the AMGM.
    ("two chains", 4, &[1, 1, 1, 0, 0], 1),
    ("long chain", 8, &[3, 3, 3, 3], 1),
    // In a head and in the AMGM.
    ("slots", 4, &[0, 0], 3),
];

#[derive(Clone)]
pub struct TinyTable {
    pub name: &'static str,
    /// The machine, the pins, and the calls that come before every sequence.
    pub start: HostScenario,
    pub calls: Vec<(CardId, Request)>,
    /// How many calls fewer than the depth its sequences have.
    pub fewer_calls: u32,
}

/// The plainest machine's come first, and each machine's together.
pub fn all(target: Target) -> Vec<TinyTable> {
    let model = target.models()[0];
    let mut plain = infiniband(target, model);
    plain.extend(nearly_full(target, model, None).map(|table| table.with_fewer_calls(2)));
    if target.card().has_ethernet {
        plain.extend(connectx(target));
        let full = nearly_full(target, model, Some(FrameClass::ALL[0]));
        plain.extend(
            full.into_iter().chain([full_default(target)]).map(|it| it.with_fewer_calls(2)),
        );
    }
    let mut tables = plain.clone();
    // The table is the same on every InfiniHost.
    for (&model, fewer) in target.models()[1..].iter().zip([1, 3]) {
        tables.extend(infiniband(target, model).into_iter().map(|it| it.with_fewer_calls(fewer)));
    }
    for machine in target.other_machines() {
        tables.extend(match machine.has_second_card {
            true => two_cards(target, model),
            false => plain.iter().map(|table| table.clone().on(machine)).collect(),
        });
    }
    tables
}

fn infiniband(target: Target, model: Model) -> Vec<TinyTable> {
    let table = |(name, entries, buckets, qps): (_, _, &[u32], _)| {
        let keys: Vec<_> = (0..).map(nth_group).zip(buckets.iter().copied()).collect();
        TinyTable::new(name, Script::on(model, target.table(entries)), &keys, qps)
    };
    INFINIBAND.map(table).into()
}

fn toggles(qp: usize, class: FrameClass) -> [Request; 2] {
    [true, false].map(|is_on| promisc(nth_qp(qp), class, is_on))
}

fn connectx(target: Target) -> [TinyTable; 5] {
    let [multicast, unicast, other_port, _] = FrameClass::ALL;
    let (mac, group) = (|number| (nth_mac(number, multicast), 0), nth_group(0));
    let both_toggle = [toggles(0, multicast), toggles(1, multicast)].concat();
    let table = |name, entries, keys: &[_], qps| {
        TinyTable::new(name, Script::on(target.models()[0], target.table(entries)), keys, qps)
    };
    let classes = [multicast, unicast, other_port];
    [
        // Both compete for one AMGM entry.
        table("two protocols", 2, &[mac(0), mac(1), (group, 0)], 1).and(both_toggle.clone()),
        // Members that are promiscuous too.
        table("promiscuous", 4, &[mac(0), mac(1)], 2).and(both_toggle),
        // Its promiscuous QP is no member.
        table("Ethernet chain", 8, &[mac(0), mac(1), mac(2)], 1).and(toggles(1, multicast)),
        // They must not mix.
        table("ports and types", 4, &classes.map(|class| (nth_mac(0, class), 0)), 1)
            .and(classes.iter().flat_map(|&class| toggles(1, class))),
        // The bit must follow its member from slot to slot.
        table("loopback", 2, &[(group, 0)], 3)
            .and((0..3).map(|qp| attach_without_loopback(nth_qp(qp), group))),
    ]
}

/// A chain of two entries, of which the head or the tail has one slot left. The first caller is a
/// member of the other. With a class they are Ethernet entries, and both callers can be promiscuous.
fn nearly_full(target: Target, model: Model, class: Option<FrameClass>) -> [TinyTable; 2] {
    let keys = [0, 1].map(|number| class.map_or(nth_group(number), |it| nth_mac(number, it)));
    let names = match class {
        None => ["full head", "full tail"],
        Some(_) => ["full Ethernet head", "full Ethernet tail"],
    };
    [0, 1].map(|full| {
        let mut script = Script::on(model, target.table(2));
        let all = qps(target.limits.qps_per_group(script.table()).max(2) + 1);
        let (caller, others) = (&all[..1], &all[2..]);
        for (place, key) in keys.chunks(1).enumerate() {
            script.attach(if place == full { others } else { caller }, key);
        }
        TinyTable::new(names[full], script, &keys.map(|key| (key, 0)), 2)
            .and([detach(others[0], keys[full])])
            .and(class.into_iter().flat_map(|it| [toggles(0, it), toggles(1, it)]).flatten())
    })
}

/// A default entry with one slot left.
fn full_default(target: Target) -> TinyTable {
    let (mut script, class) = (Script::on(target.models()[0], target.table(2)), FrameClass::ALL[0]);
    let all = qps(target.limits.qps_per_group(script.table()).max(2) + 1);
    script.promisc(&all[2..], class, true);
    TinyTable::new("full default", script, &[(nth_mac(0, class), 0)], 2)
        .and([toggles(0, class), toggles(1, class)].concat())
        .and([promisc(all[2], class, false)])
}

/// The same calls on each card, so that whatever the driver remembers of one misleads it on the other.
fn two_cards(target: Target, model: Model) -> Vec<TinyTable> {
    let (script, class) = (Script::on(model, target.table(2)), FrameClass::ALL[0]);
    let groups = [0, 1].map(|number| (nth_group(number), 0));
    let mut tables = vec![TinyTable::new("short chain", script.clone(), &groups, 1)];
    if target.card().has_ethernet {
        let macs = [0, 1].map(|number| (nth_mac(number, class), 0));
        tables.push(TinyTable::new("Ethernet chain", script, &macs, 1).and(toggles(1, class)));
    }
    for table in &mut tables {
        let on_second = table.calls.clone().into_iter().map(|(_, call)| (CardId::Second, call));
        table.calls.extend(on_second);
        (table.start.machine, table.fewer_calls) = (Machine::TWO_CARDS, 2);
    }
    tables
}

impl TinyTable {
    /// Each QP attaches to and detaches from each key.
    fn new(name: &'static str, mut script: Script, keys: &[(Key, u32)], qps: usize) -> Self {
        let keys: Vec<_> = keys.iter().map(|&(key, bucket)| script.pin(key, bucket)).collect();
        let pairs = keys.into_iter().flat_map(|key| (0..qps).map(move |qp| (nth_qp(qp), key)));
        Self { name, start: script.finish(), calls: Vec::new(), fewer_calls: 0 }
            .and(pairs.flat_map(|(qpn, key)| [attach(qpn, key), detach(qpn, key)]))
    }

    fn and(mut self, calls: impl IntoIterator<Item = Request>) -> Self {
        self.calls.extend(calls.into_iter().map(|call| (CardId::First, call)));
        self
    }

    fn with_fewer_calls(self, fewer_calls: u32) -> Self {
        Self { fewer_calls, ..self }
    }

    fn on(mut self, machine: Machine) -> Self {
        self.start.machine = machine;
        self.calls.retain(|&(_, call)| machine.takes(call));
        // An SR-IOV host takes another way through each call, and a lone port only limits them.
        let fewer_calls = self.fewer_calls + 2;
        self.with_fewer_calls(if machine.is_sriov_host { fewer_calls } else { fewer_calls.max(3) })
    }

    /// The card, and how its machine differs from the plainest.
    pub fn machine_in_words(&self) -> String {
        let differences = self.start.machine.differences().map(|(option, _)| format!(" {option}"));
        format!("{:?}{}", self.start.model, differences.collect::<String>())
    }
}
