//! Exposing leaked AMGM indices. No rule can see into an allocator, so this uses it up.

use mgm_hw_model::{Geometry, Gid, Index, Qpn};

use super::Host;
use crate::driver::{Call, Driver, Verb};

const AUDIT_GROUPS: u128 = 0xff12_a0d1_ffff << 80;
const AUDIT_QP: Qpn = Qpn::new(0xa0d1);

/// Each attach walks its chain, so filling few long chains costs the square of their length.
pub fn audit_is_affordable(geometry: Geometry) -> bool {
    u64::from(geometry.overflow_entries()).pow(2) / u64::from(geometry.heads()) <= 1 << 25
}

/// The `number`th attach of an audit, and the bucket that its group is pinned to.
pub fn audit_attach(number: u32, geometry: Geometry) -> (Call, Index) {
    let group = Gid::from_bits(AUDIT_GROUPS | u128::from(number));
    (Call::new(Verb::Attach, AUDIT_QP, group), Index::new(number % geometry.heads()))
}

impl<D: Driver> Host<D> {
    /// Attaches new groups until every AMGM entry is in a chain, then detaches them. If the driver
    /// runs out sooner, the judge reports `leaked-index`. Gives the number of groups that it took.
    /// A fault that is still armed lapses first.
    pub fn audit(&mut self) -> u32 {
        self.lapse_faults();
        let geometry = self.bus.geometry();
        let capacity = self.limits.overflow_entries(geometry);
        let mut attached = 0;
        while self.judge.linked_entries() < capacity && attached < geometry.entries() {
            let (Call { qpn, group, .. }, bucket) = audit_attach(attached, geometry);
            self.bus.card.hash_mut().pin(group, bucket);
            if self.attach(qpn, group).is_err() {
                break;
            }
            attached += 1;
        }
        for number in (0..attached).rev() {
            // A failure is the judge's to report.
            let _ = self.detach(AUDIT_QP, audit_attach(number, geometry).0.group);
        }
        attached
    }
}
