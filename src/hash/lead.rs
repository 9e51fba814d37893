//! The one guess at the firmware's hash. `docs/bring-up.md` says why it is no more than a guess.

use crc::{Algorithm, Crc};
use mgm_hw_model::{Gid, Index};

/// The polynomial of InfiniBand's link CRC, from a start of 0, high bit first.
const LEAD: Crc<u16> = Crc::<u16>::new(&Algorithm {
    width: 16,
    poly: 0x100b,
    init: 0,
    refin: false,
    refout: false,
    xorout: 0,
    check: 0,
    residue: 0,
});

/// How many of the pins have the low bits of that CRC as their bucket.
pub fn pins_that_match_the_lead(pins: &[(Gid, Index)], heads: u32) -> usize {
    let guess = |group: Gid| u32::from(LEAD.checksum(&group.to_bytes())) % heads;
    pins.iter().filter(|(group, bucket)| guess(*group) == bucket.get()).count()
}
