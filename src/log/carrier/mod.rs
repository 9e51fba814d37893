//! From a file, whatever carried the log, to text that the grammar can match.
//!
//! Mailers and terminals break lines anywhere, and archives lose the breaks, so lines mean little.
//! The grammar sees a [`Window`] instead: the characters that matter, end to end, each with a mark
//! for the kind of gap in front of it.

mod hosts;
mod lines;
mod skim;
mod stamp;
mod window;

#[cfg(test)]
pub use self::skim::HINTS;
pub use self::skim::read;
pub use self::stamp::{Names, Prefixes, Stamp, WallClock};
pub use self::window::{Excerpt, Gap, Window, squeezed};
