//! Replaying the printks of the 2006 trace.
//!
//! They tell where a walk ended and which slot was written, but not what else the table holds, and
//! a log can begin at any time. So this replay keeps what is known of the table: each fact has the
//! line that showed it, a value that follows from known facts is checked, and any other is learned.

mod call;
mod chain;
mod lines;
mod members;
mod table;
mod verify;

pub use self::lines::PrintkReplay;
