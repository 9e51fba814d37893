//! What only `mgm`, tests and fuzzers need. It can change in any release.

mod fuzz;
mod fuzz_connectx;
mod fuzz_connectx_device;
mod rig;
mod rig_connectx;

pub use rig::{Rig, Seen};

pub use crate::managed::{LinkState, ManagedPort};
pub use crate::port::PortIdentity;

/// The layouts of management packets.
pub mod management {
    pub use crate::layout::management::*;
}

/// Runs the bytes as a hostile driver: of each PCI device, and of a bare ConnectX.
///
/// # Panics
/// If a card does, or breaks a promise that holds whatever a driver does.
pub fn fuzz_registers(bytes: &[u8]) {
    fuzz::run(bytes);
    fuzz_connectx::run(bytes);
    fuzz_connectx_device::run(bytes);
}
