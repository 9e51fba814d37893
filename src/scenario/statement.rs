//! One line of a scenario, as a value.

use mgm_hw_model::{Gid, Key, Lid, Mac, PKey, Port, QKey, QpState, Qpn, Transport};

use crate::driver::{CardId, Pair, PlannedFault, Request};
use crate::text::Errno;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    Qp(Qpn, Box<QpChange>),
    Destroy(Qpn),
    Call(Request),
    Together(Box<Pair>),
    Send(Box<Send>),
    /// A `send` to a MAC at a port, perhaps from a QP of the host.
    SendFrame(Mac, Port, Option<Qpn>),
    /// A fault for the next attach or detach.
    Fail(PlannedFault),
    /// Which card the statements from now on are for, and which the second call of a `together`.
    Card([CardId; 2]),
    Audit,
    /// Turns the driver's `debug_level` on.
    Debug,
    /// The chain of one group, or all chains.
    Show(Option<Key>),
    ExpectResult(Result<(), Errno>),
    /// Sorted.
    ExpectReceived(Vec<Qpn>),
}

impl Statement {
    /// A packet or a frame with every default.
    pub fn send_to(key: Key) -> Self {
        match key.mac_and_port() {
            Some((mac, port)) => Self::SendFrame(mac, port, None),
            None => Self::Send(Box::new(Send { group: key.gid(), ..Send::default() })),
        }
    }
}

/// The options of a `qp` statement. Those left out stay as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QpChange {
    pub transport: Option<Transport>,
    pub state: Option<QpState>,
    pub port: Option<Port>,
    pub pkey: Option<PKey>,
    pub qkey: Option<QKey>,
    pub receives: Option<u32>,
    pub buffer_size: Option<u32>,
    pub is_programs: Option<bool>,
}

/// A `send` statement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Send {
    pub group: Gid,
    pub sender: Option<Qpn>,
    pub lid: Option<Lid>,
    pub qkey: Option<QKey>,
    pub pkey: Option<PKey>,
    pub port: Option<Port>,
}
