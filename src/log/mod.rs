//! Reading logs, in four stages that the data passes once:
//!
//! 1. [`input`] turns a file's bytes into text, and finds each line's host and time.
//! 2. [`parse`] turns that text into typed messages.
//! 3. [`replay`] applies the messages to the state of hosts, cards, interfaces and the SA.
//! 4. [`diagnose`] turns that state into findings and a conclusion. Only this stage writes sentences.
//!
//! [`LogReader`] joins them.

pub mod diagnose;
mod input;
pub mod parse;
mod reader;
pub mod replay;
pub mod unstable;

pub use self::reader::LogReader;
