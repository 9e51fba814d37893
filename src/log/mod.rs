//! Logs: from text to events, their replay on the model, and the diagnosis.

/// For the benchmarks and the fuzzers.
pub mod unstable {}
