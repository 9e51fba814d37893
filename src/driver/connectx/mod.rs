//! Our own driver for ConnectX cards. It is written to be correct, and imitates no other.
//!
//! Three decisions keep it right, under faults too:
//!
//! - It remembers Ethernet groups by key and bucket, never by index, so entries are free to move.
//! - An attach or a detach takes effect by one write, promiscuous members included.
//! - A change of promiscuous mode rewrites entries to match what it remembers. Undoing one that
//!   failed is the same job, done with the old set.

mod commands;
mod groups;

use mgm_hw_model::{Family, FrameClass, Index, Key, Loopback, Qpn};

use self::commands::{Place, TRIES, Target, WriteError, find, for_each_entry, write};
use self::groups::EthernetGroups;
use super::allocator::Allocator;
use super::bus::Bus;
use super::interface::Driver;
use super::mailboxes::Mailbox;
use super::memory::Memory;
use super::request::Request;
use crate::text::Errno;

/// A driver for ConnectX cards that passes the checker with faults on.
#[derive(Clone, Debug, Default, Hash)]
pub struct ConnectXDriver {
    allocator: Allocator,
    groups: EthernetGroups,
    /// For each class, whether the card failed before a change of promiscuous mode could be undone.
    is_half_changed: [bool; FrameClass::ALL.len()],
    /// A change whose write timed out on a card that then stayed silent.
    unconfirmed: Option<Change>,
    /// Scratch space.
    buckets: Vec<Index>,
}

/// An attach or a detach, up to the write that makes it take effect.
#[derive(Clone, Copy, Debug, Hash)]
struct Change {
    qpn: Qpn,
    key: Key,
    bucket: Index,
    /// The AMGM entry that the write links or unlinks.
    overflow: Option<Index>,
}

impl ConnectXDriver {
    /// Lends `work` a mailbox, once any unconfirmed change has been looked up.
    #[inline(always)]
    fn with_mailbox(
        &mut self,
        bus: &mut Bus,
        work: impl FnOnce(&mut Self, &mut Bus, &Mailbox) -> Result<(), Errno>,
    ) -> Result<(), Errno> {
        let mailbox = bus.alloc_mailbox()?;
        let confirmed = self.unconfirmed.map_or(Ok(()), |it| self.confirm(bus, it, &mailbox));
        let result = confirmed.and_then(|()| work(self, bus, &mailbox));
        bus.free_mailbox(mailbox);
        result
    }

    /// Reads the chain to learn whether a change landed.
    #[cold]
    fn confirm(&mut self, bus: &mut Bus, change: Change, mailbox: &Mailbox) -> Result<(), Errno> {
        let (mut is_attached, mut is_linked) = (false, false);
        for_each_entry(bus, change.bucket, mailbox, |bus, index| {
            let entry = bus.entry(mailbox);
            is_attached |= entry.has_key(change.key) && entry.has_member(change.qpn);
            is_linked |= Some(index) == change.overflow;
            Ok(())
        })?;
        self.unconfirmed = None;
        self.record(change, is_attached, is_linked);
        Ok(())
    }

    #[inline(always)]
    fn record(&mut self, change: Change, is_attached: bool, is_linked: bool) {
        self.groups.set_attached(change.key, change.bucket, change.qpn, is_attached);
        if let Some(index) = change.overflow.filter(|_| !is_linked) {
            self.allocator.give_back(index);
        }
    }

    /// Makes the write by which an attach, or else a detach, takes effect.
    #[inline(always)]
    fn commit(
        &mut self,
        bus: &mut Bus,
        change: Change,
        is_attach: bool,
        index: Index,
        mailbox: &Mailbox,
    ) -> Result<(), Errno> {
        let result = write(bus, Target::Entry(index), mailbox);
        match result {
            Ok(()) => self.record(change, is_attach, is_attach),
            Err(WriteError::NotWritten(_)) => self.record(change, !is_attach, !is_attach),
            Err(WriteError::Unconfirmed) => self.unconfirmed = Some(change),
        }
        Ok(result?)
    }

    #[inline(always)]
    fn add(
        &mut self,
        bus: &mut Bus,
        (qpn, key, loopback): (Qpn, Key, Loopback),
        mailbox: &Mailbox,
    ) -> Result<(), Errno> {
        let bucket = bus.mgid_hash(key, mailbox)?;
        let place = find(bus, bucket, key, mailbox)?;
        let change = Change { qpn, key, bucket, overflow: None };
        let slots = bus.geometry().slots();
        let fits = self.groups.receivers_with(key, qpn) <= slots;
        let index = match place {
            Place::Found { .. } if bus.entry(mailbox).has_member(qpn) && fits => {
                self.groups.set_attached(key, bucket, qpn, true);
                return Ok(());
            }
            _ if !fits => return Err(Errno::ENOMEM),
            Place::Found { .. } if bus.entry(mailbox).member_count() == slots => {
                return Err(Errno::ENOMEM);
            }
            Place::Found { index, .. } => {
                bus.entry_mut(mailbox).push_member(qpn, loopback);
                index
            }
            Place::UnusedHead => {
                self.start_entry(bus, change, loopback, mailbox);
                bucket
            }
            Place::After(tail) => return self.append(bus, change, loopback, tail, mailbox),
        };
        self.commit(bus, change, true, index, mailbox)
    }

    #[inline(always)]
    fn start_entry(&self, bus: &mut Bus, change: Change, loopback: Loopback, mailbox: &Mailbox) {
        let mut entry = bus.entry_mut(mailbox);
        entry.clear();
        entry.set_key(change.key);
        entry.push_member(change.qpn, loopback);
        for &other in self.groups.promiscuous_for(change.key) {
            if other != change.qpn {
                entry.push_member(other, Loopback::On);
            }
        }
    }

    /// Writes a new AMGM entry, then links it from the tail, which is in the mailbox.
    fn append(
        &mut self,
        bus: &mut Bus,
        change: Change,
        loopback: Loopback,
        tail: Index,
        mailbox: &Mailbox,
    ) -> Result<(), Errno> {
        let index = self.allocator.take().ok_or(Errno::ENOMEM)?;
        let written = bus.alloc_mailbox().and_then(|new| {
            self.start_entry(bus, change, loopback, &new);
            let written = write(bus, Target::Entry(index), &new);
            bus.free_mailbox(new);
            Ok(written?)
        });
        written.inspect_err(|_| self.allocator.give_back(index))?;
        bus.entry_mut(mailbox).set_next(Some(index));
        self.commit(bus, Change { overflow: Some(index), ..change }, true, tail, mailbox)
    }

    #[inline(always)]
    fn remove(
        &mut self,
        bus: &mut Bus,
        qpn: Qpn,
        key: Key,
        mailbox: &Mailbox,
    ) -> Result<(), Errno> {
        let bucket = bus.mgid_hash(key, mailbox)?;
        let Place::Found { index, previous } = find(bus, bucket, key, mailbox)? else {
            return Err(Errno::EINVAL);
        };
        let entry = bus.entry(mailbox);
        let slot = entry.members().position(|member| member == qpn).ok_or(Errno::EINVAL)?;
        let attached = match key.frame_class() {
            Some(_) => self.groups.attached_with(key, qpn).ok_or(Errno::EINVAL)?,
            None => entry.member_count(),
        };
        let change = Change { qpn, key, bucket, overflow: None };
        if attached > 1 {
            if self.groups.promiscuous_for(key).contains(&qpn) {
                self.groups.set_attached(key, bucket, qpn, false);
                return Ok(());
            }
            bus.entry_mut(mailbox).swap_remove_member(slot);
            return self.commit(bus, change, false, index, mailbox);
        }

        let next = entry.next();
        let (rewritten, overflow) = match (previous, next) {
            (Some(previous), _) => {
                bus.read_mgm(previous, mailbox)?;
                bus.entry_mut(mailbox).set_next(next);
                (previous, Some(index))
            }
            (None, Some(successor)) => {
                bus.read_mgm(successor, mailbox)?;
                (index, Some(successor))
            }
            (None, None) => {
                bus.entry_mut(mailbox).clear();
                (index, None)
            }
        };
        self.commit(bus, Change { overflow, ..change }, false, rewritten, mailbox)
    }

    fn change_mode(
        &mut self,
        bus: &mut Bus,
        (qpn, class, on): (Qpn, FrameClass, bool),
        mailbox: &Mailbox,
    ) -> Result<(), Errno> {
        let was_on = self.groups.promiscuous(class).contains(&qpn);
        if was_on == on && !self.is_half_changed[class.position()] {
            return Ok(());
        }
        self.groups.set_promiscuous(class, qpn, on);
        if self.groups.most_receivers(class) > bus.geometry().slots() {
            self.groups.set_promiscuous(class, qpn, was_on);
            return Err(Errno::ENOMEM);
        }
        let result = self.rewrite_class(bus, class, mailbox);
        let mut is_consistent = result.is_ok();
        if !is_consistent {
            self.groups.set_promiscuous(class, qpn, was_on);
            is_consistent = (0..TRIES).any(|_| self.rewrite_class(bus, class, mailbox).is_ok());
        }
        self.is_half_changed[class.position()] = !is_consistent;
        result
    }

    /// Makes each entry of a class, and then its default entry, hold the QPs that it should.
    fn rewrite_class(
        &mut self,
        bus: &mut Bus,
        class: FrameClass,
        mailbox: &Mailbox,
    ) -> Result<(), Errno> {
        self.groups.buckets_into(class, &mut self.buckets);
        for &bucket in &self.buckets {
            for_each_entry(bus, bucket, mailbox, |bus, index| {
                let mut entry = bus.entry_mut(mailbox);
                if entry.view().key().frame_class() == Some(class) && self.groups.fill(&mut entry) {
                    write(bus, Target::Entry(index), mailbox)?;
                }
                Ok(())
            })?;
        }
        self.groups.fill_default(class, &mut bus.entry_mut(mailbox));
        Ok(write(bus, Target::Default(class), mailbox)?)
    }
}

impl Driver for ConnectXDriver {
    fn family(&self) -> Family {
        Family::ConnectX
    }

    fn init(&mut self, bus: &mut Bus) -> Result<(), Errno> {
        self.allocator.reset(bus.geometry());
        self.groups.clear();
        (self.is_half_changed, self.unconfirmed) = Default::default();
        Ok(())
    }

    #[inline]
    fn call(&mut self, bus: &mut Bus, request: Request) -> Result<(), Errno> {
        self.with_mailbox(bus, |this, bus, mailbox| match request {
            Request::Attach { qpn, key, loopback, .. } => {
                this.add(bus, (qpn, key, loopback), mailbox)
            }
            Request::Detach { qpn, key, .. } => this.remove(bus, qpn, key, mailbox),
            Request::Promisc { qpn, class, on } => this.change_mode(bus, (qpn, class, on), mailbox),
        })
    }

    fn memory(&mut self) -> Option<&mut dyn Memory> {
        Some(self)
    }
}
