//! Who holds which lock, and who waits for one.

use std::ffi::c_int;

use crate::driver::CallerId;
use crate::report::Origin;

/// `enum mgm_lock_kind`.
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

/// A caller's hold on a lock, or its wish for one.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub address: usize,
    pub kind: Kind,
    /// How many holders it admits at first.
    pub count: c_int,
    pub is_shared: bool,
    pub caller: CallerId,
    pub origin: Origin,
}

impl Claim {
    /// A semaphore that starts at zero is a signal from one caller to another, which nobody holds.
    pub fn is_signal(&self) -> bool {
        self.kind == Kind::Semaphore && self.count == 0
    }
}

#[derive(Debug, Default)]
pub struct Locks {
    /// Oldest first.
    held: Vec<Claim>,
    pub waiting: [Option<Claim>; 2],
    /// The address of each signal that has been given and not yet taken.
    pub signals: Vec<usize>,
}

impl Locks {
    pub fn clear(&mut self) {
        self.held.clear();
        self.signals.clear();
        self.waiting = [None; 2];
    }

    pub fn holders(&self, address: usize) -> impl Iterator<Item = &Claim> + Clone {
        self.held.iter().filter(move |claim| claim.address == address)
    }

    pub fn held_by(&self, caller: CallerId) -> impl Iterator<Item = &Claim> {
        self.held.iter().filter(move |claim| claim.caller == caller)
    }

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
        self.waiting[reader.caller.other()]
            .is_some_and(|other| other.address == reader.address && !other.is_shared)
    }

    pub fn take(&mut self, claim: Claim) {
        match self.signals.iter().position(|&address| address == claim.address) {
            Some(signal) if claim.is_signal() => drop(self.signals.swap_remove(signal)),
            _ => self.held.push(claim),
        }
    }

    /// False if the caller has no such hold. Only a semaphore may be released by another caller.
    pub fn release(&mut self, claim: &Claim) -> bool {
        if claim.is_signal() {
            self.signals.push(claim.address);
            return true;
        }
        let is_same = |it: &Claim| (it.address, it.is_shared) == (claim.address, claim.is_shared);
        let own = self.held.iter().rposition(|it| is_same(it) && it.caller == claim.caller);
        let any = || self.held.iter().position(|it| is_same(it) && it.kind == Kind::Semaphore);
        own.or_else(any).map(|position| self.held.remove(position)).is_some()
    }

    /// Makes a lock as new, and says whether someone held it.
    pub fn initialise(&mut self, address: usize) -> bool {
        let holds = self.held.len();
        self.held.retain(|claim| claim.address != address);
        self.signals.retain(|&signal| signal != address);
        self.held.len() < holds
    }
}
