//! Notices: lines that mean the same whatever came before them. The replay only counts them, and
//! `diagnose/notices.rs` says what each means.

use mgm_hw_model::Gid;

use crate::text::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notice {
    ProbeFailed(Errno),
    TableInitFailed,
    Catastrophe,
    InternalError,
    Reset,
    ResetFailed,
    /// mlx4's list of Ethernet entries does not fit its table.
    EntryNotTracked,
    NeedlessPromiscRemove,
    EthernetFilterFailed,
    QpNotStopped,
    NoMemory,
    LeaveDuringJoin,
    /// Multicast packets above this size are dropped, or above a size that the line does not give.
    SizeLimit(Option<u32>),
    CmJoinFailed(Errno),
    CmAttachFailed(Errno),
    MckeyJoined(Gid),
    MckeyLacksAddressHandle,
    /// Rates in Mb/s: the port's, and then the group's.
    PortTooSlow(u32, u32),
    GroupTooSlow(u32, u32),
    /// The low byte of OpenSM's 0Axx.
    RoutingFailed(u8),
}

impl Notice {
    /// Whether the card's table is empty afterwards.
    pub fn empties_table(self) -> bool {
        matches!(self, Self::Catastrophe | Self::Reset)
    }
}
