//! A driver's way to the card: mailboxes, the three table commands, and the kernel log.

use std::fmt::{Display, Write};
use std::hash::BuildHasher;
use std::panic::Location;

use mgm_hw_model::layout::{Command, CommandRegister, Entry, EntryMut, InitHca, Opcode, Status};
use mgm_hw_model::{Card, Entries, Fault, Geometry, Gid, Index, Observer};
use rustc_hash::FxBuildHasher;
use zerocopy::IntoBytes;

use super::mailboxes::Mailboxes;
use super::{Journal, Mailbox, Origin, POISON};
use crate::report::rules::conduct;
use crate::report::{Finding, Findings, Rule};
use crate::text::Errno;

const MAX_WRITES_PER_CALL: usize = 1024;
/// How many refused commands a stopped Rust driver may try before the host unwinds it.
const COMMANDS_AFTER_STOP: u32 = 1000;

/// Why a command gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// The firmware completed it with this status, and it had no effect.
    #[error("firmware status {0}")]
    Status(Status),
    /// It did not complete in time. It may have taken effect.
    #[error("the command timed out")]
    Timeout,
    /// The host has stopped the driver, which should return at once.
    #[error("the host has stopped the driver")]
    Stopped,
}

/// As mthca maps them.
impl From<CommandError> for Errno {
    fn from(error: CommandError) -> Self {
        match error {
            CommandError::Status(status) => Self::from_status(status),
            CommandError::Timeout | CommandError::Stopped => Self::EBUSY,
        }
    }
}

/// One of the three commands.
#[derive(Clone, Copy, Debug)]
pub enum TableCommand {
    Hash,
    Read(Index),
    Write(Index),
}

impl TableCommand {
    #[inline(always)]
    fn on(self, mailbox: &Mailbox) -> Command {
        let address = mailbox.address() as u64;
        let (opcode, index, input, output) = match self {
            Self::Hash => (Opcode::MGID_HASH, 0, address, 0),
            Self::Read(index) => (Opcode::READ_MGM, index.get(), 0, address),
            Self::Write(index) => (Opcode::WRITE_MGM, index.get(), address, 0),
        };
        let mut command = Command::new(opcode);
        (command.in_modifier, command.in_param, command.out_param) = (index, input, output);
        command
    }
}

/// Everything that a driver can reach. Each command goes through the card's command register.
#[derive(Debug)]
pub struct Bus {
    pub(crate) card: Card,
    /// The current call's commands. It is kept, and mailboxes are poisoned, only while `watched`.
    pub(crate) journal: Journal,
    pub(crate) watched: bool,
    /// The current call's log lines, if anyone wants them.
    pub(crate) log: Option<String>,
    pub(crate) findings: Findings,
    /// Allocations that are to fail, each as the number still to pass it.
    pub(crate) allocation_faults: Vec<u32>,
    /// Whether an allocation of the current call was made to fail.
    pub(crate) allocation_failed: bool,
    /// A digest of the faults armed since reset, which tells apart runs with the same calls.
    pub(crate) faults_armed: u64,
    mailboxes: Mailboxes,
    commands_left: u32,
    /// Once the driver is stopped, how many more commands it has tried.
    stopped: Option<u32>,
}

impl Bus {
    /// The shape of the table.
    #[inline]
    pub fn geometry(&self) -> Geometry {
        self.card.table().geometry()
    }

    /// Takes a mailbox. As in the kernel, it is not cleared, and allocation can fail.
    #[inline(always)]
    #[track_caller]
    pub fn alloc_mailbox(&mut self) -> Result<Mailbox, Errno> {
        if self.allocation_fails() {
            return Err(Errno::ENOMEM);
        }
        let mailbox = self.take_mailbox()?;
        if self.watched {
            self.mailbox_mut(&mailbox).fill(POISON);
        }
        Ok(mailbox)
    }

    /// Gives a mailbox back.
    #[inline]
    pub fn free_mailbox(&mut self, mailbox: Mailbox) {
        self.mailboxes.give_back(mailbox);
    }

    /// A mailbox's bytes, as many as an entry has.
    #[inline]
    pub fn mailbox(&self, mailbox: &Mailbox) -> &[u8] {
        &self.mailboxes.memory[mailbox.address()..][..self.geometry().entry_size()]
    }

    /// A mailbox's bytes, for writing.
    #[inline]
    pub fn mailbox_mut(&mut self, mailbox: &Mailbox) -> &mut [u8] {
        let size = self.geometry().entry_size();
        &mut self.mailboxes.memory[mailbox.address()..][..size]
    }

    /// A mailbox read as a table entry.
    #[inline]
    pub fn entry(&self, mailbox: &Mailbox) -> Entry<'_> {
        Entry::new(self.mailbox(mailbox)).expect("every legal entry size holds a header")
    }

    /// A mailbox edited as a table entry.
    #[inline]
    pub fn entry_mut(&mut self, mailbox: &Mailbox) -> EntryMut<'_> {
        EntryMut::new(self.mailbox_mut(mailbox)).expect("every legal entry size holds a header")
    }

    /// MGID_HASH: puts the GID at the start of the mailbox, and asks for its bucket.
    #[inline(always)]
    #[track_caller]
    pub fn mgid_hash(&mut self, group: Gid, mailbox: &Mailbox) -> Result<Index, CommandError> {
        self.mailbox_mut(mailbox)[..16].copy_from_slice(&group.to_bytes());
        let result = self.issue(TableCommand::Hash, mailbox, Location::caller())?;
        Ok(Index::new(result.into()))
    }

    /// READ_MGM: copies an entry into the mailbox.
    #[inline(always)]
    #[track_caller]
    pub fn read_mgm(&mut self, index: Index, mailbox: &Mailbox) -> Result<(), CommandError> {
        self.issue(TableCommand::Read(index), mailbox, Location::caller()).map(drop)
    }

    /// WRITE_MGM: copies the mailbox into an entry.
    #[inline(always)]
    #[track_caller]
    pub fn write_mgm(&mut self, index: Index, mailbox: &Mailbox) -> Result<(), CommandError> {
        self.issue(TableCommand::Write(index), mailbox, Location::caller()).map(drop)
    }

    /// Adds a line to the kernel log. It is formatted only if the log is being kept.
    #[inline]
    pub fn log(&mut self, line: impl Display) {
        if let Some(log) = &mut self.log {
            // Writing to a string cannot fail.
            let _ = writeln!(log, "{line}");
        }
    }

    /// The kernel's `BUG`: reports a finding and stops the driver, which should return at once.
    #[track_caller]
    pub fn bug(&mut self, what: impl Display) {
        self.stop(
            &conduct::DRIVER_BUG,
            format_args!("BUG at {}: {what}", Origin::from(Location::caller())),
        );
    }

    pub(crate) fn new(card: Card) -> Self {
        Self {
            card,
            journal: Journal::default(),
            watched: true,
            log: None,
            findings: Findings::default(),
            allocation_faults: Vec::new(),
            allocation_failed: false,
            faults_armed: 0,
            mailboxes: Mailboxes::default(),
            commands_left: 0,
            stopped: None,
        }
    }

    /// Resets the card and gives it a table with INIT_HCA.
    pub(crate) fn bring_up(&mut self, geometry: Geometry) {
        self.card.reset();
        self.mailboxes.reclaim_all();
        self.allocation_faults.clear();
        self.faults_armed = 0;
        self.stopped = None;

        let mailbox = self.mailboxes.take(Location::caller()).expect("all were just reclaimed");
        let parameters = InitHca::asking_for(geometry);
        self.mailboxes.memory[mailbox.address()..][..size_of::<InitHca>()]
            .copy_from_slice(parameters.as_bytes());
        let mut command = Command::new(Opcode::INIT_HCA);
        command.in_param = mailbox.address() as u64;
        post(&mut self.card, &command, &mut self.mailboxes.memory, &mut ())
            .expect("a reset card takes any checked geometry");
        self.free_mailbox(mailbox);
    }

    /// Starts a call with an empty journal and log, and a full budget.
    #[inline]
    pub(crate) fn begin_call(&mut self) {
        self.journal.clear();
        if let Some(log) = &mut self.log {
            log.clear();
        }
        self.allocation_failed = false;
        self.commands_left = 4 * self.geometry().entries() + 256;
    }

    /// Reports a finding after which the driver is not called again.
    #[cold]
    pub(crate) fn stop(&mut self, rule: &'static Rule, message: impl Display) {
        self.stop_at(None, rule, message);
    }

    /// As [`Bus::stop`], naming the line of the driver that is at fault.
    #[cold]
    pub(crate) fn stop_at(
        &mut self,
        origin: impl Into<Option<Origin>>,
        rule: &'static Rule,
        message: impl Display,
    ) {
        if self.stopped.is_none() {
            self.findings.push(Finding::new(rule, message).at(origin));
            self.stopped = Some(0);
            self.commands_left = 0;
        }
    }

    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.is_some()
    }

    /// Aims a fault at the `nth` command from now or, without one, at the `nth` allocation.
    pub(crate) fn arm(&mut self, nth: u32, fault: Option<Fault>) {
        self.faults_armed = FxBuildHasher.hash_one((self.faults_armed, nth, fault));
        match fault {
            Some(fault) => self.card.arm_fault(nth, fault),
            None => self.allocation_faults.push(nth),
        }
    }

    /// Counts one allocation of any kind, and says whether a fault strikes it.
    #[inline(always)]
    pub(crate) fn allocation_fails(&mut self) -> bool {
        !self.allocation_faults.is_empty() && self.count_down_allocation_faults()
    }

    #[cold]
    fn count_down_allocation_faults(&mut self) -> bool {
        let armed = self.allocation_faults.len();
        self.allocation_faults.retain_mut(|remaining| {
            *remaining = remaining.saturating_sub(1);
            *remaining > 0
        });
        let struck = self.allocation_faults.len() < armed;
        self.allocation_failed |= struck;
        struck
    }

    /// Takes a mailbox that no fault can strike.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn take_mailbox(&mut self) -> Result<Mailbox, Errno> {
        self.mailboxes.take(Location::caller()).ok_or_else(|| {
            self.report_leaked_mailbox();
            Errno::ENOMEM
        })
    }

    #[cold]
    pub(crate) fn report_leaked_mailbox(&mut self) {
        if let Some(origin) = self.mailboxes.first_outstanding() {
            let message = format_args!("a mailbox allocated at {origin} is never freed");
            self.stop(&conduct::MEMORY_LEAK, message);
        }
    }

    /// Runs a command within the call's budget, and gives the low 16 bits of its immediate result.
    #[inline(always)]
    fn issue(
        &mut self,
        table_command: TableCommand,
        mailbox: &Mailbox,
        origin: impl Into<Origin>,
    ) -> Result<u16, CommandError> {
        if self.watched || self.commands_left == 0 {
            return self.issue_out_of_line(table_command, mailbox, origin.into());
        }
        self.commands_left -= 1;
        post(&mut self.card, &table_command.on(mailbox), &mut self.mailboxes.memory, &mut ())
    }

    /// Kept apart, so that an unjudged driver's code stays small.
    #[inline(never)]
    fn issue_out_of_line(
        &mut self,
        table_command: TableCommand,
        mailbox: &Mailbox,
        origin: Origin,
    ) -> Result<u16, CommandError> {
        self.issue_journalled(table_command, mailbox, origin)
    }

    /// As [`Bus::issue`], but always with the journal.
    #[inline(always)]
    pub(crate) fn issue_journalled(
        &mut self,
        table_command: TableCommand,
        mailbox: &Mailbox,
        origin: Origin,
    ) -> Result<u16, CommandError> {
        if self.commands_left == 0 || self.journal.written().len() == MAX_WRITES_PER_CALL {
            return Err(self.refuse(origin));
        }
        self.commands_left -= 1;
        self.journal.origin = origin;
        let command = table_command.on(mailbox);
        post(&mut self.card, &command, &mut self.mailboxes.memory, &mut self.journal)
    }

    #[cold]
    fn refuse(&mut self, origin: Origin) -> CommandError {
        let message =
            format_args!("the call goes on issuing commands, at {origin}, and was stopped");
        self.stop(&conduct::RUNAWAY_WALK, message);
        let tried = self.stopped.get_or_insert(0);
        *tried += 1;
        if *tried > COMMANDS_AFTER_STOP {
            // It ignores errors, and nothing else ends its loop. The host catches this.
            std::panic::resume_unwind(Box::new(()));
        }
        CommandError::Stopped
    }
}

/// Writes the register word by word, the go bit last, and polls it once.
#[inline(always)]
fn post(
    card: &mut Card,
    command: &Command,
    memory: &mut Vec<u8>,
    observer: &mut impl Observer,
) -> Result<u16, CommandError> {
    let words = CommandRegister::posting(command);
    // Spelled out, since a loop is not unrolled and then costs a fifth of the whole call.
    macro_rules! write_words {
        ($($offset:expr),*) => {
            $(card.write_register($offset, words.word($offset).unwrap_or(0), memory, observer);)*
        };
    }
    write_words!(0x00, 0x04, 0x08, 0x0c, 0x10, 0x14, CommandRegister::CONTROL);

    let register = card.register();
    if register.go() {
        card.complete_late_command();
        return Err(CommandError::Timeout);
    }
    match register.status() {
        Status::OK => Ok(register.command().out_param as u16),
        status => Err(CommandError::Status(status)),
    }
}
