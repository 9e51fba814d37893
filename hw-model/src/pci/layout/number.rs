//! The numbers of queues, pages and protection domains.

/// The low 24 bits of a word, which is where most such numbers lie.
pub const fn number_in(word: u32) -> u32 {
    word & 0xff_ffff
}
