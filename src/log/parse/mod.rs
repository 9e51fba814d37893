//! Stage 2: from text to typed messages.
//!
//! `table` lists every wording that is read, with the message that it stands for. `unlisted`
//! makes what it can of the other lines.

mod form;
mod message;
mod mgid;
mod notice;
mod pattern;
mod scanner;
mod table;
mod unlisted;

pub use self::message::*;
pub use self::mgid::{Mgid, Partition, Role};
pub use self::notice::Notice;
pub use self::scanner::Parser;
