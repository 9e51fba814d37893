//! Stage 1: from a file's bytes to records, each with its host and its time.
//!
//! A *carrier* is whatever brought a kernel's words here: a logger, a journal, a terminal or a mail.
//! Carriers are repaired in this stage and nowhere else. `source` cuts the bytes into lines, `lines`
//! and `journal` make those plain, and `records` reads them forward, one `prefix` at a time.

mod characters;
mod headings;
mod journal;
mod lines;
mod pattern;
mod prefilter;
mod prefix;
mod records;
mod source;
mod time;

pub use self::pattern::{Fields, Pattern, after_blanks, is_in_name, literal, unbroken};
pub use self::prefilter::Prefilter;
pub use self::records::{Excerpt, Record, Sink};
pub use self::source::Source;
pub use self::time::{ForeignTime, Time};
