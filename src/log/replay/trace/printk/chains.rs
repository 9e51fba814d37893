//! The chains of a partial table, and what a call does to them.

use std::fmt;

use mgm_hw_model::{Geometry, Gid, Index};
use rustc_hash::FxHashMap;

use crate::log::diagnosis::{Known, Line};
use crate::log::replay::trace::table::{Members, PartialTable, Shown};

#[derive(Debug, Default)]
pub struct Chains {
    pub table: PartialTable,
    /// The entries that are known to be in each bucket's chain, in no order.
    entries: FxHashMap<Index, Vec<Index>>,
    /// While all entries in use are known: a bound below which none is free.
    lowest_free: Option<u32>,
    /// The place beyond the table's end that was last given to an entry of unknown index.
    last_displaced: u32,
}

/// An entry in a sentence.
struct Named<'a>(&'a PartialTable, Index);

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.shown.get(&self.1).is_some_and(|it| it.is_displaced) {
            true => f.write_str("an entry")?,
            false => write!(f, "entry {}", self.1)?,
        }
        match self.0.group(self.1).map(|it| it.value) {
            Some(Gid::ZERO) => f.write_str(" is unused"),
            Some(group) => write!(f, " holds {group}"),
            None => f.write_str(" is in use"),
        }
    }
}

impl Chains {
    pub fn new(geometry: Geometry, reset: Option<Line>) -> Self {
        let roomy =
            Geometry::new(Geometry::MAX_ENTRIES, geometry.heads(), geometry.entry_size() as u32);
        let table = PartialTable::new(roomy.unwrap_or(geometry), reset);
        Self { table, lowest_free: reset.map(|_| 0), ..Self::default() }
    }

    /// Whether entries of unknown index have taken half of the room for them.
    pub fn is_crowded(&self) -> bool {
        self.table.shown.len() > Geometry::MAX_ENTRIES as usize / 2 && self.lowest_free.is_none()
    }

    pub fn of(&self, head: Index) -> impl Iterator<Item = Index> {
        self.entries.get(&head).into_iter().flatten().copied()
    }

    pub fn is_displaced(&self, at: Index) -> bool {
        self.table.shown.get(&at).is_some_and(|it| it.is_displaced)
    }

    pub fn holds(&self, at: Index, group: Gid) -> bool {
        self.table.group(at).is_some_and(|it| it.value == group)
    }

    /// The entry that is known to link to `to`.
    pub fn before(&self, head: Index, to: Option<Index>) -> Option<Index> {
        self.of(head).find(|&at| self.table.link(at).is_some_and(|link| link.value == to))
    }

    /// The line that showed an entry's group or link.
    pub fn since(&self, at: Index) -> Option<Line> {
        self.table.shown.get(&at).map(|it| it.group.or(it.link).unwrap_or(it.slots))
    }

    fn add(&mut self, head: Index, at: Index, shown: Shown) {
        self.table.shown.insert(at, Shown { bucket: Some(head), ..shown });
        self.entries.entry(head).or_default().push(at);
    }

    /// Moves an entry, or drops it. Its place is free afterwards.
    pub fn relocate(&mut self, head: Index, from: Index, to: Option<(Index, bool)>) {
        self.table.relocate(from, to.map(|(to, _)| to));
        let entries = self.entries.entry(head).or_default();
        entries.retain(|&at| at != from && Some(at) != to.map(|(to, _)| to));
        if let Some((to, is_displaced)) = to {
            entries.push(to);
            self.table.shown.entry(to).or_default().is_displaced = is_displaced;
        }
        self.lowest_free = self.lowest_free.map(|lowest| lowest.min(from.get()));
    }

    /// The index that Linux would hand out now, or `Some(None)` if it has none left.
    pub fn next_free(&mut self, geometry: Geometry) -> Option<Option<Index>> {
        let lowest = self.lowest_free.as_mut()?;
        *lowest = (*lowest).max(geometry.heads());
        while self.table.shown.contains_key(&Index::new(*lowest)) {
            *lowest += 1;
        }
        Some(Some(Index::new(*lowest)).filter(|&index| geometry.contains(index)))
    }

    fn spare_place(&mut self) -> Index {
        loop {
            self.last_displaced = (self.last_displaced + 1) % (Geometry::MAX_ENTRIES / 4 * 3);
            let place = Index::new(Geometry::MAX_ENTRIES - 1 - self.last_displaced);
            if !self.table.shown.contains_key(&place) {
                return place;
            }
        }
    }

    /// Takes note of a bucket's head, the first time that a walk starts there.
    pub fn open(&mut self, head: Index, line: Line) {
        match self.table.reset {
            _ if self.table.shown.contains_key(&head) => {}
            Some(reset) => self.add(head, head, Shown::whole(reset)),
            None => self.add_unknown(head, head, line),
        }
    }

    pub fn add_unknown(&mut self, head: Index, at: Index, line: Line) {
        self.add(head, at, Shown { slots: line, ..Shown::default() });
    }

    pub fn named(&self, at: Index) -> impl fmt::Display {
        Named(&self.table, at)
    }

    /// Whether each group and each link is known, from the head to the end.
    pub fn is_all_known(&self, head: Index) -> bool {
        let chain = std::iter::successors(Some(head), |&at| self.table.link(at)?.value);
        chain
            .take(self.of(head).count())
            .all(|at| self.table.group(at).is_some() && self.table.link(at).is_some())
    }

    /// Adds a new group, with no members yet, in an unused head or behind the last entry.
    pub fn append(
        &mut self,
        head: Index,
        last: Option<Index>,
        group: Known<Gid>,
        geometry: Geometry,
    ) -> Index {
        let (mut at, since) = (head, group.since);
        if let Some(last) = last {
            let real = self.next_free(geometry).flatten();
            at = real.unwrap_or_else(|| self.spare_place());
            self.add(head, at, Shown { is_displaced: real.is_none(), ..Shown::whole(since) });
            self.table.set_link(last, Some(Known { value: Some(at), since }));
        }
        self.table.set_group(at, group);
        self.table.set_members(at, Members::none(since));
        at
    }

    /// Takes an emptied entry out. A head's successor moves up into it.
    pub fn remove(&mut self, head: Index, at: Index, line: Line) {
        let link = self.table.link(at);
        match (link.map(|it| it.value), self.before(head, Some(at))) {
            (_, Some(before)) => {
                self.table.set_link(before, link);
                self.relocate(head, at, None);
            }
            (Some(Some(successor)), None) => self.relocate(head, successor, Some((head, false))),
            (Some(None), None) => {
                self.table.set_group(head, Known { value: Gid::ZERO, since: line })
            }
            (None, None) => {
                self.relocate(head, at, None);
                self.forget_order(head, line);
            }
        }
    }

    /// Forgets where each group of a chain is, but not its members.
    pub fn forget_order(&mut self, head: Index, line: Line) {
        for at in Vec::from_iter(self.of(head)) {
            let is_group = self.table.group(at).is_some_and(|it| it.value != Gid::ZERO);
            self.table.set_link(at, None);
            if !(is_group && self.is_displaced(at)) {
                let to = is_group.then(|| (self.spare_place(), true));
                self.relocate(head, at, to);
            }
        }
        self.add_unknown(head, head, line);
        self.lowest_free = None;
    }
}
