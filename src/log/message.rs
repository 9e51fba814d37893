//! What a line of a log says, once its carrier and its wording are gone.

use std::time::Duration;

use mgm_hw_model::layout::{Opcode, Status};
use mgm_hw_model::{Geometry, Gid, Index, Lid, Qpn};

use super::carrier::{Excerpt, WallClock};
use super::grammar::Fields;
use crate::driver::{Call, Verb};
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
pub struct Context<'a> {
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

impl Context<'_> {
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
    Trace(Record),
    Complaint(Complaint),
    Card(CardNews),
    Ipoib(Ipoib),
    Sa(Sa),
    Tool(Tool),
    Boot,
    /// The journal's separator, which names no host.
    JournalReboot,
    LinesLost,
    /// Lines that name no host are this one's, from here on.
    Heading,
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
pub enum Record {
    Call(Call, Option<Geometry>),
    /// A kprobe does not say which call returns, but its task tells.
    Return(Verb, Option<(Qpn, Gid)>, Result<(), Errno>),
    Hash(Gid, Result<Index, Failure>),
    /// An entry whose first `length` bytes are logged, `data` first. The others are zero.
    Entry {
        opcode: Opcode,
        index: Index,
        failure: Option<Failure>,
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
pub enum Failure {
    Errno(Errno),
    Status(Status),
}

impl Failure {
    /// A timeout or an internal error, which no mistake in the request explains.
    pub fn is_the_cards_own(self) -> bool {
        matches!(self, Self::Errno(Errno::EBUSY | Errno::EIO) | Self::Status(Status::INTERNAL_ERR))
    }

    /// EBUSY is what a timeout gives, and a command that timed out may still run.
    pub fn may_have_landed(self) -> bool {
        self == Self::Errno(Errno::EBUSY)
    }
}

/// What a stock driver prints during an attach or a detach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Complaint {
    /// From the command layer, before the caller's own line.
    Firmware(Opcode, Failure),
    CommandFailed(Opcode, Failure, Site),
    ZeroGidInChain,
    HeadInChain,
    TableFull,
    GroupFull(Index),
    AlreadyMember(Qpn),
    GroupNotFound(Gid),
    QpNotFound(Qpn),
    AttachReturned(Errno),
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
pub enum CardNews {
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
    ProbeFailed(Errno),
    TableInitFailed,
    Catastrophe,
    /// A command that has nothing to do with multicast failed.
    OtherFailure(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ipoib {
    Group(Gid, Step),
    AttachReturned(Errno),
    DetachReturned { errno: Errno, is_echo: bool },
    JoinNotSent(Errno),
    LeaveGivenUp(Errno),
    PortEvent,
    PortNotActive,
    Flush,
    AllJoined,
    LinkReady,
    Mishap(Mishap),
    Chatter,
}

/// Trouble inside IPoIB, in a line that names no group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mishap {
    NoAddressHandle,
    NoMemory,
    LeaveDuringJoin,
}

/// What happened to an interface's membership of one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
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
    Reason(Reason),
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
pub enum Reason {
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
