//! Ethernet addresses, and the classes of frames that a QP can ask for wholesale.

use std::fmt;
use std::str::FromStr;

use crate::ids::Port;

/// An Ethernet address. It parses from, and prints as, six bytes in hex with colons between them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mac([u8; 6]);

/// Text that is not a [`Mac`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a MAC is six bytes in hex, such as 01:00:5e:00:00:01")]
#[non_exhaustive]
pub struct MacSyntaxError;

impl Mac {
    /// An address from its bytes in wire order.
    pub const fn from_bytes(bytes: [u8; 6]) -> Self {
        Self(bytes)
    }

    /// The bytes in wire order.
    pub const fn to_bytes(self) -> [u8; 6] {
        self.0
    }

    /// What its group bit, the lowest of the first byte, says.
    pub const fn cast(self) -> Cast {
        if self.0[0] & 1 == 1 { Cast::Multicast } else { Cast::Unicast }
    }
}

impl FromStr for Mac {
    type Err = MacSyntaxError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.len() != "00:00:00:00:00:00".len() {
            return Err(MacSyntaxError);
        }
        let byte = |digits: &str| {
            let is_pair = digits.len() == 2 && digits.bytes().all(|it| it.is_ascii_hexdigit());
            u8::from_str_radix(digits, 16).ok().filter(|_| is_pair)
        };
        let bytes: Option<Vec<u8>> = text.splitn(7, ':').map(byte).collect();
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or(MacSyntaxError)
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.map(|byte| format!("{byte:02x}")).join(":"))
    }
}

impl fmt::Debug for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Whether an Ethernet address names a group or one station.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cast {
    /// A group, or everyone.
    Multicast,
    /// One station.
    Unicast,
}

impl fmt::Display for Cast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Multicast => "multicast",
            Self::Unicast => "unicast",
        })
    }
}

/// The multicast frames, or the unicast frames, of one port of a ConnectX.
///
/// Each class has a *default entry*, whose members get the frames that match no other entry. A QP
/// that is to get every frame of a class is *promiscuous* in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameClass {
    port: Port,
    cast: Cast,
}

impl FrameClass {
    /// All four, in the order of [`FrameClass::position`].
    pub const ALL: [Self; 4] = [
        Self { port: Port::new(1), cast: Cast::Multicast },
        Self { port: Port::new(1), cast: Cast::Unicast },
        Self { port: Port::new(2), cast: Cast::Multicast },
        Self { port: Port::new(2), cast: Cast::Unicast },
    ];

    /// The class, or `None` if the port is not 1 or 2.
    pub const fn new(port: Port, cast: Cast) -> Option<Self> {
        if matches!(port.get(), 1 | 2) { Some(Self { port, cast }) } else { None }
    }

    /// The port at which the frames arrive.
    pub const fn port(self) -> Port {
        self.port
    }

    /// Whether they are multicast or unicast.
    pub const fn cast(self) -> Cast {
        self.cast
    }

    /// Its place in [`FrameClass::ALL`].
    pub const fn position(self) -> usize {
        (self.port.get() == 2) as usize * 2 + self.cast as usize
    }
}

/// Prints as a scenario names it: `port=1 type=multicast`.
impl fmt::Display for FrameClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "port={} type={}", self.port, self.cast)
    }
}
