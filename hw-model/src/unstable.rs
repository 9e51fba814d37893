//! What only `mgm`, tests and fuzzers need. It can change in any release.

mod fuzz;
mod rig;

pub use fuzz::fuzz_registers;
pub use rig::{Rig, Seen};

pub use crate::port::PortIdentity;

/// The layouts of management packets.
pub mod management {
    pub use crate::layout::management::*;
}
