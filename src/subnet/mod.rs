//! The subnet round the cards, in virtual time.

#[allow(dead_code)]
pub mod mgid;

/// For the benchmarks and the fuzzers.
pub mod unstable {}
