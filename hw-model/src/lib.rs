//! The multicast group (MGM) table of a Mellanox InfiniHost or ConnectX card, and its firmware.
//!
//! The card knows only bytes. A driver reaches it through the command register
//! ([`Card::write_register`]) and mailboxes in [`HostMemory`], and [`Card::receive`] decides who
//! gets a packet by walking what was written. There is no I/O and no clock here.
//! [`PciDevice`] is either card with all that a real kernel's driver needs round it.
//!
//! Layouts follow Mellanox's headers and Linux. The firmware's hash is not public, so
//! [`BucketHash`] is a stand-in, and nothing here has been compared with a physical card.

#![forbid(unsafe_code)]

mod affine;
mod card;
mod chain;
mod ethernet;
mod family;
mod fault;
mod firmware;
mod geometry;
mod hash;
mod ids;
mod key;
pub mod layout;
mod managed;
mod memory;
mod observer;
mod pci;
mod port;
mod qp;
mod receive;
mod table;
#[doc(hidden)]
pub mod unstable;

pub use affine::AffineHash;
pub use card::Card;
pub use chain::{ChainEnd, Entries, Walk};
pub use ethernet::{Cast, FrameClass, Mac, MacSyntaxError};
pub use family::{Description, EntryFormat, Family, Model};
pub use fault::Fault;
pub use geometry::{Geometry, GeometryError};
pub use hash::BucketHash;
pub use ids::{Gid, Index, Lid, PKey, Port, QKey, Qpn, QpnRangeError};
pub use key::{Key, Loopback, Protocol};
pub use memory::{BadAddress, HostMemory};
pub use observer::{Completion, Observer};
pub use pci::{PciDevice, PciObserver, PciRegion, PortType};
pub use qp::{QpAttributes, QpState, Transport};
pub use receive::{DropReason, ReceiveQueues, Reception};
pub use table::Table;
