//! Which pins put an affine function to a real test, and how hard a one.
//!
//! A spare pin agrees with the others under any affine hash. It also does under a hash that adds,
//! for as long as nothing carries, and that is usual among GIDs that lie close together. So a spare
//! pin counts only if a sum through the same pins would have put it elsewhere.
//!
//! Pins in a grid, such as the same groups under two prefixes, agree under any hash that treats each
//! byte by itself. So what a test adds is in the bytes whose values do not pair off.

use std::array;
use std::collections::BTreeSet;

use mgm_hw_model::{Gid, Index};

/// What the spare pins show.
#[derive(Debug, Default)]
pub struct Confirmation {
    /// How many spare pins count.
    pub tests: usize,
    /// A hash that is not affine passes them all about once in 2 to this power.
    pub bits: u32,
    /// The pins that take part in a test. Any bucket at all would do for the others.
    pub tested: Vec<(Gid, Index)>,
}

/// A difference from the first pin, as an equation over the integers modulo 2^16: a sum gives each
/// bit of the GID a weight, and these multiples of the weights add up to `bucket`.
#[derive(Clone)]
struct Equation {
    multiples: [u16; 128],
    bucket: u16,
    /// A bit for each independent pin whose difference is in it an odd number of times.
    pins: u128,
}

impl Equation {
    fn between((origin, from): (Gid, Index), (group, to): (Gid, Index)) -> Self {
        let bit = |gid: Gid, nth: usize| (gid.to_bits() >> nth) as u16 & 1;
        let multiples = array::from_fn(|nth| bit(group, nth).wrapping_sub(bit(origin, nth)));
        Self { multiples, bucket: to.get().wrapping_sub(from.get()) as u16, pins: 0 }
    }

    /// Cancels the weight `pivot` with `other`, which has an odd multiple of it.
    fn eliminate(&mut self, pivot: usize, other: &Self) {
        let (own, theirs) = (other.multiples[pivot], self.multiples[pivot]);
        let combine = |a: u16, b: u16| a.wrapping_mul(own).wrapping_sub(b.wrapping_mul(theirs));
        self.multiples = array::from_fn(|nth| combine(self.multiples[nth], other.multiples[nth]));
        self.bucket = combine(self.bucket, other.bucket);
        self.pins ^= if theirs % 2 == 1 { other.pins } else { 0 };
    }

    /// Whether it says that nothing adds up to something, so that no sum fits.
    fn is_impossible(&self, heads: u32) -> bool {
        let is_zero = |value: u16| u32::from(value) % heads == 0;
        self.multiples.into_iter().all(is_zero) && !is_zero(self.bucket)
    }
}

impl Confirmation {
    /// `pins` have to fit an affine function.
    pub fn of(pins: &[(Gid, Index)], heads: u32) -> Self {
        let (mut found, mut is_tested) = (Self::default(), vec![false; pins.len()]);
        // Each independent pin's position, the weight that it settles, and its equation.
        let mut independent: Vec<(usize, usize, Equation)> = Vec::new();
        let mut counted = BTreeSet::from([BTreeSet::new()]);
        for (position, &pin) in pins.iter().enumerate().skip(1) {
            let mut equation = Equation::between(pins[0], pin);
            independent.iter().for_each(|(_, pivot, other)| equation.eliminate(*pivot, other));
            if let Some(pivot) = equation.multiples.iter().position(|it| it % 2 == 1) {
                equation.pins |= 1 << independent.len();
                independent.push((position, pivot, equation));
            } else if equation.is_impossible(heads) {
                let used = (0..independent.len()).filter(|nth| equation.pins >> nth & 1 == 1);
                let first = equation.pins.count_ones().is_multiple_of(2).then_some(0);
                let (mut varied, mut unpaired) = (0, BTreeSet::new());
                for other in used.map(|nth| independent[nth].0).chain(first).chain([position]) {
                    is_tested[other] = true;
                    varied |= pins[other].0.to_bits() ^ pin.0.to_bits();
                    for byte in (0u8..).zip(pins[other].0.to_bytes()) {
                        _ = unpaired.remove(&byte) || unpaired.insert(byte);
                    }
                }
                if counted.insert(unpaired) {
                    // Few differing bits have few chances to disturb each other, in any hash.
                    found.bits += heads.ilog2().min(2 * varied.count_ones().saturating_sub(1));
                    found.tests += 1;
                }
            }
        }
        found.tested = pins.iter().zip(is_tested).filter(|it| it.1).map(|it| *it.0).collect();
        found
    }
}
