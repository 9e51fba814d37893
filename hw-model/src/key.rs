//! What an entry is looked up by. Source for the Ethernet form: Linux's `en_netdev.c` and `mcg.c`.

use std::fmt;

use crate::ethernet::{Cast, FrameClass, Mac};
use crate::ids::{Gid, Port};

const PORT_BYTE: usize = 5;
const FLAGS_BYTE: usize = 7;
const UNICAST_FLAG: u8 = 1 << 1;
const MAC_START: usize = 10;

/// The kind of traffic that an entry is for. An InfiniHost knows only InfiniBand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Protocol {
    /// Code 0. Linux uses it for RoCE too.
    InfiniBand,
    /// Code 1.
    Ethernet,
    /// Code 2, which Linux defines and never writes.
    InfiniBandOverIpv4,
    /// Code 3, Fibre Channel over Ethernet, which Linux defines and never writes.
    Fcoe,
}

impl Protocol {
    /// The protocol that the low two bits name.
    pub const fn from_code(code: u8) -> Self {
        match code & 3 {
            0 => Self::InfiniBand,
            1 => Self::Ethernet,
            2 => Self::InfiniBandOverIpv4,
            _ => Self::Fcoe,
        }
    }

    /// Its number in an entry.
    pub const fn code(self) -> u8 {
        self as u8
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InfiniBand => "InfiniBand",
            Self::Ethernet => "Ethernet",
            Self::InfiniBandOverIpv4 => "InfiniBand over IPv4",
            Self::Fcoe => "FCoE",
        })
    }
}

/// The name of a group: the 16 bytes of an entry's GID field, and a protocol.
///
/// A [`Gid`] converts into the key of an InfiniBand group. An Ethernet key packs a MAC and a port
/// into the same 16 bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// The GID field, the high half first. A `Gid` would double the size, and bytes are slow to copy.
    halves: [u64; 2],
    protocol: Protocol,
}

impl Key {
    /// Any 16 bytes under any protocol, whether or not a packet can have them.
    #[inline]
    pub const fn new(gid: Gid, protocol: Protocol) -> Self {
        Self { halves: [(gid.to_bits() >> 64) as u64, gid.to_bits() as u64], protocol }
    }

    /// The key of the frames that arrive at a port for an address.
    #[inline]
    pub fn ethernet(mac: Mac, port: Port) -> Self {
        let mut bytes = [0; 16];
        bytes[PORT_BYTE] = port.get();
        bytes[FLAGS_BYTE] = if mac.cast() == Cast::Unicast { UNICAST_FLAG } else { 0 };
        bytes[MAC_START..].copy_from_slice(&mac.to_bytes());
        Self::new(Gid::from_bytes(bytes), Protocol::Ethernet)
    }

    /// The entry's GID field.
    #[inline]
    pub const fn gid(self) -> Gid {
        Gid::from_bits((self.halves[0] as u128) << 64 | self.halves[1] as u128)
    }

    /// The protocol.
    #[inline]
    pub const fn protocol(self) -> Protocol {
        self.protocol
    }

    /// The address and the port, if [`Key::ethernet`] makes exactly this key of them.
    #[inline]
    pub fn mac_and_port(self) -> Option<(Mac, Port)> {
        let bytes = self.gid().to_bytes();
        let mac = Mac::from_bytes(*bytes.last_chunk()?);
        let port = Port::new(bytes[PORT_BYTE]);
        (self == Self::ethernet(mac, port)).then_some((mac, port))
    }

    /// For an Ethernet key of port 1 or 2, the class that its port and its unicast flag name.
    #[inline]
    pub fn frame_class(self) -> Option<FrameClass> {
        let bytes = self.gid().to_bytes();
        let is_unicast = bytes[FLAGS_BYTE] & UNICAST_FLAG != 0;
        let cast = if is_unicast { Cast::Unicast } else { Cast::Multicast };
        FrameClass::new(Port::new(bytes[PORT_BYTE]), cast)
            .filter(|_| self.protocol == Protocol::Ethernet)
    }
}

impl From<Gid> for Key {
    #[inline]
    fn from(group: Gid) -> Self {
        Self::new(group, Protocol::InfiniBand)
    }
}

/// Prints as a scenario names it: a GID, or a MAC with `port=` unless that is 1. A key that is
/// neither prints as its bytes and its protocol.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.protocol == Protocol::InfiniBand {
            return self.gid().fmt(f);
        }
        match self.mac_and_port() {
            Some((mac, Port::FIRST)) => mac.fmt(f),
            Some((mac, port)) => f.pad(&format!("{mac} port={port}")),
            None => f.pad(&format!("{} as {}", self.gid(), self.protocol)),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Whether a member gets the packets that it sends to its own group. An InfiniHost cannot say no.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Loopback {
    /// It gets them.
    #[default]
    On,
    /// It does not. The other members still do.
    Off,
}
