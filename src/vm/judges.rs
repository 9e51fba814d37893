//! Judging one guest's table commands, which come with no sign of where a call begins or ends.

use mgm_hw_model::layout::{Command, Opcode, Status};
use mgm_hw_model::{BucketHash, Completion, Entries, Index, Key, Observer, Table};

use super::events::TableCommand;
use crate::driver::Journal;
use crate::judge::{Chains, Judge, StackJudge};
use crate::report::{Finding, Findings};

/// No attach or detach writes this often, or goes on this long after its first write. A guest that
/// never hashes is judged at these bounds, which keeps the journal small.
const MAX_WRITES: usize = 64;
const MAX_COMMANDS: usize = 4096;

#[derive(Default)]
pub struct Judges {
    pub hash: BucketHash,
    journal: Journal,
    table_judge: Judge,
    stack_judge: StackJudge,
    commands: u64,
    /// The findings since INIT_HCA, so that a reloaded driver's are news again.
    recent: Findings,
    /// How many of those have been passed on.
    told: usize,
    earlier: Findings,
}

impl Judges {
    /// `findings` is empty, and knows which rules are allowed.
    pub fn new(hash: BucketHash, findings: Findings) -> Self {
        Self { hash, recent: findings.clone(), earlier: findings, ..Self::default() }
    }

    /// The findings since this was last asked.
    pub fn news(&mut self) -> Vec<Finding> {
        let all = self.recent.as_slice();
        all[std::mem::replace(&mut self.told, all.len())..].to_vec()
    }

    /// Every attach and detach starts with a hash, so the call before it is over by then, and the
    /// entry that Linux leaves empty for a moment is no finding.
    pub fn before(&mut self, command: &Command, table: &Table) {
        let index = Index::new(command.in_modifier);
        match command.opcode {
            Opcode::CLOSE_HCA | Opcode::INIT_HCA => self.with_stack(table, StackJudge::end),
            Opcode::MGID_HASH => self.with_stack(table, StackJudge::end_call),
            Opcode::WRITE_MGM => {
                self.with_stack(table, |it, chains, _| it.before_write(chains, index))
            }
            _ => {}
        }
        let is_between_calls =
            matches!(command.opcode, Opcode::MGID_HASH | Opcode::CLOSE_HCA | Opcode::INIT_HCA);
        if is_between_calls || self.journal_is_full() {
            self.judge_table(table);
        }
        self.journal.before(command, table);
    }

    /// Gives the command as it is to be shown, if it is for the table.
    pub fn after(
        &mut self,
        command: &Command,
        completion: &Completion,
        table: &Table,
    ) -> Option<TableCommand> {
        self.journal.after(command, completion, table);
        let succeeded = completion.status() == Status::OK;
        if command.opcode == Opcode::INIT_HCA && succeeded {
            self.table_judge.adopt(table);
            self.put_findings_aside();
        }
        let record =
            *self.journal.records().last().filter(|_| command.opcode.is_table_command())?;
        let group = completion.hashed().map(|(gid, _)| Key::new(gid, command.hashed_protocol()));
        self.commands += 1;
        let number = self.commands;
        self.with_stack(table, |it, chains, found| {
            it.after(chains, (number, &record), group, found)
        });

        let entry = match (record.default_entry, record.index) {
            _ if !succeeded || group.is_some() => None,
            (Some(class), _) => table.default_entry(class),
            (None, index) => index.and_then(|index| table.entry(index)),
        };
        let (family, bytes) = (table.geometry().family(), entry.map(|it| it.bytes().to_vec()));
        Some(TableCommand { number, record, group, family, bytes })
    }

    pub fn with_stack(
        &mut self,
        table: &Table,
        work: impl FnOnce(&mut StackJudge, Chains<'_>, &mut Findings),
    ) {
        work(&mut self.stack_judge, Chains { table, hash: &self.hash }, &mut self.recent);
    }

    /// Judges the last call, and gives all the findings.
    pub fn end(mut self, table: &Table) -> Findings {
        self.with_stack(table, StackJudge::end);
        self.judge_table(table);
        self.put_findings_aside();
        self.earlier
    }

    fn judge_table(&mut self, table: &Table) {
        self.table_judge.judge(table, &self.hash, &self.journal, None, &mut self.recent);
        self.journal.clear();
    }

    fn put_findings_aside(&mut self) {
        self.recent.as_slice().iter().for_each(|finding| self.earlier.push(finding.clone()));
        self.recent.clear();
        self.told = 0;
    }

    fn journal_is_full(&self) -> bool {
        let (commands, writes) = (self.journal.records().len(), self.journal.written().len());
        writes >= MAX_WRITES || commands >= MAX_COMMANDS * if writes == 0 { 1 } else { 2 }
    }
}
