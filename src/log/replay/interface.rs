//! What an IPoIB interface did, and how its failures stand.

use mgm_hw_model::Gid;
use rustc_hash::FxHashMap;

use super::event::{EventKind, Events, LogEvent};
use super::group::{Failures, GroupHistory, GroupState, Membership, Success};
use super::order::{Latest, Standing, Tick, When};
use crate::log::diagnosis::Evidence;
use crate::log::mgid::{Mgid, Role};
use crate::log::parse::{GroupStep, Ipoib};

#[derive(Debug, Default)]
pub struct Interface {
    pub name: String,
    pub port_events: u64,
    histories: FxHashMap<Gid, GroupHistory>,
    /// The group of the last `leaving` line, which a failed detach does not name.
    pub(super) leaving: Option<(Gid, When)>,
    /// When it last left all its groups, and when lines about it were last lost.
    pub(super) flushed: Tick,
    pub(super) lost: Tick,
    /// When something last happened after which it has to join again.
    disturbed: Tick,
    /// Whether its host's lines have been seen to run backwards.
    pub(super) runs_backwards: bool,
    /// What shows that it is in its broadcast group, and that its port is active.
    pub carrier: Latest,
    pub active: Latest,
    pub pkey_changed: Latest,
    pub inactive_port: Failures,
    /// Where `ip link` shows it up and with no carrier.
    pub no_carrier: Failures,
    pub unsent_joins: Failures,
    pub abandoned_leaves: Failures,
    /// Address handles that could not be made, where no line names the group.
    pub missing_handles: Evidence,
    last_missing_handle: Option<When>,
    /// Whether it has printed a line that only kernels before 4.1 have.
    pub has_old_wording: bool,
    /// When a join that had failed before last failed again.
    pub retried: Tick,
}

impl Interface {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Its groups, in the order of their first lines.
    pub fn histories(&self) -> Vec<(Gid, &GroupHistory)> {
        let mut all = Vec::from_iter(self.histories.iter().map(|(&group, it)| (group, it)));
        all.sort_unstable_by_key(|&(group, history)| (history.first, group));
        all
    }

    /// How some failures stand, given what would make up for them.
    pub fn standing(&self, failures: &Latest, successes: &[&Latest]) -> Standing {
        failures.standing(successes, !self.runs_backwards)
    }

    /// The same for failures with one group.
    pub fn standing_in(&self, group: Gid, failures: &Latest, need: Success) -> Standing {
        let own = self.histories.get(&group).map_or(&[][..], |it| &it.succeeded[need as usize..]);
        let carrier = Some(&self.carrier).filter(|_| Mgid(group).role() == Role::Broadcast);
        self.standing(failures, &Vec::from_iter(own.iter().chain(carrier)))
    }

    pub fn standing_of_attach(&self, group: Gid, failures: &Latest) -> Standing {
        self.standing_in(group, failures, Success::Attached)
    }

    pub fn ending(&self, group: Gid, history: &GroupHistory) -> GroupState {
        let open = &history.open;
        let is_open = !open.is_empty()
            && self.standing_in(group, &open.latest, open.need()).recovery().is_none();
        let carrier = self
            .carrier
            .first_after(&history.changed)
            .filter(|_| Mgid(group).role() == Role::Broadcast);
        let (state, since) = carrier
            .map_or((history.state, history.changed.tick), |it| (GroupState::Joined, it.tick));
        match (state, open.errnos.last()) {
            (GroupState::Joined, Some(&errno)) if is_open => GroupState::Failed(errno),
            (GroupState::Joined | GroupState::Joining, _) if since < self.flushed => {
                GroupState::Left
            }
            (GroupState::Joined | GroupState::Joining, _) if since < self.lost => {
                GroupState::Unknown
            }
            _ => state,
        }
    }

    /// Whether a join has worked since the last thing that could have undone it, and none is
    /// left unanswered.
    pub fn is_shown_working(&self) -> bool {
        let since = self.flushed.max(self.lost).max(self.disturbed);
        let mut endings =
            self.histories.iter().map(|(&group, it)| (self.ending(group, it), it.changed.tick));
        let has_joined =
            endings.clone().any(|(state, tick)| state == GroupState::Joined && tick >= since);
        (has_joined || self.carrier.last_tick() > since)
            && endings.all(|it| it.0 != GroupState::Joining)
    }

    /// The groups that its QP should be attached to now.
    pub fn inferred(&self) -> Vec<(Gid, &GroupHistory)> {
        let mut histories = self.histories();
        histories.retain(|&(group, it)| {
            it.membership == Membership::Full && self.ending(group, it) == GroupState::Joined
        });
        histories
    }

    pub(super) fn apply(&mut self, message: Ipoib, now: &When, events: &mut Events) {
        match message {
            Ipoib::NoAddressHandle => {
                self.missing_handles.add(now.line);
                self.last_missing_handle = Some(*now);
            }
            Ipoib::PkeyChanged => self.pkey_changed.add(now),
            Ipoib::Group(group, step) => self.step(group, step, now, events),
            Ipoib::JoinNotSent(errno) => {
                events.push(
                    LogEvent::new(now.line, EventKind::JoinFailed, None).with_result(Err(errno)),
                );
                self.unsent_joins.add(Some(errno), now);
            }
            Ipoib::LeaveGivenUp(errno) => self.abandoned_leaves.add(Some(errno), now),
            Ipoib::PortEvent => {
                (self.port_events, self.disturbed) = (self.port_events + 1, now.tick);
                events.push(LogEvent::new(now.line, EventKind::PortEvent, None));
            }
            Ipoib::PortNotActive => self.inactive_port.add(None, now),
            Ipoib::Flush => self.flushed = now.tick,
            Ipoib::LinkReady => self.carrier.add(now),
            Ipoib::LinkNotReady => self.disturbed = now.tick,
            Ipoib::Other => {}
        }
    }

    fn step(&mut self, group: Gid, step: GroupStep, now: &When, events: &mut Events) {
        let history =
            self.histories.entry(group).or_insert_with(|| GroupHistory::new(group, now.line));
        match step {
            GroupStep::Joining { send_only } => {
                // IPoIB starts a join only on an active port.
                self.active.add(now);
                self.has_old_wording |= send_only;
            }
            GroupStep::Failed { .. } if history.has_failed_before() => self.retried = now.tick,
            // No other join starts before the broadcast group's has worked.
            GroupStep::Usable(_) => self.carrier.add(now),
            GroupStep::Leaving => self.leaving = Some((group, *now)),
            _ => {}
        }
        if history.apply(group, step, now, events) && matches!(step, GroupStep::Failed { .. }) {
            let cause = self.last_missing_handle.take().filter(|cause| now.is_close_to(cause));
            history.open.is_local = cause.is_some();
            if let Some(When { line, .. }) = cause {
                history.open.evidence.merge(&Evidence { lines: vec![line], count: 0 });
                self.missing_handles.lines.retain(|&other| other != line);
                self.missing_handles.count -= 1;
            }
        }
    }
}
