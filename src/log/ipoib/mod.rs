//! What an IPoIB interface did about each of its groups.

mod verdict;

use std::collections::BTreeMap;
use std::time::Duration;

use mgm_hw_model::{Gid, Lid};
use rustc_hash::FxHashMap;

use super::Line;
use super::event::{Event, Kind};
use super::incident::{Incidents, Report, Voice};
use super::meaning::{Mgid, Role};
use super::message::{Context, Ipoib, Mishap, Step};
use super::notebook::{Evidence, Notebook, Tick};
use crate::driver::Verb;
use crate::text::Errno;

/// This many tries within [`STORM_WINDOW`] are a storm.
const STORM_TRIES: u64 = 8;
const STORM_WINDOW: Duration = Duration::from_secs(1);
const MAX_ERRNOS: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Membership {
    /// The log does not tell.
    #[default]
    Unknown,
    Full,
    SendOnly,
}

/// How a story ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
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
struct Failures {
    evidence: Evidence,
    /// The latest is last.
    errnos: Vec<Errno>,
    membership: Membership,
    last: Tick,
}

/// Tries in quick succession.
#[derive(Clone, Copy, Debug, Default)]
struct Burst {
    line: Line,
    start: Duration,
    length: Duration,
    tries: u64,
    failures: u64,
}

#[derive(Debug, Default)]
pub struct Story {
    pub first: Line,
    pub membership: Membership,
    pub mlid: Option<Lid>,
    pub tries: u64,
    pub successes: u64,
    pub failures: u64,
    state: State,
    changed: Tick,
    succeeded: Tick,
    /// A completion's status, until the line that repeats it.
    unechoed: Option<Result<(), Errno>>,
    /// Failures since the last success, and those before it.
    open: Failures,
    repaired: Failures,
    burst: Burst,
    storm: Option<Burst>,
}

#[derive(Debug, Default)]
pub struct Interface {
    pub name: String,
    pub port_events: u64,
    stories: FxHashMap<Gid, Story>,
    /// The group of the last `leaving` line, which a failed detach does not name.
    leaving: Option<(Gid, Tick)>,
    /// When it last left all its groups, and last showed that it is in its broadcast group.
    flushed: Tick,
    carrier: Tick,
    inactive_port: Evidence,
    unsent_joins: Failures,
    abandoned_leaves: Failures,
    mishaps: BTreeMap<Mishap, Evidence>,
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

    fn merge(&mut self, later: &Self) {
        self.evidence.merge(&later.evidence);
        later.errnos.iter().for_each(|&errno| self.note_errno(errno));
    }
}

impl Story {
    fn set(&mut self, state: State, now: Tick) {
        (self.state, self.changed) = (state, now);
    }

    fn succeed(&mut self, now: Tick) {
        if self.open.evidence.count > 0 {
            self.repaired.merge(&std::mem::take(&mut self.open));
        }
        self.succeeded = now;
        self.set(State::Joined, now);
    }

    fn conclude(
        &mut self,
        group: Gid,
        result: Result<(), Errno>,
        context: &Context<'_>,
        book: &mut Notebook,
    ) {
        let line = context.line;
        let kind = if result.is_ok() { Kind::JoinOk } else { Kind::JoinFailed };
        book.events.push(Event::new(line, kind, Some(group)).with_result(result));
        match result {
            Ok(()) => {
                self.successes += 1;
                self.succeed(book.now);
            }
            Err(errno) => {
                self.failures += 1;
                self.open.add(errno, line, book.now);
                self.open.membership = self.membership;
                self.set(State::Failed(errno), book.now);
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
    pub fn stories(&self) -> Vec<(Gid, &Story)> {
        let mut stories: Vec<_> =
            self.stories.iter().map(|(&group, story)| (group, story)).collect();
        stories.sort_unstable_by_key(|&(group, story)| (story.first, group));
        stories
    }

    /// How a story ends, given when lines were last lost and when the card was last reset.
    pub(super) fn ending(&self, group: Gid, story: &Story, lost: Tick, reset: Tick) -> State {
        let has_carrier = Mgid(group).role() == Role::Broadcast && self.carrier > story.changed;
        let (state, since) =
            if has_carrier { (State::Joined, self.carrier) } else { (story.state, story.changed) };
        match state {
            State::Joined | State::Joining if since < self.flushed.max(reset) => State::Left,
            State::Joined | State::Joining if since < lost => State::Unknown,
            state => state,
        }
    }

    pub(super) fn has_joined_after(&self, group: Gid, time: Tick) -> bool {
        let has_carrier = Mgid(group).role() == Role::Broadcast && self.carrier > time;
        has_carrier
            || self
                .stories
                .get(&group)
                .is_some_and(|story| story.succeeded > time && story.state != State::AttachFailed)
    }

    pub(super) fn hear(
        &mut self,
        message: Ipoib,
        context: &Context<'_>,
        incidents: &mut Incidents,
        book: &mut Notebook,
    ) {
        let line = context.line;
        match message {
            Ipoib::Group(group, step) => self.step(group, step, context, incidents, book),
            Ipoib::AttachReturned(errno) => {
                let report = self.report(Voice::IpoibErrno, Verb::Attach, None, Some(errno));
                incidents.report(report, line, book);
            }
            Ipoib::DetachReturned { errno, is_echo } => {
                let group =
                    self.leaving.filter(|&(_, tick)| book.now - tick <= 8).map(|(group, _)| group);
                let voice = if is_echo { Voice::IpoibGroup } else { Voice::IpoibErrno };
                incidents.report(self.report(voice, Verb::Detach, group, Some(errno)), line, book);
                self.leaving = None;
            }
            Ipoib::JoinNotSent(errno) => {
                book.events.push(Event::new(line, Kind::JoinFailed, None).with_result(Err(errno)));
                self.unsent_joins.add(errno, line, book.now);
            }
            Ipoib::LeaveGivenUp(errno) => self.abandoned_leaves.add(errno, line, book.now),
            Ipoib::PortEvent => {
                self.port_events += 1;
                book.events.push(Event::new(line, Kind::PortEvent, None));
            }
            Ipoib::PortNotActive => self.inactive_port.add(line),
            Ipoib::Flush => self.flushed = book.now,
            Ipoib::AllJoined | Ipoib::LinkReady => {
                self.carrier = book.now;
                self.inactive_port = Evidence::default();
            }
            Ipoib::Mishap(mishap) => self.mishaps.entry(mishap).or_default().add(line),
            Ipoib::Chatter => {}
        }
    }

    fn report(&self, voice: Voice, verb: Verb, group: Option<Gid>, errno: Option<Errno>) -> Report {
        Report {
            voice,
            verb: Some(verb),
            group,
            errno,
            interface: Some(self.name.clone()),
            ..Report::default()
        }
    }

    fn step(
        &mut self,
        group: Gid,
        step: Step,
        context: &Context<'_>,
        incidents: &mut Incidents,
        book: &mut Notebook,
    ) {
        let (line, now) = (context.line, book.now);
        let attach_failure = match step {
            Step::AttachFailed => {
                Some(self.report(Voice::IpoibGroup, Verb::Attach, Some(group), None))
            }
            // After a failed attach, IPoIB reports a failed join too.
            Step::Failed { errno, send_only: false } if incidents.is_open() => {
                Some(self.report(Voice::IpoibJoin, Verb::Attach, Some(group), Some(errno)))
                    .filter(|report| incidents.would_join(report, line, now))
            }
            _ => None,
        };
        let story = self.stories.entry(group).or_insert_with(|| {
            let is_full = matches!(Mgid(group).role(), Role::Broadcast | Role::AllHosts);
            let membership = if is_full { Membership::Full } else { Membership::Unknown };
            Story { first: line, membership, ..Story::default() }
        });
        let unechoed = story.unechoed.take();
        if let Some(report) = attach_failure {
            story.membership = Membership::Full;
            story.set(State::AttachFailed, now);
            return incidents.report(report, line, book);
        }

        // Only some kernels say `sendonly` on every line, so an earlier line's word holds.
        let stays_send_only =
            story.membership == Membership::SendOnly && story.state != State::Left;
        story.membership = match step {
            Step::SetUpSendOnly
            | Step::Joining { send_only: true }
            | Step::Completed { send_only: true, .. }
            | Step::Failed { send_only: true, .. }
            | Step::Listed { send_only: true, .. } => Membership::SendOnly,
            Step::Joining { .. } | Step::Completed { .. } if stays_send_only => {
                Membership::SendOnly
            }
            Step::Failed { .. } | Step::Usable(_) | Step::Deleted => story.membership,
            _ => Membership::Full,
        };
        match step {
            Step::Subscribed | Step::AttachFailed => {}
            Step::SetUpSendOnly => story.set(State::Idle, now),
            Step::Joining { .. } => {
                book.events.push(Event::new(line, Kind::Join, Some(group)));
                story.tries += 1;
                story.set(State::Joining, now);
                if let Some(uptime) = context.uptime {
                    story.try_at(uptime, line);
                }
            }
            Step::Completed { result, .. } => {
                story.conclude(group, result, context, book);
                story.unechoed = Some(result);
            }
            Step::Failed { errno, .. } if unechoed == Some(Err(errno)) => {
                story.open.evidence.add_line(line)
            }
            Step::Failed { errno, .. } => story.conclude(group, Err(errno), context, book),
            Step::Usable(mlid) => {
                story.mlid = Some(mlid);
                if unechoed != Some(Ok(())) {
                    story.conclude(group, Ok(()), context, book);
                }
                // No other join starts before the broadcast group's has worked.
                self.carrier = now;
                self.inactive_port = Evidence::default();
            }
            Step::AlreadyAttached | Step::Listed { complete: true, .. } => story.succeed(now),
            Step::Listed { .. } => story.set(State::Joining, now),
            Step::Leaving => {
                book.events.push(Event::new(line, Kind::Leave, Some(group)));
                story.set(State::Left, now);
                self.leaving = Some((group, now));
            }
            Step::Deleted => story.set(State::Left, now),
        }
    }
}
