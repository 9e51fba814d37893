//! Replaying a trace that gives each table command with its bytes, from any driver.

mod calls;
mod table;

pub use self::calls::TraceReplay;
