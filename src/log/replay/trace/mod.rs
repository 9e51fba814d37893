//! Replaying a card's traces on one [partial table](table::PartialTable).
//!
//! The portable trace and the kprobe trace give each command with its bytes, so the judge is asked
//! about them (`commands`, `judged`). The printks of 2006 give only some values (`printk`).

mod card;
mod commands;
mod facts;
mod judged;
mod printk;
mod scenario;
mod table;

pub use self::card::{Cards, LoggedCard};
pub use self::table::{Snapshot, TableGroup};
