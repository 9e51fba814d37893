//! What lies outside the device: the host's memory, and whoever watches.

use std::fmt;

use crate::{HostMemory, Observer, Port, Qpn, Reception, Table};

/// Told of what a [`PciDevice`](crate::PciDevice) does besides commands. `()` ignores it all.
pub trait PciObserver: Observer {
    /// The device signals an MSI-X vector.
    fn msi_x(&mut self, _vector: u16) {}

    /// A QP has sent a packet, and this is what became of it on the same card.
    fn sent(&mut self, _wire: &[u8], _reception: &Reception) {}

    /// A packet has left by the cable of a card that is on a subnet. It follows [`Self::sent`].
    fn transmitted(&mut self, _wire: &[u8]) {}

    /// A port has sent an Ethernet frame. If that came in again at a port of the same card, this is
    /// what became of it there.
    fn frame_sent(&mut self, _from: Port, _frame: &[u8], _reception: Option<&Reception>) {}

    /// A QP has left the reset state.
    fn qp_opened(&mut self, _qpn: Qpn, _table: &Table) {}

    /// A QP has gone back to reset, which is all that a card sees of its destruction. It used
    /// this completion queue.
    fn qp_reset(&mut self, _qpn: Qpn, _cq: u32, _table: &Table) {}

    /// A completion queue has been destroyed.
    fn cq_closed(&mut self, _cq: u32, _table: &Table) {}

    /// The device has refused or lost something. The driver sees a status, an error completion
    /// or nothing; this is the cause, in words that may change.
    fn refused(&mut self, _explanation: fmt::Arguments<'_>) {}
}

impl PciObserver for () {}

/// The device's surroundings, borrowed for one access.
pub struct Surroundings<'a> {
    pub memory: &'a mut dyn HostMemory,
    pub observer: &'a mut dyn PciObserver,
}

impl Surroundings<'_> {
    pub fn refuse(&mut self, explanation: fmt::Arguments<'_>) {
        self.observer.refused(explanation);
    }
}
