//! What the receive path needs to know of a queue pair.

use crate::ids::{PKey, Port, QKey};

/// A QP's service type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// Unreliable datagram, the only one that multicast reaches.
    Ud,
    /// Unreliable connected.
    Uc,
    /// Reliable connected.
    Rc,
    /// Mellanox's own, for QP0 and QP1: the driver builds the headers.
    Mlx,
}

/// A QP's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum QpState {
    /// Just created, or reset.
    Reset,
    /// Initialised: receives can be posted, but nothing arrives.
    Init,
    /// Ready to receive.
    Rtr,
    /// Ready to send.
    Rts,
    /// Send queue drained.
    Sqd,
    /// Send queue in error.
    Sqe,
    /// In error.
    Error,
}

impl QpState {
    /// Whether a QP in this state takes packets.
    pub const fn receives(self) -> bool {
        matches!(self, Self::Rtr | Self::Rts | Self::Sqd | Self::Sqe)
    }
}

/// A QP's attributes. The default is a UD QP on port 1, ready to send, with the default keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QpAttributes {
    /// The service type.
    pub transport: Transport,
    /// The state.
    pub state: QpState,
    /// The port that it is bound to.
    pub port: Port,
    /// Its partition.
    pub pkey: PKey,
    /// The key that a datagram must carry.
    pub qkey: QKey,
}

impl Default for QpAttributes {
    fn default() -> Self {
        Self {
            transport: Transport::Ud,
            state: QpState::Rts,
            port: Port::FIRST,
            pkey: PKey::DEFAULT,
            qkey: QKey::DEFAULT,
        }
    }
}
