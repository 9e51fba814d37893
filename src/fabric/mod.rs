//! Cables, switches and their forwarding tables.
//!
//! The fabric knows where a packet goes, and not who wrote the tables. In a scenario that is the
//! simulated subnet manager (SM).

mod cabling;
mod ids;
mod multicast;

pub use self::cabling::{Fabric, Peer};
pub use self::ids::{HostId, Link, SwitchId, SwitchPort, TrunkId};
pub use self::multicast::Loss;
