//! From a key to its bucket.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::geometry::Geometry;
use crate::ids::{Gid, Index};
use crate::key::{Key, Protocol};

/// The functions behind MGID_HASH. A ConnectX has two: one for Ethernet keys, and one for the rest.
///
/// **The firmware's own are unknown.** The defaults are well-mixed stand-ins, so their bucket
/// numbers are not a real card's. Pin the pairs that you have observed, or supply other functions.
#[derive(Clone, Debug, Default)]
pub struct BucketHash {
    general: PinnedFunction,
    ethernet: PinnedFunction,
}

impl BucketHash {
    /// A hash that calls `function`, for all but Ethernet keys. The card keeps as many low bits as
    /// it has heads for.
    pub fn from_fn(function: impl Fn(Gid) -> u16 + Send + Sync + 'static) -> Self {
        let mut hash = Self::default();
        hash.general.custom = Some(Arc::new(function));
        hash
    }

    /// The same hash, but calling `function` with the GID field of each Ethernet key.
    pub fn with_ethernet_fn(
        mut self,
        function: impl Fn(Gid) -> u16 + Send + Sync + 'static,
    ) -> Self {
        self.ethernet.custom = Some(Arc::new(function));
        self
    }

    /// Sends one GID or other key to one bucket, whatever the function of its protocol says. The
    /// other function is not pinned by it.
    pub fn pin(&mut self, key: impl Into<Key>, bucket: Index) {
        let key = key.into();
        let function = if is_ethernet(key) { &mut self.ethernet } else { &mut self.general };
        function.pins.insert(key.gid(), bucket);
    }

    /// The bucket that a key is pinned to.
    pub fn pinned(&self, key: impl Into<Key>) -> Option<Index> {
        let key = key.into();
        let function = if is_ethernet(key) { &self.ethernet } else { &self.general };
        function.pins.get(&key.gid()).copied()
    }

    /// Forgets every pin.
    pub fn clear_pins(&mut self) {
        self.general.pins.clear();
        self.ethernet.pins.clear();
    }

    pub(crate) fn shrink_to(&mut self, pins: usize) {
        self.general.pins.shrink_to(pins);
        self.ethernet.pins.shrink_to(pins);
    }

    /// The head of a key's chain. It is always inside the hash area.
    #[inline(always)]
    pub fn bucket(&self, key: impl Into<Key>, geometry: Geometry) -> Index {
        let key = key.into();
        match is_ethernet(key) {
            true => self.ethernet.bucket(key.gid(), ETHERNET_SEED, geometry),
            false => self.general.bucket(key.gid(), 0, geometry),
        }
    }
}

#[inline]
fn is_ethernet(key: Key) -> bool {
    key.protocol() == Protocol::Ethernet
}

/// One hash function, and the exceptions to it.
#[derive(Clone, Default)]
struct PinnedFunction {
    /// Takes the place of the stand-in.
    custom: Option<Arc<dyn Fn(Gid) -> u16 + Send + Sync>>,
    pins: FxHashMap<Gid, Index>,
}

impl PinnedFunction {
    #[inline(always)]
    fn bucket(&self, gid: Gid, seed: u64, geometry: Geometry) -> Index {
        let is_plain = self.pins.is_empty() && self.custom.is_none();
        let hash =
            if is_plain { stand_in(gid, seed).into() } else { self.pinned_or_custom(gid, seed) };
        Index::new(hash & (geometry.heads() - 1))
    }

    fn pinned_or_custom(&self, gid: Gid, seed: u64) -> u32 {
        match (self.pins.get(&gid), &self.custom) {
            (Some(bucket), _) => bucket.get(),
            (None, Some(function)) => function(gid).into(),
            (None, None) => stand_in(gid, seed).into(),
        }
    }
}

/// Makes the two stand-ins differ, so that a driver that asks for the wrong one is found out.
const ETHERNET_SEED: u64 = 0x6574_6865_726e_6574;

/// Stored images depend on these values, so they never change.
#[inline]
fn stand_in(gid: Gid, seed: u64) -> u16 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |value: u64| (value ^ value >> 32).wrapping_mul(GOLDEN_RATIO);
    let bits = gid.to_bits();
    (mix(mix(mix((bits >> 64) as u64 ^ seed) ^ bits as u64)) >> 48) as u16
}

impl fmt::Debug for PinnedFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedFunction").field("pins", &self.pins).finish_non_exhaustive()
    }
}
