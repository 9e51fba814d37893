//! Whether some pins fit an affine function, and how sure that is.

use mgm_hw_model::{AffineHash, BucketHash, Geometry, Gid, Index};

use crate::report::Finding;
use crate::report::rules::hash::{HASH_NOT_AFFINE, HASH_UNCONFIRMED};
use crate::text::Counted;

/// A fit counts as confirmed once chance would give it less than once in a million times.
const CONVINCING_BITS: usize = 20;

/// What a set of pins says about the hash.
#[derive(Debug)]
pub struct Fit {
    /// In order, without repeats. Two files may give one GID two buckets.
    pub pins: Vec<(Gid, Index)>,
    pub heads: u32,
    /// How many pins the others already settle. Only these test the function.
    pub spare: usize,
    contradictions: Vec<Contradiction>,
    function: AffineHash,
}

/// A spare pin that is not where the others put it.
#[derive(Debug)]
struct Contradiction {
    group: Gid,
    pinned: Index,
    implied: Index,
}

impl Fit {
    pub fn new(mut pins: Vec<(Gid, Index)>, heads: u32) -> Self {
        pins.sort_unstable();
        pins.dedup();
        let (mut function, mut spare, mut contradictions) = (AffineHash::default(), 0, Vec::new());
        for &(group, pinned) in &pins {
            let Some(implied) = function.learn(group, pinned) else { continue };
            spare += 1;
            if implied != pinned {
                contradictions.push(Contradiction { group, pinned, implied });
            }
        }
        Self { pins, heads, spare, contradictions, function }
    }

    /// The function, if the pins fit one.
    pub fn function(&self) -> Option<&AffineHash> {
        self.contradictions.is_empty().then_some(&self.function)
    }

    /// How many spare pins are where the others put them.
    pub fn confirming(&self) -> usize {
        self.spare - self.contradictions.len()
    }

    /// A GID's bucket, if the pins settle it. Where no function fits, a pin settles only itself.
    pub fn bucket(&self, group: Gid) -> Option<Index> {
        if let Some(function) = self.function() {
            return function.bucket(group);
        }
        let start = self.pins.partition_point(|&(pinned, _)| pinned < group);
        let mut own = self.pins[start..].iter().take_while(|&&(pinned, _)| pinned == group);
        own.next().filter(|_| own.next().is_none()).map(|&(_, bucket)| bucket)
    }

    /// A mask of the GID bits whose own effect on the bucket is not known.
    pub fn open_bits(&self) -> u128 {
        let effect = |bit| self.function().and_then(|function| function.effect_of(bit));
        (0..u128::BITS).map(|bit| 1 << bit).filter(|&bit| effect(bit).is_none()).sum()
    }

    /// Whether every GID that can name a group has a known bucket.
    pub fn settles_every_group(&self) -> bool {
        const FIRST_BYTE: u128 = 0xff << 120;
        self.open_bits() & !FIRST_BYTE == 0 && self.bucket(Gid::from_bits(FIRST_BYTE)).is_some()
    }

    pub fn finding(&self) -> Option<Finding> {
        let Some(&Contradiction { group, pinned, implied }) = self.contradictions.first() else {
            return self.doubt();
        };
        let mut message = format!(
            "no affine function fits, so no CRC or XOR fold does: {group} is pinned to {pinned} \
             where other pins imply {implied}, and in all {} of {} disagree",
            self.contradictions.len(),
            Counted(self.spare, "spare pin")
        );
        if self.is_the_stand_in() {
            message += "; these are the buckets of mgm's own stand-in, not of a real card";
        }
        Some(Finding::new(&HASH_NOT_AFFINE, message).with_gid(group))
    }

    fn doubt(&self) -> Option<Finding> {
        let bits = self.spare * self.heads.ilog2() as usize;
        let message = match self.spare {
            _ if bits >= CONVINCING_BITS => return None,
            0 => "no pin is spare, so any buckets at all would have fitted".to_owned(),
            spare => format!(
                "with {}, random buckets would fit once in {} times",
                Counted(spare, "spare pin"),
                1u32 << bits
            ),
        };
        Some(Finding::new(&HASH_UNCONFIRMED, message))
    }

    fn is_the_stand_in(&self) -> bool {
        let stand_in = BucketHash::default();
        Geometry::with_defaults(Some(2 * self.heads), None, None).is_ok_and(|table| {
            self.pins.iter().all(|&(group, bucket)| stand_in.bucket(group, table) == bucket)
        })
    }
}
