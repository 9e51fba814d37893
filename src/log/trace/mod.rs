//! Replaying a trace that gives each table command with its bytes, from any driver.

mod entries;
mod referee;

use mgm_hw_model::layout::{Entry, Opcode};
use mgm_hw_model::{Entries, Fault, Geometry, Gid, Index, Table};
use rustc_hash::{FxHashMap, FxHashSet};

use self::entries::Standing;
use self::referee::Referee;
use super::Line;
use super::card::Bench;
use super::event::{Event, EventId, Kind};
use super::incident::Cause;
use super::message::{Failure, Record};
use super::notebook::{Diagnosis, Layer};
use super::printk::Known;
use super::script::{Mishap, Take};
use super::snapshot::{Draft, Snapshot, TableGroup, is_unseen};
use crate::driver::{Call, Limits, Verb};
use crate::judge::Outcome;
use crate::report::rules::log as rules;
use crate::report::{Severity, chain_heads};
use crate::text::Errno;

/// More calls than this cannot be waiting for one mutex: their ends were lost.
const MAX_OPEN_CALLS: usize = 256;

#[derive(Debug)]
pub struct TraceModel {
    /// The table after every command so far.
    table: Table,
    standings: FxHashMap<Index, Standing>,
    /// The line since which every change to the table has been seen.
    reset: Option<Line>,
    referee: Referee,
    open: Vec<OpenCall>,
    partial: Option<Partial>,
    /// The result of the last MGID_HASH.
    bucket: Option<Index>,
    /// Since the last judgement: its first line, its commands, and the first one that failed.
    since: Option<Line>,
    commands: u32,
    mishap: Option<Mishap>,
    /// Whether too little is known to judge those commands, or one of them may not have run.
    is_blind: bool,
    is_unsure: bool,
    /// Whether lines are being skipped until the next call.
    is_adrift: bool,
}

#[derive(Debug)]
struct OpenCall {
    call: Call,
    line: Line,
    task: Option<u64>,
    event: EventId,
    /// Whether another call was open at the same time, so that the commands could be either's.
    overlaps: bool,
}

/// A read or a write whose bytes are still coming.
#[derive(Debug)]
struct Partial {
    opcode: Opcode,
    index: Index,
    line: Line,
    length: usize,
    data: Vec<u8>,
    is_unsure: bool,
}

/// A failure that the incident log should hear of.
pub enum Failed {
    Command(Opcode, Failure),
    Call(Call, EventId, Errno, Option<Cause>),
}

impl TraceModel {
    pub fn new(geometry: Geometry, reset: Option<Line>) -> Self {
        Self {
            table: Table::new(geometry),
            standings: FxHashMap::default(),
            reset,
            referee: Referee::new(geometry),
            open: Vec::new(),
            partial: None,
            bucket: None,
            since: None,
            commands: 0,
            mishap: None,
            is_blind: false,
            is_unsure: false,
            is_adrift: reset.is_none(),
        }
    }

    pub fn geometry(&self) -> Geometry {
        self.table.geometry()
    }

    /// The call that a stock message belongs to. The oldest has the mutex.
    pub fn open_call(&self) -> Option<(Call, EventId)> {
        self.open.first().map(|open| (open.call, open.event))
    }

    /// Whether a task is in a call to this card.
    pub fn is_serving(&self, task: Option<u64>) -> bool {
        self.open.iter().any(|open| open.task == task)
    }

    /// Lines were lost, so nothing is known any more.
    pub fn forget(&mut self) {
        *self = Self::new(self.geometry(), None);
    }

    fn notice_loss(&mut self, line: Line, bench: &mut Bench<'_>) {
        if !self.is_adrift {
            let message = "lines of the trace are missing, so the table is unknown from here";
            bench.book.note(Diagnosis::new(&rules::LINES_LOST, Layer::Log, line, message));
            self.forget();
        }
    }

    pub fn hear(
        &mut self,
        record: Record,
        line: Line,
        task: Option<u64>,
        bench: &mut Bench<'_>,
    ) -> Option<Failed> {
        let is_command = !matches!(record, Record::Call(..) | Record::Return(..));
        if is_command && self.partial.is_some() != matches!(record, Record::More { .. }) {
            self.notice_loss(line, bench);
        }
        match record {
            Record::Call(call, _) => self.begin(call, line, task, bench),
            Record::Return(verb, subject, result) => {
                let is_it = |open: &OpenCall| {
                    let OpenCall { call, .. } = open;
                    (call.verb, open.task) == (verb, task)
                        && subject.is_none_or(|it| it == (call.qpn, call.group))
                };
                match self.open.iter().position(is_it) {
                    Some(position) => return self.end(position, result, line, bench),
                    None => self.notice_loss(line, bench),
                }
            }
            _ if self.is_adrift => {}
            Record::Hash(group, result) => {
                // A lookup starts a call's commands, so those before it were another's.
                if self.open.len() != 1 || self.open[0].overlaps {
                    self.judge(None, bench);
                }
                self.count(line, result.err());
                match result {
                    Ok(bucket) => self.hashed(group, Known { value: bucket, since: line }, bench),
                    Err(failure) => return Some(Failed::Command(Opcode::MGID_HASH, failure)),
                }
            }
            Record::Entry { opcode, index, failure, length, data } => {
                self.count(line, failure);
                let is_unsure =
                    opcode == Opcode::WRITE_MGM && failure.is_some_and(Failure::may_have_landed);
                if failure.is_none() || is_unsure {
                    self.extend(Partial { opcode, index, line, length, data, is_unsure }, bench);
                }
                return failure.map(|failure| Failed::Command(opcode, failure));
            }
            Record::More { offset, data } => {
                match self
                    .partial
                    .take()
                    .filter(|it| it.data.len() == offset && offset + data.len() <= it.length)
                {
                    Some(mut partial) => {
                        partial.data.extend(data);
                        self.extend(partial, bench);
                    }
                    None => self.notice_loss(line, bench),
                }
            }
        }
        None
    }

    fn extend(&mut self, partial: Partial, bench: &mut Bench<'_>) {
        match partial.data.len() < partial.length {
            true => self.partial = Some(partial),
            false => self.complete_entry(partial, bench),
        }
    }

    fn count(&mut self, line: Line, failure: Option<Failure>) {
        self.since.get_or_insert(line);
        self.commands = self.commands.saturating_add(1);
        let fault = failure
            .map(|failure| if failure.may_have_landed() { Fault::Late } else { Fault::Fail });
        self.mishap = self.mishap.or(fault.map(|fault| Mishap::Command(self.commands, fault)));
    }

    fn hashed(&mut self, group: Gid, bucket: Known<Index>, bench: &mut Bench<'_>) {
        let is_sound = bench.observe_bucket(group, bucket);
        self.is_blind |= !is_sound;
        self.bucket = Some(bucket.value).filter(|&bucket| self.table.geometry().is_head(bucket));
        self.referee.pin(group, bucket.value);
    }

    fn begin(&mut self, call: Call, line: Line, task: Option<u64>, bench: &mut Bench<'_>) {
        if self.open.len() == MAX_OPEN_CALLS {
            self.notice_loss(line, bench);
        }
        let overlaps = !self.open.is_empty();
        if !overlaps {
            self.judge(None, bench);
            self.bucket = bench.hardware.bucket(call.group).map(|pin| pin.value);
        }
        self.open.iter_mut().for_each(|open| open.overlaps = true);
        let event = Event::new(line, Kind::of_call(call.verb, true), Some(call.group));
        let event = bench.book.events.push(Event { qpn: Some(call.qpn), ..event });
        self.open.push(OpenCall { call, line, task, event, overlaps });
        self.is_adrift = false;
    }

    fn end(
        &mut self,
        position: usize,
        result: Result<(), Errno>,
        line: Line,
        bench: &mut Bench<'_>,
    ) -> Option<Failed> {
        let OpenCall { call, line: first, mut event, overlaps, .. } = self.open.remove(position);
        bench.book.events.amend(&mut event, Kind::of_call(call.verb, result.is_ok()), |it| {
            it.result = Some(result)
        });
        // The trace does not show allocations, and a call that gets no mailbox issues no command.
        let lacks_memory = result == Err(Errno::ENOMEM) && self.commands == 0;
        let mishap = self.mishap.or(lacks_memory.then_some(Mishap::Allocation));
        bench.script.record(Take {
            call,
            result: Some(result),
            mishap: mishap.filter(|_| !overlaps),
        });

        if overlaps {
            let message = "calls overlap, so their writes are judged by the table rules alone";
            bench.book.note(Diagnosis::new(&rules::UNSEEN_STATE, Layer::Log, first, message));
        } else if self.partial.is_some() {
            self.notice_loss(line, bench);
        } else {
            // Unless the whole table is known, it may be full.
            let faulted =
                mishap.is_some() || (self.reset.is_none() && result == Err(Errno::ENOMEM));
            self.since = Some(first);
            self.judge(
                Some(Outcome {
                    call,
                    result,
                    faulted,
                    is_unknown: false,
                    limits: Limits::default(),
                }),
                bench,
            );
        }
        result.err().map(|errno| Failed::Call(call, event, errno, self.cause(call, errno)))
    }

    /// Why a call was refused, if the table shows it.
    fn cause(&self, call: Call, errno: Errno) -> Option<Cause> {
        let bucket = self.referee.card().hash().pinned(call.group)?;
        let entry = self.table.find(bucket, call.group).ok().map(|(_, entry)| entry);
        let mut members = entry.into_iter().flat_map(Entry::members);
        match (call.verb, errno) {
            (Verb::Attach, Errno::ENOMEM) if entry.is_some() => {
                (members.count() == self.table.geometry().slots()).then_some(Cause::GroupFull)
            }
            (Verb::Detach, Errno::EINVAL) => {
                members.all(|qpn| qpn != call.qpn).then_some(Cause::NotAMember)
            }
            _ => None,
        }
    }

    /// Judges the commands since the last judgement, if enough is known.
    fn judge(&mut self, outcome: Option<Outcome>, bench: &mut Bench<'_>) {
        self.referee.catch_up();
        let outcome = outcome.filter(|outcome| self.can_look_up(outcome.call.group));
        let findings = self.referee.judge(outcome.as_ref());
        bench.book.transcript.judged += u64::from(outcome.is_some() && !self.is_blind);
        let line = self.since.take().filter(|_| !self.is_blind);
        for (finding, line) in findings.into_iter().zip(line.into_iter().cycle()) {
            let mut diagnosis = Diagnosis::of(finding, Layer::Driver, line);
            diagnosis = match self.is_unsure {
                true => diagnosis.severity(Severity::Warning).next("this holds if the write that timed out did land; the next READ_MGM of that entry tells"),
                false => diagnosis.next("save the calls with --emit-scenario, and repeat them with mgm run --driver"),
            };
            bench.book.note(diagnosis);
        }
        (self.commands, self.mishap, self.is_blind, self.is_unsure) = (0, None, false, false);
    }

    /// Whether a walk for the group, before the call, meets only entries that have been seen.
    fn can_look_up(&self, group: Gid) -> bool {
        let card = self.referee.card();
        let Some(bucket) = card.hash().pinned(group).filter(|&it| self.standing(it).is_some())
        else {
            return false;
        };
        let mut groups = card.table().walk(bucket).map(|(_, entry)| entry.gid());
        groups.find(|&it| it == group || is_unseen(it)).is_none_or(|it| it == group)
    }

    /// Ends the log.
    pub fn finish(&mut self, bench: &mut Bench<'_>) {
        match self.open.first() {
            None => self.judge(None, bench),
            Some(open) => {
                let message = "a call's last lines are missing, so its outcome is unknown";
                bench.book.note(Diagnosis::new(&rules::LINES_LOST, Layer::Log, open.line, message));
            }
        }
    }

    pub fn snapshot(&self, mut draft: Draft) -> Snapshot {
        let mut visited = FxHashSet::default();
        for head in chain_heads(&self.table) {
            let chain = self.table.walk(head).take_while(|&(index, _)| visited.insert(index));
            for (index, entry) in chain {
                let group = entry.gid();
                draft.is_complete &= !is_unseen(group);
                if !is_unseen(group) {
                    let bucket = self.referee.card().hash().pinned(group);
                    draft.hash.pin(group, bucket.unwrap_or(head));
                    let (received, doubtful) = Default::default();
                    draft.groups.push(TableGroup {
                        group,
                        index: Some(index),
                        received,
                        doubtful,
                        is_exact: true,
                    });
                }
            }
        }
        draft.table = self.table.clone();
        draft.finish()
    }
}
