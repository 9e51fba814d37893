//! Directed cases for what only a ConnectX has: Ethernet entries and promiscuous QPs.

use mgm_hw_model::{FrameClass, Model};

use super::script::{PAST_A_BYTE, Script, qps, reversed};
use crate::check::names::{attach_without_loopback, mac_key, nth_qp};
use crate::check::target::Target;
use crate::scenario::HostScenario;

pub fn cases(target: Target, _: Model) -> Vec<HostScenario> {
    if !target.card().has_ethernet {
        return Vec::new();
    }
    let families = [full_entries, full_default_entry, address_bits, many_entries, long_list];
    let of_class = |class| families.map(|family| family(target, class));
    let mut cases: Vec<_> = FrameClass::ALL.into_iter().flat_map(of_class).flatten().collect();
    cases.extend([all_classes(target), loopback(target), reused_head(target)]);
    cases
}

/// An entry with no slot left, or one, meets each kind of call. Each is a case of its own, so that
/// a driver's mistake in one hides none in the next.
fn full_entries(target: Target, class: FrameClass) -> Vec<HostScenario> {
    let mut cases = Vec::new();
    for (spare_slots, promiscuous, place) in (0..8).map(|bits| (bits & 1, bits >> 1 & 1, bits >> 2))
    {
        let mut full = Script::on(target.models()[0], target.table(4));
        let all = qps(target.limits.qps_per_group(full.table()) + 2);
        let (extra, held) = (&all[..2], &all[2 + spare_slots..]);
        let (macs, members) = (full.new_macs(3, 0, class), &held[promiscuous.min(held.len())..]);
        let (mac, other) = ([macs[place]], [macs[1 - place]]);
        full.attach(&members[..1], &macs[..2]).attach(members, &mac);
        full.promisc(&held[..promiscuous], class, true);
        for call in 0..6 {
            let mut case = full.clone();
            match call {
                0 => case.attach(extra, &mac).detach(extra, &mac),
                1 => case.attach(&held[..2], &mac).detach(&held[..2], &mac),
                2 => case.promisc(extra, class, true).promisc(extra, class, false),
                3 => case.promisc(&members[..1], class, true).promisc(&held[..2], class, false),
                4 => case.detach(&members[..1], &other).attach(extra, &macs[2..]),
                _ => case.detach(&reversed(members), &mac).promisc(held, class, false),
            };
            cases.push(case.audited());
        }
    }
    cases
}

/// As many promiscuous QPs as an entry holds, and one more, with a group to copy them into.
fn full_default_entry(target: Target, class: FrameClass) -> Vec<HostScenario> {
    let case = |step: usize| {
        let mut case = Script::on(target.models()[0], target.table(4));
        let all = qps(target.limits.qps_per_group(case.table()) + 1);
        let (mac, (extra, members)) = (case.new_macs(1, 0, class), all.split_at(1));
        case.promisc(members, class, true);
        match step {
            0 => case.promisc(extra, class, true).promisc(extra, class, false),
            1 => case.attach(&members[..1], &mac).detach(&members[..1], &mac),
            _ => case.attach(extra, &mac).detach(extra, &mac),
        };
        case.promisc(members, class, false);
        case.audited()
    };
    (0..3).map(case).collect()
}

/// Two addresses of a bucket that differ in one bit. Bit 40 would make it the other type.
fn address_bits(target: Target, class: FrameClass) -> Vec<HostScenario> {
    let case = |bit: u32| {
        let mut case = Script::on(target.models()[0], target.table(4));
        let first = case.new_macs(1, 1, class);
        let address = first[0].gid().to_bits() as u64;
        let second = [case.pin(mac_key(address ^ 1 << bit, class), 1)];
        let (one, other) = ([nth_qp(0)], [nth_qp(1)]);
        case.attach(&one, &first).detach(&one, &second).attach(&other, &second);
        case.detach(&other, &second).detach(&one, &first);
        case.finish()
    };
    (0..48).filter(|&bit| bit != 40 && bit % 4 == class.position() as u32).map(case).collect()
}

/// Promiscuous QPs come and go over many entries, in the heads and in the AMGM of a large table.
fn many_entries(target: Target, class: FrameClass) -> Vec<HostScenario> {
    let case = |table| {
        let mut case = Script::on(target.models()[0], table);
        let buckets = [0, 1, 255, 256, 4095].into_iter();
        let macs: Vec<_> = buckets.flat_map(|bucket| case.new_macs(3, bucket, class)).collect();
        let (all, (early, late)) = (qps(5), macs.split_at(7));
        case.attach(&all[..2], early).promisc(&all[1..4], class, true).attach(&all[4..], late);
        case.promisc(&all[2..3], class, false).promisc(&all[1..], class, false);
        case.detach(&all[4..], &reversed(late)).detach(&all[..2], &reversed(early));
        case.promisc(&all[..1], class, true).promisc(&all[..1], class, false);
        case.finish()
    };
    target.tables(8192).into_iter().map(case).collect()
}

/// A promiscuous QP enters and leaves more entries than a batch or a `u8` holds.
fn long_list(target: Target, class: FrameClass) -> Vec<HostScenario> {
    let (mut case, all) = (Script::on(target.models()[0], target.table(1024)), qps(2));
    let macs: Vec<_> = (0..PAST_A_BYTE as u32).flat_map(|it| case.new_macs(1, it, class)).collect();
    case.attach(&all[..1], &macs).promisc(&all[1..], class, true).promisc(&all[1..], class, false);
    case.promisc(&all[..1], class, true).promisc(&all[..1], class, false);
    vec![case.finish()]
}

/// Every port and type in one chain, each with a promiscuous QP of its own and one that all share.
fn all_classes(target: Target) -> HostScenario {
    let (mut case, all) = (Script::on(target.models()[0], target.table(8)), qps(6));
    let macs = FrameClass::ALL.map(|class| case.new_macs(1, 2, class)[0]);
    case.attach(&all[4..5], &macs);
    for on in [true, false] {
        for class in FrameClass::ALL {
            case.promisc(&[all[class.position()], all[5]], class, on);
        }
    }
    case.detach(&all[4..5], &reversed(&macs));
    case.audited()
}

/// Members with and without loopback change slots and entries, beside a promiscuous QP.
fn loopback(target: Target) -> HostScenario {
    let (mut case, all) = (Script::on(target.models()[0], target.table(8)), qps(4));
    let [class, ..] = FrameClass::ALL;
    let keys = [case.new_groups(2, 0), case.new_macs(1, 0, class)].concat();
    for &key in &keys {
        case.attach(&all[..1], &[key]).calls([attach_without_loopback(all[1], key)]);
        case.attach(&all[1..3], &[key]).calls([attach_without_loopback(all[2], key)]);
    }
    case.promisc(&all[3..], class, true).detach(&all[..1], &keys).promisc(&all[3..], class, false);
    case.detach(&all[1..3], &keys[..1]).detach(&all[2..3], &keys[1..]);
    case.audited()
}

/// An emptied head keeps its protocol bits, and each protocol takes one over from the other.
fn reused_head(target: Target) -> HostScenario {
    let (mut case, member) = (Script::on(target.models()[0], target.table(4)), qps(1));
    let keys = [case.new_macs(1, 0, FrameClass::ALL[0]), case.new_groups(1, 0)];
    for keys in keys.iter().chain(&keys) {
        case.attach(&member, keys).detach(&member, keys);
    }
    case.audited()
}
