//! What a log has shown of the hash chains.

use mgm_hw_model::{Geometry, Gid, Index};
use rustc_hash::FxHashMap;

use super::members::Members;
use crate::log::parse::Line;
use crate::log::replay::comparison::{Basis, Checked, EntryFacts, LineCheck, TraceField};
use crate::log::replay::evidence::Known;

/// An entry. The log can show its index without its group, or its group without its index.
#[derive(Clone, Debug, Default)]
pub struct KnownEntry {
    pub index: Option<Known<Index>>,
    pub group: Option<Known<Gid>>,
    pub members: Members,
}

impl KnownEntry {
    fn holds(&self, group: Gid) -> bool {
        self.group.is_some_and(|own| own.value == group)
    }

    fn is_at(&self, index: Option<Index>) -> bool {
        self.index.is_some_and(|own| Some(own.value) == index)
    }

    fn facts(&self) -> EntryFacts {
        EntryFacts { index: self.index, group: self.group }
    }
}

/// Which AMGM entries are known to be in use.
#[derive(Debug, Default)]
pub struct Overflow {
    /// From an entry to its bucket.
    used: FxHashMap<Index, Known<Index>>,
    /// While all entries in use are known: a bound below which none is free, and since when.
    pub lowest_free: Option<Known<u32>>,
}

impl Overflow {
    /// The index that Linux would hand out now, or `Some(None)` if it has none left.
    pub fn predict(&mut self, geometry: Geometry) -> Option<Option<Index>> {
        let lowest = &mut self.lowest_free.as_mut()?.value;
        *lowest = (*lowest).max(geometry.heads());
        while self.used.contains_key(&Index::new(*lowest)) {
            *lowest += 1;
        }
        Some(Some(Index::new(*lowest)).filter(|&index| geometry.contains(index)))
    }

    fn release(&mut self, index: Option<Known<Index>>) {
        let Some(index) = index.map(|index| index.value) else { return };
        self.used.remove(&index);
        if let Some(lowest) = &mut self.lowest_free {
            lowest.value = lowest.value.min(index.get());
        }
    }
}

/// Where a walk ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WalkEnd {
    UnusedHead,
    /// At this position of [`KnownChain::nodes`].
    At(usize),
    /// At the end of a chain of other groups.
    Absent,
}

/// A `found mgm` line, and the call that it belongs to.
#[derive(Clone, Copy)]
pub struct Lookup {
    pub group: Known<Gid>,
    pub prev: Option<Index>,
    pub index: Option<Index>,
    pub geometry: Geometry,
}

#[derive(Debug)]
pub struct KnownChain {
    bucket: Index,
    /// The head, then `unordered` nodes in no order, then the end of the chain in order.
    pub nodes: Vec<KnownEntry>,
    unordered: usize,
    /// The line since which it is known that the chain has no other entries, if it is.
    pub complete: Option<Line>,
}

impl KnownChain {
    /// A chain that is known to be empty, or of which nothing is known.
    pub fn new(bucket: Index, empty_since: Option<Line>) -> Self {
        let nodes = if empty_since.is_some() { Vec::new() } else { vec![KnownEntry::default()] };
        Self { bucket, nodes, unordered: 0, complete: empty_since }
    }

    /// Checks where the log says that a walk ended, and learns from it.
    pub fn locate(
        &mut self,
        lookup: Lookup,
        overflow: &mut Overflow,
        check: &mut LineCheck<'_>,
    ) -> Checked<WalkEnd> {
        let Lookup { group, prev, index, .. } = lookup;
        let (head, line) = (Some(self.bucket), check.line);
        let position = self.nodes.iter().position(|node| node.holds(group.value));
        if self.nodes.is_empty() || position == Some(0) {
            let empty = Known { value: self.bucket, since: self.complete.unwrap_or(line) };
            let head_facts = self.nodes.first().map(KnownEntry::facts);
            let because = head_facts.map_or(Basis::EmptyBucket(empty), Basis::Entry);
            check.expect(TraceField::Prev, [prev, None], because)?;
            check.expect(TraceField::Index, [index, head], because)?;
            return Ok(position.map_or(WalkEnd::UnusedHead, WalkEnd::At));
        }
        if let Some(at) =
            position.filter(|&at| at > self.unordered || self.nodes[at].index.is_some())
        {
            self.check_predecessor(at, lookup, overflow, check)?;
            self.check_index(at, TraceField::Index, lookup, overflow, check)?;
            return Ok(WalkEnd::At(at));
        }

        // What is left of the group's node, if anything, is only its members.
        let carried = position.map(|at| self.take_out(at));
        let is_all_known =
            self.complete.is_some() && self.nodes.iter().all(|node| node.group.is_some());
        let at_head = prev.is_none() || index == head;
        let at = if is_all_known || (index.is_none() && !at_head) {
            if let Some(node) = carried.filter(|node| node.members.at_least() > 0) {
                check.refuse(
                    TraceField::Index,
                    index,
                    "the group's",
                    Basis::Entry(node.facts()),
                )?;
            }
            self.check_tail(lookup, overflow, check)?;
            return Ok(WalkEnd::Absent);
        } else if at_head {
            self.check_head(lookup, check)?;
            0
        } else {
            self.check_overflow_entry(lookup, overflow, check)?
        };
        self.nodes[at].group = Some(group);
        self.nodes[at].members = carried.unwrap_or_default().members;
        Ok(WalkEnd::At(at))
    }

    fn take_out(&mut self, at: usize) -> KnownEntry {
        self.unordered -= usize::from((1..=self.unordered).contains(&at));
        self.nodes.remove(at)
    }

    fn check_head(&self, lookup: Lookup, check: &mut LineCheck<'_>) -> Checked {
        let Lookup { group, prev, index, .. } = lookup;
        if self.nodes[0].group.is_some() {
            let because = self.not_in(0, group);
            return match prev {
                None => check.refuse(TraceField::Prev, prev, "an entry's index", because),
                Some(_) => check.refuse(TraceField::Index, index, "an AMGM index", because),
            };
        }
        match prev {
            None => check.take(TraceField::Prev, prev),
            Some(_) => {
                check.expect(TraceField::Prev, [prev, None], Basis::HeadHasNoPrev(self.bucket))?
            }
        }
        check.expect(
            TraceField::Index,
            [index, Some(self.bucket)],
            Basis::WalkIsAtHead(self.bucket),
        )
    }

    fn not_in(&self, at: usize, group: Known<Gid>) -> Basis {
        Basis::OtherGroup(group.since, self.nodes[at].facts())
    }

    /// The group is absent, so `prev` is the last entry.
    fn check_tail(
        &mut self,
        lookup: Lookup,
        overflow: &mut Overflow,
        check: &mut LineCheck<'_>,
    ) -> Checked {
        if self.complete.is_none() && self.nodes.len() == 1 + self.unordered {
            let placed = (1..self.nodes.len()).find(|&at| self.nodes[at].index.is_some());
            if lookup.prev != Some(self.bucket) {
                let known = (1..self.nodes.len()).find(|&at| self.nodes[at].is_at(lookup.prev));
                let tail = known.map(|at| self.take_out(at)).unwrap_or_default();
                self.nodes.push(tail);
            } else if let Some(at) = placed {
                let because = Basis::Entry(self.nodes[at].facts());
                return check.refuse(TraceField::Prev, lookup.prev, "an AMGM index", because);
            } else if self.unordered == 0 {
                self.complete = Some(check.line);
            } else {
                // One of the unordered groups is in the head, and the log has not shown which.
                check.take(TraceField::Prev, lookup.prev);
                check.take(TraceField::Index, lookup.index);
                return Ok(());
            }
        }
        let last = self.nodes.len() - 1;
        self.check_index(last, TraceField::Prev, lookup, overflow, check)?;
        if self.complete.is_none() || self.nodes.iter().any(|node| node.group.is_none()) {
            check.take(TraceField::Index, lookup.index);
            return Ok(());
        }
        check.expect(TraceField::Index, [lookup.index, None], self.not_in(last, lookup.group))
    }

    /// The group is in an AMGM entry that the log has not tied to it before.
    fn check_overflow_entry(
        &mut self,
        lookup: Lookup,
        overflow: &mut Overflow,
        check: &mut LineCheck<'_>,
    ) -> Checked<usize> {
        let at = match self.nodes.iter().position(|node| node.is_at(lookup.index)) {
            Some(at) if self.nodes[at].group.is_none() => at,
            None if self.complete.is_none() => {
                self.nodes.insert(1, KnownEntry::default());
                self.unordered += 1;
                1
            }
            other => {
                let because = self.not_in(other.unwrap_or(self.nodes.len() - 1), lookup.group);
                return check
                    .refuse(TraceField::Index, lookup.index, "another", because)
                    .map(|()| 0);
            }
        };
        self.check_predecessor(at, lookup, overflow, check)?;
        self.check_index(at, TraceField::Index, lookup, overflow, check).map(|()| at)
    }

    fn check_predecessor(
        &mut self,
        at: usize,
        lookup: Lookup,
        overflow: &mut Overflow,
        check: &mut LineCheck<'_>,
    ) -> Checked {
        if at > 1 + self.unordered || self.complete.is_some() {
            return self.check_index(at - 1, TraceField::Prev, lookup, overflow, check);
        }
        if lookup.prev == lookup.index {
            return check.refuse(TraceField::Prev, lookup.prev, "another", Basis::OwnPredecessor);
        }
        let is_ours = lookup.prev == Some(self.bucket)
            || self.nodes.iter().any(|node| node.is_at(lookup.prev));
        if !is_ours {
            self.check_unclaimed(TraceField::Prev, lookup.prev, lookup.geometry, overflow, check)?;
        }
        check.take(TraceField::Prev, lookup.prev);
        Ok(())
    }

    /// Compares a logged index with a node's, or learns the node's from it.
    fn check_index(
        &mut self,
        at: usize,
        field: TraceField,
        lookup: Lookup,
        overflow: &mut Overflow,
        check: &mut LineCheck<'_>,
    ) -> Checked {
        let logged = if field == TraceField::Prev { lookup.prev } else { lookup.index };
        if at == 0 {
            self.nodes[0].index.get_or_insert(check.known(self.bucket));
        }
        let node = &self.nodes[at];
        if let Some(own) = node.index {
            let because = match node.holds(lookup.group.value) {
                true => Basis::Entry(node.facts()),
                false => self.not_in(at, lookup.group),
            };
            return check.expect(field, [logged, Some(own.value)], because);
        }
        self.check_unclaimed(field, logged, lookup.geometry, overflow, check)?;
        check.take(field, logged);
        self.nodes[at].index = logged.map(|index| check.known(index));
        overflow.used.extend(logged.map(|index| (index, check.known(self.bucket))));
        Ok(())
    }

    fn check_unclaimed(
        &self,
        field: TraceField,
        logged: Option<Index>,
        geometry: Geometry,
        overflow: &Overflow,
        check: &mut LineCheck<'_>,
    ) -> Checked {
        let because =
            match logged.filter(|&index| geometry.contains(index) && !geometry.is_head(index)) {
                None => Basis::AfterHead(self.bucket),
                Some(index) => match overflow.used.get(&index) {
                    Some(&bucket) => Basis::InUse(index, bucket),
                    None => return Ok(()),
                },
            };
        check.refuse(field, logged, "an AMGM index of its own", because)
    }

    /// Adds a new group, with no members yet, in an unused head or at the end.
    pub fn append(
        &mut self,
        group: Known<Gid>,
        overflow: &mut Overflow,
        geometry: Geometry,
    ) -> usize {
        let index = match self.nodes.is_empty() {
            true => Some(self.bucket),
            false => overflow.predict(geometry).flatten(),
        };
        let [index, bucket] = [index, Some(self.bucket)]
            .map(|it| it.map(|value| Known { value, since: group.since }));
        overflow
            .used
            .extend(index.filter(|_| !self.nodes.is_empty()).map(|index| index.value).zip(bucket));
        self.nodes.push(KnownEntry {
            index,
            group: Some(group),
            members: Members::none(group.since),
        });
        self.nodes.len() - 1
    }

    /// Takes an emptied entry out. A head's successor moves up into it.
    pub fn remove(&mut self, at: usize, overflow: &mut Overflow, line: Line) {
        self.complete = self.complete.map(|_| line);
        if at == 0 && self.complete.is_none() {
            self.nodes[0] = KnownEntry::default();
            return self.forget_order(overflow);
        }
        let removed = self.take_out(at);
        match self.nodes.first_mut() {
            Some(successor) if at == 0 => {
                overflow
                    .release(successor.index.replace(Known { value: self.bucket, since: line }));
            }
            _ if at > 0 => overflow.release(removed.index),
            _ => {}
        }
    }

    /// Forgets where each group is, but not its members.
    pub fn forget_order(&mut self, overflow: &mut Overflow) {
        self.nodes.iter_mut().for_each(|node| overflow.release(node.index.take()));
        self.nodes.retain(|node| node.group.is_some());
        (self.unordered, self.complete) = (self.nodes.len(), None);
        self.nodes.insert(0, KnownEntry::default());
        overflow.lowest_free = None;
    }
}
