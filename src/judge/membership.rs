//! The rules that compare a call's result with what its own QP receives before and after it.

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{ChainEnd, Entries, Index, Key, Qpn};

use super::bystanders::{Change, holds};
use super::subscriptions::Subscriptions;
use crate::driver::{Limits, Request, Verb};
use crate::report::rules::{membership as rules, steering};
use crate::report::{Finding, Findings, Rule};
use crate::text::{Counted, Errno};

/// A call that has returned.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub call: Request,
    pub result: Result<(), Errno>,
    /// Whether a command or an allocation was made to fail, which excuses a refusal.
    pub faulted: bool,
    /// Whether a write timed out and could not be read back. The call may then have taken effect
    /// or not, whatever it returned, and may keep one AMGM index out of use.
    pub is_unknown: bool,
    /// Whether the driver says that it refuses this group on purpose.
    pub is_declined: bool,
    pub limits: Limits,
}

impl Outcome {
    /// With no fault, and no limit below the table's own.
    pub fn plain(call: Request, result: Result<(), Errno>) -> Self {
        let limits = Limits::default();
        Self { call, result, faulted: false, is_unknown: false, is_declined: false, limits }
    }
}

/// An attach or a detach, and where its group was before it.
#[derive(Clone, Copy)]
pub struct GroupCall<'a> {
    pub change: &'a Change<'a>,
    outcome: &'a Outcome,
    pub verb: Verb,
    pub qpn: Qpn,
    pub key: Key,
    /// The bucket of the group.
    pub head: Index,
    pub own: Result<(Index, Entry<'a>), ChainEnd>,
}

/// What the judge knows of the AMGM's entries.
#[derive(Clone, Copy)]
pub struct Overflow {
    /// How many were in use before the call, or may have been.
    pub in_use: usize,
    pub may_have_leaked: bool,
}

impl<'a> GroupCall<'a> {
    /// There is none for a change of promiscuous mode.
    #[inline(always)]
    pub fn new(change: &'a Change<'a>, outcome: &'a Outcome) -> Option<Self> {
        let (verb, key) = outcome.call.on_group()?;
        let head = change.hash.bucket(key, change.table.geometry());
        let own = change.earlier.find(head, key);
        Some(Self { change, outcome, verb, qpn: outcome.call.qpn(), key, head, own })
    }

    /// Judges the call's own QP and group, and says whether the QP is now attached.
    #[inline(always)]
    pub fn judge_result(
        &self,
        sets: &Subscriptions,
        overflow: Overflow,
        found: &mut Findings,
    ) -> bool {
        let Change { table, journal, .. } = self.change;
        let has_written = !journal.written().is_empty();
        let now = if has_written { table.find(self.head, self.key) } else { self.own };
        let is_member = holds(now.ok().map(|(_, entry)| entry), self.qpn)
            && (self.key.frame_class().is_none() || self.is_attached_if_in_entry(sets));
        if self.outcome.result.is_err() || is_member != (self.verb == Verb::Attach) {
            self.judge_failure(is_member, sets, overflow, found);
        }
        is_member
    }

    /// Whether the call may have taken an AMGM index.
    #[inline]
    pub fn asked_for_overflow(&self) -> bool {
        let Outcome { result, faulted, .. } = *self.outcome;
        self.needs_overflow()
            && (result.is_ok() || faulted || !self.change.journal.written().is_empty())
    }

    fn needs_overflow(&self) -> bool {
        self.verb == Verb::Attach && matches!(self.own, Err(ChainEnd::LastLink))
    }

    fn was_in_entry(&self) -> bool {
        holds(self.own.ok().map(|(_, entry)| entry), self.qpn)
    }

    fn was_member(&self, sets: &Subscriptions) -> bool {
        self.was_in_entry()
            && (self.key.frame_class().is_none() || sets.attached(self.key).contains(&self.qpn))
    }

    /// A promiscuous QP is in an Ethernet entry either way, so only the call's result can tell.
    #[inline(never)]
    fn is_attached_if_in_entry(&self, sets: &Subscriptions) -> bool {
        let is_promiscuous = sets.promiscuous_for(self.key).contains(&self.qpn);
        match (self.verb, self.outcome.result) {
            (Verb::Attach, Ok(())) => true,
            (Verb::Detach, Ok(())) if is_promiscuous => false,
            _ => self.was_member(sets) || !self.was_in_entry(),
        }
    }

    /// A call that returned an error, or that returned 0 and did not take effect.
    #[inline(never)]
    fn judge_failure(
        &self,
        is_member: bool,
        sets: &Subscriptions,
        Overflow { in_use, may_have_leaked }: Overflow,
        found: &mut Findings,
    ) {
        let Outcome { call, result, faulted, is_unknown, is_declined, limits } = *self.outcome;
        let (geometry, was_member) = (self.change.table.geometry(), self.was_member(sets));
        let slots = limits.qps_per_group(geometry);
        let free = limits.overflow_entries(geometry).saturating_sub(in_use);
        let has_room = || match self.own {
            Ok((_, entry)) => entry.member_count() < slots,
            _ if !sets.has_room(self.key, self.qpn, slots) => false,
            Err(ChainEnd::Unused(index)) => geometry.is_head(index),
            Err(ChainEnd::LastLink) => free > 0,
            // A broken chain has a finding of its own.
            Err(_) => false,
        };

        let (rule, but): (&Rule, String) = match (self.verb, result.is_ok(), was_member, is_member)
        {
            _ if is_unknown && is_member == was_member => return,
            _ if is_unknown && is_member == (self.verb == Verb::Attach) => return,
            (Verb::Attach, true, _, false) => {
                (&rules::ATTACH_INEFFECTIVE, "the QP does not receive the group".into())
            }
            (Verb::Detach, true, _, true) => {
                (&rules::DETACH_INEFFECTIVE, "the QP receives the group".into())
            }
            (Verb::Attach, false, false, true) => {
                (&rules::FAILED_ATTACH_TOOK_EFFECT, "the QP now receives the group".into())
            }
            (Verb::Detach, false, true, false) => {
                (&rules::FAILED_DETACH_TOOK_EFFECT, "the QP no longer receives the group".into())
            }
            (Verb::Attach, false, true, false) => {
                (&rules::MEMBER_LOST, "the QP was a member, and no longer receives".into())
            }
            (Verb::Detach, false, false, true) => {
                (&rules::STRANGER_ADDED, "the QP was no member, and now receives".into())
            }
            (Verb::Attach, false, false, _) if is_declined => {
                (&rules::ATTACH_DECLINED, "the driver refuses this GID on purpose".into())
            }
            (Verb::Attach, false, ..) if !faulted && has_room() => {
                let unlinked = || Counted(free, "AMGM entry");
                match (self.needs_overflow(), may_have_leaked) {
                    (true, true) => {
                        (&rules::LEAKED_INDEX, format!("the table has {} in no chain", unlinked()))
                    }
                    (true, false) => {
                        (&rules::ATTACH_REFUSED, format!("the table has {} free", unlinked()))
                    }
                    (false, _) => (&rules::ATTACH_REFUSED, "the group had room".into()),
                }
            }
            (Verb::Attach, false, true, true)
                if !faulted && geometry.description().needs_repeated_attach =>
            {
                (&steering::REPEAT_REFUSED, "the QP is a member already".into())
            }
            (Verb::Detach, false, true, true) if !faulted => {
                (&rules::DETACH_REFUSED, "the QP is a member".into())
            }
            _ => return,
        };
        let returned = result.map_or_else(|errno| errno.to_string(), |()| "0".into());
        let message = format!("`{call}` returned {returned}, but {but}");
        found.push(Finding::new(rule, message).with_gid(self.key.gid()).with_qpn(self.qpn));
    }
}
