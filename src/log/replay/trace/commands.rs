//! Sorting a trace's lines into calls, and having each call judged.

use mgm_hw_model::layout::{Command, Entry, Opcode};
use mgm_hw_model::{FrameClass, Geometry, Gid, Index, Key, Protocol};

use super::facts::CardFacts;
use super::judged::JudgedTable;
use super::scenario::{CallFault, LoggedCall};
use super::table::Snapshot;
use crate::driver::{Request, Verb};
use crate::judge::Outcome;
use crate::log::diagnosis::{Diagnosis, Known, Layer, Line};
use crate::log::parse::{
    Cause, CommandFailure, Failure, GROUP_FULL, NOT_A_MEMBER, Reporter, Site, TraceLine,
};
use crate::log::replay::event::{EventId, EventKind, LogEvent};
use crate::log::replay::output::Output;
use crate::report::Severity;
use crate::report::rules::conduct::COMMAND_REJECTED;
use crate::text::Errno;

/// No call writes so much. A longer journal would be slow to read.
const MAX_WRITES: usize = 128;

/// More calls than this cannot be waiting for one mutex: their ends were lost.
const MAX_OPEN_CALLS: usize = 256;

/// A failure, and the call that it is part of.
type Failed = (Failure, Option<(Request, EventId)>);

#[derive(Debug, Default)]
pub struct TraceReplay {
    table: JudgedTable,
    open: Vec<RunningCall>,
    partial: Option<PartialEntry>,
    /// Since the last judgement: its first line, its commands, and the first one that failed.
    since: Option<Line>,
    commands: u32,
    fault: Option<CallFault>,
    /// Whether one of those commands may not have run.
    is_unsure: bool,
    /// Whether lines are being skipped until the next call.
    is_skipping: bool,
    /// Whether the judge has missed a call, and so no longer knows who is attached or promiscuous.
    lacks_subscriptions: bool,
}

#[derive(Debug)]
struct RunningCall {
    call: Request,
    line: Line,
    task: Option<u64>,
    event: EventId,
    /// Whether another call was open at the same time, so that the commands could be either's.
    overlaps: bool,
}

/// A read or a write whose bytes are still coming.
#[derive(Debug)]
struct PartialEntry {
    opcode: Opcode,
    index: Index,
    is_default: bool,
    line: Line,
    length: usize,
    data: Vec<u8>,
    is_unsure: bool,
}

impl TraceReplay {
    pub fn new(geometry: Geometry, reset: Option<Line>) -> Self {
        Self {
            table: JudgedTable::new(geometry, reset),
            is_skipping: reset.is_none(),
            lacks_subscriptions: reset.is_none(),
            ..Self::default()
        }
    }

    pub fn geometry(&self) -> Geometry {
        self.table.geometry()
    }

    /// The call that a stock message belongs to. The oldest has the mutex.
    pub fn open_call(&self) -> Option<(Request, EventId)> {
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

    fn notice_loss(&mut self, line: Line, out: &mut Output) {
        if !self.is_skipping {
            out.lost(line, "lines of the trace are missing, so the table is unknown from here");
            self.forget();
        }
    }

    pub fn apply(
        &mut self,
        record: TraceLine,
        line: Line,
        task: Option<u64>,
        card: &mut CardFacts,
        out: &mut Output,
    ) -> Option<Failed> {
        let is_command = !matches!(record, TraceLine::Call(..) | TraceLine::Return(..));
        if is_command && self.partial.is_some() != matches!(record, TraceLine::More { .. }) {
            self.notice_loss(line, out);
        }
        match record {
            TraceLine::Call(call, _) => self.begin(call, line, task, card, out),
            TraceLine::Return(verb, subject, result) => {
                let is_it = |open: &RunningCall| {
                    let RunningCall { call, .. } = open;
                    (call.on_group().map(|it| it.0), open.task) == (verb, task)
                        && subject.is_none_or(|it| it == (call.qpn(), call.key()))
                };
                match self.open.iter().position(is_it) {
                    Some(position) => return self.end(position, result, line, card, out),
                    None => self.notice_loss(line, out),
                }
            }
            _ if self.is_skipping => {}
            TraceLine::Hash(group, result) => {
                // A lookup starts a call's commands, so those before it were another's.
                if self.open.len() != 1 || self.open[0].overlaps {
                    self.judge(None, out);
                }
                self.count(line, result.err());
                match result {
                    Ok(bucket) => {
                        self.hashed(group, Known { value: bucket, since: line }, card, out)
                    }
                    Err(failure) => return Some(self.report(Opcode::MGID_HASH, failure)),
                }
            }
            TraceLine::Entry { opcode, index, is_default, failure, length, data } => {
                self.count(line, failure);
                let is_unsure = opcode == Opcode::WRITE_MGM
                    && failure.is_some_and(CommandFailure::may_have_landed);
                if failure.is_none() || is_unsure {
                    self.extend(
                        PartialEntry { opcode, index, is_default, line, length, data, is_unsure },
                        card,
                        out,
                    );
                }
                return failure.map(|failure| self.report(opcode, failure));
            }
            TraceLine::More { offset, data } => {
                match self
                    .partial
                    .take()
                    .filter(|it| it.data.len() == offset && offset + data.len() <= it.length)
                {
                    Some(mut partial) => {
                        partial.data.extend(data);
                        self.extend(partial, card, out);
                    }
                    None => self.notice_loss(line, out),
                }
            }
        }
        None
    }

    fn report(&self, opcode: Opcode, failure: CommandFailure) -> Failed {
        let cause = Some(Cause::Command(opcode, failure, Site::Unknown));
        (
            Failure { reporter: Reporter::CommandTrace, cause, ..Failure::default() },
            self.open_call(),
        )
    }

    /// Applies a read or a write, or keeps it if more of its bytes are to come.
    fn extend(&mut self, partial: PartialEntry, card: &CardFacts, out: &mut Output) {
        if partial.data.len() < partial.length {
            return self.partial = Some(partial);
        }
        let PartialEntry { opcode, index, is_default, line, mut data, is_unsure, .. } = partial;
        let geometry = self.geometry();
        let class = default_class(index).filter(|_| is_default);
        let is_in_table = if is_default { class.is_some() } else { geometry.contains(index) };
        if !is_in_table || data.iter().skip(geometry.entry_size()).any(|&it| it != 0) {
            let message = format!("{opcode} of entry {index} does not fit a table of {geometry}");
            let next = "if the table has another shape, give --entries, --heads or --entry-size";
            return out
                .found
                .add(Diagnosis::new(&COMMAND_REJECTED, Layer::Driver, line, message).next(next));
        }
        data.resize(geometry.entry_size(), 0);
        if let Some(class) = class {
            self.is_unsure |= is_unsure;
            return self.table.write_default(class, &data);
        }
        // Our stand-in hash must not judge a real card, so a GID that the trace has not hashed is
        // taken to belong where it is found.
        let group = Entry::of(geometry.family(), &data).map_or(Gid::ZERO.into(), Entry::key);
        match card.bucket(group).map(|pin| pin.value).or(self.table.bucket) {
            Some(bucket) => self.table.hash.pin(group, bucket),
            None => self.table.lacks_facts = true,
        }
        if opcode == Opcode::WRITE_MGM {
            self.is_unsure |= is_unsure;
            self.table.write(index, &data, line, is_unsure);
        } else {
            self.table.read(index, &data, line, &mut out.found);
        }
        if self.table.unjudged_writes() >= MAX_WRITES {
            self.table.lacks_facts = true;
            self.judge(None, out);
            self.table.lacks_facts = true;
        }
    }

    fn count(&mut self, line: Line, failure: Option<CommandFailure>) {
        self.since.get_or_insert(line);
        self.commands = self.commands.saturating_add(1);
        self.fault = self.fault.or(failure.map(|it| CallFault::Command(self.commands, it.fault())));
    }

    fn hashed(&mut self, group: Key, bucket: Known<Index>, card: &mut CardFacts, out: &mut Output) {
        self.table.lacks_facts |= !card.observe_bucket(group, bucket, out);
        self.table.bucket = Some(bucket.value).filter(|&bucket| self.geometry().is_head(bucket));
        self.table.hash.pin(group, bucket.value);
    }

    fn begin(
        &mut self,
        call: Request,
        line: Line,
        task: Option<u64>,
        card: &mut CardFacts,
        out: &mut Output,
    ) {
        if self.open.len() == MAX_OPEN_CALLS {
            self.notice_loss(line, out);
        }
        let overlaps = !self.open.is_empty();
        if !overlaps {
            self.judge(None, out);
            self.table.bucket = call.key().and_then(|key| Some(card.bucket(key)?.value));
        }
        self.open.iter_mut().for_each(|open| open.overlaps = true);
        let event = LogEvent::new(line, event_kind(call, true), call.key().map(Key::gid));
        let event = out.events.push(LogEvent { qpn: Some(call.qpn()), ..event });
        self.open.push(RunningCall { call, line, task, event, overlaps });
        self.is_skipping = false;
        out.comparisons.begun += 1;
    }

    fn end(
        &mut self,
        position: usize,
        result: Result<(), Errno>,
        line: Line,
        card: &mut CardFacts,
        out: &mut Output,
    ) -> Option<Failed> {
        let RunningCall { call, line: first, mut event, overlaps, .. } = self.open.remove(position);
        out.events
            .amend(&mut event, event_kind(call, result.is_ok()), |it| it.result = Some(result));
        // The trace does not show allocations, and a call that gets no mailbox issues no command.
        let lacks_memory = result == Err(Errno::ENOMEM) && self.commands == 0;
        let fault = self.fault.or(lacks_memory.then_some(CallFault::Allocation));
        card.calls.record(LoggedCall {
            call,
            result: Some(result),
            fault: fault.filter(|_| !overlaps),
        });

        if overlaps {
            self.lacks_subscriptions |= concerns_ethernet(call);
            out.unseen(
                first,
                "calls overlap, so their writes are judged by the table rules alone",
                "",
            );
        } else if self.partial.is_some() {
            self.notice_loss(line, out);
        } else {
            // Unless the whole table is known, it may be full.
            let faulted = fault.is_some()
                || (self.table.known.reset.is_none() && result == Err(Errno::ENOMEM));
            self.since = Some(first);
            self.judge(Some(Outcome { faulted, ..Outcome::plain(call, result) }), out);
        }
        let (errno, cause) = (result.err(), self.cause(call, result.err()?));
        let failure = Failure { reporter: Reporter::Return, errno, cause, ..Failure::default() };
        Some((failure, Some((call, event))))
    }

    /// Why a call was refused, if the table shows it.
    fn cause(&self, call: Request, errno: Errno) -> Option<Cause> {
        let (verb, key) = call.on_group()?;
        let entry = self.table.find(key)?;
        let mut members = entry.into_iter().flat_map(Entry::members);
        match (verb, errno) {
            (Verb::Attach, Errno::ENOMEM) if entry.is_some() => (members.count()
                == self.table.geometry().slots())
            .then_some(Cause::Stated(&GROUP_FULL)),
            (Verb::Detach, Errno::EINVAL) => {
                members.all(|qpn| qpn != call.qpn()).then_some(Cause::Stated(&NOT_A_MEMBER))
            }
            _ => None,
        }
    }

    /// Judges the commands since the last judgement, if enough is known.
    fn judge(&mut self, outcome: Option<Outcome>, out: &mut Output) {
        let is_ethernet = outcome.is_some_and(|it| concerns_ethernet(it.call));
        let outcome =
            outcome.filter(|it| it.call.key().is_none_or(|key| self.table.can_look_up(key)));
        self.lacks_subscriptions |= is_ethernet && self.table.lacks_facts;
        let outcome = outcome.filter(|_| !(is_ethernet && self.lacks_subscriptions));
        let findings = self.table.judge(outcome.as_ref());
        let has_facts = !std::mem::take(&mut self.table.lacks_facts);
        out.comparisons.verified += u64::from(outcome.is_some() && has_facts);
        if let Some(line) = self.since.take().filter(|_| has_facts) {
            for diagnosis in findings.into_iter().map(|it| Diagnosis::of(it, Layer::Driver, line)) {
                out.found.add(match self.is_unsure {
                    true => diagnosis.severity(Severity::Warning).next(
                        "this holds if the write that timed out did land; the next READ_MGM of that entry tells",
                    ),
                    false => diagnosis.next("save the calls with --emit-scenario, and repeat them with mgm run --driver"),
                });
            }
        }
        (self.commands, self.fault, self.is_unsure) = (0, None, false);
    }

    /// Ends the log.
    pub fn finish(mut self, out: &mut Output) -> Snapshot {
        self.open.iter().for_each(|open| out.unfinished(open.call, open.line));
        if self.open.is_empty() {
            self.judge(None, out);
        }
        self.table.into_snapshot()
    }
}

fn concerns_ethernet(call: Request) -> bool {
    call.key().is_none_or(|key| key.protocol() == Protocol::Ethernet)
}

fn event_kind(call: Request, has_succeeded: bool) -> EventKind {
    call.on_group().map_or(EventKind::Promisc, |(verb, _)| EventKind::of_call(verb, has_succeeded))
}

fn default_class(modifier: Index) -> Option<FrameClass> {
    FrameClass::ALL
        .into_iter()
        .find(|&class| Command::default_write(class).in_modifier == modifier.get())
}
