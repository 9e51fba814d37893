//! How numbers, GIDs and log lines are spelled, and how a mistake in a file is located.

mod errno;
mod gid;
mod lines;
mod located;
mod pins;
mod printable;
pub mod wording;
mod words;

pub use errno::Errno;
pub use gid::{GidHalves, GidInFull, parse_gid};
pub use lines::{check_characters, decoded, for_each_line};
pub use located::{InputError, Located};
pub use pins::Pins;
pub use printable::{Counted, Listed, Printable};
pub use words::{Address, Word, Words, did_you_mean, parse_number};
