//! What a log has shown of the hash chains.

use mgm_hw_model::{Geometry, Gid, Index};
use rustc_hash::FxHashMap;

use super::check::{Check, Checked, Field, Known};
use super::members::Members;
use crate::log::Line;
use crate::log::notebook::Notebook;

/// An entry. The log can show its index without its group, or its group without its index.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub index: Option<Known<Index>>,
    pub group: Option<Known<Gid>>,
    pub members: Members,
}

impl Node {
    fn holds(&self, group: Gid) -> bool {
        self.group.is_some_and(|own| own.value == group)
    }

    fn is_at(&self, index: Option<Index>) -> bool {
        self.index.is_some_and(|own| Some(own.value) == index)
    }

    fn describe(&self, book: &Notebook) -> String {
        let index = self.index.map_or("an entry".into(), |index| format!("entry {}", index.value));
        match (self.group, self.index) {
            (Some(group), _) => {
                format!("{index} holds {} since {}", group.value, book.cite(group.since))
            }
            (None, known) => format!(
                "{index} is in use, as {} shows",
                book.cite(known.map(|it| it.since).unwrap_or_default())
            ),
        }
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
pub enum Place {
    UnusedHead,
    /// At this position of [`Chain::nodes`].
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
pub struct Chain {
    bucket: Index,
    /// The head, then `loose` nodes in no order, then the end of the chain in order.
    pub nodes: Vec<Node>,
    loose: usize,
    /// The line since which it is known that the chain has no other entries, if it is.
    pub complete: Option<Line>,
}

impl Chain {
    /// A chain that is known to be empty, or of which nothing is known.
    pub fn new(bucket: Index, empty_since: Option<Line>) -> Self {
        let nodes = if empty_since.is_some() { Vec::new() } else { vec![Node::default()] };
        Self { bucket, nodes, loose: 0, complete: empty_since }
    }

    /// Checks where the log says that a walk ended, and learns from it.
    pub fn locate(
        &mut self,
        lookup: Lookup,
        overflow: &mut Overflow,
        check: &mut Check<'_>,
    ) -> Checked<Place> {
        let Lookup { group, prev, index, .. } = lookup;
        let (head, line) = (Some(self.bucket), check.line);
        let position = self.nodes.iter().position(|node| node.holds(group.value));
        if self.nodes.is_empty() || position == Some(0) {
            let because = |book: &Notebook| match self.nodes.first() {
                Some(node) => node.describe(book),
                None => format!(
                    "bucket {} is empty, going by {}",
                    self.bucket,
                    book.cite(self.complete.unwrap_or(line))
                ),
            };
            check.expect(Field::Prev, [prev, None], because)?;
            check.expect(Field::Index, [index, head], because)?;
            return Ok(position.map_or(Place::UnusedHead, Place::At));
        }
        if let Some(at) = position.filter(|&at| at > self.loose || self.nodes[at].index.is_some()) {
            self.check_predecessor(at, lookup, overflow, check)?;
            self.settle(at, Field::Index, lookup, overflow, check)?;
            return Ok(Place::At(at));
        }

        // What is left of the group's node, if anything, is only its members.
        let carried = position.map(|at| self.take_out(at));
        let is_all_known =
            self.complete.is_some() && self.nodes.iter().all(|node| node.group.is_some());
        let at_head = prev.is_none() || index == head;
        let at = if is_all_known || (index.is_none() && !at_head) {
            if let Some(node) = carried.filter(|node| node.members.at_least() > 0) {
                check.refuse(Field::Index, index, "the group's", node.describe(check.book))?;
            }
            self.check_tail(lookup, overflow, check)?;
            return Ok(Place::Absent);
        } else if at_head {
            self.check_head(lookup, check)?;
            0
        } else {
            self.check_overflow_entry(lookup, overflow, check)?
        };
        self.nodes[at].group = Some(group);
        self.nodes[at].members = carried.unwrap_or_default().members;
        Ok(Place::At(at))
    }

    fn take_out(&mut self, at: usize) -> Node {
        self.loose -= usize::from((1..=self.loose).contains(&at));
        self.nodes.remove(at)
    }

    fn check_head(&self, lookup: Lookup, check: &mut Check<'_>) -> Checked {
        let Lookup { group, prev, index, .. } = lookup;
        if self.nodes[0].group.is_some() {
            let because = self.not_in(0, group, check.book);
            return match prev {
                None => check.refuse(Field::Prev, prev, "an entry's index", because),
                Some(_) => check.refuse(Field::Index, index, "an AMGM index", because),
            };
        }
        let (bucket, line) = (self.bucket, check.line);
        let hash =
            |book: &Notebook| format!("the hash in {} is {:x}", book.cite(line), bucket.get());
        match prev {
            None => check.take(Field::Prev, prev),
            Some(_) => check.expect(Field::Prev, [prev, None], |book| {
                format!("{}, so the index is a head, and nothing comes before a head", hash(book))
            })?,
        }
        check.expect(Field::Index, [index, Some(bucket)], |book| {
            format!("{}, and with no entry before it the walk is still at that head", hash(book))
        })
    }

    fn not_in(&self, at: usize, group: Known<Gid>, book: &Notebook) -> String {
        format!(
            "{} is for {}, and {}",
            book.cite(group.since),
            group.value,
            self.nodes[at].describe(book)
        )
    }

    /// The group is absent, so `prev` is the last entry.
    fn check_tail(
        &mut self,
        lookup: Lookup,
        overflow: &mut Overflow,
        check: &mut Check<'_>,
    ) -> Checked {
        if self.complete.is_none() && self.nodes.len() == 1 + self.loose {
            let placed = (1..self.nodes.len()).find(|&at| self.nodes[at].index.is_some());
            if lookup.prev != Some(self.bucket) {
                let known = (1..self.nodes.len()).find(|&at| self.nodes[at].is_at(lookup.prev));
                let tail = known.map(|at| self.take_out(at)).unwrap_or_default();
                self.nodes.push(tail);
            } else if let Some(at) = placed {
                let because = self.nodes[at].describe(check.book);
                return check.refuse(Field::Prev, lookup.prev, "an AMGM index", because);
            } else if self.loose == 0 {
                self.complete = Some(check.line);
            } else {
                // One of the loose groups is in the head, and the log has not shown which.
                check.take(Field::Prev, lookup.prev);
                check.take(Field::Index, lookup.index);
                return Ok(());
            }
        }
        let last = self.nodes.len() - 1;
        self.settle(last, Field::Prev, lookup, overflow, check)?;
        if self.complete.is_none() || self.nodes.iter().any(|node| node.group.is_none()) {
            check.take(Field::Index, lookup.index);
            return Ok(());
        }
        check.expect(Field::Index, [lookup.index, None], |book| {
            self.not_in(last, lookup.group, book)
        })
    }

    /// The group is in an AMGM entry that the log has not tied to it before.
    fn check_overflow_entry(
        &mut self,
        lookup: Lookup,
        overflow: &mut Overflow,
        check: &mut Check<'_>,
    ) -> Checked<usize> {
        let at = match self.nodes.iter().position(|node| node.is_at(lookup.index)) {
            Some(at) if self.nodes[at].group.is_none() => at,
            None if self.complete.is_none() => {
                self.nodes.insert(1, Node::default());
                self.loose += 1;
                1
            }
            other => {
                let because =
                    self.not_in(other.unwrap_or(self.nodes.len() - 1), lookup.group, check.book);
                return check.refuse(Field::Index, lookup.index, "another", because).map(|()| 0);
            }
        };
        self.check_predecessor(at, lookup, overflow, check)?;
        self.settle(at, Field::Index, lookup, overflow, check).map(|()| at)
    }

    fn check_predecessor(
        &mut self,
        at: usize,
        lookup: Lookup,
        overflow: &mut Overflow,
        check: &mut Check<'_>,
    ) -> Checked {
        if at > 1 + self.loose || self.complete.is_some() {
            return self.settle(at - 1, Field::Prev, lookup, overflow, check);
        }
        if lookup.prev == lookup.index {
            let because = "an entry cannot come before itself".to_owned();
            return check.refuse(Field::Prev, lookup.prev, "another", because);
        }
        let is_ours = lookup.prev == Some(self.bucket)
            || self.nodes.iter().any(|node| node.is_at(lookup.prev));
        if !is_ours {
            self.check_unclaimed(Field::Prev, lookup.prev, lookup.geometry, overflow, check)?;
        }
        check.take(Field::Prev, lookup.prev);
        Ok(())
    }

    /// Compares a logged index with a node's, or learns the node's from it.
    fn settle(
        &mut self,
        at: usize,
        field: Field,
        lookup: Lookup,
        overflow: &mut Overflow,
        check: &mut Check<'_>,
    ) -> Checked {
        let logged = if field == Field::Prev { lookup.prev } else { lookup.index };
        if at == 0 {
            self.nodes[0].index.get_or_insert(check.known(self.bucket));
        }
        let node = &self.nodes[at];
        if let Some(own) = node.index {
            return check.expect(field, [logged, Some(own.value)], |book| {
                match node.holds(lookup.group.value) {
                    true => node.describe(book),
                    false => self.not_in(at, lookup.group, book),
                }
            });
        }
        self.check_unclaimed(field, logged, lookup.geometry, overflow, check)?;
        check.take(field, logged);
        self.nodes[at].index = logged.map(|index| check.known(index));
        overflow.used.extend(logged.map(|index| (index, check.known(self.bucket))));
        Ok(())
    }

    fn check_unclaimed(
        &self,
        field: Field,
        logged: Option<Index>,
        geometry: Geometry,
        overflow: &Overflow,
        check: &mut Check<'_>,
    ) -> Checked {
        let because =
            match logged.filter(|&index| geometry.contains(index) && !geometry.is_head(index)) {
                None => {
                    format!("this entry comes after head {}, in a table of {geometry}", self.bucket)
                }
                Some(index) => match overflow.used.get(&index) {
                    Some(Known { value, since }) => format!(
                        "{} shows entry {index} in use, in chain {value}",
                        check.book.cite(*since)
                    ),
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
        self.nodes.push(Node { index, group: Some(group), members: Members::none(group.since) });
        self.nodes.len() - 1
    }

    /// Takes an emptied entry out. A head's successor moves up into it.
    pub fn remove(&mut self, at: usize, overflow: &mut Overflow, line: Line) {
        self.complete = self.complete.map(|_| line);
        if at == 0 && self.complete.is_none() {
            self.nodes[0] = Node::default();
            return self.loosen(overflow);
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
    pub fn loosen(&mut self, overflow: &mut Overflow) {
        self.nodes.iter_mut().for_each(|node| overflow.release(node.index.take()));
        self.nodes.retain(|node| node.group.is_some());
        (self.loose, self.complete) = (self.nodes.len(), None);
        self.nodes.insert(0, Node::default());
        overflow.lowest_free = None;
    }
}
