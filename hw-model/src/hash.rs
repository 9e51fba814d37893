//! From a GID to its bucket.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Geometry, Gid, Index};

/// The function behind MGID_HASH.
///
/// **The firmware's own is unknown.** The default is a well-mixed stand-in, so its bucket numbers
/// are not a real card's. Pin the pairs that you have observed, or supply another function.
#[derive(Clone, Default)]
pub struct BucketHash {
    function: Option<Arc<dyn Fn(Gid) -> u16 + Send + Sync>>,
    pins: FxHashMap<Gid, Index>,
}

impl BucketHash {
    /// A hash that calls `function`. The card keeps as many low bits as it has heads for.
    pub fn from_fn(function: impl Fn(Gid) -> u16 + Send + Sync + 'static) -> Self {
        Self { function: Some(Arc::new(function)), pins: FxHashMap::default() }
    }

    /// Sends one GID to one bucket, whatever the function says.
    pub fn pin(&mut self, group: Gid, bucket: Index) {
        self.pins.insert(group, bucket);
    }

    /// The bucket that a GID is pinned to.
    pub fn pinned(&self, group: Gid) -> Option<Index> {
        self.pins.get(&group).copied()
    }

    /// Forgets every pin.
    pub fn clear_pins(&mut self) {
        self.pins.clear();
    }

    /// The head of a group's chain. It is always inside the hash area.
    #[inline(always)]
    pub fn bucket(&self, group: Gid, geometry: Geometry) -> Index {
        let is_plain = self.pins.is_empty() && self.function.is_none();
        let hash = if is_plain { stand_in(group).into() } else { self.pinned_or_custom(group) };
        Index::new(hash & (geometry.heads() - 1))
    }

    fn pinned_or_custom(&self, group: Gid) -> u32 {
        match (self.pins.get(&group), &self.function) {
            (Some(bucket), _) => bucket.get(),
            (None, Some(function)) => function(group).into(),
            (None, None) => stand_in(group).into(),
        }
    }
}

/// Stored images depend on these values, so they never change.
#[inline]
fn stand_in(group: Gid) -> u16 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |value: u64| (value ^ value >> 32).wrapping_mul(GOLDEN_RATIO);
    let bits = group.to_bits();
    (mix(mix(mix((bits >> 64) as u64) ^ bits as u64)) >> 48) as u16
}

impl fmt::Debug for BucketHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BucketHash").field("pins", &self.pins).finish_non_exhaustive()
    }
}
