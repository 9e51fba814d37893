//! What an IPoIB interface did about one group.

use std::time::Duration;

use mgm_hw_model::{Gid, Lid};

use super::event::{EventKind, Events, LogEvent};
use super::order::{Latest, Tick, When};
use crate::log::diagnosis::{Evidence, Line};
use crate::log::mgid::{Mgid, Role};
use crate::log::parse::GroupStep;
use crate::text::Errno;

/// This many tries within [`STORM_WINDOW`] are a storm.
const STORM_TRIES: u64 = 8;
const STORM_WINDOW: Duration = Duration::from_secs(1);
const MAX_ERRNOS: usize = 4;

/// The kinds of join, from the one that matters least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Membership {
    SendOnly,
    /// The log does not tell.
    #[default]
    Unknown,
    Full,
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

/// How far a success went. Each makes up for the failure of those before it too.
#[derive(Clone, Copy, Debug)]
pub enum Success {
    SendOnly,
    Joined,
    Attached,
}

/// Failures of one kind.
#[derive(Clone, Debug, Default)]
pub struct Failures {
    pub evidence: Evidence,
    /// The latest is last.
    pub errnos: Vec<Errno>,
    pub membership: Membership,
    pub latest: Latest,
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
    pub(super) state: GroupState,
    pub(super) changed: When,
    /// By [`Success`].
    pub(super) succeeded: [Latest; 3],
    /// A completion's status, until the line that repeats it.
    unechoed: Option<Result<(), Errno>>,
    /// Failures that no success has followed so far, and the others.
    pub open: Failures,
    pub repaired: Failures,
    /// Where it was queued, if no join of it has followed.
    pub queued: Option<(Line, Tick)>,
    burst: Burst,
    pub storm: Option<Burst>,
}

impl Failures {
    pub(super) fn add(&mut self, errno: Option<Errno>, when: &When) {
        self.evidence.add(when.line);
        errno.into_iter().for_each(|errno| self.note_errno(errno));
        self.latest.add(when);
    }

    fn note_errno(&mut self, errno: Errno) {
        self.errnos.retain(|&other| other != errno);
        if self.errnos.len() == MAX_ERRNOS {
            self.errnos.remove(0);
        }
        self.errnos.push(errno);
    }

    pub fn merge(&mut self, later: &Self) {
        if later.is_empty() {
            return;
        }
        self.note_membership(later.membership);
        self.evidence.merge(&later.evidence);
        self.latest.merge(&later.latest);
        self.is_local = later.is_local;
        later.errnos.iter().for_each(|&errno| self.note_errno(errno));
    }

    fn note_membership(&mut self, membership: Membership) {
        if self.is_empty() || self.membership != Membership::Full {
            self.membership = membership;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.evidence.count == 0
    }

    /// The least success that makes up for them.
    pub fn need(&self) -> Success {
        match self.membership {
            _ if self.is_local => Success::Attached,
            Membership::Full => Success::Joined,
            _ => Success::SendOnly,
        }
    }
}

impl GroupHistory {
    pub(super) fn new(group: Gid, first: Line) -> Self {
        let is_full = matches!(Mgid(group).role(), Role::Broadcast | Role::AllHosts);
        let membership = if is_full { Membership::Full } else { Membership::Unknown };
        Self { first, membership, ..Self::default() }
    }

    /// A line from before the latest one says nothing of how the history ends.
    pub(super) fn set(&mut self, state: GroupState, now: &When) {
        if !self.changed.is_after(now, true) {
            (self.state, self.changed) = (state, *now);
        }
    }

    /// Whether a failure that comes now is that of a second try.
    pub(super) fn has_failed_before(&self) -> bool {
        self.open.evidence.count > u64::from(self.unechoed.is_some())
    }

    /// Says whether the step is a new failure.
    pub(super) fn apply(
        &mut self,
        group: Gid,
        step: GroupStep,
        now: &When,
        events: &mut Events,
    ) -> bool {
        let (unechoed, failures) = (self.unechoed.take(), self.failures);
        self.queued = (step == GroupStep::Subscribed).then_some((now.line, now.tick));
        // Only some kernels say `sendonly` on every line, so an earlier line's word holds.
        let stays_send_only =
            self.membership == Membership::SendOnly && self.state != GroupState::Left;
        self.membership = match step {
            GroupStep::SetUpSendOnly
            | GroupStep::Joining { send_only: true }
            | GroupStep::Completed { send_only: true, .. }
            | GroupStep::Failed { send_only: true, .. }
            | GroupStep::Listed { send_only: true, .. } => Membership::SendOnly,
            GroupStep::Joining { .. } | GroupStep::Completed { .. } if stays_send_only => {
                Membership::SendOnly
            }
            GroupStep::Failed { .. } | GroupStep::Usable(_) | GroupStep::Deleted => self.membership,
            _ => Membership::Full,
        };
        match step {
            GroupStep::Subscribed => {}
            GroupStep::AttachFailed => self.set(GroupState::AttachFailed, now),
            GroupStep::SetUpSendOnly => self.set(GroupState::Idle, now),
            GroupStep::Joining { .. } => {
                events.push(LogEvent::new(now.line, EventKind::Join, Some(group)));
                self.tries += 1;
                self.set(GroupState::Joining, now);
                self.count_burst(now, 1, 0);
            }
            GroupStep::Completed { result, .. } => {
                self.conclude(group, result, now, events);
                self.unechoed = Some(result);
            }
            GroupStep::Failed { errno, .. } if unechoed == Some(Err(errno)) => {
                self.open.evidence.add_line(now.line)
            }
            GroupStep::Failed { errno, .. } => self.conclude(group, Err(errno), now, events),
            GroupStep::Usable(mlid) => {
                self.mlid = Some(mlid);
                if unechoed != Some(Ok(())) {
                    self.conclude(group, Ok(()), now, events);
                }
                self.succeed(Success::Attached, now);
            }
            GroupStep::AlreadyAttached | GroupStep::Listed { complete: true, .. } => {
                self.succeed(Success::Attached, now)
            }
            GroupStep::Listed { .. } => self.set(GroupState::Joining, now),
            GroupStep::Leaving => {
                events.push(LogEvent::new(now.line, EventKind::Leave, Some(group)));
                self.set(GroupState::Left, now);
            }
            GroupStep::Deleted => self.set(GroupState::Left, now),
        }
        self.failures > failures
    }

    fn succeed(&mut self, success: Success, now: &When) {
        let is_enough = self.membership != Membership::SendOnly
            || self.open.is_local && self.open.membership != Membership::Full;
        let level = if is_enough { success } else { Success::SendOnly };
        self.succeeded[level as usize].add(now);
        if !self.open.is_empty() {
            let successes = Vec::from_iter(&self.succeeded[self.open.need() as usize..]);
            if self.open.latest.standing(&successes, true).recovery().is_some() {
                self.repaired.merge(&std::mem::take(&mut self.open));
            }
        }
        self.set(GroupState::Joined, now);
    }

    fn conclude(&mut self, group: Gid, result: Result<(), Errno>, now: &When, events: &mut Events) {
        let kind = if result.is_ok() { EventKind::JoinOk } else { EventKind::JoinFailed };
        events.push(LogEvent::new(now.line, kind, Some(group)).with_result(result));
        let Err(errno) = result else {
            self.successes += 1;
            return self.succeed(Success::Joined, now);
        };
        self.failures += 1;
        self.open.note_membership(self.membership);
        self.open.add(Some(errno), now);
        self.set(GroupState::Failed(errno), now);
        self.count_burst(now, 0, 1);
    }

    fn count_burst(&mut self, now: &When, tries: u64, failures: u64) {
        let (Some(uptime), burst) = (now.uptime, &mut self.burst) else { return };
        match uptime.checked_sub(burst.start).filter(|&it| it <= STORM_WINDOW && burst.tries > 0) {
            Some(length) => {
                *burst = Burst {
                    length,
                    tries: burst.tries + tries,
                    failures: burst.failures + failures,
                    ..*burst
                }
            }
            None => *burst = Burst { line: now.line, start: uptime, tries, ..Burst::default() },
        }
        if burst.tries >= self.storm.map_or(STORM_TRIES, |storm| storm.tries) && burst.failures > 0
        {
            self.storm = Some(*burst);
        }
    }
}
