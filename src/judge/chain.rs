//! One chain as a list of indices, and how it differs from another.

use std::ops::Range;

use mgm_hw_model::{ChainEnd, Entries, Index};
use rustc_hash::FxHashSet;

/// The entries that a walk reads, once each: the head first, and an unused entry last if it
/// stopped at one.
#[derive(Debug)]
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
        self.read_while(table, head, |_| true);
    }

    /// Reads as far as `admit` lets it, and gives the entry that was not admitted.
    #[inline]
    pub fn read_while(
        &mut self,
        table: &impl Entries,
        head: Index,
        mut admit: impl FnMut(Index) -> bool,
    ) -> Option<Index> {
        self.entries.clear();
        let mut walk = table.walk(head);
        self.end = loop {
            match walk.step() {
                Ok((index, _)) if admit(index) => self.entries.push(index),
                Ok((index, _)) if self.entries.contains(&index) => break ChainEnd::Cycle,
                Ok((index, _)) => {
                    self.end = ChainEnd::LastLink;
                    return Some(index);
                }
                Err(end) => break end,
            }
        };
        match self.end {
            ChainEnd::Unused(index) => self.entries.push(index),
            ChainEnd::Cycle => {
                let mut seen = FxHashSet::default();
                self.entries.retain(|&index| seen.insert(index));
            }
            _ => {}
        }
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
    pub fn changed_from(&self, other: &Self, written: &[Index]) -> impl Iterator<Item = Index> {
        let (moved, _) = self.differences(other);
        self.entries.iter().enumerate().filter_map(move |(position, index)| {
            (moved.contains(&position) || written.contains(index)).then_some(*index)
        })
    }
}
