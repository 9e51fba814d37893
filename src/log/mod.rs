//! Reading logs, in four stages that the data passes once:
//!
//! 1. [`input`] turns a file's bytes into records, each with its host and its time.
//! 2. [`parse`] turns records into typed messages, by one row for each wording.
//! 3. [`replay`] turns messages into facts about hosts, cards, interfaces, groups and the SA.
//! 4. [`diagnose`] turns facts into findings and a verdict.
//!
//! [`LogReader`] joins them.

pub mod diagnose;
pub mod diagnosis;
mod input;
pub mod mgid;
pub mod parse;
pub mod phrases;
mod reader;
pub mod replay;
pub mod unstable;

pub use self::input::Source;
pub use self::reader::{LogReader, reading_order};
