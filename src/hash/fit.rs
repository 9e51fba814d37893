//! Whether some pins fit an affine function, and how sure that is.

use mgm_hw_model::{AffineHash, BucketHash, Family, Geometry, Gid, Index, Key, Protocol};

use super::confirmation::Confirmation;
use crate::report::Finding;
use crate::report::rules::hash::{HASH_NOT_AFFINE, HASH_UNCONFIRMED};
use crate::text::Counted;

/// A fit counts as confirmed once chance would give it less than once in a million times.
const CONVINCING_BITS: u32 = 20;

/// What a set of pins says about the hash.
#[derive(Debug)]
pub struct Fit {
    /// Which of a ConnectX's two hashes it is. An Ethernet key stands as its GID field.
    pub protocol: Protocol,
    /// In order, without repeats. Two files may give one GID two buckets.
    pub pins: Vec<(Gid, Index)>,
    pub heads: u32,
    /// How many pins the others already settle. Only these test the function.
    pub spare: usize,
    contradictions: Vec<Contradiction>,
    pub confirmation: Confirmation,
    /// The function through the tested pins, if their tests are convincing.
    confirmed: Option<AffineHash>,
}

/// A spare pin that is not where the others put it.
#[derive(Debug)]
struct Contradiction {
    group: Gid,
    pinned: Index,
    implied: Index,
}

impl Fit {
    pub fn new(protocol: Protocol, mut pins: Vec<(Gid, Index)>, heads: u32) -> Self {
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
        let confirmation = match contradictions.is_empty() {
            true => Confirmation::of(&pins, heads),
            false => Confirmation::default(),
        };
        let confirmed = (confirmation.bits >= CONVINCING_BITS).then(|| {
            let mut function = AffineHash::default();
            for &(group, bucket) in &confirmation.tested {
                function.learn(group, bucket);
            }
            function
        });
        Self { protocol, pins, heads, spare, contradictions, confirmation, confirmed }
    }

    pub fn key(&self, group: Gid) -> Key {
        Key::new(group, self.protocol)
    }

    /// Whether some affine function gives all the pins.
    pub fn fits(&self) -> bool {
        self.contradictions.is_empty()
    }

    /// As much of the function as the pins confirm.
    pub fn function(&self) -> Option<&AffineHash> {
        self.confirmed.as_ref()
    }

    /// The pins that the confirmed function gives. No other may be saved as part of it.
    pub fn confirmed_pins(&self) -> Vec<(Gid, Index)> {
        let is_given = |&(group, _): &_| self.function().and_then(|it| it.bucket(group)).is_some();
        self.pins.iter().copied().filter(is_given).collect()
    }

    /// How often a hash of another kind would pass the same tests, in words.
    pub fn chance(&self) -> String {
        match self.confirmation.bits {
            bits @ ..CONVINCING_BITS => format!("about once in {} times", 1u32 << bits),
            bits => format!("about once in 2^{bits} times"),
        }
    }

    /// How many spare pins are where the others put them.
    pub fn confirming(&self) -> usize {
        self.spare - self.contradictions.len()
    }

    /// A GID's bucket, if it is pinned or the confirmed function gives it.
    pub fn bucket(&self, group: Gid) -> Option<Index> {
        if let Some(bucket) = self.function().and_then(|function| function.bucket(group)) {
            return Some(bucket);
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
        self.open_bits() & !FIRST_BYTE == 0
            && self.function().is_some_and(|it| it.bucket(Gid::from_bits(FIRST_BYTE)).is_some())
    }

    pub fn finding(&self) -> Option<Finding> {
        let Some(&Contradiction { group, pinned, implied }) = self.contradictions.first() else {
            return self.doubt();
        };
        let key = self.key(group);
        let mut message = format!(
            "no affine function fits, so no CRC or XOR fold does: {key} is pinned to {pinned} \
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
        let spare = Counted(self.spare, "spare pin");
        let message = match (self.spare, self.confirmation.tests) {
            _ if self.confirmed.is_some() => return None,
            (0, _) => "no pin is spare, so any buckets at all would have fitted".to_owned(),
            (_, 0) => format!(
                "a hash that adds, or mixes each byte by itself, could give the {spare} too: pin GIDs far apart"
            ),
            _ => format!("a hash of another kind would give the {spare} {}", self.chance()),
        };
        let which = if self.protocol == Protocol::Ethernet { "for Ethernet, " } else { "" };
        Some(Finding::new(&HASH_UNCONFIRMED, format!("{which}{message}")))
    }

    fn is_the_stand_in(&self) -> bool {
        let stand_in = BucketHash::default();
        Geometry::for_family(Family::InfiniHost, Some(2 * self.heads), None, None).is_ok_and(
            |table| {
                self.pins
                    .iter()
                    .all(|&(group, bucket)| stand_in.bucket(self.key(group), table) == bucket)
            },
        )
    }
}
