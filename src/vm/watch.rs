//! Judging a guest's table commands, and passing on what it does.

use std::fmt;
use std::sync::mpsc::SyncSender;
use std::time::{SystemTime, UNIX_EPOCH};

use mgm_hw_model::layout::{Command, Opcode, Status};
use mgm_hw_model::{BucketHash, Completion, Entries, Observer, PciObserver, Reception, Table};

use super::interrupts::Interrupts;
use super::{Event, TableCommand};
use crate::driver::Journal;
use crate::judge::Judge;
use crate::report::Findings;

/// No call writes this often, or goes on this long after its first write. A guest that never hashes
/// is judged at these bounds, which keeps the journal small.
const MAX_WRITES: usize = 64;
const MAX_COMMANDS: usize = 4096;

pub struct Watch {
    pub interrupts: Interrupts,
    pub findings: Findings,
    events: SyncSender<Event>,
    hash: BucketHash,
    journal: Journal,
    judge: Judge,
    commands: u64,
}

impl Watch {
    pub fn new(hash: BucketHash, findings: Findings, events: SyncSender<Event>) -> Self {
        let (interrupts, journal, judge) = Default::default();
        Self { interrupts, findings, events, hash, journal, judge, commands: 0 }
    }

    pub fn tell(&self, event: Event) {
        // The receiver goes only when the process is about to exit.
        let _ = self.events.send(event);
    }

    /// Applies the table rules to the commands since the last time.
    pub fn judge(&mut self, table: &Table) {
        self.judge.judge(table, &self.hash, &self.journal, None, &mut self.findings);
        self.journal.clear();
    }

    fn judge_aloud(&mut self, table: &Table) {
        let known = self.findings.as_slice().len();
        self.judge(table);
        for finding in &self.findings.as_slice()[known..] {
            self.tell(Event::Found(finding.clone()));
        }
    }

    fn journal_is_full(&self) -> bool {
        let (commands, writes) = (self.journal.records().len(), self.journal.written().len());
        writes >= MAX_WRITES || commands >= MAX_COMMANDS * if writes == 0 { 1 } else { 2 }
    }
}

impl Observer for Watch {
    /// The card sees commands, not calls. Every call starts with a hash, so the one before it is
    /// over by then, and the entry that Linux leaves empty for a moment is no finding.
    fn before(&mut self, command: &Command, table: &Table) {
        let is_between_calls =
            matches!(command.opcode, Opcode::MGID_HASH | Opcode::CLOSE_HCA | Opcode::INIT_HCA);
        if is_between_calls || self.journal_is_full() {
            self.judge_aloud(table);
        }
        self.journal.before(command, table);
    }

    fn after(&mut self, command: &Command, completion: &Completion, table: &Table) {
        self.journal.after(command, completion, table);
        let succeeded = completion.status() == Status::OK;
        if command.opcode == Opcode::INIT_HCA && succeeded {
            self.judge.adopt(table);
            self.tell(Event::Initialised(table.geometry()));
        }
        let last = self.journal.records().last();
        let Some(&record) = last.filter(|_| command.opcode.is_table_command()) else { return };
        let group = completion.hashed().map(|(group, _)| group);
        let index = record.index.filter(|_| succeeded && group.is_none());
        let entry = index.and_then(|index| table.entry(index)).map(|entry| entry.bytes().to_vec());
        self.commands += 1;
        self.tell(Event::Command(TableCommand { number: self.commands, record, group, entry }));
    }
}

impl PciObserver for Watch {
    fn msi_x(&mut self, vector: u16) {
        self.interrupts.signal_vector(vector);
    }

    fn sent(&mut self, wire: &[u8], reception: &Reception) {
        let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        self.tell(Event::Sent { time, wire: wire.to_vec(), reception: reception.clone() });
    }

    fn refused(&mut self, explanation: fmt::Arguments<'_>) {
        self.tell(Event::Refused(explanation.to_string()));
    }
}
