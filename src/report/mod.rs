//! What the judge has to say, and the ways of showing a table.

#[cfg(feature = "cli")]
mod capture;
mod finding;
mod findings;
mod origin;
mod picture;
pub mod rules;

#[cfg(feature = "cli")]
pub use capture::{Capture, Medium};
pub use finding::Finding;
pub use findings::{Deduplicator, Destination, Findings};
pub use origin::Origin;
pub use picture::{
    ChainPicture, DefaultEntries, EntryBytes, chain_heads, mark_of_use, write_image,
};
pub use rules::{Rule, Severity};
