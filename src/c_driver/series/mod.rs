//! A series of patches, from a mailbox or a range of commits, and the driver built before and
//! after each of them.
//!
//! `mail` has git take a mailbox apart, and `order` picks the series out of its mails. `diffs` and
//! `commits` bring a copy of the tree from one revision to the next, and `revisions` builds the
//! driver at each. After a check, `changes` tells which of a patch's lines ran.

mod changes;
mod commits;
mod diffs;
mod hunks;
mod mail;
mod order;
mod patch;
mod revisions;

pub use self::changes::{ChangedFile, Step};
pub use self::mail::{Mail, mails_in};
pub use self::order::patches_among;
pub use self::patch::{Patch, SeriesError};
pub use self::revisions::{Series, Source};
