//! A driver's way to the card: mailboxes, the three table commands, and the kernel log.

use std::fmt::{Display, Write};
use std::panic::Location;

use mgm_hw_model::layout::{Command, Entry, EntryMut, InitHca, Opcode};
use mgm_hw_model::{Card, Entries, Fault, FrameClass, Geometry, Index, Key, Model, Protocol};
use zerocopy::IntoBytes;

use super::caller::{Caller, Purpose};
use super::cards::{Cards, larger_than};
use super::command::{CommandError, TableCommand, post};
use super::faults::{Activity, Effect, FaultPlan};
use super::machine::CardId;
use super::mailboxes::{Mailbox, Mailboxes, POISON};
use crate::report::rules::conduct;
use crate::report::{Finding, Findings, Origin, Rule};
use crate::text::Errno;

/// How long Linux waits for a table command.
const TIMEOUT_MICROSECONDS: u64 = 60_000_000;
/// How many refused commands a stopped Rust driver may try before the host unwinds it.
const COMMANDS_AFTER_STOP: u32 = 1000;

/// Everything that a driver can reach. Each command goes through the card's command register.
#[derive(Debug)]
pub struct Bus {
    /// The card that commands go to.
    pub(crate) card: Card,
    pub(crate) cards: Cards,
    mailboxes: Mailboxes,
    pub(crate) caller: Caller,
    pub(crate) faults: FaultPlan,
    pub(crate) findings: Findings,
    /// Whether commands are journalled and mailboxes poisoned, as the judge needs.
    pub(crate) watched: bool,
    /// The virtual time that failed commands have taken since reset.
    pub(crate) microseconds_lost: u64,
    /// Once the driver is stopped, how many more commands it has tried.
    stopped: Option<u32>,
    /// Why it was last stopped. Unlike `findings`, this has an allowed rule too.
    last_stop: Option<Box<Finding>>,
}

/// What of a [`Bus`] outlasts a call.
pub struct SavedBus {
    card: Card,
    cards: Cards,
    mailboxes_taken: u64,
    faults_digest: u64,
    microseconds_lost: u64,
    is_debugging: bool,
}

impl Bus {
    /// The shape of the table.
    #[inline]
    pub fn geometry(&self) -> Geometry {
        self.card.table().geometry()
    }

    /// Which card this is.
    pub fn model(&self) -> Model {
        self.card.model()
    }

    /// Takes a mailbox. As in the kernel, it is not cleared, and allocation can fail.
    #[inline(always)]
    #[track_caller]
    pub fn alloc_mailbox(&mut self) -> Result<Mailbox, Errno> {
        if self.allocation_fails(Location::caller().into()) {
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

    /// A mailbox read as a table entry, in the format of the card's family.
    #[inline]
    pub fn entry(&self, mailbox: &Mailbox) -> Entry<'_> {
        Entry::of(self.geometry().family(), self.mailbox(mailbox))
            .expect("every legal entry size holds a header")
    }

    /// A mailbox edited as a table entry.
    #[inline]
    pub fn entry_mut(&mut self, mailbox: &Mailbox) -> EntryMut<'_> {
        EntryMut::of(self.geometry().family(), self.mailbox_mut(mailbox))
            .expect("every legal entry size holds a header")
    }

    /// MGID_HASH: puts a GID, or another key's GID field, at the start of the mailbox, and asks for
    /// its bucket under the hash function of its protocol.
    #[inline(always)]
    #[track_caller]
    pub fn mgid_hash(
        &mut self,
        key: impl Into<Key>,
        mailbox: &Mailbox,
    ) -> Result<Index, CommandError> {
        let key = key.into();
        self.mailbox_mut(mailbox)[..16].copy_from_slice(&key.gid().to_bytes());
        let is_ethernet = key.protocol() == Protocol::Ethernet;
        let command = if is_ethernet { TableCommand::EthernetHash } else { TableCommand::Hash };
        Ok(Index::new(self.issue(command, mailbox, Location::caller())?.into()))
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

    /// WRITE_MGM to a default entry of a ConnectX. No command reads one back.
    #[track_caller]
    pub fn write_default(
        &mut self,
        class: FrameClass,
        mailbox: &Mailbox,
    ) -> Result<(), CommandError> {
        let command = TableCommand::WriteDefault(Command::default_write(class).in_modifier);
        self.issue(command, mailbox, Location::caller()).map(drop)
    }

    /// Adds a line to the kernel log. It is formatted only if the log is being kept.
    #[inline]
    pub fn log(&mut self, line: impl Display) {
        if let Some(log) = &mut self.caller.log {
            // Writing to a string cannot fail.
            let _ = writeln!(log, "{line}");
        }
    }

    /// The kernel's `BUG`: reports a finding and stops the driver, which should return at once.
    #[track_caller]
    pub fn bug(&mut self, what: impl Display) {
        let origin = Origin::from(Location::caller());
        self.stop_at(origin, &conduct::DRIVER_BUG, format_args!("BUG at {origin}: {what}"));
    }

    pub(crate) fn new(card: Card) -> Self {
        Self {
            card,
            cards: Cards::default(),
            mailboxes: Mailboxes::default(),
            caller: Caller::default(),
            faults: FaultPlan::default(),
            findings: Findings::default(),
            watched: true,
            microseconds_lost: 0,
            stopped: None,
            last_stop: None,
        }
    }

    /// Resets the card and gives it a table with INIT_HCA. The entries' format is the card's.
    pub(crate) fn bring_up(&mut self, geometry: Geometry) {
        self.card.reset();
        self.mailboxes.reclaim_all();
        self.faults.restart(0);
        self.microseconds_lost = 0;
        self.stopped = None;

        self.give_table(geometry);
        self.cards.start(&self.card);
        if self.cards.machine.has_second_card {
            let larger = larger_than(self.geometry());
            self.turn_to(CardId::Second);
            self.give_table(larger);
            self.turn_to(CardId::First);
        }
    }

    fn give_table(&mut self, geometry: Geometry) {
        let mailbox = self.mailboxes.take(Location::caller()).expect("all were just reclaimed");
        let parameters = InitHca::asking_for(geometry.with_family(self.model().family()));
        self.mailboxes.memory[mailbox.address()..][..size_of::<InitHca>()]
            .copy_from_slice(parameters.as_bytes());
        let mut command = Command::new(Opcode::INIT_HCA);
        command.in_param = mailbox.address() as u64;
        post(&mut self.card, &command, &mut self.mailboxes.memory, &mut ())
            .expect("a reset card takes any checked geometry");
        self.free_mailbox(mailbox);
    }

    pub(crate) fn save(&self) -> SavedBus {
        SavedBus {
            card: self.card.clone(),
            cards: self.cards.clone(),
            mailboxes_taken: self.mailboxes.taken,
            faults_digest: self.faults.digest(),
            microseconds_lost: self.microseconds_lost,
            is_debugging: self.caller.is_debugging,
        }
    }

    pub(crate) fn restore(&mut self, saved: &SavedBus) {
        self.card.clone_from(&saved.card);
        self.cards.clone_from(&saved.cards);
        self.mailboxes.taken = saved.mailboxes_taken;
        self.faults.restart(saved.faults_digest);
        self.findings.clear();
        self.microseconds_lost = saved.microseconds_lost;
        self.caller.is_debugging = saved.is_debugging;
        self.stopped = None;
    }

    /// Makes the commands from now on go to this card, and to its journal.
    #[inline]
    pub(crate) fn turn_to(&mut self, card: CardId) {
        self.cards.turn_to(card, &mut self.card, &mut self.caller.journal);
    }

    #[inline]
    pub(crate) fn begin(&mut self, purpose: Purpose) {
        self.cards.clear_other_journal();
        self.caller.begin(purpose, self.geometry());
        self.faults.begin_call();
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
            let finding = Finding::new(rule, message).at(origin);
            self.last_stop = Some(Box::new(finding.clone()));
            self.findings.push(finding);
            self.stopped = Some(0);
            self.caller.commands_left = 0;
        }
    }

    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.is_some()
    }

    pub(crate) fn stopped_for(&self) -> Option<&Finding> {
        self.last_stop.as_deref().filter(|_| self.is_stopped())
    }

    /// Counts one allocation of any kind, and says whether a fault strikes it.
    #[inline(always)]
    pub(crate) fn allocation_fails(&mut self, origin: Origin) -> bool {
        self.faults.attempt(Activity::Allocation, origin).is_some()
    }

    /// Whether a write of this call timed out, and faults then kept the driver from learning
    /// whether it landed.
    pub(crate) fn is_outcome_unknown(&self) -> bool {
        let (records, attempts) = (self.caller.journal.records(), self.faults.attempts());
        let record_of = |nth: u32| records.get(nth as usize - 1);
        // The entry whose content is in doubt, and whether the driver was kept from reading it.
        let mut doubt: Option<(Option<Index>, bool)> = None;
        for attempt in attempts {
            let command = (attempt.activity == Activity::Command).then(|| record_of(attempt.nth));
            match (&mut doubt, command.flatten()) {
                (Some((_, is_hindered)), None) => *is_hindered |= attempt.struck.is_some(),
                (Some((index, is_hindered)), Some(record))
                    if record.index == *index && record.opcode != Opcode::MGID_HASH =>
                {
                    *is_hindered |= !record.is_write();
                    doubt = doubt.filter(|_| attempt.struck.is_some());
                }
                (Some((_, true)), Some(_)) => {}
                (_, Some(record))
                    if record.is_write() && attempt.struck.is_some_and(Effect::is_timeout) =>
                {
                    doubt = Some((record.index, false));
                }
                _ => {}
            }
        }
        doubt.is_some_and(|(_, is_hindered)| is_hindered || self.faults.has_card_failed())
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
            self.stop_at(origin, &conduct::MEMORY_LEAK, message);
        }
    }

    /// Runs a command within the call's budget, and gives the low 16 bits of its immediate result.
    #[inline(always)]
    fn issue(
        &mut self,
        table_command: TableCommand,
        mailbox: &Mailbox,
        origin: &'static Location<'static>,
    ) -> Result<u16, CommandError> {
        if self.watched || self.faults.is_active() || self.caller.commands_left == 0 {
            return self.issue_out_of_line(table_command, mailbox, origin);
        }
        self.caller.commands_left -= 1;
        post(&mut self.card, &table_command.on(mailbox), &mut self.mailboxes.memory, &mut ())
    }

    /// Kept apart, so that an unjudged driver's code stays small.
    #[inline(never)]
    fn issue_out_of_line(
        &mut self,
        table_command: TableCommand,
        mailbox: &Mailbox,
        origin: &'static Location<'static>,
    ) -> Result<u16, CommandError> {
        self.issue_journalled(table_command, mailbox, origin.into())
    }

    /// As [`Bus::issue`], but always with the journal.
    #[inline(always)]
    pub(crate) fn issue_journalled(
        &mut self,
        table_command: TableCommand,
        mailbox: &Mailbox,
        origin: Origin,
    ) -> Result<u16, CommandError> {
        if !self.caller.spend() {
            return Err(self.refuse(origin));
        }
        if let Some(Effect::Command(fault)) = self.faults.attempt(Activity::Command, origin) {
            self.strike(fault);
        }
        let journal = &mut self.caller.journal;
        journal.origin = origin;
        post(&mut self.card, &table_command.on(mailbox), &mut self.mailboxes.memory, journal)
    }

    /// Makes the next command go wrong. Each failure takes longer than the last, so that a loop
    /// that retries until a deadline gets there.
    #[cold]
    fn strike(&mut self, fault: Fault) {
        self.card.arm_fault(1, fault);
        let failures = self.caller.count_failure();
        self.microseconds_lost += match fault {
            Fault::Fail => TIMEOUT_MICROSECONDS.min(1000 << (failures / 2).min(16)),
            _ => TIMEOUT_MICROSECONDS,
        };
    }

    #[cold]
    fn refuse(&mut self, origin: Origin) -> CommandError {
        let what = match self.caller.is_retrying_without_end() || self.faults.has_card_failed() {
            true => "retrying on a card that has failed",
            false => "issuing commands",
        };
        let message = format_args!("the call goes on {what}, at {origin}, and was stopped");
        self.stop_at(origin, &conduct::RUNAWAY_WALK, message);
        let tried = self.stopped.get_or_insert(0);
        *tried += 1;
        if *tried > COMMANDS_AFTER_STOP {
            // It ignores errors, and nothing else ends its loop. The host catches this.
            std::panic::resume_unwind(Box::new(()));
        }
        CommandError::Stopped
    }
}
