//! The statements that need a topology, as values.

use std::time::Duration;

use mgm_hw_model::{Gid, Qpn};

use crate::subnet::{Extent, Join, Link, Name, Overload, PortEvent, Setting};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Wait(Duration),
    /// The link, and its ends as they were written.
    Cut(Link, [Name; 2]),
    Restore(Link, [Name; 2]),
    Overload(Overload, Extent),
    Restart,
    Set(Setting),
    Event(PortEvent),
    Join(Join),
    Leave(Qpn, Gid),
    IpoibUp,
    IpoibDown,
    IpoibJoin(Gid),
    IpoibLeave(Gid),
    IpoibSend(Gid),
    IbalJoin(Qpn, Gid),
    IbalLeave(Qpn, Gid),
    IbalClose,
    Expect(Expectation),
}

impl Action {
    /// Whether it has a result for `expect`, at once or later.
    pub fn is_call(&self) -> bool {
        use Action::{IbalClose, IbalJoin, IbalLeave, Join, Leave};
        matches!(self, Join(_) | Leave(..) | IbalJoin(..) | IbalLeave(..) | IbalClose)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expectation {
    /// The host's latest call has no result yet.
    Pending,
    /// What its own host did with the latest packet.
    Packet(Handling),
    /// Whether each view has the host in the group. One that is `None` may say either.
    Views { group: Gid, host: Option<bool>, sa: Option<bool>, card: Option<bool> },
    /// The views agree for every host and group.
    Agreement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    Sent,
    Held,
    Refused,
    Dropped,
}
