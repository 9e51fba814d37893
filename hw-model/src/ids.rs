//! The numbers that name things on a subnet and in the table.

use std::fmt;
use std::net::{AddrParseError, Ipv6Addr};
use std::str::FromStr;

/// A 128-bit global identifier. It parses from, and prints in, IPv6 spelling.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Gid(u128);

impl Gid {
    /// The GID that marks a table entry as unused.
    pub const ZERO: Self = Self(0);

    /// A GID from its bytes in wire order.
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(u128::from_be_bytes(bytes))
    }

    /// The bytes in wire order.
    pub const fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }

    /// A GID from a number whose top byte is the first on the wire.
    pub const fn from_bits(bits: u128) -> Self {
        Self(bits)
    }

    /// The inverse of [`Gid::from_bits`].
    pub const fn to_bits(self) -> u128 {
        self.0
    }

    /// Whether Linux's verbs take it as a group: it starts with 0xff, or maps an IPv4 group.
    #[inline]
    pub fn is_multicast(self) -> bool {
        let address = Ipv6Addr::from(self.0);
        address.is_multicast() || address.to_ipv4_mapped().is_some_and(|v4| v4.is_multicast())
    }
}

impl FromStr for Gid {
    type Err = AddrParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<Ipv6Addr>().map(|address| Self(address.into()))
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ipv6Addr::from(self.0).fmt(f)
    }
}

impl fmt::Debug for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Gives a newtype over an integer its accessor, and prints it in hex.
macro_rules! number {
    ($(#[$doc:meta])* $name:ident($raw:ty), $format:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name($raw);

        impl $name {
            /// The bare number.
            pub const fn get(self) -> $raw {
                self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match f.width() {
                    Some(_) => f.pad(&format!($format, self.0)),
                    None => write!(f, $format, self.0),
                }
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
    (any $(#[$doc:meta])* $name:ident($raw:ty), $format:literal) => {
        number!($(#[$doc])* $name($raw), $format);

        impl $name {
            /// Wraps a number. Every value is representable, legal or not.
            pub const fn new(value: $raw) -> Self {
                Self(value)
            }
        }
    };
}

number!(
    /// A 24-bit queue pair number.
    Qpn(u32), "{:#x}"
);
number!(any
    /// The position of an entry in the table: heads first, then the overflow area (AMGM).
    Index(u32), "{:#x}"
);
number!(any
    /// A 16-bit local identifier.
    Lid(u16), "{:#x}"
);
number!(any
    /// A partition key: 15 bits of partition, and bit 15 for full membership.
    PKey(u16), "{:#06x}"
);
number!(any
    /// The queue key that a datagram must carry to reach a QP.
    QKey(u32), "{:#x}"
);
number!(any
    /// A port of a card, counted from 1.
    Port(u8), "{}"
);

/// A number too wide to be a [`Qpn`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:#x} does not fit a QP number's 24 bits")]
pub struct QpnRangeError(u32);

impl Qpn {
    /// The destination QP of every multicast packet, which is also the largest number.
    pub const MULTICAST: Self = Self(0xff_ffff);

    /// A QP number from a literal. Use `try_from` for input.
    ///
    /// # Panics
    /// If the number is wider than 24 bits.
    pub const fn new(number: u32) -> Self {
        assert!(number <= Self::MULTICAST.0, "a QP number has 24 bits");
        Self(number)
    }

    /// The low 24 bits of a hardware word.
    pub const fn from_word(word: u32) -> Self {
        Self(word & Self::MULTICAST.0)
    }
}

impl TryFrom<u32> for Qpn {
    type Error = QpnRangeError;

    fn try_from(number: u32) -> Result<Self, Self::Error> {
        if number <= Self::MULTICAST.0 { Ok(Self(number)) } else { Err(QpnRangeError(number)) }
    }
}

impl Index {
    /// The index as an offset into an array of entries.
    pub const fn as_usize(self) -> usize {
        self.0 as usize
    }
}

impl Lid {
    /// The lowest multicast LID, which OpenSM gives to the default broadcast group.
    pub const FIRST_MULTICAST: Self = Self(0xc000);

    /// Whether it lies in 0xc000..=0xfffe. 0xffff is the permissive LID.
    pub const fn is_multicast(self) -> bool {
        matches!(self.0, 0xc000..=0xfffe)
    }
}

impl PKey {
    /// Full membership of the default partition.
    pub const DEFAULT: Self = Self(0xffff);

    /// Whether two ends may talk: one valid partition, and at least one full member.
    pub const fn admits(self, other: Self) -> bool {
        let partition = self.0 & 0x7fff;
        partition != 0 && partition == other.0 & 0x7fff && (self.0 | other.0) & 0x8000 != 0
    }
}

impl QKey {
    /// The key of OpenSM's IPoIB broadcast group.
    pub const DEFAULT: Self = Self(0x0b1b);

    /// The key that goes on the wire when a work request names this one: with bit 31 set, the
    /// sending QP's own.
    pub const fn on_send(self, senders: Self) -> Self {
        if self.0 >> 31 == 1 { senders } else { self }
    }
}

impl Port {
    /// Port 1.
    pub const FIRST: Self = Self(1);
}
