//! Who a port is on its subnet, and the one way in which a datagram leaves it.

use crate::ids::{Gid, Lid, Qpn};
use crate::layout::{Addressing, PacketError};
use crate::qp::QpAttributes;

/// The source addresses that a port writes into every datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortIdentity {
    /// The LID that the subnet manager gave it.
    pub lid: Lid,
    /// The subnet's prefix, then the port's GUID.
    pub gid: Gid,
}

impl PortIdentity {
    /// The prefix of a subnet whose manager has chosen no other.
    pub const DEFAULT_PREFIX: u64 = 0xfe80 << 48;

    /// A port under the default prefix.
    pub const fn new(lid: Lid, guid: u64) -> Self {
        Self::under(Self::DEFAULT_PREFIX, lid, guid)
    }

    /// A port under any prefix.
    pub const fn under(prefix: u64, lid: Lid, guid: u64) -> Self {
        Self { lid, gid: Gid::from_bits((prefix as u128) << 64 | guid as u128) }
    }

    /// Replaces `wire` with a datagram from this port. Whatever `to` says of the source is
    /// overwritten, and a sending QP also puts in its number and its keys.
    #[inline]
    pub fn send(
        self,
        sender: Option<(Qpn, &QpAttributes)>,
        mut to: Addressing,
        payload: &[u8],
        wire: &mut Vec<u8>,
    ) -> Result<(), PacketError> {
        (to.slid, to.sgid) = (self.lid, self.gid);
        if let Some((qpn, qp)) = sender {
            (to.source_qp, to.pkey, to.qkey) = (qpn, qp.pkey, to.qkey.on_send(qp.qkey));
        }
        to.encode(payload, wire)
    }
}
