//! One host of the subnet: its card and driver, and the software above them.
//!
//! `machine` is at the bottom. Linux's `multicast` core stands on it, and serves `application` and
//! `ipoib`; Windows' `ibal` asks the SA itself. `stack` hands each incoming message to its layer.

mod application;
mod ibal;
mod ipoib;
mod machine;
mod multicast;
mod stack;
pub mod views;

pub use self::application::Join;
pub use self::machine::{AnyDriver, Machine, Output};
pub use self::stack::{Input, Node, Operation};
