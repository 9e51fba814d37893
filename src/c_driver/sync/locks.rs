//! Who holds which lock, and who waits for one.

use std::ffi::c_int;
use std::ops::Range;

use super::task::{TASKS, TaskId};
use crate::report::Origin;

/// `enum shim_lock_kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Mutex,
    Semaphore,
    RwSemaphore,
    Spinlock,
    RwSpinlock,
}

impl Kind {
    /// Any other number is a lock that was never initialised.
    pub fn of(number: c_int) -> Option<Self> {
        let kinds =
            [Self::Mutex, Self::Semaphore, Self::RwSemaphore, Self::Spinlock, Self::RwSpinlock];
        kinds.get(usize::try_from(number).ok()?.checked_sub(1)?).copied()
    }

    pub fn spins(self) -> bool {
        matches!(self, Self::Spinlock | Self::RwSpinlock)
    }
}

/// A task's hold on a lock, or its wish for one.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub address: usize,
    pub kind: Kind,
    /// How many holders it admits at first.
    pub count: c_int,
    pub is_shared: bool,
    pub task: TaskId,
    pub origin: Origin,
}

impl Claim {
    /// A semaphore that starts at zero is a signal from one task to another, which nobody holds.
    pub fn is_signal(&self) -> bool {
        self.kind == Kind::Semaphore && self.count == 0
    }

    /// Whether the two cannot hold at once.
    pub fn excludes(&self, other: &Self) -> bool {
        self.address == other.address && !(self.is_shared && other.is_shared)
    }
}

#[derive(Debug, Default)]
pub struct Locks {
    /// Oldest first.
    held: Vec<Claim>,
    pub waiting: [Option<Claim>; TASKS],
    /// The address of each signal that has been given and not yet taken.
    pub signals: Vec<usize>,
}

impl Locks {
    pub fn clear(&mut self) {
        self.held.clear();
        self.signals.clear();
        self.waiting = [None; TASKS];
    }

    pub fn holders(&self, address: usize) -> impl Iterator<Item = &Claim> + Clone {
        self.held.iter().filter(move |claim| claim.address == address)
    }

    pub fn held_by(&self, task: TaskId) -> impl Iterator<Item = &Claim> {
        self.held.iter().filter(move |claim| claim.task == task)
    }

    #[inline(always)]
    pub fn is_available(&self, wish: &Claim) -> bool {
        let mut holders = self.holders(wish.address);
        match wish.kind {
            _ if wish.is_signal() => self.signals.contains(&wish.address),
            Kind::Semaphore => holders.count() < wish.count as usize,
            _ if !wish.is_shared => holders.next().is_none(),
            // New readers of a semaphore queue behind a writer, so reading twice can deadlock.
            Kind::RwSemaphore if self.has_waiting_writer(wish) => false,
            _ => holders.all(|holder| holder.is_shared),
        }
    }

    fn has_waiting_writer(&self, reader: &Claim) -> bool {
        self.waiting
            .iter()
            .flatten()
            .any(|other| other.task != reader.task && reader.excludes(other))
    }

    #[inline(always)]
    pub fn take(&mut self, claim: Claim) {
        match self.signals.iter().position(|&address| address == claim.address) {
            Some(signal) if claim.is_signal() => drop(self.signals.swap_remove(signal)),
            _ => self.held.push(claim),
        }
    }

    /// False if the task has no such hold. Only a semaphore may be released by another.
    #[inline(always)]
    pub fn release(&mut self, claim: &Claim) -> bool {
        if claim.is_signal() {
            self.signals.push(claim.address);
            return true;
        }
        let is_same = |it: &Claim| (it.address, it.is_shared) == (claim.address, claim.is_shared);
        let own = self.held.iter().rposition(|it| is_same(it) && it.task == claim.task);
        let any = || self.held.iter().position(|it| is_same(it) && it.kind == Kind::Semaphore);
        match own.or_else(any) {
            Some(last) if last + 1 == self.held.len() => self.held.pop(),
            found => found.map(|position| self.held.remove(position)),
        }
        .is_some()
    }

    /// Makes the locks in some memory as new, and says whether someone held one.
    #[inline]
    pub fn forget_within(&mut self, bytes: &Range<usize>) -> bool {
        let holds = self.held.len();
        if self.signals.is_empty() && !self.held.iter().any(|it| bytes.contains(&it.address)) {
            return false;
        }
        self.held.retain(|claim| !bytes.contains(&claim.address));
        self.signals.retain(|signal| !bytes.contains(signal));
        self.held.len() < holds
    }
}
