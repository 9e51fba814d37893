//! The rules for everyone that a call is not about: they must receive as before, at every moment.

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{BucketHash, Entries, Key, Loopback, Qpn, Table};

use crate::driver::{Journal, Request, Rewound};
use crate::report::rules::{membership as rules, steering};
use crate::report::{Finding, Findings, Rule};

/// What one call, or two that ran together, did to a table.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub table: &'a Table,
    /// The table before it.
    pub earlier: &'a Rewound<'a>,
    pub journal: &'a Journal,
    pub hash: &'a BucketHash,
    /// Empty if only the writes are known.
    pub requests: &'a [Request],
}

impl Change<'_> {
    pub fn entry_in<'t>(&self, table: &'t impl Entries, key: Key) -> Option<Entry<'t>> {
        let found = table.find(self.hash.bucket(key, table.geometry()), key);
        found.ok().map(|(_, entry)| entry)
    }

    /// The calls as a message names them.
    pub fn in_words(&self) -> String {
        self.requests.iter().map(|it| format!("`{it}`")).collect::<Vec<_>>().join(" and ")
    }

    /// A finding about a QP and a group after the calls.
    pub fn finding(&self, rule: &'static Rule, key: Key, qpn: Qpn, what: &str) -> Finding {
        let message = format!("after {}, QP {qpn} {what}", self.in_words());
        Finding::new(rule, message).with_gid(key.gid()).with_qpn(qpn)
    }

    /// Judges the other members of these groups. One finding for each rule will do. Ethernet
    /// entries are left to `steering`, since their members are not all attached.
    pub fn judge_bystanders(&self, groups: &[Key], findings: &mut Findings) {
        let (mut lost, mut added) = (None, None);
        for &key in groups.iter().filter(|key| key.frame_class().is_none()) {
            let (before, after) =
                (self.entry_in(self.earlier, key), self.entry_in(self.table, key));
            lost = lost.or_else(|| Some((key, self.missing(key, before, after).next()?)));
            added = added.or_else(|| Some((key, self.missing(key, after, before).next()?)));
        }
        if let Some((key, qpn)) = lost {
            let what = format!("no longer receives {key}");
            findings.push(self.finding(&rules::MEMBER_LOST, key, qpn, &what));
        }
        if let Some((key, qpn)) = added {
            let what = format!("receives {key} without an attach");
            findings.push(self.finding(&rules::STRANGER_ADDED, key, qpn, &what));
        }
    }

    /// Looks for a member that is missing after the first `writes` writes, and back at the end.
    pub fn judge_moment(
        &self,
        writes: usize,
        mut groups: impl Iterator<Item = Key>,
        is_promiscuous: impl Fn(Key, Qpn) -> bool,
        findings: &mut Findings,
    ) {
        let moment = self.journal.rewound(self.table, writes);
        // One call may end an Ethernet entry and the other begin it anew. `steering` judges that gap.
        let may_be_new = |key: Key| {
            key.frame_class().is_some()
                && matches!(self.requests, [a, b] if [a.key(), b.key()] == [Some(key); 2])
        };
        let missed = groups.find_map(|key| {
            let [before, during] = [self.earlier, &moment].map(|at| self.entry_in(at, key));
            let is_back = |&qpn: &Qpn| {
                holds(self.entry_in(self.table, key), qpn)
                    && !(may_be_new(key) && is_promiscuous(key, qpn))
            };
            Some((key, self.missing(key, before, during).find(is_back)?))
        });
        if let Some((key, qpn)) = missed {
            let (calls, index) = (self.in_words(), self.journal.written()[writes - 1]);
            let message = format!(
                "during {calls}, QP {qpn} misses packets for {key} after write {writes}, to {index}"
            );
            let finding = Finding::new(&rules::TRANSIENT_LOSS, message);
            findings.push(finding.with_gid(key.gid()).with_qpn(qpn));
        }
    }

    /// A new member has the loopback bit that it asked for, and an old one keeps its own.
    pub fn judge_loopback(
        &self,
        groups: &[Key],
        was_promiscuous: impl Fn(Qpn) -> bool,
        findings: &mut Findings,
    ) {
        let is_blocked =
            |request: &Request| matches!(request, Request::Attach { loopback: Loopback::Off, .. });
        for &key in groups {
            let entries = [self.entry_in(self.earlier, key), self.entry_in(self.table, key)];
            if !self.requests.iter().any(is_blocked)
                && !entries.iter().flatten().any(|it| it.blocks_loopback())
            {
                continue;
            }
            let members = |entry: Option<Entry<'_>>| -> Vec<_> {
                entry.into_iter().flat_map(Entry::members_with_loopback).collect()
            };
            let [mut allowed, now] = entries.map(members);
            allowed.extend(self.requests.iter().filter_map(|request| match *request {
                Request::Attach { qpn, key: own, loopback, .. } if own == key => {
                    Some((qpn, loopback))
                }
                _ => None,
            }));
            let moved = now.iter().enumerate().filter(|&(slot, it)| allowed.get(slot) != Some(it));
            let wrong = moved.map(|(_, member)| member).find(|member| {
                !allowed.contains(member)
                    && allowed.iter().any(|other| other.0 == member.0)
                    && !(key.frame_class().is_some() && was_promiscuous(member.0))
            });
            if let Some(&(qpn, _)) = wrong {
                let what = format!("has the wrong loopback bit in the entry of {key}");
                return findings.push(self.finding(&steering::WRONG_LOOPBACK, key, qpn, &what));
            }
        }
    }

    /// The members of `from` that `to` lacks, but for those that a call is about.
    fn missing(
        &self,
        key: Key,
        from: Option<Entry<'_>>,
        to: Option<Entry<'_>>,
    ) -> impl Iterator<Item = Qpn> {
        let is_own = move |qpn| self.requests.iter().any(|request| request.concerns(qpn, key));
        // Most members keep their slots, which spares the search.
        let mut in_same_slot = to.into_iter().flat_map(Entry::members);
        from.into_iter()
            .flat_map(Entry::members)
            .filter(move |&qpn| in_same_slot.next() != Some(qpn) && !is_own(qpn) && !holds(to, qpn))
    }
}

#[inline]
pub fn holds(entry: Option<Entry<'_>>, qpn: Qpn) -> bool {
    entry.is_some_and(|entry| entry.has_member(qpn))
}
