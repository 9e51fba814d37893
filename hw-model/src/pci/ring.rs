//! The ring in host memory that is behind both an event queue and a completion queue.

use super::layout::{RingContext, RingEntry, RingRequest};
use super::refusal::{Refusal, Violation};
use super::regions::{Place, Regions};
use crate::HostMemory;
use crate::layout::{DeviceLimits, Status};

/// Why an entry was lost.
#[derive(Clone, Copy, Debug)]
pub enum Loss {
    Overrun,
    Violation(Violation),
}

impl Loss {
    pub fn cause(self) -> &'static str {
        match self {
            Self::Overrun => "the queue is full",
            Self::Violation(Violation(cause)) => cause,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Ring {
    start: Place,
    entries: u64,
    doorbell_page: u32,
    /// How many entries have ever been written.
    pub produced: u64,
    /// How many of those the driver has said that it has read.
    pub consumed: u64,
}

impl Ring {
    pub fn new(context: &RingContext, key: u32, domain: u32) -> Result<Self, Refusal> {
        if context.entries() > 1 << DeviceLimits::LOG_MAX_RING_ENTRIES {
            return Err(Refusal(Status::EXCEED_LIM, "the queue has too many entries"));
        }
        Ok(Self {
            start: Place { key, domain, address: context.start.get() },
            entries: context.entries(),
            doorbell_page: context.doorbell_page(),
            produced: 0,
            consumed: 0,
        })
    }

    pub fn listens_to(&self, page: u32) -> bool {
        self.doorbell_page == page
    }

    pub fn unread(&self) -> u64 {
        self.produced - self.consumed
    }

    /// Moves the consumer's index if that is what the driver asks, but never past the producer's.
    pub fn consume(&mut self, request: RingRequest) {
        let count = match request {
            RingRequest::Consumed(count) => count,
            RingRequest::ConsumedUpTo(index) => {
                u64::from(index).wrapping_sub(self.consumed) % self.entries
            }
            _ => 0,
        };
        self.consumed += count.min(self.unread());
    }

    /// Adds an entry. One slot stays empty, so that a full ring differs from an empty one.
    pub fn push(
        &mut self,
        regions: &Regions,
        memory: &mut impl HostMemory,
        entry: RingEntry,
    ) -> Result<(), Loss> {
        if self.unread() + 1 >= self.entries {
            return Err(Loss::Overrun);
        }
        let slot = self.produced % self.entries * entry.len() as u64;
        let at =
            |offset| Place { address: self.start.address.saturating_add(offset), ..self.start };
        // The driver may be polling the owner byte, so that goes last and by itself.
        let [body @ .., owner] = entry;
        regions.write(memory, at(slot), &body).map_err(Loss::Violation)?;
        regions.write(memory, at(slot + body.len() as u64), &[owner]).map_err(Loss::Violation)?;
        self.produced += 1;
        Ok(())
    }
}
