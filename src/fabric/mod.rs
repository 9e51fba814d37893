//! Cables, switches and their forwarding tables.
//!
//! The [`Fabric`] knows where a packet goes, and not who wrote the tables. In a scenario that is
//! the simulated subnet manager (SM). [`ManagedFabric`] adds what a real SM needs to write them:
//! port states, an agent in each switch, and the routing of subnet management packets (SMPs).

mod agent;
mod cabling;
mod fuzz;
mod ids;
mod managed;
mod multicast;
#[cfg(test)]
mod tests;

pub use self::cabling::{Fabric, Peer};
pub use self::fuzz::fuzz_management;
pub use self::ids::{HostId, Link, SwitchId, SwitchPort, TrunkId};
pub use self::managed::{Delivery, ManagedFabric};
pub use self::multicast::Loss;
