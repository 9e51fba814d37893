//! The judge of one card: it reads a call's writes, and reports each rule that they break. It shares
//! no attach logic with any driver, and sends no packets.
//!
//! For InfiniBand groups it keeps no list of members. It expects what the table delivered before
//! the call, which the journal can still show, plus or minus the call's own QP. So after a mistake
//! it goes on from what the table really holds. Only Ethernet needs lists, in `subscriptions`.

mod bystanders;
mod chain;
mod links;
mod membership;
mod pair;
mod reset;
mod routine;
#[cfg(test)]
mod routine_tests;
mod stack;
mod steering;
mod subscriptions;
mod table;

use std::collections::BTreeSet;
use std::hash::Hash;
use std::mem::take;

use mgm_hw_model::{BucketHash, Entries, Index, Key, Qpn, Table};

use self::bystanders::Change;
use self::chain::Chain;
use self::links::Links;
pub use self::membership::Outcome;
use self::membership::{GroupCall, Overflow};
use self::reset::Attachments;
use self::routine::Writes;
pub use self::stack::{Chains, StackJudge};
use self::steering::{Earlier, ModeChange};
use self::subscriptions::Subscriptions;
use self::table::TableRules;
pub use self::table::{Source, judge_table};
use crate::driver::{Interleaving, Journal, Request};
use crate::report::rules::steering::PROMISC_REFUSED;
use crate::report::rules::{conduct, membership as calls, table as rules};
use crate::report::{Finding, Findings, chain_heads};

/// Judges each change to a table, at a cost that follows the chains that it touched.
#[derive(Debug, Default)]
pub struct Judge {
    links: Links,
    /// How many attaches have gone ahead with an AMGM entry. Only those can have leaked one.
    overflow_requests: usize,
    /// How many indices the driver may keep out of use, since it cannot know if they are linked.
    indices_in_doubt: usize,
    /// Whether the table is known to break no rule, as [`routine`] needs.
    is_sound: bool,
    ethernet: Subscriptions,
    ever_promiscuous: BTreeSet<Qpn>,
    /// Set once the card has been reset.
    since_reset: Option<Attachments>,
    // The rest is scratch space.
    buckets: Vec<Index>,
    before: Chain,
    after: Chain,
    newly_linked: Vec<Index>,
    groups: Vec<Key>,
    /// The groups of every chain, where `groups` has those of one.
    changed_groups: Vec<Key>,
    table_rules: TableRules,
}

/// A checker goes back to a saved judge for every case, so scratch space and spare room stay behind.
impl Clone for Judge {
    fn clone(&self) -> Self {
        let mut judge = Self::default();
        judge.clone_from(self);
        judge.links.shrink_to_fit();
        judge
    }

    fn clone_from(&mut self, source: &Self) {
        *self = Self {
            links: source.links.clone(),
            ethernet: source.ethernet.clone(),
            ever_promiscuous: source.ever_promiscuous.clone(),
            since_reset: source.since_reset.clone(),
            buckets: take(&mut self.buckets),
            before: take(&mut self.before),
            after: take(&mut self.after),
            newly_linked: take(&mut self.newly_linked),
            groups: take(&mut self.groups),
            changed_groups: take(&mut self.changed_groups),
            table_rules: take(&mut self.table_rules),
            ..*source
        };
    }
}

impl Judge {
    /// Starts from a table as it is, without judging it.
    pub fn adopt(&mut self, table: &Table) {
        self.links.clear();
        let heads = chain_heads(table);
        self.is_sound = heads.is_empty() && routine::knows(table.geometry());
        (self.ethernet, self.ever_promiscuous, self.since_reset) = Default::default();
        for head in heads {
            self.after.read(table, head);
            self.after.entries().iter().skip(1).for_each(|&entry| self.links.add(entry, head));
        }
        self.overflow_requests = self.links.len();
        self.indices_in_doubt = 0;
    }

    /// How many AMGM entries are in a chain.
    pub fn linked_entries(&self) -> usize {
        self.links.len()
    }

    /// What it remembers that the table does not show.
    pub fn memory(&self) -> impl Hash {
        (&self.ethernet, self.indices_in_doubt, &self.since_reset)
    }

    /// Judges a call in which the card was reset, or a later one.
    #[cold]
    pub fn judge_after_reset(
        &mut self,
        table: &Table,
        journal: &Journal,
        outcome: &Outcome,
        findings: &mut Findings,
    ) {
        let attachments = self.since_reset.get_or_insert_with(|| {
            let mut heads = table.written().to_vec();
            heads.retain(|&index| table.geometry().is_head(index));
            Attachments::of(&journal.rewound(table, 0), &heads, &self.ethernet)
        });
        attachments.judge(outcome, findings);
    }

    /// Applies the table rules to what the journal's writes changed and, if the call is known,
    /// the membership rules too. `hash` must know the bucket of every GID written.
    pub fn judge(
        &mut self,
        table: &Table,
        hash: &BucketHash,
        journal: &Journal,
        outcome: Option<&Outcome>,
        findings: &mut Findings,
    ) {
        report_rejected(journal, findings);
        let earlier = &journal.rewound(table, 0);
        let requests = outcome.map_or(&[][..], |it| std::slice::from_ref(&it.call));
        let change = Change { table, earlier, journal, hash, requests };
        let call = outcome.and_then(|it| GroupCall::new(&change, it));
        let mut is_attached = false;
        if let Some((call, outcome)) = call.as_ref().zip(outcome) {
            let in_use = self.links.len() + self.indices_in_doubt;
            let overflow = Overflow { in_use, may_have_leaked: self.overflow_requests > in_use };
            is_attached = call.judge_result(&self.ethernet, overflow, findings);
            self.overflow_requests += usize::from(call.asked_for_overflow());
            self.indices_in_doubt += usize::from(outcome.is_unknown);
        }
        let is_routine =
            |judge: &mut Self| call.as_ref().is_some_and(|it| judge.accepts_as_routine(it));
        if self.is_sound && (journal.written().is_empty() || is_routine(self)) {
            return;
        }
        self.judge_writes(&change, findings);
        if let Some(outcome) = outcome.filter(|_| table.geometry().description().has_ethernet) {
            self.judge_ethernet_call(&change, outcome, is_attached, findings);
        }
    }

    #[inline(never)]
    fn judge_ethernet_call(
        &mut self,
        change: &Change<'_>,
        outcome: &Outcome,
        is_attached: bool,
        findings: &mut Findings,
    ) {
        let Outcome { call, result, faulted, is_unknown, limits, .. } = *outcome;
        let earlier = Earlier::of(change, &self.changed_groups, &self.ethernet);
        let slots = limits.qps_per_group(change.table.geometry());
        match (call, result) {
            (Request::Attach { qpn, key, .. } | Request::Detach { qpn, key, .. }, _) => {
                self.ethernet.set_attached(key, qpn, is_attached && key.frame_class().is_some());
            }
            (Request::Promisc { .. }, Ok(())) => self.ethernet.apply(call),
            (Request::Promisc { qpn, class, on }, Err(errno)) => {
                if !faulted && self.ethernet.must_grant(qpn, class, on, slots) {
                    let but = if on { "every entry had room" } else { "the QP is promiscuous" };
                    let message = format!("`{call}` returned {errno}, but {but}");
                    findings.push(Finding::new(&PROMISC_REFUSED, message).with_qpn(qpn));
                }
            }
        }
        let known = Some(result).filter(|result| result.is_ok() || !is_unknown);
        self.judge_steering(change, &earlier, &[(call, known)], findings);
    }

    fn judge_steering(
        &mut self,
        change: &Change<'_>,
        earlier: &Earlier,
        results: &[ModeChange],
        findings: &mut Findings,
    ) {
        earlier.judge(change, &self.ethernet, results, findings);
        for &request in change.requests {
            match request.key() {
                Some(key) => steering::judge_gap(change, key, &self.ethernet, findings),
                None => drop(self.ever_promiscuous.insert(request.qpn())),
            }
        }
        let was_promiscuous = |qpn| self.ever_promiscuous.contains(&qpn);
        change.judge_loopback(&self.changed_groups, was_promiscuous, findings);
    }

    /// As [`Judge::judge`], for two calls that ran together and both returned.
    pub fn judge_pair(
        &mut self,
        table: &Table,
        hash: &BucketHash,
        (journal, interleaving): (&Journal, &Interleaving),
        outcomes: &[Outcome; 2],
        findings: &mut Findings,
    ) {
        let known = findings.as_slice().len();
        report_rejected(journal, findings);
        let (earlier, requests) = (&journal.rewound(table, 0), &outcomes.map(|it| it.call));
        let change = Change { table, earlier, journal, hash, requests };
        let in_use = self.links.len() + self.indices_in_doubt;
        let order = pair::valid_order(&change, outcomes.each_ref(), &self.ethernet, in_use);
        let is_unknown = outcomes.iter().any(|outcome| outcome.is_unknown);
        if order.is_none() && !is_unknown {
            findings.push(pair::no_valid_order(&change, interleaving));
        }
        self.overflow_requests += pair::overflow_requests(&change, outcomes);
        self.indices_in_doubt += usize::from(is_unknown);
        self.judge_writes(&change, findings);
        if let Some(sets) = order.filter(|_| table.geometry().description().has_ethernet) {
            let earlier = Earlier::of(&change, &self.changed_groups, &self.ethernet);
            self.ethernet = sets;
            let results = outcomes.map(|it| (it.call, Some(it.result).filter(|_| !is_unknown)));
            self.judge_steering(&change, &earlier, &results, findings);
        }
        if findings.as_slice()[known..].iter().any(Finding::is_error)
            && let Some(finding) = pair::interference(journal, interleaving)
        {
            findings.push(finding);
        }
    }

    fn accepts_as_routine(&mut self, call: &GroupCall<'_>) -> bool {
        match routine::classify(call, &self.links) {
            Writes::EditMembers => true,
            Writes::EndInOwnChain => {
                self.before.read(call.change.earlier, call.head);
                self.after.read(call.change.table, call.head);
                let is_routine = routine::keeps_other_groups(call, &self.before, &self.after);
                let has_links = self.before.entries().len() > 1 || self.after.entries().len() > 1;
                if is_routine && has_links {
                    self.newly_linked.clear();
                    self.relink(call.head);
                }
                is_routine
            }
            Writes::Other => false,
        }
    }

    #[inline(never)]
    fn judge_writes(&mut self, change: &Change<'_>, findings: &mut Findings) {
        let Change { table, earlier, journal, hash, requests } = *change;
        let (offered, source) = (findings.offered(), Source::Driver(hash));
        self.find_touched_buckets(table, journal);
        self.newly_linked.clear();
        self.changed_groups.clear();
        for position in 0..self.buckets.len() {
            let head = self.buckets[position];
            self.before.read(earlier, head);
            if !requests.is_empty() {
                self.judge_moments_between(change, head, findings);
            }
            self.after.read(table, head);
            self.relink(head);

            let is_written = |entry| journal.next_write(entry, 0).is_some();
            let changed = || self.after.changed_from(&self.before, is_written);
            self.table_rules.judge_chain(table, &self.after, changed(), source, findings);
            if !requests.is_empty() {
                self.groups.clear();
                self.groups.extend(groups_at(table, changed()));
                let replaced = self.before.changed_from(&self.after, is_written);
                self.groups.extend(groups_at(earlier, replaced));
                self.groups.sort_unstable();
                self.groups.dedup();
                change.judge_bystanders(&self.groups, findings);
                self.changed_groups.extend_from_slice(&self.groups);
            }
        }
        for (class, _) in journal.replaced_defaults(table.geometry()) {
            self.table_rules.judge_default(table, class, findings);
        }
        self.report_shared_entries(findings);
        self.is_sound &= findings.offered() == offered;
    }

    /// A write can change its own bucket, if it is to a head, and any chain that led to it.
    fn find_touched_buckets(&mut self, table: &Table, journal: &Journal) {
        self.buckets.clear();
        for &index in journal.written() {
            self.buckets.extend(table.geometry().is_head(index).then_some(index));
            self.buckets.extend(self.links.buckets_of(index));
        }
        self.buckets.sort_unstable();
        self.buckets.dedup();
    }

    /// Looks at the chain after each write to it but the call's last.
    fn judge_moments_between(&mut self, call: &Change<'_>, head: Index, found: &mut Findings) {
        let Change { table, earlier, journal, .. } = *call;
        let mut writes = 0;
        loop {
            let chain = if writes == 0 { &self.before } else { &self.after };
            let to_chain = chain.entries().iter().filter_map(|&it| journal.next_write(it, writes));
            writes = match to_chain.min() {
                Some(position) if position + 1 < journal.written().len() => position + 1,
                _ => return,
            };
            self.after.read(&journal.rewound(table, writes), head);
            let replaced =
                self.before.changed_from(&self.after, |it| journal.has_written(it, writes));
            let is_promiscuous = |key, qpn| self.ethernet.promiscuous_for(key).contains(&qpn);
            call.judge_moment(writes, groups_at(earlier, replaced), is_promiscuous, found);

            let (linked, _) = self.after.differences(&self.before);
            let is_early = |entry: &&Index| journal.next_write(**entry, 0) >= Some(writes);
            let mut early = self.after.entries()[linked].iter().filter(is_early);
            if let Some(entry) = early.find(|entry| !self.before.entries().contains(entry)) {
                let message = format!("entry {entry} joins chain {head} before it is written");
                found.push(Finding::new(&calls::LINK_BEFORE_WRITE, message));
            }
        }
    }

    fn relink(&mut self, head: Index) {
        let (gained, lost) = self.after.differences(&self.before);
        for &entry in &self.before.entries()[lost] {
            self.links.remove(entry, head);
        }
        for &entry in &self.after.entries()[gained] {
            self.links.add(entry, head);
            self.newly_linked.push(entry);
        }
    }

    fn report_shared_entries(&self, findings: &mut Findings) {
        for &entry in &self.newly_linked {
            let mut buckets = self.links.buckets_of(entry);
            if let (Some(first), Some(second)) = (buckets.next(), buckets.next()) {
                let message =
                    format!("entry {entry} is in the chains of both {first} and {second}");
                return findings.push(Finding::new(&rules::SHARED_ENTRY, message));
            }
        }
    }
}

fn groups_at(
    table: &impl Entries,
    indices: impl Iterator<Item = Index>,
) -> impl Iterator<Item = Key> {
    indices.filter_map(|index| Some(table.entry(index)?.key()))
}

#[inline]
fn report_rejected(journal: &Journal, findings: &mut Findings) {
    let Some(record) = journal.first_rejected() else { return };
    let index = record.index.map(|index| format!(" of {index}")).unwrap_or_default();
    let message = format!("{}{index} was rejected with {}", record.name(), record.status);
    findings.push(Finding::new(&conduct::COMMAND_REJECTED, message));
}
