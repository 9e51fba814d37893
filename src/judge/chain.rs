//! One chain as a list of indices, and how it differs from another.

use std::ops::Range;

use mgm_hw_model::{ChainEnd, Entries, Index};

/// The entries that a walk reads, once each: the head first, and an unused entry last if it
/// stopped at one.
#[derive(Clone, Debug)]
pub struct Chain {
    entries: Vec<Index>,
    end: ChainEnd,
}

impl Default for Chain {
    fn default() -> Self {
        Self { entries: Vec::new(), end: ChainEnd::LastLink }
    }
}

impl Chain {
    #[inline]
    pub fn read(&mut self, table: &impl Entries, head: Index) {
        self.end = table.walk(head).distinct_into(&mut self.entries);
        if let ChainEnd::Unused(index) = self.end {
            self.entries.push(index);
        }
    }

    /// Reads as far as `is_new` accepts the entries. If it refuses one that another chain holds,
    /// this gives that entry.
    pub fn read_until_shared(
        &mut self,
        table: &impl Entries,
        head: Index,
        mut is_new: impl FnMut(Index) -> bool,
    ) -> Option<Index> {
        let mut walk = table.walk(head).map(|(index, _)| index).enumerate();
        if let Some((length, repeated)) = walk.find(|&(_, index)| !is_new(index)) {
            self.entries.clear();
            self.entries.extend(table.walk(head).take(length).map(|(index, _)| index));
            if !self.entries.contains(&repeated) {
                self.end = ChainEnd::LastLink;
                return Some(repeated);
            }
        }
        self.read(table, head);
        None
    }

    pub fn entries(&self) -> &[Index] {
        &self.entries
    }

    pub fn end(&self) -> ChainEnd {
        self.end
    }

    /// The positions, in this chain and in the other, between their common start and common end.
    #[inline]
    pub fn differences(&self, other: &Self) -> (Range<usize>, Range<usize>) {
        let (ours, theirs) = (&self.entries, &other.entries);
        let start = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
        let from_the_end = ours[start..].iter().rev().zip(theirs[start..].iter().rev());
        let end = from_the_end.take_while(|(a, b)| a == b).count();
        (start..ours.len() - end, start..theirs.len() - end)
    }

    /// The entries of this chain that were written, or that the other chain has not in that place.
    #[inline]
    pub fn changed_from(
        &self,
        other: &Self,
        is_written: impl Fn(Index) -> bool,
    ) -> impl Iterator<Item = Index> {
        let (moved, _) = self.differences(other);
        self.entries.iter().enumerate().filter_map(move |(position, index)| {
            (moved.contains(&position) || is_written(*index)).then_some(*index)
        })
    }
}
