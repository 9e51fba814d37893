//! The card as a PCI function, with all that a whole driver needs round the multicast table.
//!
//! `device` holds the state. An access comes in through `registers`, and goes on to `commands`,
//! `agent` or `send`. A packet comes in through `deliver`.

mod agent;
mod commands;
mod completions;
mod config;
mod contexts;
mod deliver;
mod device;
mod events;
mod layout;
mod pairs;
mod ports;
mod queues;
mod refusal;
mod regions;
mod registers;
mod ring;
mod send;
mod space;
mod surroundings;

pub use self::device::PciDevice;
pub use self::space::PciRegion;
pub use self::surroundings::PciObserver;
