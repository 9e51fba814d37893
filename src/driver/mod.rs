//! What a driver is, what it is given, and the ones that we supply.

mod allocator;
mod bus;
mod call;
mod caller;
mod command;
mod connectx;
mod faults;
mod hardened;
mod interface;
mod journal;
mod mailboxes;
mod mthca;
mod request;

pub use self::bus::Bus;
pub use self::call::{Call, Verb};
pub use self::caller::Purpose;
pub use self::command::{CommandError, TableCommand};
pub use self::connectx::ConnectXDriver;
pub use self::faults::{Effect, PlannedFault};
pub use self::hardened::Hardened;
pub use self::interface::{Driver, Limits};
pub use self::journal::{Journal, Record, Rewound};
pub use self::mailboxes::{Mailbox, POISON};
pub use self::mthca::Mthca;
pub use self::request::Request;
pub use crate::report::Origin;
