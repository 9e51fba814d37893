//! The judge of one card. It shares no attach logic with any driver, and sends no packets.
//!
//! It keeps no list of members. After a mistake the record would adopt the table's answer anyway,
//! so the record always equals what the table delivered before the call, and the journal gives that.

mod chain;
mod links;
mod membership;
mod routine;
mod table;

use mgm_hw_model::{BucketHash, Entries, Gid, Index, Table};

use self::chain::Chain;
use self::links::Links;
use self::membership::Deliveries;
pub use self::membership::Outcome;
use self::routine::Writes;
use self::table::TableRules;
pub use self::table::{Source, judge_table};
use crate::driver::{Journal, Record};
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
    // The rest is scratch space.
    buckets: Vec<Index>,
    before: Chain,
    after: Chain,
    newly_linked: Vec<Index>,
    groups: Vec<Gid>,
    table_rules: TableRules,
}

impl Judge {
    /// Starts from a table as it is, without judging it.
    pub fn adopt(&mut self, table: &Table) {
        self.links.clear();
        let heads = chain_heads(table);
        self.is_sound = heads.is_empty();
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
        if let Some(record) = journal.first_rejected() {
            report_rejected(record, findings);
        }
        let earlier = journal.rewound(table, 0);
        let deliveries = outcome.map(|it| Deliveries::new(table, &earlier, hash, journal, it));
        if let Some(deliveries) = &deliveries {
            let in_use = self.links.len() + self.indices_in_doubt;
            deliveries.judge_result(in_use, &mut self.overflow_requests, findings);
            self.indices_in_doubt += usize::from(deliveries.outcome.is_unknown);
        }
        if journal.written().is_empty()
            || self.is_sound
                && deliveries.as_ref().is_some_and(|call| self.accepts_as_routine(call))
        {
            return;
        }
        let offered = findings.offered();
        self.judge_writes(table, hash, journal, deliveries.as_ref(), findings);
        self.is_sound &= findings.offered() == offered;
    }

    fn accepts_as_routine(&mut self, call: &Deliveries<'_>) -> bool {
        match routine::classify(call, &self.links) {
            Writes::EditMembers => true,
            Writes::EndInOwnChain => {
                self.before.read(call.earlier, call.head);
                self.after.read(call.table, call.head);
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
    fn judge_writes(
        &mut self,
        table: &Table,
        hash: &BucketHash,
        journal: &Journal,
        deliveries: Option<&Deliveries<'_>>,
        findings: &mut Findings,
    ) {
        self.find_touched_buckets(table, journal);
        self.newly_linked.clear();
        for position in 0..self.buckets.len() {
            let head = self.buckets[position];
            self.before.read(&journal.rewound(table, 0), head);
            if let Some(deliveries) = deliveries {
                self.judge_moments_between(deliveries, head, findings);
            }
            self.after.read(table, head);
            self.relink(head);

            let changed = || self.after.changed_from(&self.before, journal.written());
            let source = Source::Driver(hash);
            self.table_rules.judge_chain(table, &self.after, changed(), source, findings);
            if let Some(deliveries) = deliveries {
                self.groups.clear();
                self.groups.extend(groups_at(table, changed()));
                let replaced = self.before.changed_from(&self.after, journal.written());
                self.groups.extend(groups_at(deliveries.earlier, replaced));
                self.groups.sort_unstable();
                self.groups.dedup();
                deliveries.judge_bystanders(&self.groups, findings);
            }
        }
        self.report_shared_entries(findings);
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

    /// Looks at the chain after each write but the last.
    fn judge_moments_between(&mut self, call: &Deliveries<'_>, head: Index, found: &mut Findings) {
        let Deliveries { table, earlier, journal, .. } = *call;
        for writes in 1..journal.written().len() {
            let (done, to_come) = journal.written().split_at(writes);
            self.after.read(&journal.rewound(table, writes), head);
            let replaced = self.before.changed_from(&self.after, done);
            call.judge_moment(writes, groups_at(earlier, replaced), found);

            let (linked, _) = self.after.differences(&self.before);
            let is_early = |entry: &&Index| to_come.contains(entry) && !done.contains(entry);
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
) -> impl Iterator<Item = Gid> {
    indices.filter_map(|index| Some(table.entry(index)?.gid()))
}

#[cold]
fn report_rejected(record: &Record, findings: &mut Findings) {
    let index = record.index.map(|index| format!(" of {index}")).unwrap_or_default();
    let message = format!("{}{index} was rejected with {}", record.opcode, record.status);
    findings.push(Finding::new(&conduct::COMMAND_REJECTED, message));
}
