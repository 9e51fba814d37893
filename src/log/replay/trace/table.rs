//! The table that a trace's reads and writes show, and the journal from which its calls are judged.

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{BucketHash, Entries, FrameClass, Geometry, Index, Key, Table};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::driver::Journal;
use crate::judge::{Judge, Outcome};
use crate::log::parse::Line;
use crate::log::replay::evidence::Known;
use crate::log::replay::observations::{Earlier, ReadDifference};
use crate::log::replay::snapshot::{
    Snapshot, TableGroup, fill_unseen, is_unseen, receivers, unseen_group,
};
use crate::report::{Findings, chain_heads};

/// Why an entry is believed to hold its bytes.
#[derive(Clone, Copy, Debug)]
enum EntrySource {
    Certain(Known<Earlier>),
    /// A write timed out, and is taken to have landed.
    Unsure,
    /// It is only known to be in a chain.
    Unseen,
}

#[derive(Debug, Default)]
pub struct TracedTable {
    table: Table,
    /// The writes that have not been judged yet.
    journal: Journal,
    judge: Judge,
    hash: BucketHash,
    sources: FxHashMap<Index, EntrySource>,
    /// The line since which every change to the table has been seen.
    pub reset: Option<Line>,
    /// The bucket whose chain the driver is working on.
    pub bucket: Option<Index>,
    /// Whether too little is known to judge the journal's writes.
    pub lacks_facts: bool,
}

impl TracedTable {
    pub fn new(geometry: Geometry, reset: Option<Line>) -> Self {
        Self { table: Table::sparse(geometry), reset, ..Self::default() }
    }

    pub fn geometry(&self) -> Geometry {
        self.table.geometry()
    }

    pub fn unjudged_writes(&self) -> usize {
        self.journal.written().len()
    }

    /// `None` if the entry has not been seen at all.
    fn source(&self, index: Index) -> Option<EntrySource> {
        let reset = |since| EntrySource::Certain(Known { value: Earlier::Reset, since });
        self.sources.get(&index).copied().or(self.reset.map(reset))
    }

    pub fn pin(&mut self, group: Key, bucket: Index) {
        self.hash.pin_key(group, bucket);
    }

    pub fn pinned(&self, group: Key) -> Option<Index> {
        self.hash.pinned_key(group)
    }

    /// A write that the log shows at `line`, or `None` if it timed out.
    pub fn write(&mut self, index: Index, bytes: &[u8], line: Option<Line>) {
        // Nothing can be said of a change to an entry whose earlier bytes are unknown.
        self.lacks_facts |= matches!(self.source(index), None | Some(EntrySource::Unseen));
        let written = |since| EntrySource::Certain(Known { value: Earlier::Write, since });
        self.sources.insert(index, line.map_or(EntrySource::Unsure, written));
        self.note_successor(bytes);
        self.journal.write(&mut self.table, index, bytes);
    }

    pub fn write_default(&mut self, class: FrameClass, bytes: &[u8]) {
        self.journal.write_default(&mut self.table, class, bytes);
    }

    /// Learns from a read, and says how it differs from what the entry was known to hold.
    pub fn read(&mut self, index: Index, bytes: &[u8], line: Line) -> Option<ReadDifference> {
        let held = self.table.entry(index)?.bytes();
        let earlier = match self.source(index) {
            Some(EntrySource::Certain(_)) if held == bytes => return None,
            Some(EntrySource::Certain(earlier)) => Some(earlier),
            _ => None,
        };
        self.sources
            .insert(index, EntrySource::Certain(Known { value: Earlier::Read, since: line }));
        let words = |bytes| <[u8]>::as_chunks(bytes).0.iter().copied().map(u32::from_be_bytes);
        let words =
            words(bytes).zip(words(held)).enumerate().filter(|(_, (read, held))| read != held);
        let words: Vec<_> = words.map(|(nth, (read, held))| (4 * nth, read, held)).collect();
        if words.is_empty() {
            return None;
        }
        self.note_successor(bytes);
        let is_unjudged = self.journal.written().contains(&index);
        self.lacks_facts |= earlier.is_some() || is_unjudged;
        match is_unjudged {
            true => self.journal.write(&mut self.table, index, bytes),
            false => self.learn(index, bytes),
        }
        earlier.map(|earlier| ReadDifference { index, words, earlier })
    }

    /// Puts a placeholder in the entry that these bytes link to, if it has not been seen.
    fn note_successor(&mut self, bytes: &[u8]) {
        let Some(next) = Entry::new(bytes).and_then(Entry::next) else { return };
        if let Some(bucket) = self.bucket {
            self.pin(unseen_group(next).into(), bucket);
        }
        let geometry = self.geometry();
        if geometry.contains(next) && !geometry.is_head(next) && self.source(next).is_none() {
            // No chain that the judge knows leads to it yet.
            fill_unseen(&mut self.table, next);
            self.sources.insert(next, EntrySource::Unseen);
        }
    }

    /// The entry turns out to have held these bytes before the journal's writes. The judge has to
    /// see that change first, to know the chains, and what it finds in it is nobody's fault.
    fn learn(&mut self, index: Index, bytes: &[u8]) {
        let bytes_after = |writes, index| {
            let table = self.journal.rewound(&self.table, writes);
            Some((index, table.entry(index)?.bytes().to_vec()))
        };
        let written = self.journal.written().iter().zip(1..);
        let undo: Vec<_> = written.clone().filter_map(|(&at, _)| bytes_after(0, at)).collect();
        let redo: Vec<_> = written.filter_map(|(&at, nth)| bytes_after(nth, at)).collect();
        undo.iter().for_each(|(at, bytes)| self.journal.write(&mut self.table, *at, bytes));
        self.journal.clear();
        self.journal.write(&mut self.table, index, bytes);
        self.judge(None);
        redo.iter().for_each(|(at, bytes)| self.journal.write(&mut self.table, *at, bytes));
    }

    /// Judges the journal's writes, and starts a new journal.
    pub fn judge(&mut self, outcome: Option<&Outcome>) -> Findings {
        let mut findings = Findings::default();
        self.judge.judge(&self.table, &self.hash, &self.journal, outcome, &mut findings);
        self.journal.clear();
        findings
    }

    /// Whether a walk for the group, before the journal's writes, meets only entries that were seen.
    pub fn can_look_up(&self, group: Key) -> bool {
        let bucket = self.hash.pinned_key(group).filter(|&it| self.source(it).is_some());
        bucket.is_some_and(|bucket| {
            let earlier = self.journal.rewound(&self.table, 0);
            let mut groups = earlier.walk(bucket).map(|(_, entry)| entry.key());
            groups.find(|&it| it == group || is_unseen(it.gid())).is_none_or(|it| it == group)
        })
    }

    /// The group's entry or its absence, if its bucket is known.
    pub fn find(&self, group: Key) -> Option<Option<Entry<'_>>> {
        Some(self.table.find_key(self.hash.pinned_key(group)?, group).ok().map(|(_, entry)| entry))
    }

    pub fn into_snapshot(self) -> Snapshot {
        let Self { table, hash, .. } = self;
        let (mut groups, mut is_complete, mut visited) = (Vec::new(), true, FxHashSet::default());
        for head in chain_heads(&table) {
            // Stopping where an earlier chain went keeps this linear, whatever the links say.
            for (index, entry) in table.walk(head).take_while(|&(index, _)| visited.insert(index)) {
                let (key, group) = (entry.key(), entry.gid());
                is_complete &= !is_unseen(group);
                if !is_unseen(group) {
                    let reached = table.find_key(hash.pinned_key(key).unwrap_or(head), key);
                    let received = receivers(reached.into_iter().flat_map(|it| it.1.members()));
                    let (index, doubtful) = (Some(index), Vec::new());
                    groups.push(TableGroup { group, index, received, doubtful, is_exact: true });
                }
            }
        }
        Snapshot { table, groups, is_complete }
    }
}
