//! What only tests and fuzzers need. It can change in any release.

mod fuzz;
mod rig;

pub use fuzz::fuzz_registers;
pub use rig::{Rig, Seen};
