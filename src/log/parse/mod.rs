//! Stage 2: from records to typed messages.
//!
//! `rows` lists every wording that is read, with what it means. `scanner` finds them in a record,
//! and `unknown` makes what it can of the other lines of the InfiniBand stack.

mod message;
mod row;
mod rows;
mod scan;
mod scanner;
mod unknown;

pub use self::message::*;
pub use self::rows::{GROUP_FULL, NOT_A_MEMBER};
pub use self::scanner::Parser;
pub use self::unknown::is_usual_interface;
