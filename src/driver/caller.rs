//! What belongs to the call that is running: its journal, its log and its budget.

use mgm_hw_model::Geometry;

use super::journal::Journal;

/// Each write costs the judge a look at the table, so writes have a budget of their own.
const MAX_WRITES: usize = 1024;
/// Commands that were made to fail have their own too, so that a bounded retry is no runaway.
const MAX_FAILED_COMMANDS: u32 = 16_384;

/// Why the driver was entered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Call,
    /// Two calls, or a change of promiscuous mode, which may rewrite every entry and undo that.
    ManyEntries,
    /// Init or cleanup, which may well write the whole table.
    Housekeeping,
}

#[derive(Debug, Default)]
pub struct Caller {
    pub journal: Journal,
    /// The call's log lines, if anyone wants them.
    pub log: Option<String>,
    /// Whether the driver is to run its debugging code, even if nobody wants its lines.
    pub is_debugging: bool,
    pub purpose: Purpose,
    pub(super) commands_left: u32,
    max_writes: usize,
    failed_commands: u32,
}

impl Caller {
    /// Starts with an empty journal and log, and a full budget.
    #[inline]
    pub(super) fn begin(&mut self, purpose: Purpose, geometry: Geometry) {
        self.journal.clear();
        if let Some(log) = &mut self.log {
            log.clear();
        }
        self.purpose = purpose;
        self.commands_left = 4 * geometry.entries() + 256;
        self.max_writes = MAX_WRITES;
        if purpose == Purpose::ManyEntries {
            self.commands_left *= 4;
            self.max_writes += 4 * geometry.entries() as usize;
        }
        self.failed_commands = 0;
    }

    /// Takes one command from the budget, if it has one left.
    #[inline(always)]
    pub(super) fn spend(&mut self) -> bool {
        if self.commands_left == 0 || self.journal.written().len() == self.max_writes {
            if self.commands_left == 0 || self.purpose != Purpose::Housekeeping {
                return false;
            }
            self.journal.forget_writes();
        }
        self.commands_left -= 1;
        true
    }

    /// Moves the last command to the budget of failed ones, and gives how many have failed.
    pub(super) fn count_failure(&mut self) -> u32 {
        self.failed_commands += 1;
        self.commands_left += u32::from(self.failed_commands < MAX_FAILED_COMMANDS);
        self.failed_commands
    }

    pub(super) fn is_retrying_without_end(&self) -> bool {
        self.failed_commands >= MAX_FAILED_COMMANDS
    }
}
