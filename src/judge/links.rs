//! Which chains lead to each entry, so that a write's reach is known without a search.

use std::collections::hash_map;

use mgm_hw_model::Index;
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, Default)]
pub struct Links {
    /// From a linked entry to the head of its chain.
    bucket: FxHashMap<Index, Index>,
    /// Further heads, which only a damaged table has.
    more: FxHashMap<Index, Vec<Index>>,
}

impl Links {
    pub fn clear(&mut self) {
        self.bucket.clear();
        self.more.clear();
    }

    pub fn shrink_to_fit(&mut self) {
        self.bucket.shrink_to_fit();
    }

    /// How many entries are linked.
    pub fn len(&self) -> usize {
        self.bucket.len()
    }

    /// The head of an entry's chain, in a table that shares no entry.
    #[inline]
    pub fn bucket_of(&self, entry: Index) -> Option<Index> {
        self.bucket.get(&entry).copied()
    }

    pub fn add(&mut self, entry: Index, head: Index) {
        match self.bucket.entry(entry) {
            hash_map::Entry::Vacant(vacant) => drop(vacant.insert(head)),
            hash_map::Entry::Occupied(_) => self.more.entry(entry).or_default().push(head),
        }
    }

    pub fn remove(&mut self, entry: Index, head: Index) {
        let heads = self.bucket.remove(&entry).into_iter();
        for other in heads.chain(self.more.remove(&entry).unwrap_or_default()) {
            if other != head {
                self.add(entry, other);
            }
        }
    }

    pub fn buckets_of(&self, entry: Index) -> impl Iterator<Item = Index> {
        self.bucket
            .get(&entry)
            .into_iter()
            .chain(self.more.get(&entry).into_iter().flatten())
            .copied()
    }
}
