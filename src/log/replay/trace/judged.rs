//! Reads and writes on the partial table, and the journal from which the judge sees them.

use std::ops::Range;

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{BucketHash, Entries, Family, FrameClass, Geometry, Gid, Index, Key, Loopback};
use rustc_hash::FxHashMap;

use super::table::{PartialTable, Shown, Snapshot, UNSEEN_QP};
use crate::driver::Journal;
use crate::judge::{Judge, Outcome};
use crate::log::diagnosis::{Diagnoses, Diagnosis, Layer, Line};
use crate::report::rules::log::READ_DIFFERS;
use crate::report::rules::membership::MEMBER_LOST;
use crate::report::{Finding, Findings, Severity};
use crate::text::Counted;

/// The offsets of an entry's reserved words.
const RESERVED: Range<usize> = 4..16;
/// How the GID starts that the judge sees in an entry which the log has not shown.
const UNSEEN_GROUP: u128 = u128::MAX << 32;

/// Why an entry is believed to hold its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Read,
    Write,
    /// A write timed out, and is taken to have landed.
    LateWrite,
}

#[derive(Debug, Default)]
pub struct JudgedTable {
    pub known: PartialTable,
    origins: FxHashMap<Index, Origin>,
    /// The writes that have not been judged yet.
    journal: Journal,
    judge: Judge,
    pub hash: BucketHash,
    /// The bucket whose chain the driver is working on.
    pub bucket: Option<Index>,
    /// Whether too little is known to judge the journal's writes.
    pub lacks_facts: bool,
}

/// The entry that a GID stands in for, if it is no group's.
fn unseen_entry(group: Gid) -> Option<Index> {
    (group.to_bits() & UNSEEN_GROUP == UNSEEN_GROUP).then(|| Index::new(group.to_bits() as u32))
}

impl JudgedTable {
    pub fn new(geometry: Geometry, reset: Option<Line>) -> Self {
        Self { known: PartialTable::new(geometry, reset), ..Self::default() }
    }

    pub fn geometry(&self) -> Geometry {
        self.known.bytes.geometry()
    }

    pub fn unjudged_writes(&self) -> usize {
        self.journal.written().len()
    }

    /// The line since which an entry's bytes are known.
    fn since(&self, index: Index) -> Option<Line> {
        self.known.shown.get(&index).map_or(self.known.reset, |shown| shown.group)
    }

    fn note(&mut self, index: Index, bytes: &[u8], origin: Origin, line: Line) {
        self.known.shown.insert(index, Shown::whole(line));
        self.origins.insert(index, origin);
        // The judge walks whole chains, so it gets a stand-in for an entry that has not been seen.
        let Some(next) = Entry::of(Family::InfiniHost, bytes).and_then(Entry::next) else { return };
        let group = Gid::from_bits(UNSEEN_GROUP | u128::from(next.get()));
        self.bucket.into_iter().for_each(|bucket| self.hash.pin(group, bucket));
        let is_new = self.known.reset.is_none() && !self.known.shown.contains_key(&next);
        if is_new
            && !self.geometry().is_head(next)
            && let Some(mut entry) = self.known.bytes.entry_mut(next)
        {
            entry.set_gid(group);
            entry.push_member(UNSEEN_QP, Loopback::On);
            self.known.shown.insert(next, Shown::default());
        }
    }

    pub fn write(&mut self, index: Index, bytes: &[u8], line: Line, is_late: bool) {
        // Nothing can be said of a change to an entry whose earlier bytes are unknown.
        self.lacks_facts |= self.since(index).is_none();
        self.note(index, bytes, if is_late { Origin::LateWrite } else { Origin::Write }, line);
        self.journal.write(&mut self.known.bytes, index, bytes);
    }

    pub fn write_default(&mut self, class: FrameClass, bytes: &[u8]) {
        self.journal.write_default(&mut self.known.bytes, class, bytes);
    }

    /// Learns from a read, and reports it if the entry was known to hold other bytes.
    pub fn read(&mut self, index: Index, bytes: &[u8], line: Line, found: &mut Diagnoses) {
        let Some(held) = self.known.bytes.entry(index).map(Entry::bytes) else { return };
        let (is_same, origin) = (held == bytes, self.origins.get(&index).copied());
        let certain = self.since(index).filter(|_| origin != Some(Origin::LateWrite));
        match certain.map(|since| found.cite(since)).filter(|_| !is_same) {
            None if certain.is_some() => return,
            None => {}
            Some(since) => {
                let earlier = match origin {
                    None => format!(
                        "nothing has written it since the reset ({since}), which should leave"
                    ),
                    Some(Origin::Read) => format!("{since} showed"),
                    Some(_) => format!("{since} wrote"),
                };
                let place = format!("READ_MGM of entry {index} in {}", found.cite(line));
                found.add(read_differs(&place, [bytes, held], &earlier, line));
            }
        }
        self.note(index, bytes, Origin::Read, line);
        if is_same {
            return;
        }
        let is_unjudged = self.journal.written().contains(&index);
        self.lacks_facts |= certain.is_some() || is_unjudged;
        match is_unjudged {
            true => self.journal.write(&mut self.known.bytes, index, bytes),
            false => self.learn(index, bytes),
        }
    }

    /// The entry turns out to have held these bytes before the journal's writes. The judge has to
    /// see that change first, to know the chains, and what it finds in it is nobody's fault.
    fn learn(&mut self, index: Index, bytes: &[u8]) {
        let bytes_after = |writes, index| {
            let table = self.journal.rewound(&self.known.bytes, writes);
            Some((index, table.entry(index)?.bytes().to_vec()))
        };
        let written = self.journal.written().iter().zip(1..);
        let undo: Vec<_> = written.clone().filter_map(|(&at, _)| bytes_after(0, at)).collect();
        let redo: Vec<_> = written.filter_map(|(&at, nth)| bytes_after(nth, at)).collect();
        undo.iter().for_each(|(at, bytes)| self.journal.write(&mut self.known.bytes, *at, bytes));
        self.journal.clear();
        self.journal.write(&mut self.known.bytes, index, bytes);
        self.judge(None);
        redo.iter().for_each(|(at, bytes)| self.journal.write(&mut self.known.bytes, *at, bytes));
    }

    /// Judges the journal's writes, and starts a new journal.
    pub fn judge(&mut self, outcome: Option<&Outcome>) -> Vec<Finding> {
        let mut findings = Findings::default();
        self.judge.judge(&self.known.bytes, &self.hash, &self.journal, outcome, &mut findings);
        self.journal.clear();
        findings.as_slice().iter().map(without_stand_ins).collect()
    }

    /// Whether a walk for the group, before the journal's writes, meets only entries that were seen.
    pub fn can_look_up(&self, group: Key) -> bool {
        let bucket = self.hash.pinned(group).filter(|&it| self.since(it).is_some());
        bucket.is_some_and(|bucket| {
            let earlier = self.journal.rewound(&self.known.bytes, 0);
            let mut groups = earlier.walk(bucket).map(|(_, entry)| entry.key());
            groups
                .find(|&it| it == group || unseen_entry(it.gid()).is_some())
                .is_none_or(|it| it == group)
        })
    }

    /// The group's entry or its absence, if its bucket is known.
    pub fn find(&self, group: Key) -> Option<Option<Entry<'_>>> {
        let found = self.known.bytes.find(self.hash.pinned(group)?, group);
        Some(found.ok().map(|(_, entry)| entry))
    }

    pub fn into_snapshot(self) -> Snapshot {
        let geometry = self.geometry();
        self.known.into_snapshot(geometry, |table, index, head| {
            let key = table.entry(index)?.key();
            Some(table.find(self.hash.pinned(key).unwrap_or(head), key).ok()?.0)
        })
    }
}

/// A finding on a stand-in is about its entry. The group and the QP in it are our own invention.
fn without_stand_ins(finding: &Finding) -> Finding {
    let Some(entry) = finding.gid().and_then(unseen_entry) else { return finding.clone() };
    let unseen = format!("entry {entry}, which the log has not shown");
    match finding.rule() == MEMBER_LOST.id() {
        true => Finding::new(
            &MEMBER_LOST,
            format!("the call cuts off {unseen}, with whatever group it holds"),
        ),
        false => {
            let message = format!("the call links in {unseen}, so its chain cannot be judged");
            Finding::new(&crate::report::rules::log::UNSEEN_STATE, message)
                .with_severity(Severity::Warning)
        }
    }
}

fn read_differs(place: &str, [read, held]: [&[u8]; 2], earlier: &str, line: Line) -> Diagnosis {
    let words = |bytes| <[u8]>::as_chunks(bytes).0.iter().copied().map(u32::from_be_bytes);
    let words = (0..).step_by(4).zip(words(read).zip(words(held)));
    let words = Vec::from_iter(words.filter(|(_, (read, held))| read != held));
    let serious = words.iter().find(|(offset, _)| !RESERVED.contains(offset));
    let (offset, (read, held)) = serious.or(words.first()).copied().unwrap_or_default();
    let part = match offset {
        0 => "the link".to_owned(),
        4..16 => "reserved".to_owned(),
        16..32 => "the GID".to_owned(),
        _ => format!("slot {}", (offset - Entry::HEADER_SIZE) / 4),
    };
    let message = format!(
        "{place} returns {read:08x} at offset {offset:#x} ({part}), but {earlier} {held:08x}; {} in all",
        Counted(words.len(), "differing word")
    );
    let next = "check that the log is whole, then the memory behind the table: on-card DDR, or the ICM mapping";
    let severity = if serious.is_some() { Severity::Error } else { Severity::Warning };
    Diagnosis::new(&READ_DIFFERS, Layer::Firmware, line, message).severity(severity).next(next)
}
