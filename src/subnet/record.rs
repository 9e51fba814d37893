//! What hosts and the SA say to each other: the parts of an MCMemberRecord that the model has.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use mgm_hw_model::{Gid, Lid, PKey, QKey};

/// The set of ways in which a port belongs to a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JoinState(u8);

impl JoinState {
    pub const NONE: Self = Self(0);
    pub const FULL: Self = Self(1);
    pub const NON_MEMBER: Self = Self(2);
    pub const SEND_ONLY: Self = Self(4);
    pub const SEND_ONLY_FULL: Self = Self(8);
    /// Each bit, lowest first, with its name in scenarios.
    pub const NAMES: [(&str, Self); 4] = [
        ("full", Self::FULL),
        ("non-member", Self::NON_MEMBER),
        ("send-only", Self::SEND_ONLY),
        ("send-only-full", Self::SEND_ONLY_FULL),
    ];

    /// The low four bits of the record's byte 48.
    pub const fn from_bits(byte: u8) -> Self {
        Self(byte & 0xf)
    }

    pub const fn bits(self) -> u8 {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn contains(self, other: Self) -> bool {
        self & other == other
    }

    /// Whether switches forward the group to such a port.
    pub fn receives(self) -> bool {
        !(self & (Self::FULL | Self::NON_MEMBER)).is_empty()
    }

    /// Whether such a port can create the group, and keeps it alive.
    pub fn sustains(self) -> bool {
        !(self & (Self::FULL | Self::SEND_ONLY_FULL)).is_empty()
    }
}

impl BitOr for JoinState {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for JoinState {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for JoinState {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// As in `full+send-only`, or `none`.
impl fmt::Display for JoinState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = Self::NAMES.iter().filter(|(_, bit)| self.contains(*bit));
        f.write_str(names.next().map_or("none", |(name, _)| name))?;
        names.try_for_each(|(name, _)| write!(f, "+{name}"))
    }
}

/// The largest payload of a group, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mtu(pub u16);

impl Mtu {
    /// What every port here supports, as InfiniHost does.
    pub const OF_PORTS: Self = Self(2048);
}

/// What a join asks of its group. A field that is `None` is left out of the component mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    pub qkey: Option<QKey>,
    pub pkey: PKey,
    pub mlid: Option<Lid>,
    pub mtu: Option<Mtu>,
    /// Whether it gives service level, flow label and traffic class, as creating a group needs.
    /// All three are always 0.
    pub has_path: bool,
}

impl Terms {
    /// Component mask 0x10083, which can only join a group that exists.
    pub const JOIN_ONLY: Self =
        Self { qkey: None, pkey: PKey::DEFAULT, mlid: None, mtu: None, has_path: false };
    /// Component mask 0x130c7, with the default keys.
    pub const CREATE: Self = Self { qkey: Some(QKey::DEFAULT), has_path: true, ..Self::JOIN_ONLY };
}

/// A group's parameters, and one port's join state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub mlid: Lid,
    pub qkey: QKey,
    pub pkey: PKey,
    pub mtu: Mtu,
    pub state: JoinState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The SA's Set.
    Join(Terms),
    /// The SA's Delete.
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub method: Method,
    pub group: Gid,
    pub state: JoinState,
}

/// Why the SA did not do as it was asked. A host sees only the status; a reader gets the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it is overloaded")]
    Busy,
    #[error("no MLID is free")]
    NoMlid,
    #[error("there is no such group, and the join lacks the fields to create it")]
    TooFewFields,
    #[error("there is no such group, and only a full member can create it")]
    CannotCreate,
    #[error("no group can have this MGID")]
    BadMgid,
    #[error("the partition has no broadcast group, or that has other keys")]
    UnlikeBroadcast,
    #[error("the group has another Q_Key, P_Key or MTU")]
    UnlikeGroup,
    #[error("the port is not in the partition, or its MTU is too small")]
    PortUnfit,
    #[error("no partition has this P_Key")]
    NoPartition,
    #[error("the join state is empty")]
    NoState,
    #[error("the port is not in the group with that join state")]
    NotJoined,
}

impl Refusal {
    /// The MAD's status word, and its name in OpenSM.
    pub fn status(self) -> (u16, &'static str) {
        match self {
            Self::Busy => (0x0001, "BUSY"),
            Self::NoMlid => (0x0100, "NO_RESOURCES"),
            Self::TooFewFields => (0x0600, "INSUF_COMPS"),
            _ => (0x0200, "REQ_INVALID"),
        }
    }
}
