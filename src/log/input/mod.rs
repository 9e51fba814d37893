//! Stage 1: from a file's bytes to text that the parser can match, with each line's host and time.
//!
//! Mailers and terminals break lines anywhere, and archives lose the breaks. So the parser does not
//! read lines. It reads a [`Window`]: the text with its white space removed, and for each character
//! a note of the gap that stood in front of it.

mod headings;
mod lines;
mod moment;
mod prefix;
mod skim;
mod window;

pub use self::moment::Moment;
pub use self::prefix::{InterfaceNames, Prefix, PrefixReader, WallClock};
pub use self::skim::{Keywords, read};
pub use self::window::{Excerpt, Gap, Window, squeezed, squeezed_length};
