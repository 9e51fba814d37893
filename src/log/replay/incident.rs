//! Failed attaches and detaches. Firmware, driver and IPoIB each print a line about the same
//! failure, from the bottom up, and those lines make one incident.

use mgm_hw_model::layout::Opcode;
use mgm_hw_model::{Gid, Index, Qpn};
use rustc_hash::{FxHashMap, FxHashSet};

use super::event::{EventId, EventKind, LogEvent};
use super::evidence::{Evidence, Tick};
use super::observations::Observations;
use crate::driver::{Request, Verb};
use crate::log::parse::{CommandFailure, DriverError, Line, MessageContext, Module};
use crate::text::Errno;

/// How many other messages, and other lines, can come between two lines of one incident.
const MAX_TICKS_APART: Tick = 4;
const MAX_LINES_APART: u64 = 40;

/// Who prints a line about a failure, in the order in which they do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reporter {
    #[default]
    Firmware,
    CommandTrace,
    Driver,
    /// The call's return value.
    Return,
    IpoibErrno,
    IpoibGroup,
    IpoibJoin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    Command(Opcode, CommandFailure),
    GroupFull,
    TableFull,
    NotAMember,
    ZeroGidInChain,
    HeadInChain,
    RuleRefused,
    NoRoomForRule,
    Mlx5Refused,
    QkeyNotSet,
}

/// What one line says of a failure, or what several have said.
#[derive(Clone, Debug, Default)]
pub struct FailureReport {
    pub reporter: Reporter,
    pub verb: Option<Verb>,
    pub cause: Option<Cause>,
    pub errno: Option<Errno>,
    /// Whether `errno` is only what mthca is known to return after such a line.
    pub is_errno_inferred: bool,
    pub module: Module,
    pub group: Option<Gid>,
    pub qpn: Option<Qpn>,
    pub entry: Option<Index>,
    pub card: String,
    pub interface: Option<String>,
    /// The event of the traced call that it is about.
    pub traced: Option<EventId>,
}

impl FailureReport {
    pub fn of(error: DriverError, context: &MessageContext<'_>) -> Self {
        let mut report = Self {
            reporter: Reporter::Driver,
            verb: error.verb(),
            errno: if context.module == Module::Mlx4 { error.shown_errno() } else { error.errno() },
            is_errno_inferred: error.errno() != error.shown_errno(),
            module: context.module,
            card: context.source.into(),
            ..Self::default()
        };
        report.cause = match error {
            DriverError::Firmware(opcode, failure)
            | DriverError::CommandFailed(opcode, failure, _) => {
                Some(Cause::Command(opcode, failure))
            }
            DriverError::ZeroGidInChain => Some(Cause::ZeroGidInChain),
            DriverError::HeadInChain => Some(Cause::HeadInChain),
            DriverError::TableFull => Some(Cause::TableFull),
            DriverError::GroupFull(_) => Some(Cause::GroupFull),
            DriverError::GroupNotFound(_) | DriverError::QpNotFound(_) => Some(Cause::NotAMember),
            DriverError::RuleRefused(_) => Some(Cause::RuleRefused),
            DriverError::NoRoomForRule => Some(Cause::NoRoomForRule),
            DriverError::Mlx5Failed(..) => Some(Cause::Mlx5Refused),
            DriverError::AlreadyMember(_) | DriverError::AttachReturned(_) => None,
        };
        match error {
            DriverError::Firmware(..) => report.reporter = Reporter::Firmware,
            DriverError::AttachReturned(_) => report.reporter = Reporter::Return,
            DriverError::Mlx5Failed(_, qpn, group) => {
                (report.qpn, report.group, report.module) = (Some(qpn), Some(group), Module::Mlx5);
            }
            DriverError::GroupNotFound(group) => report.group = Some(group),
            DriverError::QpNotFound(qpn) => report.qpn = Some(qpn),
            DriverError::GroupFull(index) => report.entry = Some(index),
            _ => {}
        }
        report
    }

    pub fn during(self, call: Option<(Request, EventId)>) -> Self {
        let Some((call, event)) = call else { return self };
        Self {
            verb: call.on_group().map(|(verb, _)| verb),
            group: call.key().map(|key| key.gid()),
            qpn: Some(call.qpn()),
            traced: Some(event),
            ..self
        }
    }

    fn goes_on_with(&self, next: &Self) -> bool {
        fn agree<T: PartialEq>(ours: &Option<T>, theirs: &Option<T>) -> bool {
            ours.is_none() || theirs.is_none() || ours == theirs
        }
        next.reporter > self.reporter
            && agree(&self.verb, &next.verb)
            && agree(&self.group, &next.group)
            && agree(&self.interface, &next.interface)
            && agree(&self.traced, &next.traced)
    }

    fn absorb(&mut self, next: Self) {
        self.reporter = next.reporter;
        self.verb = self.verb.or(next.verb);
        // The driver knows what the firmware's status meant.
        self.cause =
            next.cause.filter(|&cause| cause == Cause::NoRoomForRule).or(self.cause).or(next.cause);
        self.is_errno_inferred =
            next.errno.map_or(self.is_errno_inferred, |_| next.is_errno_inferred);
        self.module = self.module.max(next.module);
        self.errno = next.errno.or(self.errno);
        self.group = self.group.or(next.group);
        self.qpn = self.qpn.or(next.qpn);
        self.entry = self.entry.or(next.entry);
        self.interface = self.interface.take().or(next.interface);
        self.traced = self.traced.or(next.traced);
    }
}

#[derive(Debug)]
struct Incident {
    report: FailureReport,
    evidence: Evidence,
    last: (Tick, Line),
    event: Option<EventId>,
}

/// Incidents that are alike.
#[derive(Debug)]
pub struct FailureSeries {
    pub first: FailureReport,
    pub evidence: Evidence,
    /// Each group with the time of its last failure.
    pub groups: FxHashMap<Gid, Tick>,
    pub qpns: FxHashSet<Qpn>,
}

/// The flags are whether it is traced, and whether it names a QP.
type Likeness = (Option<Verb>, Option<Cause>, Option<Errno>, String, Option<String>, [bool; 2]);

#[derive(Debug, Default)]
pub struct Incidents {
    open: Option<Incident>,
    series: FxHashMap<Likeness, FailureSeries>,
}

impl Incidents {
    /// Whether IPoIB has begun to report a failure, and may go on.
    pub fn is_open(&self) -> bool {
        self.open.as_ref().is_some_and(|open| {
            matches!(open.report.reporter, Reporter::IpoibErrno | Reporter::IpoibGroup)
        })
    }

    /// Whether the line would go on with the last incident.
    pub fn would_join(&self, report: &FailureReport, line: Line, now: Tick) -> bool {
        self.open.as_ref().is_some_and(|Incident { report: open, last: (tick, last), .. }| {
            let is_near =
                last.file == line.file && line.number.abs_diff(last.number) <= MAX_LINES_APART;
            is_near && now - tick <= MAX_TICKS_APART && open.goes_on_with(report)
        })
    }

    pub fn report(&mut self, report: FailureReport, line: Line, out: &mut Observations) {
        let last = (out.now, line);
        let joins = self.would_join(&report, line, out.now);
        let incident = match &mut self.open {
            Some(open) if joins => {
                open.report.absorb(report);
                open.evidence.add_line(line);
                open.last = last;
                open
            }
            _ => {
                self.close();
                self.open.insert(Incident { report, evidence: line.into(), last, event: None })
            }
        };
        // A traced call has its event already, and some messages do not tell which call failed.
        if let FailureReport { verb: Some(verb), traced: None, group, qpn, errno, .. } =
            incident.report
        {
            let kind = EventKind::of_call(verb, false);
            let event = LogEvent {
                line: incident.evidence.lines[0],
                kind,
                group,
                qpn,
                result: errno.map(Err),
            };
            match &mut incident.event {
                Some(id) => out.events.amend(id, kind, |old| *old = event),
                None => incident.event = Some(out.events.push(event)),
            }
        }
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        self.close();
        let names = self.series.values_mut().filter_map(|it| it.first.interface.as_mut());
        names.filter(|name| *name == old).for_each(|name| new.clone_into(name));
    }

    pub fn close(&mut self) {
        let Some(Incident { report, evidence, last, .. }) = self.open.take() else { return };
        let FailureReport { verb, cause, errno, group, qpn, .. } = report;
        let likeness = (
            verb,
            cause,
            errno,
            report.card.clone(),
            report.interface.clone(),
            [report.traced.is_some(), qpn.is_some()],
        );
        let series = self.series.entry(likeness).or_insert_with(|| FailureSeries {
            first: report,
            evidence: Evidence::default(),
            groups: FxHashMap::default(),
            qpns: FxHashSet::default(),
        });
        series.evidence.count += 1;
        evidence.lines.iter().for_each(|&line| series.evidence.add_line(line));
        series.groups.extend(group.map(|group| (group, last.0)));
        series.qpns.extend(qpn);
    }

    pub fn series(&self) -> impl Iterator<Item = &FailureSeries> {
        self.series.values()
    }
}
