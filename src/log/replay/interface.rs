//! What an IPoIB interface did about each of its groups.

use std::time::Duration;

use mgm_hw_model::{Gid, Lid};
use rustc_hash::FxHashMap;

use super::event::{EventKind, LogEvent};
use super::evidence::{Evidence, Tick};
use super::incident::{Cause, FailureReport, Incidents, Reporter};
use super::observations::{Observations, Remark};
use crate::driver::Verb;
use crate::log::input::Moment;
use crate::log::parse::{GroupStep, Ipoib, Line, MessageContext, Mgid, Role};
use crate::text::Errno;

/// This many tries within [`STORM_WINDOW`] are a storm.
const STORM_TRIES: u64 = 8;
const STORM_WINDOW: Duration = Duration::from_secs(1);
const MAX_ERRNOS: usize = 4;
/// How many messages can lie between a local failure and the failed join that IPoIB makes of it.
const MAX_TICKS_TO_ECHO: Tick = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Membership {
    /// The log does not tell.
    #[default]
    Unknown,
    Full,
    SendOnly,
}

/// How a history ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GroupState {
    /// The log shows no join.
    #[default]
    Idle,
    Joining,
    Joined,
    Failed(Errno),
    AttachFailed,
    Left,
    /// Lines were lost after the last one about it.
    Unknown,
}

/// Failed joins of one group.
#[derive(Clone, Debug, Default)]
pub struct Failures {
    pub evidence: Evidence,
    /// The latest is last.
    pub errnos: Vec<Errno>,
    pub membership: Membership,
    pub last: Tick,
    /// Whether the latest was this host's, after the SA had granted the join.
    pub is_local: bool,
}

/// Tries in quick succession.
#[derive(Clone, Copy, Debug, Default)]
pub struct Burst {
    pub line: Line,
    start: Duration,
    pub length: Duration,
    pub tries: u64,
    pub failures: u64,
}

#[derive(Debug, Default)]
pub struct GroupHistory {
    pub first: Line,
    pub membership: Membership,
    pub mlid: Option<Lid>,
    pub tries: u64,
    pub successes: u64,
    pub failures: u64,
    state: GroupState,
    changed: Tick,
    succeeded: Tick,
    /// A completion's status, until the line that repeats it.
    unechoed: Option<Result<(), Errno>>,
    /// Failures since the last success, and those before it.
    pub open: Failures,
    pub repaired: Failures,
    /// The line and the time at which it was queued, if no join of it has followed.
    pub queued: Option<(Line, Tick)>,
    /// When the line of its latest success was logged.
    success_logged: Option<Moment>,
    burst: Burst,
    pub storm: Option<Burst>,
}

#[derive(Debug, Default)]
pub struct Interface {
    pub name: String,
    pub port_events: u64,
    histories: FxHashMap<Gid, GroupHistory>,
    /// The group of the last `leaving` line, which a failed detach does not name.
    leaving: Option<(Gid, Tick)>,
    /// When it last left all its groups, and last showed that it is in its broadcast group.
    flushed: Tick,
    pub carrier: Tick,
    pub inactive_port: Evidence,
    pub unsent_joins: Failures,
    pub abandoned_leaves: Failures,
    /// Address handles that could not be made, where no line names the group.
    pub missing_handles: Evidence,
    last_missing_handle: Option<(Line, Tick)>,
    /// Where `ip link` shows it up and with no carrier, unless it has got one since.
    pub no_carrier: Evidence,
    pub pkey_changed: Tick,
    /// Whether it has printed a line that only kernels before 4.1 have.
    pub has_old_wording: bool,
    /// When a join that had failed before last failed again.
    pub retried: Tick,
    /// When the line of its first failure was logged. A success from before that is no recovery.
    first_failure_logged: Option<Option<Moment>>,
}

/// Whether a line was logged before a moment of a line in front of it.
fn is_older(moment: Option<Moment>, context: &MessageContext<'_>) -> bool {
    moment.is_some_and(|moment| context.moment().is_some_and(|own| own.is_before(moment)))
}

impl Burst {
    /// How long it has lasted at a time, unless it is over by then.
    fn length_at(self, uptime: Duration) -> Option<Duration> {
        uptime.checked_sub(self.start).filter(|&length| length <= STORM_WINDOW && self.tries > 0)
    }
}

impl Failures {
    fn add(&mut self, errno: Errno, line: Line, now: Tick) {
        self.evidence.add(line);
        self.note_errno(errno);
        self.last = now;
    }

    fn note_errno(&mut self, errno: Errno) {
        self.errnos.retain(|&other| other != errno);
        if self.errnos.len() == MAX_ERRNOS {
            self.errnos.remove(0);
        }
        self.errnos.push(errno);
    }

    pub fn merge(&mut self, later: &Self) {
        self.evidence.merge(&later.evidence);
        self.is_local = later.is_local;
        later.errnos.iter().for_each(|&errno| self.note_errno(errno));
    }
}

impl GroupHistory {
    fn set(&mut self, state: GroupState, now: Tick) {
        (self.state, self.changed) = (state, now);
    }

    fn succeed(&mut self, now: Tick) {
        if self.open.evidence.count > 0 {
            self.repaired.merge(&std::mem::take(&mut self.open));
        }
        self.succeeded = now;
        self.set(GroupState::Joined, now);
    }

    fn conclude(
        &mut self,
        group: Gid,
        result: Result<(), Errno>,
        context: &MessageContext<'_>,
        out: &mut Observations,
    ) {
        let line = context.line;
        let kind = if result.is_ok() { EventKind::JoinOk } else { EventKind::JoinFailed };
        out.events.push(LogEvent::new(line, kind, Some(group)).with_result(result));
        match result {
            Ok(()) => {
                self.successes += 1;
                self.success_logged = context.moment();
                self.succeed(out.now);
            }
            Err(errno) if is_older(self.success_logged, context) => {
                self.failures += 1;
                self.repaired.add(errno, line, out.now);
                out.remark(line, Remark::ClockWentBack { host: context.host.into() });
            }
            Err(errno) => {
                self.failures += 1;
                self.open.add(errno, line, out.now);
                self.open.membership = self.membership;
                self.set(GroupState::Failed(errno), out.now);
                if let Some(length) = context.uptime.and_then(|uptime| self.burst.length_at(uptime))
                {
                    self.burst = Burst { length, failures: self.burst.failures + 1, ..self.burst };
                    self.notice_storm();
                }
            }
        }
    }

    fn try_at(&mut self, uptime: Duration, line: Line) {
        match self.burst.length_at(uptime) {
            Some(length) => {
                self.burst = Burst { length, tries: self.burst.tries + 1, ..self.burst }
            }
            None => self.burst = Burst { line, start: uptime, tries: 1, ..Burst::default() },
        }
        self.notice_storm();
    }

    fn notice_storm(&mut self) {
        let to_beat = self.storm.map_or(STORM_TRIES, |storm| storm.tries);
        if self.burst.tries >= to_beat && self.burst.failures > 0 {
            self.storm = Some(self.burst);
        }
    }
}

impl Interface {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Its groups, in the order of their first lines.
    pub fn histories(&self) -> Vec<(Gid, &GroupHistory)> {
        let mut histories: Vec<_> =
            self.histories.iter().map(|(&group, history)| (group, history)).collect();
        histories.sort_unstable_by_key(|&(group, history)| (history.first, group));
        histories
    }

    /// How a history ends, given when lines were last lost and when the card was last reset.
    pub(super) fn ending(
        &self,
        group: Gid,
        history: &GroupHistory,
        lost: Tick,
        reset: Tick,
    ) -> GroupState {
        let has_carrier = Mgid(group).role() == Role::Broadcast && self.carrier > history.changed;
        let (state, since) = if has_carrier {
            (GroupState::Joined, self.carrier)
        } else {
            (history.state, history.changed)
        };
        match state {
            GroupState::Joined | GroupState::Joining if since < self.flushed.max(reset) => {
                GroupState::Left
            }
            GroupState::Joined | GroupState::Joining if since < lost => GroupState::Unknown,
            state => state,
        }
    }

    pub fn has_joined_after(&self, group: Gid, time: Tick) -> bool {
        let has_carrier = Mgid(group).role() == Role::Broadcast && self.carrier > time;
        has_carrier
            || self.histories.get(&group).is_some_and(|history| {
                history.succeeded > time && history.state != GroupState::AttachFailed
            })
    }

    pub(super) fn apply(
        &mut self,
        message: Ipoib,
        context: &MessageContext<'_>,
        incidents: &mut Incidents,
        out: &mut Observations,
    ) {
        let line = context.line;
        if self.is_success_from_before_failure(message, context) {
            if let Ipoib::Group(group, GroupStep::Completed { .. }) = message {
                out.events
                    .push(LogEvent::new(line, EventKind::JoinOk, Some(group)).with_result(Ok(())));
            }
            return out.remark(line, Remark::ClockWentBack { host: context.host.into() });
        }
        match message {
            Ipoib::QkeyNotSet(errno) => {
                let report = self.report(Reporter::IpoibErrno, Verb::Attach, None, Some(errno));
                incidents.report(
                    FailureReport { cause: Some(Cause::QkeyNotSet), ..report },
                    line,
                    out,
                );
            }
            Ipoib::NoAddressHandle => {
                self.missing_handles.add(line);
                self.last_missing_handle = Some((line, out.now));
            }
            Ipoib::PkeyChanged => self.pkey_changed = out.now,
            Ipoib::Group(group, step) => {
                // IPoIB starts a join only on an active port.
                if let GroupStep::Joining { .. } = step {
                    self.inactive_port = Evidence::default();
                }
                self.step(group, step, context, incidents, out);
            }
            Ipoib::AttachReturned(errno) => {
                let report = self.report(Reporter::IpoibErrno, Verb::Attach, None, Some(errno));
                incidents.report(report, line, out);
            }
            Ipoib::DetachReturned { errno, is_echo } => {
                let group =
                    self.leaving.filter(|&(_, tick)| out.now - tick <= 8).map(|(group, _)| group);
                let reporter = if is_echo { Reporter::IpoibGroup } else { Reporter::IpoibErrno };
                incidents.report(
                    self.report(reporter, Verb::Detach, group, Some(errno)),
                    line,
                    out,
                );
                self.leaving = None;
            }
            Ipoib::JoinNotSent(errno) => {
                out.events
                    .push(LogEvent::new(line, EventKind::JoinFailed, None).with_result(Err(errno)));
                self.unsent_joins.add(errno, line, out.now);
            }
            Ipoib::LeaveGivenUp(errno) => self.abandoned_leaves.add(errno, line, out.now),
            Ipoib::PortEvent => {
                self.port_events += 1;
                out.events.push(LogEvent::new(line, EventKind::PortEvent, None));
            }
            Ipoib::PortNotActive => self.inactive_port.add(line),
            Ipoib::Flush => self.flushed = out.now,
            Ipoib::AllJoined | Ipoib::LinkReady => self.note_carrier(true, line, out.now),
            Ipoib::Other => {}
        }
    }

    /// As in a log that runs backwards, or a mail that quotes an older log below a newer one.
    fn is_success_from_before_failure(
        &mut self,
        message: Ipoib,
        context: &MessageContext<'_>,
    ) -> bool {
        use GroupStep::{AlreadyAttached, AttachFailed, Completed, Failed, Usable};
        match message {
            Ipoib::Group(_, Failed { .. } | AttachFailed | Completed { result: Err(_), .. }) => {
                self.first_failure_logged.get_or_insert_with(|| context.moment());
                false
            }
            Ipoib::Group(group, Completed { .. } | Usable(_) | AlreadyAttached) => {
                let has_failed =
                    |it: &GroupHistory| it.failures > 0 || it.state == GroupState::AttachFailed;
                let might_repair =
                    self.histories.get(&group).is_some_and(has_failed) || self.carrier == 0;
                might_repair && is_older(self.first_failure_logged.flatten(), context)
            }
            Ipoib::AllJoined | Ipoib::LinkReady => {
                is_older(self.first_failure_logged.flatten(), context)
            }
            _ => false,
        }
    }

    pub(super) fn note_carrier(&mut self, has_carrier: bool, line: Line, now: Tick) {
        if has_carrier {
            (self.carrier, self.inactive_port, self.no_carrier) =
                (now, Evidence::default(), Evidence::default());
        } else {
            self.no_carrier.add(line);
        }
    }

    /// A listing in debugfs has all of the groups, so those that it does not repeat are gone.
    pub(super) fn note_listing(&mut self, is_first_row: bool, now: Tick) {
        self.flushed = if is_first_row { now } else { self.flushed };
    }

    fn report(
        &self,
        reporter: Reporter,
        verb: Verb,
        group: Option<Gid>,
        errno: Option<Errno>,
    ) -> FailureReport {
        FailureReport {
            reporter,
            verb: Some(verb),
            group,
            errno,
            interface: Some(self.name.clone()),
            ..FailureReport::default()
        }
    }

    fn step(
        &mut self,
        group: Gid,
        step: GroupStep,
        context: &MessageContext<'_>,
        incidents: &mut Incidents,
        out: &mut Observations,
    ) {
        let (line, now) = (context.line, out.now);
        let attach_failure = match step {
            GroupStep::AttachFailed => {
                Some(self.report(Reporter::IpoibGroup, Verb::Attach, Some(group), None))
            }
            // After a failed attach, IPoIB reports a failed join too.
            GroupStep::Failed { errno, send_only: false } if incidents.is_open() => {
                Some(self.report(Reporter::IpoibJoin, Verb::Attach, Some(group), Some(errno)))
                    .filter(|report| incidents.would_join(report, line, now))
            }
            _ => None,
        };
        let history = self.histories.entry(group).or_insert_with(|| {
            let is_full = matches!(Mgid(group).role(), Role::Broadcast | Role::AllHosts);
            let membership = if is_full { Membership::Full } else { Membership::Unknown };
            GroupHistory { first: line, membership, ..GroupHistory::default() }
        });
        let unechoed = history.unechoed.take();
        history.queued = (step == GroupStep::Subscribed).then_some((line, now));
        self.has_old_wording |= step == GroupStep::Joining { send_only: true };
        if matches!(step, GroupStep::Failed { .. })
            && history.open.evidence.count > u64::from(unechoed.is_some())
        {
            self.retried = now;
        }
        if let Some(report) = attach_failure {
            history.membership = Membership::Full;
            history.set(GroupState::AttachFailed, now);
            return incidents.report(report, line, out);
        }

        // Only some kernels say `sendonly` on every line, so an earlier line's word holds.
        let stays_send_only =
            history.membership == Membership::SendOnly && history.state != GroupState::Left;
        history.membership = match step {
            GroupStep::SetUpSendOnly
            | GroupStep::Joining { send_only: true }
            | GroupStep::Completed { send_only: true, .. }
            | GroupStep::Failed { send_only: true, .. }
            | GroupStep::Listed { send_only: true, .. } => Membership::SendOnly,
            GroupStep::Joining { .. } | GroupStep::Completed { .. } if stays_send_only => {
                Membership::SendOnly
            }
            GroupStep::Failed { .. } | GroupStep::Usable(_) | GroupStep::Deleted => {
                history.membership
            }
            _ => Membership::Full,
        };
        match step {
            GroupStep::Subscribed | GroupStep::AttachFailed => {}
            GroupStep::SetUpSendOnly => history.set(GroupState::Idle, now),
            GroupStep::Joining { .. } => {
                out.events.push(LogEvent::new(line, EventKind::Join, Some(group)));
                history.tries += 1;
                history.set(GroupState::Joining, now);
                if let Some(uptime) = context.uptime {
                    history.try_at(uptime, line);
                }
            }
            GroupStep::Completed { result, .. } => {
                history.conclude(group, result, context, out);
                history.unechoed = Some(result);
            }
            GroupStep::Failed { errno, .. } if unechoed == Some(Err(errno)) => {
                history.open.evidence.add_line(line)
            }
            GroupStep::Failed { errno, .. } => {
                history.conclude(group, Err(errno), context, out);
                let cause =
                    self.last_missing_handle.take().filter(|(_, at)| now - at <= MAX_TICKS_TO_ECHO);
                history.open.is_local = cause.is_some();
                if let Some((cause, _)) = cause {
                    history.open.evidence.merge(&Evidence { lines: vec![cause], count: 0 });
                    self.missing_handles.lines.retain(|&other| other != cause);
                    self.missing_handles.count -= 1;
                }
            }
            GroupStep::Usable(mlid) => {
                history.mlid = Some(mlid);
                if unechoed != Some(Ok(())) {
                    history.conclude(group, Ok(()), context, out);
                }
                // No other join starts before the broadcast group's has worked.
                self.note_carrier(true, line, now);
            }
            GroupStep::AlreadyAttached | GroupStep::Listed { complete: true, .. } => {
                history.succeed(now)
            }
            GroupStep::Listed { .. } => history.set(GroupState::Joining, now),
            GroupStep::Leaving => {
                out.events.push(LogEvent::new(line, EventKind::Leave, Some(group)));
                history.set(GroupState::Left, now);
                self.leaving = Some((group, now));
            }
            GroupStep::Deleted => history.set(GroupState::Left, now),
        }
    }
}
