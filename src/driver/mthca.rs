//! The reference driver. What it does to the card and the log is what Linux's mthca does, known
//! defects included; a differential test holds it to that.

use mgm_hw_model::layout::Slot;
use mgm_hw_model::{Gid, Index, Lid, Qpn};

use super::allocator::Allocator;
use super::bus::Bus;
use super::command::CommandError;
use super::interface::Driver;
use super::mailboxes::Mailbox;
use super::memory::Memory;
use super::request::Verb;
use crate::text::Errno;
use crate::text::wording::{Value, Wording, mthca as says};

/// The source lines in the 2006 trace.
const FOUND_LINE: Value<'_> = Value::Number(167);
const GID_LINE: Value<'_> = Value::Number(197);
const SLOT_LINE: Value<'_> = Value::Number(219);

/// A driver that issues the same commands, and gives the same errnos, log messages and table
/// bytes, as Linux's mthca.
#[derive(Clone, Debug, Default, Hash)]
pub struct Mthca {
    allocator: Allocator,
    traced: bool,
}

/// Where a walk ended. The mailbox holds the last entry that it read.
#[derive(Clone, Copy)]
enum Place {
    /// The head, which holds the group or is unused.
    Head(Index),
    /// The AMGM entry that holds the group.
    Overflow { previous: Index, index: Index },
    /// The end of a chain of other groups.
    After(Index),
}

impl Mthca {
    /// The same driver with the printks of the 2006 trace added.
    pub fn traced() -> Self {
        Self { traced: true, ..Self::default() }
    }

    #[inline(always)]
    fn trace<const N: usize>(
        &self,
        bus: &mut Bus,
        wording: Wording,
        values: impl FnOnce() -> [Value<'static>; N],
    ) {
        if self.traced {
            bus.log(wording.with(values()));
        }
    }

    /// Logs the call, and walks to its group with a second mailbox for the hash.
    #[inline(always)]
    fn locate(
        &self,
        bus: &mut Bus,
        verb: Verb,
        group: Gid,
        entry: &Mailbox,
    ) -> Result<Place, Errno> {
        let scratch = bus.alloc_mailbox()?;
        let bucket = bus.mgid_hash(group, &scratch);
        bus.free_mailbox(scratch);
        let bucket = bucket.map_err(failed(bus, says::HASH_FAILED))?;

        let mut place = Place::Head(bucket);
        while let Place::Head(index) | Place::Overflow { index, .. } = place {
            bus.read_mgm(index, entry).map_err(failed(bus, says::READ_FAILED))?;
            let read = bus.entry(entry);
            place = match (read.gid(), read.next()) {
                (Gid::ZERO, _) if index != bucket => {
                    return Err(refuse(bus, Errno::EINVAL, says::ZERO_GID_IN_AMGM, []));
                }
                (gid, _) if gid == group || gid == Gid::ZERO => break,
                (_, Some(next)) => Place::Overflow { previous: index, index: next },
                (_, None) => Place::After(index),
            };
        }
        self.trace(bus, says::TRACE_FOUND, || {
            let (previous, index) = match place {
                Place::Head(head) => (Value::Number(-1), head.into()),
                Place::Overflow { previous, index } => (previous.into(), index.into()),
                Place::After(tail) => (tail.into(), Value::Number(-1)),
            };
            [verb.name().into(), FOUND_LINE, bucket.into(), previous, index]
        });
        Ok(place)
    }

    #[inline(always)]
    fn add(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, entry: &Mailbox) -> Result<(), Errno> {
        match self.locate(bus, Verb::Attach, group, entry)? {
            Place::Head(index) | Place::Overflow { index, .. } => {
                self.write_member(bus, qpn, group, index, entry)
            }
            Place::After(tail) => {
                let Some(index) = self.allocator.take() else {
                    return Err(refuse(bus, Errno::ENOMEM, says::NO_AMGM_ENTRIES, []));
                };
                // Freed even if the link was written late, and so is in place.
                self.append(bus, qpn, group, [tail, index], entry)
                    .inspect_err(|_| self.allocator.give_back(index))
            }
        }
    }

    fn append(
        &self,
        bus: &mut Bus,
        qpn: Qpn,
        group: Gid,
        [tail, index]: [Index; 2],
        entry: &Mailbox,
    ) -> Result<(), Errno> {
        // The result is thrown away, but the command is issued and can fail.
        bus.read_mgm(index, entry).map_err(failed(bus, says::READ_FAILED))?;
        bus.entry_mut(entry).clear();
        self.write_member(bus, qpn, group, index, entry)?;
        bus.read_mgm(tail, entry).map_err(failed(bus, says::TAIL_READ_FAILED))?;
        bus.entry_mut(entry).set_next(Some(index));
        bus.write_mgm(tail, entry).map_err(failed(bus, says::WRITE_RETURNED))
    }

    /// Puts the QP in the mailbox's first invalid slot and writes the entry, all else as it was.
    #[inline(always)]
    fn write_member(
        &self,
        bus: &mut Bus,
        qpn: Qpn,
        group: Gid,
        index: Index,
        entry: &Mailbox,
    ) -> Result<(), Errno> {
        bus.entry_mut(entry).set_gid(group);
        self.trace(bus, says::TRACE_GID, || ["attach".into(), GID_LINE, group.into()]);

        let wanted = Slot::holding(qpn);
        let usable = |&(_, slot): &(usize, Slot)| slot == wanted || slot.member().is_none();
        let found = bus.entry(entry).slots().enumerate().find(usable);
        match found {
            None => Err(refuse(bus, Errno::ENOMEM, says::GROUP_FULL, [index.into()])),
            Some((_, slot)) if slot == wanted => {
                say(bus, says::ALREADY_MEMBER, [qpn.into()]);
                Ok(())
            }
            Some((position, _)) => {
                bus.entry_mut(entry).set_slot(position, wanted);
                self.trace_slot(bus, Verb::Attach, position, wanted);
                let written = bus.write_mgm(index, entry).map_err(failed(bus, says::WRITE_FAILED));
                written.or(Err(Errno::EINVAL))
            }
        }
    }

    #[inline(always)]
    fn remove(
        &mut self,
        bus: &mut Bus,
        qpn: Qpn,
        group: Gid,
        entry: &Mailbox,
    ) -> Result<(), Errno> {
        let place = self.locate(bus, Verb::Detach, group, entry)?;
        let (Place::Head(index) | Place::Overflow { index, .. }) = place else {
            return Err(refuse(bus, Errno::EINVAL, says::GROUP_NOT_FOUND, [group.into()]));
        };

        let (mut own, mut last) = (None, (0, Slot::EMPTY));
        for slot in bus.entry(entry).slots().take_while(|slot| slot.member().is_some()).enumerate()
        {
            last = slot;
            if slot.1 == Slot::holding(qpn) {
                own = Some(slot.0);
            }
        }
        let Some(own) = own else {
            return Err(refuse(bus, Errno::EINVAL, says::QP_NOT_FOUND, [qpn.into()]));
        };
        let filler = if own == last.0 { Slot::EMPTY } else { last.1 };
        let mut edited = bus.entry_mut(entry);
        edited.set_slot(last.0, Slot::EMPTY);
        edited.set_slot(own, filler);
        self.trace_slot(bus, Verb::Detach, own, filler);
        bus.write_mgm(index, entry).map_err(failed(bus, says::WRITE_RETURNED))?;

        if last.0 == 0 { self.remove_entry(bus, place, index, entry) } else { Ok(()) }
    }

    /// Takes the emptied entry in the mailbox out of its chain. A freed entry keeps its bytes.
    #[inline(always)]
    fn remove_entry(
        &mut self,
        bus: &mut Bus,
        place: Place,
        index: Index,
        entry: &Mailbox,
    ) -> Result<(), Errno> {
        let next = bus.entry(entry).next();
        let (rewritten, freed) = match (place, next) {
            (Place::Overflow { previous, .. }, _) => {
                bus.read_mgm(previous, entry).map_err(failed(bus, says::READ_RETURNED))?;
                bus.entry_mut(entry).set_next(next);
                (previous, Some(index))
            }
            (_, Some(successor)) => {
                bus.read_mgm(successor, entry).map_err(failed(bus, says::READ_RETURNED))?;
                (index, Some(successor))
            }
            (_, None) => {
                bus.entry_mut(entry).set_gid(Gid::ZERO);
                (index, None)
            }
        };
        bus.write_mgm(rewritten, entry).map_err(failed(bus, says::WRITE_RETURNED))?;
        match freed {
            Some(head) if bus.geometry().is_head(head) => {
                bus.bug(format_args!(
                    "head {head} was linked as an AMGM entry, and is being freed"
                ));
            }
            Some(freed) => self.allocator.give_back(freed),
            None => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn trace_call(&self, bus: &mut Bus, verb: Verb, qpn: Qpn, group: Gid, lid: Lid) {
        let values = || [verb.name().into(), qpn.into(), group.into(), lid.into()];
        self.trace(bus, says::TRACE_CALL, values);
    }

    #[inline(always)]
    fn trace_slot(&self, bus: &mut Bus, verb: Verb, position: usize, slot: Slot) {
        let (position, word) = (position as i64, i64::from(slot.word()));
        let values = || [verb.name().into(), SLOT_LINE, position.into(), word.into()];
        self.trace(bus, says::TRACE_SLOT, values);
    }
}

impl Driver for Mthca {
    fn init(&mut self, bus: &mut Bus) -> Result<(), Errno> {
        let table = bus.geometry();
        self.allocator.reset(table);
        let sizes = [table.entries(), table.heads(), table.entry_size() as u32];
        self.trace(bus, says::TRACE_TABLE, || sizes.map(|size| Value::Number(size.into())));
        Ok(())
    }

    fn attach(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, lid: Lid) -> Result<(), Errno> {
        self.trace_call(bus, Verb::Attach, qpn, group, lid);
        let entry = bus.alloc_mailbox()?;
        let result = self.add(bus, qpn, group, &entry);
        bus.free_mailbox(entry);
        result
    }

    fn detach(&mut self, bus: &mut Bus, qpn: Qpn, group: Gid, lid: Lid) -> Result<(), Errno> {
        self.trace_call(bus, Verb::Detach, qpn, group, lid);
        let entry = bus.alloc_mailbox()?;
        let result = self.remove(bus, qpn, group, &entry);
        bus.free_mailbox(entry);
        result
    }

    fn memory(&mut self) -> Option<&mut dyn Memory> {
        Some(self)
    }
}

#[cold]
fn say<const N: usize>(bus: &mut Bus, wording: Wording, values: [Value<'_>; N]) {
    bus.log(format_args!("{}{}", says::PREFIX, wording.with(values)));
}

fn refuse<const N: usize>(
    bus: &mut Bus,
    errno: Errno,
    wording: Wording,
    values: [Value<'_>; N],
) -> Errno {
    say(bus, wording, values);
    errno
}

/// Turns a command's failure into its errno and its log line. Linux would never get as far as a
/// line for a walk that the host has stopped.
fn failed(bus: &mut Bus, wording: Wording) -> impl FnOnce(CommandError) -> Errno {
    move |error| match error {
        CommandError::Stopped => error.into(),
        _ => refuse(bus, error.into(), wording, [Errno::from(error).into()]),
    }
}
