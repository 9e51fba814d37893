//! Recognising a learned function as a CRC.
//!
//! In a CRC, the effects of successive input bits are the successive states of a shift register.
//! So they obey a recurrence, whose coefficients are those of the CRC's polynomial.

use mgm_hw_model::AffineHash;

/// A GID's first byte is 0xff in every group, so only the bits after it can be observed.
const OBSERVABLE_BITS: u32 = 120;
/// Any 120 bits obey some recurrence of degree 60 or so. One this short is no accident.
const MAX_DEGREE: u32 = 32;

/// The polynomial of a CRC. An XOR fold of N bits is the CRC of x^N + 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Polynomial {
    /// Bit N is the coefficient of x^N.
    pub coefficients: u64,
    /// Whether each byte enters with its low bit first.
    pub is_reflected: bool,
}

impl Polynomial {
    /// The polynomial behind a function, if every observable bit is settled and there is one.
    pub fn of(function: &AffineHash) -> Option<Self> {
        let in_order = |is_reflected| {
            let bits = (0..OBSERVABLE_BITS).map(|bit| if is_reflected { bit ^ 7 } else { bit });
            let effects: Vec<_> =
                bits.map(|bit| function.effect_of(1 << bit)).collect::<Option<_>>()?;
            Some(Self { coefficients: shortest_recurrence(&effects)?, is_reflected })
        };
        [false, true].into_iter().filter_map(in_order).min_by_key(|found| found.degree())
    }

    pub fn degree(self) -> u32 {
        self.coefficients.ilog2()
    }

    /// As catalogues of CRCs write it: without the highest term.
    pub fn conventional(self) -> u64 {
        self.coefficients ^ 1 << self.degree()
    }
}

/// The shortest recurrence of one bucket bit that all the other bucket bits obey too.
fn shortest_recurrence(effects: &[u32]) -> Option<u64> {
    let holds = |&polynomial: &u64| {
        effects.windows(polynomial.ilog2() as usize + 1).all(|window| {
            let terms = window.iter().zip(0..).filter(|(_, power)| polynomial >> power & 1 == 1);
            terms.fold(0, |sum, (effect, _)| sum ^ effect) == 0
        })
    };
    let of_bit = |bit| berlekamp_massey(effects.iter().map(|effect| effect >> bit & 1 == 1));
    // Without a constant term, it only says that the function ignores some bits.
    let is_crc = |&polynomial: &u64| polynomial > 1 && polynomial & 1 == 1;
    (0..u16::BITS).filter_map(of_bit).filter(is_crc).filter(holds).min()
}

/// The characteristic polynomial of the shortest shift register that yields these bits.
fn berlekamp_massey(bits: impl Iterator<Item = bool>) -> Option<u64> {
    let (mut taps, mut correction, mut degree, mut history) = (1u128, 1u128, 0, 0u128);
    for (position, bit) in (0..).zip(bits) {
        history = history << 1 | u128::from(bit);
        correction <<= 1;
        if (taps & history).count_ones() % 2 == 1 {
            let earlier = taps;
            taps ^= correction;
            if 2 * degree <= position {
                (degree, correction) = (position + 1 - degree, earlier);
            }
        }
    }
    (degree <= MAX_DEGREE).then(|| (taps.reverse_bits() >> (127 - degree)) as u64)
}
