//! What a driver is, what it is given, and the ones that we supply.

mod allocator;
mod bus;
mod caller;
mod cards;
mod command;
mod connectx;
mod faults;
mod hardened;
mod interface;
mod journal;
mod machine;
mod mailboxes;
mod memory;
mod mthca;
mod pair;
mod request;

pub use self::bus::{Bus, SavedBus};
pub use self::caller::Purpose;
pub use self::command::{CommandError, TableCommand};
pub use self::connectx::ConnectXDriver;
pub use self::faults::{Activity, Attempt, Effect, PlannedFault};
pub use self::hardened::Hardened;
pub use self::interface::{Driver, Limits};
pub use self::journal::{Journal, Record, Rewound};
pub use self::machine::{CardId, Machine};
pub use self::mailboxes::{Mailbox, POISON};
pub use self::memory::{Memory, digest_of};
pub use self::mthca::Mthca;
pub use self::pair::{Actor, CallerId, Interleaving, Pair, Turn};
pub use self::request::{Request, Verb};
pub use crate::report::Origin;

/// Our own driver for a family's cards, which a scenario gets unless it is given another.
pub fn own_driver(family: mgm_hw_model::Family) -> Box<dyn Driver> {
    match family {
        mgm_hw_model::Family::InfiniHost => Box::new(Mthca::default()),
        mgm_hw_model::Family::ConnectX => Box::new(ConnectXDriver::default()),
    }
}
