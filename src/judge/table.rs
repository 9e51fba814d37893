//! The rules that need only bytes.

use bitvec::bitvec;
use mgm_hw_model::layout::Entry;
use mgm_hw_model::{
    BucketHash, ChainEnd, Entries, FrameClass, Gid, Index, Key, Protocol, Qpn, Table,
};

use super::chain::Chain;
use crate::report::rules::{steering, table as rules};
use crate::report::{Finding, Findings, Rule, Severity, chain_heads, mark_of_use};

/// Where a table comes from, which decides how much is known about it.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// A driver wrote it on our card, which has this hash.
    Driver(&'a BucketHash),
    /// It was read from a real card, of whose hash only these pins are known.
    Dump(&'a BucketHash),
}

impl Source<'_> {
    fn bucket(self, group: Key, table: &Table) -> Option<Index> {
        match self {
            Self::Driver(hash) => Some(hash.bucket(group, table.geometry())),
            Self::Dump(hash) => hash.pinned(group),
        }
    }
}

/// Judges every chain, and gives each reachable entry once, chain by chain.
pub fn judge_table(table: &Table, source: Source<'_>, findings: &mut Findings) -> Vec<Index> {
    let (mut rules, mut chain) = (TableRules::default(), Chain::default());
    let mut visited = bitvec![0; table.geometry().entries() as usize];
    let mut reachable = Vec::new();
    for head in chain_heads(table) {
        // Stopping where an earlier chain went keeps the whole job linear.
        let is_new = |index: Index| !visited.replace(index.as_usize(), true) || index == head;
        if let Some(entry) = chain.read_until_shared(table, head, is_new) {
            let message = format!("chain {head} leads to entry {entry}, which is in another chain");
            findings.push(Finding::new(&rules::SHARED_ENTRY, message));
        }
        rules.judge_chain(table, &chain, chain.entries().iter().copied(), source, findings);
        reachable.extend_from_slice(chain.entries());
    }
    let mut listed = bitvec![0; visited.len()];
    reachable.retain(|&index| {
        table.entry(index).is_some_and(|entry| !entry.is_unused())
            && !listed.replace(index.as_usize(), true)
    });
    rules.judge_duplicate_groups(table, &reachable, findings);
    reachable
}

/// The rules, with their scratch space.
#[derive(Clone, Debug, Default)]
pub struct TableRules {
    groups: Vec<(Key, Index)>,
    members: Vec<Qpn>,
}

impl TableRules {
    /// Judges a chain's shape, and the contents of those of its entries that are `changed`.
    pub fn judge_chain(
        &mut self,
        table: &Table,
        chain: &Chain,
        changed: impl Iterator<Item = Index>,
        source: Source<'_>,
        findings: &mut Findings,
    ) {
        let head = chain.entries()[0];
        if let Some(finding) = judge_end(table, chain, source) {
            findings.push(finding);
        }
        self.judge_duplicate_groups(table, chain.entries(), findings);
        for index in changed {
            if index != head && table.geometry().is_head(index) {
                let message = format!("chain {head} links to {index}, which is a head");
                findings.push(Finding::new(&rules::LINK_INTO_HEADS, message));
            }
            if let Some(entry) = table.entry(index).filter(|entry| !entry.is_unused()) {
                let misplaced = source.bucket(entry.key(), table).filter(|&bucket| bucket != head);
                self.judge_entry(index, entry, misplaced, source, findings);
            }
        }
    }

    fn judge_duplicate_groups(&mut self, table: &Table, entries: &[Index], found: &mut Findings) {
        if entries.len() < 2 {
            return;
        }
        self.groups.clear();
        self.groups.extend(entries.iter().filter_map(|&at| Some((table.entry(at)?.key(), at))));
        self.groups.sort_unstable();
        for same in self.groups.chunk_by(|a, b| a.0 == b.0) {
            if let [(group, first), (_, second), ..] = *same {
                let message = format!("{group} is in both entry {first} and entry {second}");
                found.push(Finding::new(&rules::DUPLICATE_GROUP, message).with_gid(group.gid()));
            }
        }
    }

    fn judge_entry(
        &mut self,
        index: Index,
        entry: Entry<'_>,
        belongs_in: Option<Index>,
        source: Source<'_>,
        findings: &mut Findings,
    ) {
        let group = entry.key();
        let finding = |rule: &'static Rule, what: std::fmt::Arguments<'_>| {
            Finding::new(rule, format_args!("entry {index} ({group}) {what}")).with_gid(group.gid())
        };
        if let Some(bucket) = belongs_in {
            let what = format_args!("is outside the chain of its bucket, {bucket}");
            findings.push(finding(&rules::WRONG_BUCKET, what));
        }
        let can_match = match group.protocol() {
            Protocol::InfiniBand => group.gid().is_multicast(),
            _ => group.frame_class().is_some(),
        };
        if !can_match {
            findings
                .push(finding(&rules::NON_MULTICAST_ENTRY, format_args!("holds no group's GID")));
        }
        self.judge_slots(entry, source, finding, findings);
        if self.members.is_empty() && entry.member_behind_gap().is_none() {
            let what = format_args!("stays in its chain with no members");
            findings.push(finding(&rules::EMPTY_GROUP, what));
        }
    }

    /// Judges the form of a ConnectX's default entry. One with no members is unused.
    pub fn judge_default(&mut self, table: &Table, class: FrameClass, findings: &mut Findings) {
        let Some(entry) = table.default_entry(class).filter(|it| !it.is_unused()) else { return };
        let finding = |rule: &'static Rule, what: std::fmt::Arguments<'_>| {
            Finding::new(rule, format_args!("the default entry {class} {what}"))
        };
        if entry.next().is_some() || entry.key() != Key::new(Gid::ZERO, Protocol::Ethernet) {
            let (key, link) = (entry.key(), entry.next().unwrap_or(Index::new(0)));
            let what =
                format_args!("has GID {}, protocol {} and link {link}", key.gid(), key.protocol());
            findings.push(finding(&steering::BAD_DEFAULT_ENTRY, what));
        }
        self.judge_slots(entry, Source::Driver(&BucketHash::default()), finding, findings);
    }

    fn judge_slots(
        &mut self,
        entry: Entry<'_>,
        source: Source<'_>,
        finding: impl Fn(&'static Rule, std::fmt::Arguments<'_>) -> Finding,
        findings: &mut Findings,
    ) {
        let slots = entry.slots().len();
        if let Some(count) = entry.declared_count().filter(|&count| count > slots) {
            let what = format_args!("counts {count} members, and has {slots} slots");
            // Its slots are then mostly zeros, of which there is nothing more to say.
            self.members = entry.members().collect();
            return findings.push(finding(&steering::COUNT_OVER_CAPACITY, what));
        }
        if let Some(offset) = entry.reserved_bits_at() {
            let what = format_args!("has reserved bits set in its word at offset {offset:#x}");
            let is_dump = matches!(source, Source::Dump(_));
            let severity = if is_dump { Severity::Warning } else { Severity::Error };
            findings.push(finding(&rules::RESERVED_BITS, what).with_severity(severity));
        }

        self.members.clear();
        self.members.extend(entry.members());
        self.members.sort_unstable();
        if let Some(&[qpn, _]) = self.members.windows(2).find(|pair| pair[0] == pair[1]) {
            let what = format_args!("holds QP {qpn} more than once");
            findings.push(finding(&rules::DUPLICATE_MEMBER, what).with_qpn(qpn));
        }
        if let Some(qpn) = entry.member_behind_gap() {
            let what = format_args!("holds QP {qpn} behind invalid slot {}", self.members.len());
            findings.push(finding(&rules::SLOT_GAP, what).with_qpn(qpn));
        }
    }
}

fn judge_end(table: &Table, chain: &Chain, source: Source<'_>) -> Option<Finding> {
    let (head, last) = (*chain.entries().first()?, *chain.entries().last()?);
    let (rule, message) = match chain.end() {
        ChainEnd::Cycle => {
            let target = table.entry(last)?.next()?;
            let to = if target == last { "itself".into() } else { format!("{target}, before it") };
            (&rules::CHAIN_CYCLE, format!("in chain {head}, entry {last} links to {to}"))
        }
        ChainEnd::OutOfRange(target) => {
            let message = format!("entry {last} links to {target}, which the table does not have");
            (&rules::LINK_OUT_OF_RANGE, message)
        }
        ChainEnd::Unused(index) if index != head => {
            let message = format!(
                "chain {head} leads to entry {index}, whose {} is zero",
                mark_of_use(table.geometry())
            );
            (&rules::ZERO_GID_IN_CHAIN, message)
        }
        ChainEnd::Unused(_) => return judge_unused_head(table, head, source),
        _ => return None,
    };
    Some(Finding::new(rule, message))
}

/// A stale link is harmless unless following it would deliver something.
fn judge_unused_head(table: &Table, head: Index, source: Source<'_>) -> Option<Finding> {
    // Many heads of a garbage dump can lead into one long chain, so look only so far.
    const MAX_ENTRIES_BEHIND: usize = 256;
    let mut behind = table.walk(table.entry(head)?.next()?).take(MAX_ENTRIES_BEHIND);
    let (index, entry) = behind.find(|(_, entry)| {
        let is_ours = source.bucket(entry.key(), table).is_none_or(|bucket| bucket == head);
        is_ours && entry.members().next().is_some()
    })?;
    let (group, mark) = (entry.key(), mark_of_use(table.geometry()));
    let message = format!("head {head} has a zero {mark}, but links on to {group} at {index}");
    Some(Finding::new(&rules::GROUP_BEHIND_UNUSED_HEAD, message).with_gid(group.gid()))
}
