//! A variant of the reference driver that keeps every rule under faults.
//!
//! Two changes do it. Each call takes effect by exactly one write, so a clean failure leaves
//! nothing half done. And when that write times out, the entry is read back to learn whether it
//! landed, before an index is freed or an errno is chosen. If it cannot be read, an index that
//! may be linked stays out of use.

use mgm_hw_model::layout::Slot;
use mgm_hw_model::{Gid, Index, Lid, Qpn};

use super::allocator::Allocator;
use super::bus::Bus;
use super::command::CommandError;
use super::interface::Driver;
use super::mailboxes::Mailbox;
use super::memory::Memory;
use crate::text::Errno;

const READ_BACK_TRIES: usize = 16;

/// A driver with mthca's table policy that passes the checker with faults on.
#[derive(Clone, Debug, Default, Hash)]
pub struct Hardened {
    allocator: Allocator,
}

/// One call's view of a chain.
struct Edit<'a> {
    bus: &'a mut Bus,
    allocator: &'a mut Allocator,
    /// Holds the entry at `index`.
    entry: &'a Mailbox,
    spare: &'a Mailbox,
    /// Where the walk stopped: at the group, an unused head, or the tail.
    index: Index,
    previous: Option<Index>,
    /// Whether a write timed out and could not be read back.
    is_in_doubt: bool,
}

impl Hardened {
    /// Takes both mailboxes before any command, walks to the group, and makes the change.
    fn edit(
        &mut self,
        bus: &mut Bus,
        group: Gid,
        change: impl FnOnce(&mut Edit<'_>) -> Result<(), Errno>,
    ) -> Result<(), Errno> {
        let entry = bus.alloc_mailbox()?;
        let result = bus.alloc_mailbox().and_then(|spare| {
            let result = Edit::walk(bus, &mut self.allocator, group, [&entry, &spare])
                .and_then(|mut edit| change(&mut edit));
            bus.free_mailbox(spare);
            result
        });
        bus.free_mailbox(entry);
        result
    }
}

impl<'a> Edit<'a> {
    fn walk(
        bus: &'a mut Bus,
        allocator: &'a mut Allocator,
        group: Gid,
        [entry, spare]: [&'a Mailbox; 2],
    ) -> Result<Self, Errno> {
        let (mut previous, mut index) = (None, bus.mgid_hash(group, spare)?);
        loop {
            bus.read_mgm(index, entry)?;
            let read = bus.entry(entry);
            match read.next().filter(|_| read.gid() != group) {
                Some(next) => (previous, index) = (Some(index), next),
                None => {
                    let is_in_doubt = false;
                    return Ok(Self { bus, allocator, entry, spare, index, previous, is_in_doubt });
                }
            }
        }
    }

    /// Writes the entry mailbox, and succeeds exactly if the write took effect.
    fn commit(&mut self, index: Index) -> Result<(), Errno> {
        match self.bus.write_mgm(index, self.entry) {
            Err(CommandError::Timeout) => {
                let read =
                    (0..READ_BACK_TRIES).any(|_| self.bus.read_mgm(index, self.spare).is_ok());
                self.is_in_doubt = !read;
                let landed = read && self.bus.mailbox(self.spare) == self.bus.mailbox(self.entry);
                if landed { Ok(()) } else { Err(Errno::EBUSY) }
            }
            result => Ok(result?),
        }
    }

    fn start_group(&mut self, mailbox: &Mailbox, qpn: Qpn, group: Gid) {
        let mut entry = self.bus.entry_mut(mailbox);
        entry.clear();
        entry.set_gid(group);
        entry.set_slot(0, Slot::holding(qpn));
    }

    fn add(&mut self, qpn: Qpn, group: Gid) -> Result<(), Errno> {
        let entry = self.bus.entry(self.entry);
        let members = entry.member_count();
        match entry.gid() {
            Gid::ZERO => self.start_group(self.entry, qpn, group),
            other if other != group => return self.append(qpn, group),
            _ if entry.has_member(qpn) => return Ok(()),
            _ if members == entry.slots().len() => return Err(Errno::ENOMEM),
            _ => self.bus.entry_mut(self.entry).set_slot(members, Slot::holding(qpn)),
        }
        self.commit(self.index)
    }

    fn append(&mut self, qpn: Qpn, group: Gid) -> Result<(), Errno> {
        let index = self.allocator.take().ok_or(Errno::ENOMEM)?;
        self.start_group(self.spare, qpn, group);
        self.bus.entry_mut(self.entry).set_next(Some(index));
        let written = self.bus.write_mgm(index, self.spare).map_err(Errno::from);
        let linked = written.and_then(|()| self.commit(self.index));
        if linked.is_err() && !self.is_in_doubt {
            self.allocator.give_back(index);
        }
        linked
    }

    fn remove(&mut self, qpn: Qpn, group: Gid) -> Result<(), Errno> {
        let entry = self.bus.entry(self.entry);
        let own = entry.members().position(|member| member == qpn).filter(|_| entry.gid() == group);
        let (own, (last, filler)) =
            own.zip(entry.members().enumerate().last()).ok_or(Errno::EINVAL)?;
        if last == 0 {
            return self.remove_entry(entry.next());
        }
        let mut entry = self.bus.entry_mut(self.entry);
        entry.set_slot(own, Slot::holding(filler));
        entry.set_slot(last, Slot::EMPTY);
        self.commit(self.index)
    }

    fn remove_entry(&mut self, next: Option<Index>) -> Result<(), Errno> {
        match self.previous.or(next) {
            Some(neighbour) => self.bus.read_mgm(neighbour, self.entry)?,
            None => self.bus.entry_mut(self.entry).clear(),
        }
        if self.previous.is_some() {
            self.bus.entry_mut(self.entry).set_next(next);
        }
        self.commit(self.previous.unwrap_or(self.index))?;
        if let Some(freed) = self.previous.map(|_| self.index).or(next) {
            self.allocator.give_back(freed);
        }
        Ok(())
    }
}

impl Driver for Hardened {
    fn init(&mut self, bus: &mut Bus) -> Result<(), Errno> {
        self.allocator.reset(bus.geometry());
        Ok(())
    }

    fn attach(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, _: Lid) -> Result<(), Errno> {
        self.edit(bus, group, |edit| edit.add(qpn, group))
    }

    fn detach(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, _: Lid) -> Result<(), Errno> {
        self.edit(bus, group, |edit| edit.remove(qpn, group))
    }

    fn memory(&mut self) -> Option<&mut dyn Memory> {
        Some(self)
    }
}
