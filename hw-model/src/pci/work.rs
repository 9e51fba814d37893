//! A QP's work queues, which each card lays out in its own way.

use std::fmt::Debug;

use super::layout::{RingEntry, Side, Syndrome};
use super::message::{Arrival, Dma, Message, Sender};
use super::refusal::WorkError;
use crate::Qpn;

/// The requests that wait in one QP. They stay in host memory, so this is only where they are.
pub trait WorkQueues: Debug + Send + Sync {
    fn duplicate(&self) -> Box<dyn WorkQueues>;

    /// Notes a doorbell for one side, with the words that were written to it.
    fn ring(&mut self, side: Side, words: [u32; 2]) -> Result<(), &'static str>;

    /// A number that tells the first waiting send from the others, if one waits.
    fn next_send(&mut self, dma: &Dma<'_>) -> Option<u32>;

    /// Takes that send, and gives its completion if it asks for one. A failed one stays.
    fn send(&mut self, sender: &Sender<'_>) -> Result<(Message, Option<RingEntry>), WorkError>;

    /// Fills the first waiting receive, if there is one, and gives its completion. A failed one stays.
    fn receive(
        &mut self,
        dma: &mut Dma<'_>,
        arrival: &Arrival,
    ) -> Result<Option<RingEntry>, WorkError>;

    /// Takes all that waits on one side. The first request fails with the syndrome, and the others
    /// are flushed.
    fn flush(&mut self, dma: &Dma<'_>, side: Side, syndrome: Syndrome) -> Vec<RingEntry>;

    /// The QP that receives in its place, if it has no queue of its own.
    fn delegate(&self) -> Option<Qpn> {
        None
    }
}

impl Clone for Box<dyn WorkQueues> {
    fn clone(&self) -> Self {
        self.duplicate()
    }
}
