//! Work items and timers, from when they are queued until they have run.

use crate::report::Origin;

/// A task can be held up for this long at any point, so a delay up to it orders nothing.
const ORDINARY_STALL_MICROSECONDS: u64 = 100_000;
/// Any time may pass between calls. A delay ends when this many have begun, if not before.
const MAX_CALLS_IN_DELAY: u8 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Job {
    pub address: usize,
    pub queue: usize,
    /// Whether it runs in a softirq.
    pub is_timer: bool,
    /// Whether its queue runs one job at a time, in their order.
    pub is_ordered: bool,
    /// When its delay ends, in microseconds.
    pub due: u64,
    pub origin: Origin,
    pub calls_waited: u8,
    /// The number of the task that queued it, while that runs.
    pub queued_by: Option<usize>,
    /// Whether it starts before any caller goes on.
    pub is_released: bool,
    /// Whether a task waits for its end.
    pub is_flushed: bool,
}

impl Job {
    /// Whether it could start now, given that time may jump. A long timer does not fire during the
    /// call that set it, or no watchdog would pass.
    pub fn could_start(&self, now: u64) -> bool {
        self.queued_by.is_none() || self.due.saturating_sub(now) <= ORDINARY_STALL_MICROSECONDS
    }

    /// Counts a call that begins, and says whether the job is to run first.
    pub fn runs_before_call(&mut self, now: u64) -> bool {
        self.calls_waited = MAX_CALLS_IN_DELAY.min(self.calls_waited + 1);
        self.due <= now || self.calls_waited == MAX_CALLS_IN_DELAY
    }

    /// Whether this one must have ended before `later` starts.
    pub fn holds_up(&self, later: &Self) -> bool {
        self.address == later.address || later.is_ordered && self.queue == later.queue
    }

    /// What the driver can tell of it between calls.
    pub fn words(&self, now: u64) -> [u64; 4] {
        let (address, queue) = (self.address as u64, self.queue as u64);
        [address, queue, self.due.saturating_sub(now), self.calls_waited.into()]
    }
}

/// The jobs that a flush or a cancel is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    One(usize),
    Queue(usize),
}

impl Selection {
    pub fn has(self, job: &Job) -> bool {
        self == Self::One(job.address) || self == Self::Queue(job.queue)
    }

    pub fn address(self) -> usize {
        let (Self::One(address) | Self::Queue(address)) = self;
        address
    }
}
