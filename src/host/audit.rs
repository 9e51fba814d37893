//! Exposing leaked AMGM indices. No rule can see into an allocator, so this uses it up.

use mgm_hw_model::{Entries, Geometry, Gid, Index, Qpn, Transport};

use super::machine::Host;
use crate::driver::Driver;

const AUDIT_GROUPS: u128 = 0xff12_a0d1_ffff << 80;
const MAX_OVERFILLED_ENTRIES: u32 = 256;
pub const AUDIT_QP: Qpn = Qpn::new(0xa0d1);

/// Each attach walks its chain, so filling few long chains costs the square of their length.
pub fn audit_is_affordable(geometry: Geometry) -> bool {
    u64::from(geometry.overflow_entries()).pow(2) / u64::from(geometry.heads()) <= 1 << 25
}

/// The `number`th group of an audit, and the bucket that it is pinned to.
pub fn audit_group(number: u32, geometry: Geometry) -> (Gid, Index) {
    (Gid::from_bits(AUDIT_GROUPS | u128::from(number)), Index::new(number % geometry.heads()))
}

impl<D: Driver> Host<D> {
    /// Attaches new groups until every AMGM entry is in a chain, then detaches them. If the driver
    /// runs out sooner, the judge reports `leaked-index`. Gives the number of groups that it took.
    /// A fault that is still armed lapses first.
    ///
    /// Its groups count from `ff12:a0d1:ffff::` and its QP is 0xa0d1. It passes over any of them
    /// that you have put to another use.
    pub fn audit(&mut self) -> u32 {
        let capacity = self.limits.overflow_entries(self.bus.geometry());
        self.fill_and_empty(capacity)
    }

    /// As [`Host::audit`], but goes on until the driver refuses. So it hands out any linked index
    /// that the driver takes for free.
    pub(crate) fn overfill(&mut self) {
        if self.bus.geometry().entries() <= MAX_OVERFILLED_ENTRIES {
            self.fill_and_empty(usize::MAX);
        }
    }

    fn fill_and_empty(&mut self, capacity: usize) -> u32 {
        self.lapse_faults();
        let geometry = self.bus.geometry();
        let qpn = self.audit_qp();
        let mut attached = std::mem::take(&mut self.audited);
        for number in 0.. {
            if self.judge.linked_entries() >= capacity
                || attached.len() > geometry.entries() as usize
            {
                break;
            }
            let (group, bucket) = audit_group(number, geometry);
            if self.claim(group, bucket) {
                if self.attach(qpn, group).is_err() {
                    break;
                }
                attached.push(group);
            }
        }
        let count = attached.len() as u32;
        while let Some(group) = attached.pop() {
            // A failure is the judge's to report.
            let _ = self.detach(qpn, group);
        }
        self.audited = attached;
        count
    }

    fn audit_qp(&self) -> Qpn {
        let can_attach =
            |&qpn: &Qpn| self.card().qp(qpn).is_none_or(|qp| qp.transport == Transport::Ud);
        (AUDIT_QP.get()..Qpn::MULTICAST.get()).map(Qpn::new).find(can_attach).unwrap_or(AUDIT_QP)
    }

    /// Pins a group, unless it is in the table or pinned elsewhere.
    fn claim(&mut self, group: Gid, bucket: Index) -> bool {
        let card = &mut self.bus.card;
        let pinned = card.hash().pinned(group);
        let is_free = pinned.is_none_or(|it| it == bucket)
            && card.table().find(card.bucket(group), group).is_err();
        if is_free && pinned.is_none() {
            card.hash_mut().pin(group, bucket);
        }
        is_free
    }
}
