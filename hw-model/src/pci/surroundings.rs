//! What lies outside the device: the host's memory, and whoever watches.

use std::fmt;

use crate::{Observer, Reception};

/// Told of what a [`PciDevice`](crate::PciDevice) does besides commands. `()` ignores it all.
pub trait PciObserver: Observer {
    /// The device signals an MSI-X vector.
    fn msi_x(&mut self, _vector: u16) {}

    /// A QP has sent a packet, and this is what became of it on the same card.
    fn sent(&mut self, _wire: &[u8], _reception: &Reception) {}

    /// A packet has left by the cable of a card that is on a subnet. It follows [`Self::sent`].
    fn transmitted(&mut self, _wire: &[u8]) {}

    /// The device has refused or lost something. The driver sees a status, an error completion
    /// or nothing; this is the cause, in words that may change.
    fn refused(&mut self, _explanation: fmt::Arguments<'_>) {}
}

impl PciObserver for () {}

/// The device's surroundings, borrowed for one access.
pub struct Surroundings<'a, M, O> {
    pub memory: &'a mut M,
    pub observer: &'a mut O,
}

impl<M, O: PciObserver> Surroundings<'_, M, O> {
    pub fn refuse(&mut self, explanation: fmt::Arguments<'_>) {
        self.observer.refused(explanation);
    }
}
