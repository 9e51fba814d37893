//! A card, a driver, the verbs checks and the judge as one object.

mod audit;
mod calls;
mod cards;
mod machine;
mod program;
mod qps;
mod queues;
mod snapshot;
mod traffic;

pub use self::audit::{AUDIT_QP, audit_group, audit_is_affordable};
pub use self::calls::CallError;
pub use self::machine::{Host, PinError};
pub use self::queues::Receives;
pub use self::snapshot::Snapshot;
pub use self::traffic::Datagram;
