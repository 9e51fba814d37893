//! Cases that small bounds miss: the ends of each range, and long or full things.

use mgm_hw_model::{Geometry, Gid, Index, Lid, Qpn};

use super::session::Session;
use super::{Check, nth_group, nth_qp};
use crate::driver::{Call, Limits, Verb};
use crate::scenario::{Scenario, Statement};
use crate::text::Pins;

pub fn run(session: &mut Session<'_, '_>, limits: Limits) {
    let settings = session.settings;
    let families: [&dyn Fn() -> Vec<Case>; 7] = [
        &|| full_groups(settings, limits),
        &|| chains(settings),
        &|| index_bits(settings),
        &|| qp_bits(settings),
        &|| gid_bits(settings),
        &|| exhaustion(settings),
        &|| churn(settings),
    ];
    for (number, family) in families.iter().enumerate() {
        session
            .report_progress("directed cases", 0.7 + 0.2 * number as f64 / families.len() as f64);
        for Case { table, pins, statements, .. } in family() {
            if session.explored.cut_short {
                return;
            }
            session.try_case(&Scenario::new(table, pins, statements));
            session.explored.directed += 1;
        }
    }
}

/// A scenario under construction.
struct Case {
    table: Geometry,
    pins: Pins,
    statements: Vec<Statement>,
    /// For the calls that are added next.
    lid: Lid,
}

impl Case {
    fn on(table: Geometry) -> Self {
        Self { table, pins: Pins::default(), statements: Vec::new(), lid: Lid::FIRST_MULTICAST }
    }

    fn pin(&mut self, group: Gid, bucket: u32) -> Gid {
        self.pins.insert(group, Index::new(bucket));
        group
    }

    /// Groups that the case has not used yet, all in one bucket.
    fn new_groups(&mut self, count: usize, bucket: u32) -> Vec<Gid> {
        let used = self.pins.iter().len();
        (used..used + count).map(|number| self.pin(nth_group(number), bucket)).collect()
    }

    fn calls(&mut self, verb: Verb, qps: &[Qpn], groups: &[Gid]) -> &mut Self {
        let lid = self.lid;
        let each =
            |&group| qps.iter().map(move |&qpn| Statement::Call(Call { verb, qpn, group, lid }));
        self.statements.extend(groups.iter().flat_map(each));
        self
    }

    fn attach(&mut self, qps: &[Qpn], groups: &[Gid]) -> &mut Self {
        self.calls(Verb::Attach, qps, groups)
    }

    fn detach(&mut self, qps: &[Qpn], groups: &[Gid]) -> &mut Self {
        self.calls(Verb::Detach, qps, groups)
    }

    fn audited(mut self) -> Self {
        self.statements.push(Statement::Audit);
        self
    }
}

fn qps(count: usize) -> Vec<Qpn> {
    (0..count).map(nth_qp).collect()
}

fn reversed<T: Copy>(items: &[T]) -> Vec<T> {
    items.iter().rev().copied().collect()
}

/// A group fills at each place in a chain, overflows, changes each member, and has its neighbours
/// removed, so that a full entry is moved and relinked.
fn full_groups(settings: &Check, limits: Limits) -> Vec<Case> {
    let table = settings.table(8);
    let all = qps(limits.qps_per_group(table) + 1);
    let (members, extra) = all.split_at(all.len() - 1);
    let case = |place: usize| {
        let mut case = Case::on(table);
        let mut others = case.new_groups(3, 1);
        case.attach(&members[..1], &others);
        let full = [others.remove(place)];
        case.attach(members, &full)
            .attach(extra, &full)
            .detach(extra, &full)
            .attach(members, &full);
        for member in members.chunks(1) {
            case.detach(member, &full).attach(member, &full).attach(member, &full);
        }
        case.detach(&members[..1], &others);
        // These reuse AMGM entries in which the full list may still lie.
        case.attach(extra, &others).detach(extra, &reversed(&others));
        case.detach(&reversed(members), &full).attach(members, &full).detach(members, &full);
        case.audited()
    };
    (0..3).map(case).collect()
}

/// Removal at each position of a chain, then new groups, then removal of the rest from either end.
fn chains(settings: &Check) -> Vec<Case> {
    let short = (2..=10).flat_map(|length| (0..length).map(move |position| (length, position)));
    let long = [(70, 0), (70, 33), (70, 69), (300, 150)];
    let case = |(length, position): (usize, usize)| {
        let mut case = Case::on(settings.table(2 * (length as u32 + 1).next_power_of_two()));
        let (mut groups, later) = (case.new_groups(length, 1), case.new_groups(2, 1));
        let members = qps(if length > 10 { 1 } else { 2 });
        case.attach(&members, &groups).detach(&members, &[groups.remove(position)]);
        case.detach(&members, &later).attach(&[nth_qp(2)], &later);
        case.detach(&members, &if position % 2 == 0 { groups } else { reversed(&groups) });
        case.audited()
    };
    short.chain(long).map(case).collect()
}

/// Collisions in the buckets with each bit set, on each size of table that Linux can ask for. The
/// first AMGM index has the table's highest bit.
fn index_bits(settings: &Check) -> Vec<Case> {
    let case = |bits: u32| {
        let mut case = Case::on(settings.table(2 << bits));
        for bucket in (0..bits).map(|bit| 1 << bit).chain([0, (1 << bits) - 1]) {
            let (groups, member) = (case.new_groups(4, bucket), qps(1));
            case.attach(&member, &groups);
            case.detach(&member, &[groups[2], groups[0], groups[3], groups[1]]);
        }
        case
    };
    (2..=Geometry::MAX_HEADS.ilog2()).map(case).collect()
}

/// Two QPs of a group that differ in one bit, with LIDs from all over the multicast range.
fn qp_bits(settings: &Check) -> Vec<Case> {
    let case = |(base, bit): (u32, u32)| {
        let mut case = Case::on(settings.table(4));
        case.lid = Lid::new(0xfffe - (1 << (bit % 14)) + 1);
        let (group, pair) = (case.new_groups(1, 0), [base, base ^ 1 << bit].map(Qpn::from_word));
        case.attach(&pair[..1], &group).detach(&pair[1..], &group).attach(&pair, &group);
        case.detach(&pair[..1], &group).attach(&pair, &group).detach(&pair, &group);
        case
    };
    let bases = [0x406, 0xff_fffc, 0x81_0000].into_iter();
    bases.flat_map(|base| (0..24).map(move |bit| (base, bit))).map(case).collect()
}

/// Two groups of a bucket that differ in one bit, or in two that cancel if the GID is folded into a
/// word; and groups whose GID is nearly all zero.
fn gid_bits(settings: &Check) -> Vec<Case> {
    const ONLY_FIRST_BYTE: u128 = 0xff << 120;
    /// 224.0.0.0 as an IPv4-mapped address, which the verbs admit though it starts with zeros.
    const MAPPED: u128 = 0xffff_e000_0000;
    let bases = [nth_group(0).to_bits(), ONLY_FIRST_BYTE].into_iter();
    let one_bit = bases.flat_map(|base| (0..120).map(move |bit| [base, base ^ 1 << bit]));
    let folded = [8, 16, 32, 64].into_iter().flat_map(|width| {
        let [low, high] = [0, width].map(|bit| ONLY_FIRST_BYTE | 1 << bit);
        [[low, high], [ONLY_FIRST_BYTE, low | high]]
    });
    let first_byte = [[MAPPED, MAPPED | ONLY_FIRST_BYTE], [MAPPED | ONLY_FIRST_BYTE, MAPPED]];
    let case = |pair: [u128; 2]| {
        let mut case = Case::on(settings.table(4));
        let [first, second] = pair.map(|bits| [case.pin(Gid::from_bits(bits), 1)]);
        let (one, other) = ([nth_qp(0)], [nth_qp(1)]);
        case.attach(&one, &first).detach(&one, &second).attach(&other, &second);
        case.attach(&other, &first).detach(&one, &first).detach(&other, &first);
        case.attach(&one, &first).detach(&other, &second).detach(&one, &first);
        // What is left in the head must count as unused.
        case.attach(&one, &second);
        case.audited()
    };
    one_bit.chain(folded).chain(first_byte).map(case).collect()
}

/// The AMGM fills, refuses, still serves what needs no entry, and is reused after it has holes.
fn exhaustion(settings: &Check) -> Vec<Case> {
    let case = |entries: u32| {
        let mut case = Case::on(settings.table(entries));
        let (heads, both) = (case.table.heads(), qps(2));
        let (one, other) = both.split_at(1);
        let buckets = (1..=heads / 2).map(|half| 2 * half - 1);
        let groups: Vec<Gid> = buckets.flat_map(|bucket| case.new_groups(3, bucket)).collect();
        let (refused, fresh_head) = (case.new_groups(2, 1), case.new_groups(1, 0));
        case.attach(one, &groups).attach(one, &refused).attach(one, &fresh_head);
        case.attach(other, &groups[..3]).detach(other, &groups[..3]);

        let holes: Vec<Gid> = groups.iter().copied().step_by(4).collect();
        case.detach(one, &holes).attach(other, &reversed(&holes)).attach(one, &refused);
        case.detach(other, &holes).detach(one, &groups);
        case.audited()
    };
    [8, 64, 256, Geometry::LINUX.entries()].map(case).into()
}

/// More allocations and frees than an 8-bit counter holds, so that a rotating allocator wraps.
fn churn(settings: &Check) -> Vec<Case> {
    let mut case = Case::on(settings.table(16));
    let (groups, member) = (case.new_groups(3, 7), qps(1));
    for _ in 0..300 {
        case.attach(&member, &groups).detach(&member, &groups);
    }
    vec![case.audited()]
}
