//! What a kernel-style driver's locks, atomics and clock come to, for one caller or for two.
//!
//! `locks` keeps the books, `turns` decides which caller runs, and `races` compares their memory
//! accesses. `state` joins the three, and applies the rules.

mod locks;
mod races;
mod state;
mod turns;

pub use self::locks::{Claim, Kind};
pub use self::races::Access;
pub use self::state::{Acquisition, Lasting, Site, State, misuse};
