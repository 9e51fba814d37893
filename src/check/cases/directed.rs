//! Cases that small bounds miss: the ends of each range, and long or full things.

use mgm_hw_model::{FrameClass, Geometry, Gid, Lid, Model, Qpn};

use super::ethernet;
use super::script::{PAST_A_BYTE, Script, qps, reversed};
use crate::check::execution::Mode;
use crate::check::explorer::Explorer;
use crate::check::names::{nth_gid, nth_qp};
use crate::check::target::Target;
use crate::driver::{Request, Verb};
use crate::scenario::{HostScenario, Statement};

type Family = fn(Target, Model) -> Vec<HostScenario>;

const FAMILIES: [Family; 10] = [
    full_groups,
    largest_entries,
    chains,
    index_bits,
    qp_bits,
    gid_bits,
    exhaustion,
    churn,
    debugging,
    ethernet::cases,
];

/// Debugging code often prints a whole chain in each call.
const MAX_DEBUGGED_CALLS: usize = 300;

pub fn run(explorer: &mut Explorer<'_, '_>) {
    let target = explorer.target;
    explorer.report_progress("directed cases", 0.6);
    // The two memory-free cards differ in nothing that these cases are about.
    let models = target.models().iter().take(2);
    let cases = models.flat_map(|&model| FAMILIES.map(|family| family(target, model)));
    explorer.run(cases.flatten().collect(), |collector, case| {
        collector.found.explored.directed +=
            u64::from(collector.try_case(case, Mode::default()).is_some());
    });
}

/// An entry of the largest size fills and empties: with members, and with promiscuous QPs.
fn largest_entries(target: Target, model: Model) -> Vec<HostScenario> {
    let Some(table) = target.table_of_largest(4) else { return Vec::new() };
    let (all, class) = (qps(target.limits.qps_per_group(table) + 1), FrameClass::ALL[0]);
    let (extra, members) = all.split_at(1);
    let past_a_byte = &members[..members.len().min(PAST_A_BYTE)];
    let case = |kind: usize| {
        let mut case = Script::on(model, table);
        let keys = if kind == 0 { case.new_groups(2, 1) } else { case.new_macs(2, 1, class) };
        let (head, tail) = keys.split_at(1);
        if kind == 2 {
            case.attach(extra, head).promisc(past_a_byte, class, true).attach(extra, tail);
            case.promisc(&members[..1], class, false).promisc(&members[..1], class, true);
            case.detach(extra, tail).promisc(&reversed(past_a_byte), class, false);
        } else {
            // Ethernet entries have the same slots, and what differs is done once a count wraps.
            let members = if kind == 0 { members } else { past_a_byte };
            case.attach(extra, head).attach(members, tail).attach(extra, tail);
            case.detach(&members[..1], tail).attach(&members[..1], tail);
            case.detach(extra, head).promisc(extra, class, true).promisc(extra, class, false);
            case.detach(extra, tail).detach(&reversed(members), tail);
        }
        case.audited()
    };
    (0..3).map(case).collect()
}

/// A group fills at each place in a chain, overflows, changes each member, and has its neighbours
/// removed, so that a full entry is moved and relinked.
fn full_groups(target: Target, model: Model) -> Vec<HostScenario> {
    let case = |(table, place): (Geometry, usize)| {
        let all = qps(target.limits.qps_per_group(table) + 1);
        let (members, extra) = all.split_at(all.len() - 1);
        let mut case = Script::on(model, table);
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
    target
        .tables(8)
        .into_iter()
        .flat_map(|table| (0..3).map(move |it| (table, it)))
        .map(case)
        .collect()
}

/// Removal at each position of a chain, then new groups, then removal of the rest from either end.
fn chains(target: Target, model: Model) -> Vec<HostScenario> {
    let short = (2..=10).flat_map(|length| (0..length).map(move |position| (length, position)));
    let long = [(70, 0), (70, 33), (70, 69), (300, 150)];
    let case = |(length, position): (usize, usize)| {
        let mut case = Script::on(model, target.table(2 * (length as u32 + 1).next_power_of_two()));
        let (mut groups, later) = (case.new_groups(length, 1), case.new_groups(2, 1));
        let members = qps(if length > 10 { 1 } else { 2 });
        case.attach(&members, &groups).detach(&members, &[groups.remove(position)]);
        case.detach(&members, &later).attach(&[nth_qp(2)], &later);
        case.detach(&members, &if position % 2 == 0 { groups } else { reversed(&groups) });
        case.audited()
    };
    short.chain(long).map(case).collect()
}

/// A module's `debug_level` turns on code that runs at no other time.
fn debugging(target: Target, model: Model) -> Vec<HostScenario> {
    let families = [chains, full_groups, exhaustion, ethernet::cases];
    let mut cases: Vec<_> = families.into_iter().flat_map(|family| family(target, model)).collect();
    cases.retain(|case| case.statements.len() <= MAX_DEBUGGED_CALLS);
    cases.iter_mut().for_each(|case| case.statements.insert(0, (0, Statement::Debug)));
    cases
}

/// Collisions in the buckets with each bit set, on each size of table that Linux can ask for. The
/// first AMGM index has the table's highest bit.
fn index_bits(target: Target, model: Model) -> Vec<HostScenario> {
    let case = |bits: u32| {
        let mut case = Script::on(model, target.table(2 << bits));
        for bucket in (0..bits).map(|bit| 1 << bit).chain([0, (1 << bits) - 1]) {
            let (groups, member) = (case.new_groups(4, bucket), qps(1));
            case.attach(&member, &groups);
            case.detach(&member, &[groups[2], groups[0], groups[3], groups[1]]);
        }
        case.finish()
    };
    (2..=Geometry::MAX_HEADS.ilog2()).map(case).collect()
}

/// Two QPs of a group that differ in one bit, with LIDs from all over the multicast range.
fn qp_bits(target: Target, model: Model) -> Vec<HostScenario> {
    let case = |(base, bit): (u32, u32)| {
        let mut case = Script::on(model, target.table(4));
        let lid = Lid::new(0xfffe - (1 << (bit % 14)) + 1);
        let (group, [one, other]) = (case.new_groups(1, 0)[0], [base, base ^ 1 << bit]);
        let call = |verb| move |qpn| Request::with_lid(verb, Qpn::from_word(qpn), group, lid);
        let (attach, detach) = (call(Verb::Attach), call(Verb::Detach));
        case.calls([attach(one), detach(other), attach(one), attach(other), detach(one)]);
        case.calls([attach(one), attach(other), detach(one), detach(other)]);
        case.finish()
    };
    let bases = [0x406, 0xff_fffc, 0x81_0000].into_iter();
    bases.flat_map(|base| (0..24).map(move |bit| (base, bit))).map(case).collect()
}

/// Two groups of a bucket that differ in one bit, or in two that cancel if the GID is folded into a
/// word; and groups whose GID is nearly all zero.
fn gid_bits(target: Target, model: Model) -> Vec<HostScenario> {
    const ONLY_FIRST_BYTE: u128 = 0xff << 120;
    /// 224.0.0.0 as an IPv4-mapped address, which the verbs admit though it starts with zeros.
    const MAPPED: u128 = 0xffff_e000_0000;
    let bases = [nth_gid(0).to_bits(), ONLY_FIRST_BYTE].into_iter();
    let one_bit = bases.flat_map(|base| (0..120).map(move |bit| [base, base ^ 1 << bit]));
    let folded = [8, 16, 32, 64].into_iter().flat_map(|width| {
        let [low, high] = [0, width].map(|bit| ONLY_FIRST_BYTE | 1 << bit);
        [[low, high], [ONLY_FIRST_BYTE, low | high]]
    });
    let first_byte = [[MAPPED, MAPPED | ONLY_FIRST_BYTE], [MAPPED | ONLY_FIRST_BYTE, MAPPED]];
    let case = |pair: [u128; 2]| {
        let mut case = Script::on(model, target.table(4));
        let [first, second] = pair.map(|bits| [case.pin(Gid::from_bits(bits).into(), 1)]);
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
fn exhaustion(target: Target, model: Model) -> Vec<HostScenario> {
    let case = |entries: u32| {
        let mut case = Script::on(model, target.table(entries));
        let (heads, both) = (case.table().heads(), qps(2));
        let (one, other) = both.split_at(1);
        let buckets = (1..=heads / 2).map(|half| 2 * half - 1);
        let groups: Vec<_> = buckets.flat_map(|bucket| case.new_groups(3, bucket)).collect();
        let (refused, fresh_head) = (case.new_groups(2, 1), case.new_groups(1, 0));
        case.attach(one, &groups).attach(one, &refused).attach(one, &fresh_head);
        case.attach(other, &groups[..3]).detach(other, &groups[..3]);

        let holes: Vec<_> = groups.iter().copied().step_by(4).collect();
        case.detach(one, &holes).attach(other, &reversed(&holes)).attach(one, &refused);
        case.detach(other, &holes).detach(one, &groups);
        case.audited()
    };
    [8, 64, 256, Geometry::LINUX.entries()].map(case).into()
}

/// More allocations and frees than an 8-bit counter holds, so that a rotating allocator wraps.
fn churn(target: Target, model: Model) -> Vec<HostScenario> {
    let mut case = Script::on(model, target.table(16));
    let (groups, member) = (case.new_groups(3, 7), qps(1));
    for _ in 0..300 {
        case.attach(&member, &groups).detach(&member, &groups);
    }
    vec![case.audited()]
}
