//! Replaying the printks of the 2006 trace.
//!
//! They tell where a walk ended and which slot was written, but not what else the table holds. A
//! value that follows from what the table is known to hold is checked, and any other is learned.

mod call;
mod chains;
mod check;
mod members;
mod replay;
mod verify;
mod walk;

pub use self::replay::PrintkReplay;
