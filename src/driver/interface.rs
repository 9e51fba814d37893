//! What a driver is.

use std::any::Any;

use mgm_hw_model::{Family, Geometry, Gid, Lid, Qpn};

use super::bus::Bus;
use super::memory::Memory;
use super::pair::{Interleaving, Pair};
use super::request::{Request, Verb};
use crate::text::Errno;

/// The multicast part of a driver. It owns its allocator, and borrows the [`Bus`] for each call.
///
/// The host has made the verbs checks already. A panic is caught and becomes a finding.
///
/// The host makes each request through [`Driver::call`]. A driver for InfiniBand groups alone can
/// implement [`Driver::attach`] and [`Driver::detach`] instead, to which that passes them on.
pub trait Driver {
    /// Starts afresh on a zeroed table of the shape [`Bus::geometry`], forgetting all earlier
    /// state. The checker calls this for every sequence that it tries.
    fn init(&mut self, bus: &mut Bus) -> Result<(), Errno>;

    /// Carries out a request.
    #[inline(always)]
    fn call(&mut self, bus: &mut Bus, request: Request) -> Result<(), Errno> {
        match request.as_verb().ok_or(Errno::EOPNOTSUPP)? {
            (Verb::Attach, group, lid) => self.attach(bus, request.qpn(), group, lid),
            (Verb::Detach, group, lid) => self.detach(bus, request.qpn(), group, lid),
        }
    }

    /// Makes a QP receive a group.
    fn attach(&mut self, _bus: &mut Bus, _qpn: Qpn, _group: Gid, _lid: Lid) -> Result<(), Errno> {
        Err(Errno::EOPNOTSUPP)
    }

    /// Stops a QP from receiving a group.
    fn detach(&mut self, _bus: &mut Bus, _qpn: Qpn, _group: Gid, _lid: Lid) -> Result<(), Errno> {
        Err(Errno::EOPNOTSUPP)
    }

    /// Frees what the driver still holds. A mailbox that outlives this is a leak.
    fn cleanup(&mut self, _bus: &mut Bus) {}

    /// Where the driver stops short of the table's capacity on purpose.
    fn limits(&self) -> Limits {
        Limits::default()
    }

    /// Whether the driver turns a group down on purpose, as some do for the reserved scopes. It is
    /// asked after an attach has failed, and a yes makes that failure a note instead of an error.
    ///
    /// No driver can decline IPoIB's groups, under `ff12:401b::/32`: a check must have some to try.
    fn refuses(&mut self, _bus: &mut Bus, _group: Gid) -> bool {
        false
    }

    /// The cards that the driver is for.
    fn family(&self) -> Family {
        Family::InfiniHost
    }

    /// Whether [`Driver::together`] can run. Only C in the kernel's style has locks to schedule by.
    #[doc(hidden)]
    fn takes_two_callers(&self) -> bool {
        false
    }

    /// Makes two calls at once.
    #[doc(hidden)]
    fn together(&mut self, _bus: &mut Bus, _pair: &Pair) -> Interleaving {
        Interleaving::default()
    }

    /// All that the driver keeps between calls, if that can be read now.
    #[doc(hidden)]
    fn memory(&mut self) -> Option<&mut dyn Memory> {
        None
    }

    /// Goes back to what its memory saved, even if that cannot be read now.
    #[doc(hidden)]
    fn restore(&mut self, saved: &dyn Any) {
        self.memory().expect("only a driver whose memory can be read is saved").restore(saved);
    }
}

/// Forwards every method through a pointer.
macro_rules! forward_driver {
    ($($pointer:ty),*) => {
        $(impl<D: Driver + ?Sized> Driver for $pointer {
            fn init(&mut self, bus: &mut Bus) -> Result<(), Errno> {
                (**self).init(bus)
            }

            fn call(&mut self, bus: &mut Bus, request: Request) -> Result<(), Errno> {
                (**self).call(bus, request)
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

            fn refuses(&mut self, bus: &mut Bus, group: Gid) -> bool {
                (**self).refuses(bus, group)
            }

            fn family(&self) -> Family {
                (**self).family()
            }

            fn takes_two_callers(&self) -> bool {
                (**self).takes_two_callers()
            }

            fn together(&mut self, bus: &mut Bus, pair: &Pair) -> Interleaving {
                (**self).together(bus, pair)
            }

            fn memory(&mut self) -> Option<&mut dyn Memory> {
                (**self).memory()
            }

            fn restore(&mut self, saved: &dyn Any) {
                (**self).restore(saved)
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
