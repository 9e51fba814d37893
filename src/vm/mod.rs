//! Cards as PCI devices for virtual machines: a vfio-user server, with a judge for each card.
//!
//! Each guest has a thread that reads its messages (`protocol`) and applies them to its card
//! (`session`). Cards on a subnet share a `network`, and each has a second thread that takes its
//! packets from a bounded queue, so that no guest ever waits for another. `server` starts and ends
//! them all, and what happens leaves as `events`.

mod control;
mod events;
mod interrupts;
mod joins;
mod judges;
mod memory;
mod network;
mod protocol;
mod server;
mod session;
mod socket;
mod watch;

pub use self::events::{Captured, Event, Outlet, Stamped, TableCommand};
pub use self::joins::Exchange;
pub use self::server::{Ending, Plan, Server};
pub use self::session::Problem;
pub use self::socket::{Socket, SocketError};
