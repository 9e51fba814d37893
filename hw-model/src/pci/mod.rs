//! A card as a PCI function, with all that a whole driver needs round the multicast table.
//!
//! `infinihost` and `connectx` each describe one `chip`: its registers, doorbells, commands and
//! contexts. They decode those, and work on an `adapter`, which holds what any such card has. A
//! packet leaves through `send`, and comes in through `deliver`.

mod adapter;
mod chip;
mod commands;
mod completions;
mod config;
mod connectx;
mod contexts;
mod deliver;
mod device;
mod events;
mod infinihost;
mod layout;
mod message;
mod page_lists;
mod pairs;
mod ports;
mod queues;
mod refusal;
mod regions;
mod ring;
mod send;
mod space;
mod surroundings;
mod work;

pub use self::device::PciDevice;
pub use self::ports::PortType;
pub use self::space::PciRegion;
pub use self::surroundings::PciObserver;
