//! Giving a case's values the plain names of their order of appearance, so that equal cases read alike.

use std::collections::BTreeMap;

use mgm_hw_model::{BucketHash, FrameClass, Index, Key, Lid, Loopback, Qpn};

use super::names::{nth_group, nth_mac, nth_qp};
use crate::driver::Request;
use crate::scenario::{HostScenario, Statement};

/// Each may or may not keep a case failing, so they are tried one by one.
pub const RENAMINGS: [fn(&mut HostScenario); 6] = [lids, loopback, qps, classes, keys, buckets];

fn lids(case: &mut HostScenario) {
    for call in calls_mut(case) {
        if let Request::Attach { lid, .. } | Request::Detach { lid, .. } = call {
            *lid = Lid::FIRST_MULTICAST;
        }
    }
}

fn loopback(case: &mut HostScenario) {
    for call in calls_mut(case) {
        if let Request::Attach { loopback, .. } = call {
            *loopback = Loopback::On;
        }
    }
}

fn qps(case: &mut HostScenario) {
    let mut ranks = BTreeMap::<Qpn, _>::new();
    for call in calls_mut(case) {
        let (Request::Attach { qpn, .. }
        | Request::Detach { qpn, .. }
        | Request::Promisc { qpn, .. }) = call;
        *qpn = nth_qp(rank(&mut ranks, *qpn));
    }
}

fn classes(case: &mut HostScenario) {
    let (mut ranks, mut numbers) = (BTreeMap::new(), BTreeMap::new());
    let mut renamed = |class: FrameClass| FrameClass::ALL[rank(&mut ranks, class.position())];
    for call in calls_mut(case) {
        if let Request::Promisc { class, .. } = call {
            *class = renamed(*class);
        }
    }
    rename_keys(case, |key| match key.frame_class() {
        Some(class) => nth_mac(rank(&mut numbers, key), renamed(class)),
        None => key,
    });
}

fn keys(case: &mut HostScenario) {
    let mut ranks = BTreeMap::new();
    rename_keys(case, |key| {
        let number = rank(&mut ranks, key);
        key.frame_class().map_or(nth_group(number), |class| nth_mac(number, class))
    });
}

fn rename_keys(case: &mut HostScenario, mut renamed: impl FnMut(Key) -> Key) {
    for call in calls_mut(case) {
        if let Request::Attach { key, .. } | Request::Detach { key, .. } = call {
            *key = renamed(*key);
        }
    }
    case.pins = case.pins.keyed().map(|(key, bucket)| (renamed(key), bucket)).collect();
}

fn buckets(case: &mut HostScenario) {
    let mut ranks = BTreeMap::new();
    let renamed = |(key, bucket)| (key, Index::new(rank(&mut ranks, bucket) as u32));
    case.pins = case.pins.keyed().map(renamed).collect();
}

fn rank<T: Ord>(ranks: &mut BTreeMap<T, usize>, value: T) -> usize {
    let next = ranks.len();
    *ranks.entry(value).or_insert(next)
}

pub fn calls_mut(case: &mut HostScenario) -> impl Iterator<Item = &mut Request> {
    case.statements.iter_mut().flat_map(|(_, statement)| match statement {
        Statement::Call(call) => std::slice::from_mut(call),
        Statement::Together(pair) => &mut pair.calls,
        _ => &mut [],
    })
}

/// Pins every group that the case calls on, and no other.
pub fn with_own_pins(mut case: HostScenario) -> HostScenario {
    let (mut hash, table) = (BucketHash::default(), case.geometry);
    case.pins.apply_to(&mut hash);
    let keys = calls_mut(&mut case).filter_map(|call| call.key());
    case.pins = keys.map(|key| (key, hash.bucket(key, table))).collect();
    case
}
