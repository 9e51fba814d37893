//! Watching commands without taking part.

use crate::fault::Fault;
use crate::ids::{Gid, Index};
use crate::layout::{Command, Status};
use crate::table::Table;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    pub(crate) status: Status,
    pub(crate) hashed: Option<(Gid, Index)>,
    pub(crate) fault: Option<Fault>,
}

impl Completion {
    /// The firmware's status. After a late fault the driver never sees it.
    pub fn status(&self) -> Status {
        self.status
    }

    /// For a successful MGID_HASH, the GID and its bucket.
    pub fn hashed(&self) -> Option<(Gid, Index)> {
        self.hashed
    }

    /// The injected fault that struck the command.
    pub fn fault(&self) -> Option<Fault> {
        self.fault
    }

    /// The result that goes into the register's output words.
    pub(crate) fn immediate(&self) -> Option<u64> {
        self.hashed.map(|(_, bucket)| bucket.get().into())
    }
}

/// Told of each command, with the table on either side of it. `()` ignores them all.
pub trait Observer {
    /// The command is about to run.
    fn before(&mut self, _command: &Command, _table: &Table) {}

    /// The command has had its effect.
    fn after(&mut self, _command: &Command, _completion: &Completion, _table: &Table) {}
}

impl Observer for () {}
