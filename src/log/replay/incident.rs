//! Failed attaches and detaches. Firmware, driver and IPoIB each print a line about the same
//! failure, from the bottom up, and those lines make one incident.

use mgm_hw_model::layout::Opcode;
use mgm_hw_model::{Gid, Qpn};
use rustc_hash::{FxHashMap, FxHashSet};

use super::event::{EventId, EventKind, Events, LogEvent};
use super::order::{Latest, When};
use crate::driver::{Request, Verb};
use crate::log::diagnosis::Evidence;
use crate::log::parse::{Cause, CommandFailure, Failure, Reporter};
use crate::report::rules::log::TABLE_FULL;
use crate::text::Errno;

/// A failure, and where it was met.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub failure: Failure,
    pub card: String,
    /// Its position among the boot's, which a new name does not change.
    pub interface: Option<usize>,
    /// The event of the traced call that it is about.
    pub traced: Option<EventId>,
}

impl Report {
    pub fn of_card(card: &str, mut failure: Failure, call: Option<(Request, EventId)>) -> Self {
        if let Some((call, _)) = call {
            failure.verb = call.on_group().map(|(verb, _)| verb);
            (failure.group, failure.qpn) = (call.key().map(|key| key.gid()), Some(call.qpn()));
        }
        Self { failure, card: card.into(), interface: None, traced: call.map(|(_, event)| event) }
    }

    fn goes_on_with(&self, next: &Self) -> bool {
        fn agree<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> bool {
            ours.is_none() || theirs.is_none() || ours == theirs
        }
        next.failure.reporter > self.failure.reporter
            && agree(self.failure.verb, next.failure.verb)
            && agree(self.failure.group, next.failure.group)
            && agree(self.interface, next.interface)
            && agree(self.traced, next.traced)
    }

    fn absorb(&mut self, Self { failure: next, interface, traced, .. }: Self) {
        let own = self.failure;
        self.failure = Failure {
            reporter: next.reporter,
            verb: own.verb.or(next.verb),
            // The driver knows what the firmware's status meant.
            cause: next.cause.filter(|_| next.breaks(&TABLE_FULL)).or(own.cause).or(next.cause),
            errno: next.errno.or(own.errno),
            is_errno_inferred: next.errno.map_or(own.is_errno_inferred, |_| next.is_errno_inferred),
            group: own.group.or(next.group),
            qpn: own.qpn.or(next.qpn),
            entry: own.entry.or(next.entry),
        };
        (self.interface, self.traced) = (self.interface.or(interface), self.traced.or(traced));
    }
}

#[derive(Debug)]
struct Incident {
    report: Report,
    evidence: Evidence,
    last: When,
    event: Option<EventId>,
}

/// Incidents that are alike.
#[derive(Debug, Default)]
pub struct FailureSeries {
    pub first: Report,
    pub evidence: Evidence,
    /// When it failed for each group. `None` stands for the incidents that name none.
    pub groups: FxHashMap<Option<Gid>, Latest>,
    pub qpns: FxHashSet<Qpn>,
}

/// What makes incidents alike.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Likeness {
    verb: Option<Verb>,
    command: Option<(Opcode, CommandFailure)>,
    stated: &'static str,
    errno: Option<Errno>,
    place: (String, Option<usize>),
    is_traced: bool,
    names_qp: bool,
}

#[derive(Debug, Default)]
pub struct Incidents {
    open: Option<Incident>,
    series: FxHashMap<Likeness, FailureSeries>,
}

impl Incidents {
    /// Whether the line would go on with the last incident. A failed join does so only if IPoIB has
    /// begun to report that.
    pub fn would_join(&self, report: &Report, now: &When) -> bool {
        self.open.as_ref().is_some_and(|open| {
            let is_ipoibs = open.report.failure.reporter >= Reporter::IpoibErrno;
            (is_ipoibs || report.failure.reporter != Reporter::IpoibJoin)
                && now.is_close_to(&open.last)
                && open.report.goes_on_with(report)
        })
    }

    pub fn report(&mut self, report: Report, now: &When, events: &mut Events) {
        let joins = self.would_join(&report, now);
        let incident = match &mut self.open {
            Some(open) if joins => {
                open.report.absorb(report);
                open.evidence.add_line(now.line);
                open.last = *now;
                open
            }
            _ => {
                self.close();
                self.open.insert(Incident {
                    report,
                    evidence: now.line.into(),
                    last: *now,
                    event: None,
                })
            }
        };
        // A traced call has its event already, and some messages do not tell which call failed.
        let Report { failure: Failure { verb, group, qpn, errno, .. }, traced, .. } =
            incident.report;
        if let (Some(verb), None) = (verb, traced) {
            let (line, kind) = (incident.evidence.lines[0], EventKind::of_call(verb, false));
            let event = LogEvent { line, kind, group, qpn, result: errno.map(Err) };
            match &mut incident.event {
                Some(id) => events.amend(id, kind, |old| *old = event),
                None => incident.event = Some(events.push(event)),
            }
        }
    }

    pub fn close(&mut self) {
        let Some(Incident { report, evidence, last, .. }) = self.open.take() else { return };
        let Failure { verb, cause, errno, group, qpn, .. } = report.failure;
        let (command, stated) = match cause {
            Some(Cause::Command(opcode, failure, _)) => (Some((opcode, failure)), ""),
            Some(Cause::Stated(advice)) => (None, advice.text),
            _ => (None, ""),
        };
        let (place, is_traced) = ((report.card.clone(), report.interface), report.traced.is_some());
        let likeness =
            Likeness { verb, command, stated, errno, place, is_traced, names_qp: qpn.is_some() };
        let series = self.series.entry(likeness);
        let series =
            series.or_insert_with(|| FailureSeries { first: report, ..Default::default() });
        series.evidence.count += 1;
        evidence.lines.iter().for_each(|&line| series.evidence.add_line(line));
        series.groups.entry(group).or_default().add(&last);
        series.qpns.extend(qpn);
    }

    pub fn series(&self) -> impl Iterator<Item = &FailureSeries> {
        self.series.values()
    }
}
