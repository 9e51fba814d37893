//! The subnet round the cards, in virtual time.

/// For the benchmarks and the fuzzers.
pub mod unstable {}
