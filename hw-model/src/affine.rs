//! A hash that is learned from observed buckets.

use crate::{Gid, Index};

/// As much of an affine hash as some observed buckets settle.
///
/// A hash is *affine* if flipping a bit of the GID always flips the same bits of the bucket,
/// whatever the GID's other bits are. Every CRC and every XOR fold is. Three GIDs then settle the
/// bucket of a fourth:
///
/// ```
/// use mgm_hw_model::{AffineHash, Gid, Index};
///
/// let mut hash = AffineHash::default();
/// for (low_bits, bucket) in [(0b00, 0x100), (0b01, 0x103), (0b10, 0x150)] {
///     hash.learn(Gid::from_bits(low_bits), Index::new(bucket));
/// }
/// assert_eq!(hash.bucket(Gid::from_bits(0b11)), Some(Index::new(0x153)));
/// assert_eq!(hash.bucket(Gid::from_bits(0b100)), None);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AffineHash {
    /// The first pair. Every other GID is taken as its difference from this one.
    origin: Option<(Gid, Index)>,
    /// Gaussian elimination over GF(2): no flip has the highest GID bit of an earlier one.
    flips: Vec<Flip>,
}

/// Flipping these bits of a GID flips these bits of its bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Flip {
    gid: u128,
    bucket: u32,
}

impl AffineHash {
    /// Takes in a pair, unless earlier pairs settle this GID: then it gives their bucket for it,
    /// which is `bucket` if the hash is affine.
    pub fn learn(&mut self, group: Gid, bucket: Index) -> Option<Index> {
        let Some((origin, origin_bucket)) = self.origin else {
            self.origin = Some((group, bucket));
            return None;
        };
        let rest = self.eliminate(group.to_bits() ^ origin.to_bits());
        let explained = origin_bucket.get() ^ rest.bucket;
        if rest.gid == 0 {
            return Some(Index::new(explained));
        }
        self.flips.push(Flip { gid: rest.gid, bucket: explained ^ bucket.get() });
        None
    }

    /// A GID's bucket, if the pairs settle it.
    pub fn bucket(&self, group: Gid) -> Option<Index> {
        let (origin, bucket) = self.origin?;
        Some(Index::new(bucket.get() ^ self.effect_of(group.to_bits() ^ origin.to_bits())?))
    }

    /// The bits of a bucket that flip with these bits of a GID, if the pairs settle that.
    pub fn effect_of(&self, gid_bits: u128) -> Option<u32> {
        let rest = self.eliminate(gid_bits);
        (rest.gid == 0).then_some(rest.bucket)
    }

    /// The GID bits that the known flips cannot cancel, and the effect of those that they can.
    fn eliminate(&self, gid: u128) -> Flip {
        self.flips.iter().fold(Flip { gid, bucket: 0 }, |rest, flip| {
            let has_highest_bit = rest.gid ^ flip.gid < rest.gid;
            if has_highest_bit {
                Flip { gid: rest.gid ^ flip.gid, bucket: rest.bucket ^ flip.bucket }
            } else {
                rest
            }
        })
    }
}
