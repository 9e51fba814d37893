//! What a line of a log says, apart from how it was worded and logged.

use std::time::Duration;

use mgm_hw_model::layout::{Opcode, Status};
use mgm_hw_model::{Fault, Geometry, Gid, Index, Lid, Qpn};

use super::notice::Notice;
use super::pattern::Fields;
use crate::driver::{Call, Verb};
use crate::log::input::{Excerpt, WallClock};
use crate::text::Errno;

/// A line of one of the logs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    /// The position of the log among those given.
    pub file: usize,
    /// From 1. Line 0 stands for what the command line states.
    pub number: u64,
}

/// Where a message was found, and who printed it.
#[derive(Clone, Copy, Debug)]
pub struct MessageContext<'a> {
    /// The first line of its record.
    pub line: Line,
    /// Empty if the log does not say, as is `source`.
    pub host: &'a str,
    /// An interface's name or a card's address.
    pub source: &'a str,
    pub is_mlx4: bool,
    pub uptime: Option<Duration>,
    pub clock: Option<WallClock>,
    /// The process, which only a kprobe's line gives.
    pub task: Option<u64>,
    pub fields: &'a Fields<'a>,
}

impl MessageContext<'_> {
    /// The nth value of the message, as the file has it.
    pub fn excerpt(&self, field: usize) -> Excerpt {
        self.fields.window.excerpt(self.fields.span(field))
    }

    /// The message as a whole.
    pub fn whole(&self) -> Excerpt {
        self.fields.window.excerpt(self.fields.whole.clone())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    Printk(Verb, Printk),
    Trace(TraceLine),
    DriverError(DriverError),
    Card(CardMessage),
    Ipoib(Ipoib),
    Sa(Sa),
    Tool(Tool),
    Notice(Notice),
    Boot,
    /// The journal's separator, which names no host.
    JournalReboot,
    LinesLost,
    /// The first heading that names a host. The lines before it may be that host's too.
    FirstHeading,
    /// The host that was `localhost` has this name now.
    HostNamed(String),
    /// The interface had this name until now.
    RenamedFrom(String),
    /// It starts as a known message does, and then does not parse.
    Garbled {
        may_change_table: bool,
        excerpt: String,
    },
}

/// The printks of the 2006 trace. An index of -1 is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Printk {
    Call { qpn: Qpn, group: Gid, lid: Lid },
    Found { hash: Index, prev: Option<Index>, index: Option<Index> },
    Gid(Gid),
    Slot { slot: u32, word: u32 },
}

/// A line of the portable trace, or a kprobe's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TraceLine {
    Call(Call, Option<Geometry>),
    /// A kprobe does not say which call returns, but its task tells.
    Return(Verb, Option<(Qpn, Gid)>, Result<(), Errno>),
    Hash(Gid, Result<Index, CommandFailure>),
    /// An entry whose first `length` bytes are logged, `data` first. The others are zero.
    Entry {
        opcode: Opcode,
        index: Index,
        failure: Option<CommandFailure>,
        length: usize,
        data: Vec<u8>,
    },
    More {
        offset: usize,
        data: Vec<u8>,
    },
}

/// How a firmware command failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CommandFailure {
    Errno(Errno),
    Status(Status),
}

impl CommandFailure {
    /// A timeout or an internal error, which no mistake in the request explains.
    pub fn is_the_cards_own(self) -> bool {
        matches!(self, Self::Errno(Errno::EBUSY | Errno::EIO) | Self::Status(Status::INTERNAL_ERR))
    }

    /// EBUSY is what a timeout gives, and a command that timed out may still run.
    pub fn may_have_landed(self) -> bool {
        self == Self::Errno(Errno::EBUSY)
    }

    /// The fault that makes the model fail in the same way.
    pub fn fault(self) -> Fault {
        if self.may_have_landed() { Fault::Late } else { Fault::Fail }
    }
}

/// What a stock driver prints during an attach or a detach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriverError {
    /// From the command layer, before the caller's own line.
    Firmware(Opcode, CommandFailure),
    CommandFailed(Opcode, CommandFailure, Site),
    ZeroGidInChain,
    HeadInChain,
    TableFull,
    GroupFull(Index),
    AlreadyMember(Qpn),
    GroupNotFound(Gid),
    QpNotFound(Qpn),
    AttachReturned(Errno),
}

impl DriverError {
    pub fn verb(self) -> Option<Verb> {
        match self {
            Self::CommandFailed(_, _, Site::AttachWrite | Site::AttachTailRead)
            | Self::TableFull
            | Self::GroupFull(_)
            | Self::AlreadyMember(_)
            | Self::AttachReturned(_) => Some(Verb::Attach),
            Self::CommandFailed(_, _, Site::DetachRead)
            | Self::GroupNotFound(_)
            | Self::QpNotFound(_) => Some(Verb::Detach),
            _ => None,
        }
    }

    /// What mthca returns after printing it.
    pub fn errno(self) -> Option<Errno> {
        match self {
            Self::Firmware(..) | Self::HeadInChain | Self::AlreadyMember(_) => None,
            Self::CommandFailed(_, _, Site::AttachWrite) => Some(Errno::EINVAL),
            Self::CommandFailed(_, CommandFailure::Errno(errno), _)
            | Self::AttachReturned(errno) => Some(errno),
            Self::TableFull | Self::GroupFull(_) => Some(Errno::ENOMEM),
            _ => Some(Errno::EINVAL),
        }
    }
}

/// Which of a call's commands failed, as far as the wording tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Unknown,
    AttachWrite,
    AttachTailRead,
    DetachRead,
    /// An attach's write of the link, or either write of a detach.
    LaterWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CardMessage {
    Probe,
    /// The table was set up, empty, with this shape.
    Init(Geometry),
    /// The shape that each card of the host has.
    EveryTable(Geometry),
    /// The probe's plan for the table.
    Profile {
        entries: u32,
        entry_size: u32,
    },
    Bucket(Gid, Index),
    MisprintedLimit,
    /// A command that has nothing to do with multicast failed.
    OtherFailure(CommandFailure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ipoib {
    Group(Gid, GroupStep),
    AttachReturned(Errno),
    DetachReturned {
        errno: Errno,
        is_echo: bool,
    },
    JoinNotSent(Errno),
    LeaveGivenUp(Errno),
    PortEvent,
    PortNotActive,
    Flush,
    AllJoined,
    LinkReady,
    /// A debug line that changes nothing.
    Other,
}

/// What happened to an interface's membership of one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupStep {
    Subscribed,
    SetUpSendOnly,
    Joining {
        send_only: bool,
    },
    Completed {
        send_only: bool,
        result: Result<(), Errno>,
    },
    Failed {
        send_only: bool,
        errno: Errno,
    },
    Usable(Lid),
    AlreadyAttached,
    AttachFailed,
    Leaving,
    Deleted,
    /// A row of the debugfs list.
    Listed {
        send_only: bool,
        complete: bool,
    },
}

/// What OpenSM and `saquery` say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sa {
    /// `code` is the low byte of OpenSM's 1Bxx.
    Refused {
        code: u8,
        group: Option<Gid>,
        port: Option<u64>,
        mask: Option<u64>,
    },
    Reason(RefusalReason),
    RequestDump,
    Group(Gid),
    Mlid(Lid),
    Mtu(u8),
    Rate(u8),
    Member(Gid),
    MembersOf(Lid),
}

/// Why a join was refused. The numbers are the SA's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalReason {
    PortRate { port: u8, group: u8 },
    PortMtu { port: u8, group: u8 },
    AskedRate { group: u8, asked: u8 },
    AskedMtu { group: u8, asked: u8 },
    Mismatch(&'static str),
}

/// What `ibv_devinfo` and `ip maddr` say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Device,
    MaxGroups(u32),
    MaxQpsPerGroup(u32),
    LinkAddress(Gid),
}
