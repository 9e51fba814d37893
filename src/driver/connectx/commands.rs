//! Reading chains, and writing with a known result.

use mgm_hw_model::{FrameClass, Index, Key};

use crate::driver::bus::Bus;
use crate::driver::command::CommandError;
use crate::driver::mailboxes::Mailbox;
use crate::text::Errno;

/// How often the driver tries what it must not leave undone.
pub const TRIES: usize = 16;

/// Where a search for a key ended. The mailbox holds that entry.
#[derive(Clone, Copy)]
pub enum Place {
    Found {
        index: Index,
        previous: Option<Index>,
    },
    UnusedHead,
    /// The last entry of a chain of other groups.
    After(Index),
}

#[inline(always)]
pub fn find(bus: &mut Bus, bucket: Index, key: Key, mailbox: &Mailbox) -> Result<Place, Errno> {
    let (mut previous, mut index) = (None, bucket);
    loop {
        bus.read_mgm(index, mailbox)?;
        let entry = bus.entry(mailbox);
        match entry.next() {
            _ if entry.is_unused() => return Ok(Place::UnusedHead),
            _ if entry.has_key(key) => return Ok(Place::Found { index, previous }),
            Some(next) => (previous, index) = (Some(index), next),
            None => return Ok(Place::After(index)),
        }
    }
}

/// Reads each entry of a chain into the mailbox, and calls `visit` with its index.
pub fn for_each_entry(
    bus: &mut Bus,
    bucket: Index,
    mailbox: &Mailbox,
    mut visit: impl FnMut(&mut Bus, Index) -> Result<(), Errno>,
) -> Result<(), Errno> {
    let mut next = Some(bucket);
    while let Some(index) = next {
        bus.read_mgm(index, mailbox)?;
        next = bus.entry(mailbox).next();
        visit(bus, index)?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub enum Target {
    Entry(Index),
    Default(FrameClass),
}

#[derive(Clone, Copy)]
pub enum WriteError {
    NotWritten(Errno),
    /// It timed out, and so may have landed.
    Unconfirmed,
}

impl From<WriteError> for Errno {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::NotWritten(errno) => errno,
            WriteError::Unconfirmed => CommandError::Timeout.into(),
        }
    }
}

/// Writes the mailbox. After a timeout it writes again, since twice does no harm and a default
/// entry cannot be read back.
#[inline(always)]
pub fn write(bus: &mut Bus, target: Target, mailbox: &Mailbox) -> Result<(), WriteError> {
    match write_once(bus, target, mailbox) {
        Err(CommandError::Timeout) => write_again(bus, target, mailbox),
        result => result.map_err(|error| WriteError::NotWritten(error.into())),
    }
}

#[cold]
fn write_again(bus: &mut Bus, target: Target, mailbox: &Mailbox) -> Result<(), WriteError> {
    let is_written = (0..TRIES).any(|_| write_once(bus, target, mailbox).is_ok());
    is_written.then_some(()).ok_or(WriteError::Unconfirmed)
}

#[inline(always)]
fn write_once(bus: &mut Bus, target: Target, mailbox: &Mailbox) -> Result<(), CommandError> {
    match target {
        Target::Entry(index) => bus.write_mgm(index, mailbox),
        Target::Default(class) => bus.write_default(class, mailbox),
    }
}
