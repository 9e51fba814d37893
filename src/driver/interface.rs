//! What a driver is.

use mgm_hw_model::{Geometry, Gid, Lid, Qpn};

use super::bus::Bus;
use crate::text::Errno;

/// The multicast part of a driver. It owns its allocator, and borrows the [`Bus`] for each call.
///
/// The host has made the verbs checks already. A panic is caught and becomes a finding.
pub trait Driver {
    /// Starts afresh on a zeroed table of the shape [`Bus::geometry`], forgetting all earlier
    /// state. The checker calls this for every sequence that it tries.
    fn init(&mut self, bus: &mut Bus) -> Result<(), Errno>;

    /// Makes a QP receive a group.
    fn attach(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, lid: Lid) -> Result<(), Errno>;

    /// Stops a QP from receiving a group.
    fn detach(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, lid: Lid) -> Result<(), Errno>;

    /// Frees what the driver still holds. A mailbox that outlives this is a leak.
    fn cleanup(&mut self, _bus: &mut Bus) {}

    /// Where the driver stops short of the table's capacity on purpose.
    fn limits(&self) -> Limits {
        Limits::default()
    }
}

/// Forwards every method through a pointer.
macro_rules! forward_driver {
    ($($pointer:ty),*) => {
        $(impl<D: Driver + ?Sized> Driver for $pointer {
            fn init(&mut self, bus: &mut Bus) -> Result<(), Errno> {
                (**self).init(bus)
            }

            fn attach(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, lid: Lid) -> Result<(), Errno> {
                (**self).attach(bus, qpn, group, lid)
            }

            fn detach(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, lid: Lid) -> Result<(), Errno> {
                (**self).detach(bus, qpn, group, lid)
            }

            fn cleanup(&mut self, bus: &mut Bus) {
                (**self).cleanup(bus)
            }

            fn limits(&self) -> Limits {
                (**self).limits()
            }
        })*
    };
}

forward_driver!(Box<D>, &mut D);

/// Limits that a driver declares, below the table's own. A refusal past them is no finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    qps_per_group: Option<u32>,
    overflow_entries: Option<u32>,
}

impl Limits {
    /// The driver puts at most this many QPs in a group.
    pub fn with_qps_per_group(self, qps: u32) -> Self {
        Self { qps_per_group: Some(qps), ..self }
    }

    /// The driver uses at most this many AMGM entries.
    pub fn with_overflow_entries(self, entries: u32) -> Self {
        Self { overflow_entries: Some(entries), ..self }
    }

    /// How many QPs a group takes on such a table.
    pub fn qps_per_group(self, geometry: Geometry) -> usize {
        self.qps_per_group.map_or(geometry.slots(), |qps| geometry.slots().min(qps as usize))
    }

    /// How many AMGM entries can be in use on such a table.
    pub fn overflow_entries(self, geometry: Geometry) -> usize {
        geometry.overflow_entries().min(self.overflow_entries.unwrap_or(u32::MAX)) as usize
    }
}
