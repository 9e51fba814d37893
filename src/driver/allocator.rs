//! Which AMGM entries are taken.

use std::hash::{Hash, Hasher};

use bitvec::vec::BitVec;
use mgm_hw_model::{Geometry, Index};

/// Hands out the lowest free AMGM index, which is what Linux's allocator comes to on this table.
#[derive(Clone, Debug, Default)]
pub struct Allocator {
    geometry: Geometry,
    /// One bit for each AMGM entry, as far as any was ever taken.
    taken: BitVec,
    /// No bit below this one is free.
    lowest_free: usize,
}

impl Allocator {
    pub fn reset(&mut self, geometry: Geometry) {
        self.geometry = geometry;
        self.taken.clear();
        self.lowest_free = 0;
    }

    pub fn take(&mut self) -> Option<Index> {
        let bit = match self.taken[self.lowest_free..].first_zero() {
            Some(offset) => self.lowest_free + offset,
            None if self.taken.len() < self.geometry.overflow_entries() as usize => {
                self.taken.push(false);
                self.taken.len() - 1
            }
            None => return None,
        };
        self.taken.set(bit, true);
        self.lowest_free = bit + 1;
        Some(Index::new(self.geometry.heads() + bit as u32))
    }

    /// Frees an AMGM index. One that is not taken stays free.
    pub fn give_back(&mut self, index: Index) {
        let bit = index.as_usize().wrapping_sub(self.geometry.heads() as usize);
        if let Some(mut taken) = self.taken.get_mut(bit) {
            *taken = false;
            self.lowest_free = self.lowest_free.min(bit);
        }
    }
}

/// Only which indices are taken makes a difference.
impl Hash for Allocator {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.taken.iter_ones().collect::<Vec<_>>().hash(hasher);
    }
}
