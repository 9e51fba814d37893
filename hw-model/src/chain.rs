//! The one walk along a hash chain, bounded whatever the links say.

use rustc_hash::FxHashSet;

use crate::ethernet::FrameClass;
use crate::geometry::Geometry;
use crate::ids::Index;
use crate::key::Key;
use crate::layout::Entry;

/// Anything that reads as a table: the card's own, or a view of an earlier state.
pub trait Entries {
    /// The table's shape.
    fn geometry(&self) -> Geometry;

    /// The entry at an index, or `None` outside the table.
    fn entry(&self, index: Index) -> Option<Entry<'_>>;

    /// The default entry of a class of frames. Only a ConnectX has them, outside the indexed table.
    fn default_entry(&self, _class: FrameClass) -> Option<Entry<'_>> {
        None
    }

    /// Walks the chain that starts at `head`, as the card does for a packet.
    #[inline]
    fn walk(&self, head: Index) -> Walk<'_, Self> {
        Walk { table: self, next: Ok(head), landmark: head, steps: 0 }
    }

    /// The entries of the chain that starts at `head`, each once and in order, and how it ends.
    fn chain(&self, head: Index) -> (Vec<Index>, ChainEnd) {
        let mut entries = Vec::new();
        let end = self.walk(head).distinct_into(&mut entries);
        (entries, end)
    }

    /// The entry that the card would use for a group, or how the chain ended without one.
    #[inline(always)]
    fn find(&self, head: Index, key: impl Into<Key>) -> Result<(Index, Entry<'_>), ChainEnd> {
        let key = key.into();
        let mut walk = self.walk(head);
        loop {
            let (index, entry) = walk.step()?;
            if entry.has_key(key) {
                return Ok((index, entry));
            }
        }
    }
}

/// Why a walk stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChainEnd {
    /// The last entry's link is 0.
    LastLink,
    /// This entry is unused. No source says whether a card follows its link; the model does not.
    Unused(Index),
    /// A link names this index, which the table does not have.
    OutOfRange(Index),
    /// The links go round in a circle.
    Cycle,
}

/// The entries of one chain that are in use. In a cycle it may repeat some before it notices, but
/// it takes at most three steps for each distinct entry.
#[derive(Debug)]
pub struct Walk<'a, T: ?Sized> {
    table: &'a T,
    next: Result<Index, ChainEnd>,
    /// Brent's cycle test: the entry visited at the last power-of-two step.
    landmark: Index,
    steps: u32,
}

impl<'a, T: Entries + ?Sized> Walk<'a, T> {
    /// The next entry, or why there is none.
    #[inline(always)]
    pub fn step(&mut self) -> Result<(Index, Entry<'a>), ChainEnd> {
        let index = self.next?;
        let entry = self.table.entry(index).ok_or(ChainEnd::OutOfRange(index))?;
        if entry.is_unused() {
            return Err(ChainEnd::Unused(index));
        }
        self.steps += 1;
        if self.steps.is_power_of_two() {
            self.landmark = index;
        }
        self.next = match entry.next() {
            None => Err(ChainEnd::LastLink),
            Some(next) if next == self.landmark => Err(ChainEnd::Cycle),
            Some(next) => Ok(next),
        };
        Ok((index, entry))
    }

    /// Replaces `entries` with the indices that the walk reaches, each once, and says how it ended.
    #[inline]
    pub fn distinct_into(mut self, entries: &mut Vec<Index>) -> ChainEnd {
        entries.clear();
        let end = loop {
            match self.step() {
                Ok((index, _)) => entries.push(index),
                Err(end) => break end,
            }
        };
        if end == ChainEnd::Cycle {
            let mut seen = FxHashSet::default();
            entries.retain(|&index| seen.insert(index));
        }
        end
    }
}

impl<'a, T: Entries + ?Sized> Iterator for Walk<'a, T> {
    type Item = (Index, Entry<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.step().ok()
    }
}
