//! A table of which a log has shown some parts.
//!
//! The bytes are kept as the card keeps them. Beside each entry is a note of which of its parts
//! have been shown, and by which line. A log can begin at any time, so any part can be unknown.

use std::collections::BTreeSet;

use mgm_hw_model::layout::{EntryMut, Slot};
use mgm_hw_model::{Entries, Geometry, Gid, Index, Qpn, Table};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::log::diagnosis::{Known, Line};
use crate::report::chain_heads;

/// Stands in a valid slot whose QP the log has not shown. No QP has this number.
pub const UNSEEN_QP: Qpn = Qpn::MULTICAST;

/// The lines since which the parts of an entry are known.
#[derive(Clone, Debug, Default)]
pub struct Shown {
    pub group: Option<Line>,
    pub link: Option<Line>,
    /// Since when it is known that no slot is valid but those that the bytes have.
    pub count: Option<Line>,
    /// The last line that said anything of its slots.
    pub slots: Line,
    /// Members whose slots are unknown.
    pub unplaced: Vec<Qpn>,
    /// QPs that a call of unknown outcome may have added or removed.
    pub doubtful: Vec<Qpn>,
    /// The chain that it is in, where the links may not show that.
    pub bucket: Option<Index>,
    /// Whether its real index is unknown, so that it is kept beyond the table's end.
    pub is_displaced: bool,
}

impl Shown {
    pub fn whole(since: Line) -> Self {
        let line = Some(since);
        Self { group: line, link: line, count: line, slots: since, ..Self::default() }
    }
}

/// What is known of an entry's slots.
#[derive(Clone, Debug, Default)]
pub struct Members {
    /// Slots that are certainly valid, each with its QP if the log has shown it.
    pub slots: Vec<Option<Qpn>>,
    /// Whether no other slot is valid.
    pub is_counted: bool,
    pub since: Line,
    pub unplaced: Vec<Qpn>,
    pub doubtful: Vec<Qpn>,
}

/// A group as the replay leaves it.
#[derive(Clone, Debug)]
pub struct TableGroup {
    pub group: Gid,
    /// Unknown if the log has not shown it.
    pub index: Option<Index>,
    /// Who gets a packet that is sent to it.
    pub received: Vec<Qpn>,
    pub doubtful: Vec<Qpn>,
    /// Whether the log has shown all of its members.
    pub is_exact: bool,
}

/// A traced table as the log leaves it.
#[derive(Debug)]
pub struct Snapshot {
    pub table: Table,
    pub groups: Vec<TableGroup>,
    /// Whether every chain that the log touches is known in full.
    pub is_complete: bool,
}

#[derive(Debug, Default)]
pub struct PartialTable {
    pub bytes: Table,
    pub shown: FxHashMap<Index, Shown>,
    /// The line since which every change has been seen. An entry without a note is then zero.
    pub reset: Option<Line>,
}

impl PartialTable {
    pub fn new(geometry: Geometry, reset: Option<Line>) -> Self {
        Self { bytes: Table::sparse(geometry), shown: FxHashMap::default(), reset }
    }

    /// The zero GID of an unused entry is a group here.
    pub fn group(&self, index: Index) -> Option<Known<Gid>> {
        Some(Known { since: self.shown.get(&index)?.group?, value: self.bytes.entry(index)?.gid() })
    }

    pub fn link(&self, index: Index) -> Option<Known<Option<Index>>> {
        Some(Known { since: self.shown.get(&index)?.link?, value: self.bytes.entry(index)?.next() })
    }

    pub fn members(&self, index: Index) -> Members {
        let Shown { count, slots: since, unplaced, doubtful, .. } =
            self.shown.get(&index).cloned().unwrap_or_default();
        let members = self.bytes.entry(index).into_iter().flat_map(|entry| entry.members());
        let slots = members.map(|qpn| Some(qpn).filter(|&it| it != UNSEEN_QP)).collect();
        Members { slots, is_counted: count.is_some(), since, unplaced, doubtful }
    }

    fn edit(&mut self, index: Index, edit: impl FnOnce(EntryMut<'_>, &mut Shown)) {
        if let Some(entry) = self.bytes.entry_mut(index) {
            edit(entry, self.shown.entry(index).or_default());
        }
    }

    pub fn set_group(&mut self, index: Index, group: Known<Gid>) {
        self.edit(index, |mut entry, shown| {
            entry.set_gid(group.value);
            shown.group = Some(group.since);
        });
    }

    /// `None` makes the link unknown.
    pub fn set_link(&mut self, index: Index, link: Option<Known<Option<Index>>>) {
        self.edit(index, |mut entry, shown| {
            entry.set_next(link.and_then(|it| it.value));
            shown.link = link.map(|it| it.since);
        });
    }

    pub fn set_members(&mut self, index: Index, members: Members) {
        let Members { slots, is_counted, since, unplaced, doubtful } = members;
        self.edit(index, |mut entry, shown| {
            let words = slots.iter().map(|it| Slot::holding(it.unwrap_or(UNSEEN_QP)));
            let length =
                entry.view().member_count().max(slots.len()).min(entry.view().slots().len());
            let words = words.chain(std::iter::repeat(Slot::EMPTY)).take(length);
            words.enumerate().for_each(|(position, word)| entry.set_slot(position, word));
            (shown.count, shown.slots) = (is_counted.then_some(since), since);
            (shown.unplaced, shown.doubtful) = (unplaced, doubtful);
        });
    }

    /// Takes an entry's bytes and note away, and puts them at `to` if that is given.
    pub fn relocate(&mut self, from: Index, to: Option<Index>) {
        let (Some(shown), Some(bytes)) = (self.shown.remove(&from), self.bytes.bytes_mut(from))
        else {
            return;
        };
        let copy = bytes.to_vec();
        bytes.fill(0);
        if let Some((to, bytes)) = to.and_then(|to| Some((to, self.bytes.bytes_mut(to)?))) {
            bytes.copy_from_slice(&copy);
            self.shown.insert(to, shown);
        }
    }

    /// The table in its final shape. `reached` gives the entry at which a packet for an entry's group
    /// arrives, from that entry and the head of its chain.
    pub fn into_snapshot(
        self,
        geometry: Geometry,
        reached: impl Fn(&Table, Index, Index) -> Option<Index>,
    ) -> Snapshot {
        let mut noted =
            Vec::from_iter(self.shown.iter().filter_map(|(&at, it)| Some((it.bucket?, at))));
        noted.extend(chain_heads(&self.bytes).into_iter().map(|head| (head, head)));
        let (mut groups, mut is_complete, mut visited) = (Vec::new(), true, FxHashSet::default());
        for (head, first) in BTreeSet::from_iter(noted) {
            // Stopping where an earlier chain went keeps this linear, whatever the links say.
            let chain = std::iter::successors(Some(first), |&at| self.link(at)?.value);
            for at in
                chain.take_while(|&at| self.bytes.geometry().contains(at) && visited.insert(at))
            {
                let shown = self
                    .shown
                    .get(&at)
                    .cloned()
                    .or(self.reset.map(Shown::whole))
                    .unwrap_or_default();
                let own = self.members(at);
                let is_exact = shown.count.is_some() && own.slots.iter().all(Option::is_some);
                is_complete &=
                    shown.group.and(shown.link).is_some() && is_exact && !shown.is_displaced;
                let Some(Known { value: group, .. }) = self.group(at) else { continue };
                let is_unused = self.bytes.entry(at).is_none_or(|entry| entry.is_unused());
                // With no member to show for it, the group itself is only a guess.
                if is_unused
                    || !is_exact
                        && own.slots.is_empty()
                        && own.unplaced.is_empty()
                        && own.doubtful.is_empty()
                {
                    continue;
                }
                let members =
                    reached(&self.bytes, at, head).map(|it| self.members(it)).unwrap_or_default();
                let mut received =
                    Vec::from_iter(members.slots.into_iter().flatten().chain(members.unplaced));
                received.sort_unstable();
                let index = Some(at).filter(|_| !shown.is_displaced);
                groups.push(TableGroup {
                    group,
                    index,
                    received,
                    doubtful: own.doubtful,
                    is_exact,
                });
            }
        }
        Snapshot { table: reshaped(self.bytes, geometry), groups, is_complete }
    }
}

fn reshaped(old: Table, geometry: Geometry) -> Table {
    if old.geometry() == geometry {
        return old;
    }
    let mut table = Table::sparse(geometry);
    for (&index, entry) in old.written().iter().filter_map(|at| Some((at, old.entry(*at)?))) {
        let pairs = table.bytes_mut(index).into_iter().flatten().zip(entry.bytes());
        pairs.for_each(|(new, &old)| *new = old);
    }
    table
}
