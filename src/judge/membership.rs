//! The rules that compare a call's result with who receives before, during and after it.

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{BucketHash, ChainEnd, Entries, Gid, Index, Qpn, Table};

use crate::driver::{Call, Journal, Limits, Rewound, Verb};
use crate::report::rules::membership as rules;
use crate::report::{Finding, Findings, Rule};
use crate::text::{Counted, Errno};

/// A call that has returned.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub call: Call,
    pub result: Result<(), Errno>,
    /// Whether a command or an allocation was made to fail, which excuses a refusal.
    pub faulted: bool,
    /// Whether a write timed out and could not be read back. The call may then have taken effect
    /// or not, whatever it returned, and may keep one AMGM index out of use.
    pub is_unknown: bool,
    pub limits: Limits,
}

/// A call, with the means to ask who receives at each moment of it.
#[derive(Clone, Copy)]
pub struct Deliveries<'a> {
    pub table: &'a Table,
    /// The table before the call.
    pub earlier: &'a Rewound<'a>,
    pub journal: &'a Journal,
    pub outcome: &'a Outcome,
    hash: &'a BucketHash,
    /// The bucket of the call's own group, and where that group was before the call.
    pub head: Index,
    pub own: Result<(Index, Entry<'a>), ChainEnd>,
}

impl<'a> Deliveries<'a> {
    #[inline]
    pub fn new(
        table: &'a Table,
        earlier: &'a Rewound<'a>,
        hash: &'a BucketHash,
        journal: &'a Journal,
        outcome: &'a Outcome,
    ) -> Self {
        let head = hash.bucket(outcome.call.group, table.geometry());
        let own = earlier.find(head, outcome.call.group);
        Self { table, earlier, journal, outcome, hash, head, own }
    }

    fn entry_in<'t>(&self, table: &'t impl Entries, group: Gid) -> Result<Entry<'t>, ChainEnd> {
        table.find(self.hash.bucket(group, table.geometry()), group).map(|(_, entry)| entry)
    }

    /// Judges the call's own QP and group. `linked` AMGM entries were in use before it, or may be.
    #[inline]
    pub fn judge_result(&self, linked: usize, overflow_requests: &mut usize, found: &mut Findings) {
        let Outcome { call, result, faulted, .. } = self.outcome;
        let has_written = !self.journal.written().is_empty();
        let now = if has_written { self.table.find(self.head, call.group) } else { self.own };
        let is_member = holds(now.ok().map(|(_, entry)| entry), call.qpn);
        if result.is_err() || is_member != (call.verb == Verb::Attach) {
            self.judge_failure(is_member, linked, *overflow_requests > linked, found);
        }
        let went_ahead = result.is_ok() || *faulted || has_written;
        *overflow_requests += usize::from(self.needs_overflow() && went_ahead);
    }

    fn needs_overflow(&self) -> bool {
        self.outcome.call.verb == Verb::Attach && matches!(self.own, Err(ChainEnd::LastLink))
    }

    /// A call that returned an error, or that returned 0 and did not take effect.
    #[inline(never)]
    fn judge_failure(
        &self,
        is_member: bool,
        linked: usize,
        may_have_leaked: bool,
        found: &mut Findings,
    ) {
        let Outcome { call, result, faulted, is_unknown, limits } = *self.outcome;
        let geometry = self.table.geometry();
        let before = self.own.map(|(_, entry)| entry);
        let was_member = holds(before.ok(), call.qpn);
        let free = limits.overflow_entries(geometry).saturating_sub(linked);
        let has_room = || match before {
            Ok(entry) => entry.member_count() < limits.qps_per_group(geometry),
            Err(ChainEnd::Unused(index)) => geometry.is_head(index),
            Err(ChainEnd::LastLink) => free > 0,
            // A broken chain has a finding of its own.
            Err(_) => false,
        };

        let (rule, but): (&Rule, String) = match (call.verb, result.is_ok(), was_member, is_member)
        {
            _ if is_unknown && is_member == was_member => return,
            _ if is_unknown && is_member == (call.verb == Verb::Attach) => return,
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
            (Verb::Detach, false, true, true) if !faulted => {
                (&rules::DETACH_REFUSED, "the QP is a member".into())
            }
            _ => return,
        };
        let returned = result.map_or_else(|errno| errno.to_string(), |()| "0".into());
        let message = format!("`{call}` returned {returned}, but {but}");
        found.push(Finding::new(rule, message).with_gid(call.group).with_qpn(call.qpn));
    }

    /// Judges everyone else in the groups whose entries changed. One finding for each rule will do.
    pub fn judge_bystanders(&self, groups: &[Gid], findings: &mut Findings) {
        let (mut lost, mut added) = (None, None);
        for &group in groups {
            let before = self.entry_in(self.earlier, group).ok();
            let after = self.entry_in(self.table, group).ok();
            lost = lost.or_else(|| self.missing(group, before, after).next());
            added = added.or_else(|| self.missing(group, after, before).next());
        }
        let call = self.outcome.call;
        if let Some((group, qpn)) = lost {
            let message = format!("after `{call}`, QP {qpn} no longer receives {group}");
            findings.push(Finding::new(&rules::MEMBER_LOST, message).with_gid(group).with_qpn(qpn));
        }
        if let Some((group, qpn)) = added {
            let message = format!("after `{call}`, QP {qpn} receives {group} without an attach");
            findings
                .push(Finding::new(&rules::STRANGER_ADDED, message).with_gid(group).with_qpn(qpn));
        }
    }

    /// Looks for a member that is missing after the first `writes` writes, and back at the end.
    pub fn judge_moment(
        &self,
        writes: usize,
        mut groups: impl Iterator<Item = Gid>,
        findings: &mut Findings,
    ) {
        let moment = self.journal.rewound(self.table, writes);
        let missed = groups.find_map(|group| {
            let [before, during] = [self.earlier, &moment].map(|at| self.entry_in(at, group).ok());
            let is_back =
                |&(_, qpn): &(Gid, Qpn)| holds(self.entry_in(self.table, group).ok(), qpn);
            self.missing(group, before, during).find(is_back)
        });
        if let Some((group, qpn)) = missed {
            let (call, index) = (self.outcome.call, self.journal.written()[writes - 1]);
            let message = format!(
                "during `{call}`, QP {qpn} misses packets for {group} after write {writes}, to {index}"
            );
            findings
                .push(Finding::new(&rules::TRANSIENT_LOSS, message).with_gid(group).with_qpn(qpn));
        }
    }

    /// The members of `from` that `to` lacks, but for the call's own.
    fn missing(
        &self,
        group: Gid,
        from: Option<Entry<'_>>,
        to: Option<Entry<'_>>,
    ) -> impl Iterator<Item = (Gid, Qpn)> {
        let own = (self.outcome.call.group, self.outcome.call.qpn);
        // Most members keep their slots, which spares the search.
        let mut in_same_slot = to.into_iter().flat_map(Entry::members);
        let members = from.into_iter().flat_map(Entry::members).map(move |qpn| (group, qpn));
        members.filter(move |&member| {
            in_same_slot.next() != Some(member.1) && member != own && !holds(to, member.1)
        })
    }
}

#[inline]
fn holds(entry: Option<Entry<'_>>, qpn: Qpn) -> bool {
    entry.is_some_and(|entry| entry.has_member(qpn))
}
