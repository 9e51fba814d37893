//! The ring in host memory that is behind both an event queue and a completion queue.

use super::layout::RingEntry;
use super::refusal::{Refusal, Violation};
use super::regions::{Place, Regions};
use crate::HostMemory;
use crate::layout::{DeviceLimits, Status};

const ENTRY_SIZE: u64 = size_of::<RingEntry>() as u64;
const OWNER_BIT: u8 = 0x80;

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

/// What a driver tells an event or completion queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RingRequest {
    /// It has read this many more entries.
    Consumed(u64),
    /// It has read up to this index.
    ConsumedUpTo(u32),
    Arm,
    ArmForSolicited,
    /// It has seen a completion queue's event.
    Acknowledge,
}

/// How the driver knows a new entry by its owner bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The card clears it, and the driver sets it again. Indices wrap with the ring, so one slot
    /// stays empty, to tell a full ring from an empty one.
    Cleared,
    /// The card flips it with each lap. Indices have 24 bits.
    ByLap,
}

#[derive(Clone, Debug)]
pub struct Ring {
    start: Place,
    entries: u64,
    doorbell_page: u32,
    ownership: Ownership,
    /// The bus address at which the driver also notes its index, if it does.
    pub consumer_record: Option<u64>,
    /// How many entries have ever been written.
    pub produced: u64,
    /// How many of those the driver has said that it has read.
    pub consumed: u64,
}

impl Ring {
    /// Bits 28:24 of the word are log2 of the entries.
    pub fn new(
        start: Place,
        size_word: u32,
        doorbell_page: u32,
        ownership: Ownership,
    ) -> Result<Self, Refusal> {
        let log_entries = size_word >> 24 & 0x1f;
        if log_entries > DeviceLimits::LOG_MAX_RING_ENTRIES.into() {
            return Err(Refusal(Status::EXCEED_LIM, "the queue has too many entries"));
        }
        let (entries, consumer_record) = (1 << log_entries, None);
        Ok(Self {
            start,
            entries,
            doorbell_page,
            ownership,
            consumer_record,
            produced: 0,
            consumed: 0,
        })
    }

    /// Marks every entry as not yet written.
    pub fn blank(&self, regions: &Regions, memory: &mut dyn HostMemory) -> Result<(), Violation> {
        let mut entry = RingEntry::default();
        entry[entry.len() - 1] = OWNER_BIT;
        let run = vec![entry; self.entries.min(1024) as usize].into_flattened();
        let mut offsets = (0..self.entries * ENTRY_SIZE).step_by(run.len());
        offsets.try_for_each(|offset| regions.write(memory, self.start.plus(offset), &run))
    }

    pub fn listens_to(&self, page: u32) -> bool {
        self.doorbell_page == page
    }

    pub fn unread(&self) -> u64 {
        self.produced - self.consumed
    }

    /// Moves the consumer's index if that is what the driver asks, but never past the producer's.
    pub fn consume(&mut self, request: RingRequest) {
        let count = match (request, self.ownership) {
            (RingRequest::Consumed(count), _) => count,
            (RingRequest::ConsumedUpTo(index), Ownership::Cleared) => {
                u64::from(index).wrapping_sub(self.consumed) % self.entries
            }
            // A doorbell can be overtaken by a later index in the record.
            (RingRequest::ConsumedUpTo(index), Ownership::ByLap) => {
                let ahead = u64::from(index).wrapping_sub(self.consumed) % (1 << 24);
                if ahead > self.entries { 0 } else { ahead }
            }
            _ => 0,
        };
        self.consumed += count.min(self.unread());
    }

    pub fn push(
        &mut self,
        regions: &Regions,
        memory: &mut dyn HostMemory,
        [body @ .., mut last]: RingEntry,
    ) -> Result<(), Loss> {
        if !self.has_room(memory) {
            return Err(Loss::Overrun);
        }
        if self.ownership == Ownership::ByLap && self.produced & self.entries != 0 {
            last |= OWNER_BIT;
        }
        // The driver may be polling the last byte, so that goes last and by itself.
        let slot = self.start.plus(self.produced % self.entries * ENTRY_SIZE);
        regions.write(memory, slot, &body).map_err(Loss::Violation)?;
        regions.write(memory, slot.plus(body.len() as u64), &[last]).map_err(Loss::Violation)?;
        self.produced += 1;
        Ok(())
    }

    fn has_room(&mut self, memory: &dyn HostMemory) -> bool {
        let capacity = self.entries - u64::from(self.ownership == Ownership::Cleared);
        let mut index = [0; 4];
        if self.unread() >= capacity
            && self.consumer_record.is_some_and(|at| memory.read(at, &mut index).is_ok())
        {
            self.consume(RingRequest::ConsumedUpTo(u32::from_be_bytes(index)));
        }
        self.unread() < capacity
    }
}
