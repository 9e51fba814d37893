//! The subnet round the cards, simulated in virtual time.
//!
//! Three kinds of party keep their own state and never call each other: the subnet manager (SM) in
//! `manager`, the subnet administrator (SA) in `administrator`, and each host in `node`. What they
//! say to each other is in `query`, `record`, `port` and `packet`. `simulation` has the clock, and
//! carries each message to its party.

// Nothing here is public API, though `unstable` lets a test reach some of it.
#![allow(missing_docs)]

mod administrator;
mod agenda;
mod manager;
pub mod mgid;
mod node;
mod overload;
mod packet;
mod port;
mod query;
mod record;
mod routes;
mod settings;
mod simulation;
mod timeline;
mod topology;
mod traffic;

pub use self::administrator::Administrator;
pub use self::node::{AnyDriver, Join, Operation};
pub use self::overload::{Extent, Overload};
pub use self::packet::Fate;
pub use self::port::PortEvent;
pub use self::record::{JoinState, Method, Mtu, Record, Request, Terms};
pub use self::routes::Routes;
pub use self::settings::{JoinHandle, JoinOnSend, Setting, Stack};
#[cfg(test)]
pub use self::simulation::MAX_STEPS;
pub use self::simulation::Subnet;
pub use self::timeline::{Event, Received, What};
pub use self::topology::{HostPlan, Name, Topology};
pub use crate::fabric::{HostId, Link, SwitchId, TrunkId};

/// For the test that compares the SA with OpenSM.
pub mod unstable {
    pub use super::{Administrator, HostId, JoinState, Method, Mtu, Record, Request, Terms};
}
