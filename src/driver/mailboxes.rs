//! The host memory that the card can reach: a pool of mailboxes.

use std::panic::Location;

use mgm_hw_model::layout::MAILBOX_SIZE;

use crate::report::Origin;

/// What fresh memory is filled with. It has the valid bit and reserved bits set, and makes a link
/// that is out of range, so every use of an uncleared byte shows.
pub const POISON: u8 = 0xa5;

/// More than any driver holds at once, and so a bound on what a leak can cost.
const MAX_MAILBOXES: usize = 64;

type Caller = &'static Location<'static>;

/// A buffer that the card can read and write. Give it back with [`super::Bus::free_mailbox`].
#[derive(Debug)]
#[must_use = "a mailbox that is dropped is leaked"]
pub struct Mailbox(u8);

impl Mailbox {
    /// For a snapshot of the driver that holds it.
    #[cfg(feature = "c-driver")]
    pub(crate) fn duplicate(&self) -> Self {
        Self(self.0)
    }

    #[inline]
    pub(super) fn address(&self) -> usize {
        usize::from(self.0) * MAILBOX_SIZE
    }
}

#[derive(Debug, Default)]
pub(super) struct Mailboxes {
    pub memory: Vec<u8>,
    /// One bit for each mailbox that is out.
    pub taken: u64,
    /// Where each was last allocated.
    origins: Vec<Caller>,
}

impl Mailboxes {
    #[inline(always)]
    pub fn take(&mut self, origin: Caller) -> Option<Mailbox> {
        let number = self.taken.trailing_ones() as usize;
        match self.origins.get_mut(number) {
            Some(last) => *last = origin,
            None => self.grow(origin)?,
        }
        self.taken |= 1 << number;
        Some(Mailbox(number as u8))
    }

    #[cold]
    fn grow(&mut self, origin: Caller) -> Option<()> {
        (self.origins.len() < MAX_MAILBOXES).then(|| {
            self.origins.push(origin);
            self.memory.resize(self.origins.len() * MAILBOX_SIZE, POISON);
        })
    }

    #[inline]
    pub fn give_back(&mut self, mailbox: Mailbox) {
        self.taken &= !(1 << mailbox.0);
    }

    /// Where the first mailbox that is still out was allocated.
    pub fn first_outstanding(&self) -> Option<Origin> {
        self.origins.get(self.taken.trailing_zeros() as usize).map(|&caller| caller.into())
    }

    pub fn reclaim_all(&mut self) {
        self.taken = 0;
    }
}
