//! What a line of a log says, apart from how it was worded and logged.

use std::time::Duration;

use mgm_hw_model::layout::{Opcode, Status};
use mgm_hw_model::{Fault, Geometry, Gid, Index, Key, Lid, Qpn};

use super::notice::Notice;
use super::pattern::Fields;
use crate::driver::{Request, Verb};
use crate::log::input::{Excerpt, Moment, WallClock};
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
    pub module: Module,
    pub uptime: Option<Duration>,
    pub clock: Option<WallClock>,
    /// The process, which only a kprobe's line gives.
    pub task: Option<u64>,
    pub fields: &'a Fields<'a>,
}

/// The driver of a card.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Module {
    /// The line does not say.
    #[default]
    Unknown,
    Mthca,
    Mlx4,
    Mlx5,
}

impl MessageContext<'_> {
    /// When its line was logged. This costs a search, so it is not kept for every message.
    pub fn moment(&self) -> Option<Moment> {
        Moment::of(self.fields.window.line_at(self.fields.whole.start).1)
    }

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
    /// The kernel's banner, with the first two numbers of its version.
    Boot([u32; 2]),
    /// The start of a kernel's report of its own trouble.
    Crash(Crash),
    /// A function of the InfiniBand stack, in a stack trace.
    Frame(String),
    /// A line of the InfiniBand stack that no wording fits.
    Unread(Tone, String),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Crash {
    Oops,
    Warning,
    HungTask,
    /// A stack trace, with no line that says why.
    Unknown,
}

/// How a line reads, when its meaning is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Neutral,
    Failure,
    /// The driver gives up on its card.
    Abort,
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
    Call(Request, Option<Geometry>),
    /// A kprobe does not say which call returns, but its task tells. A `promisc` has no verb.
    Return(Option<Verb>, Option<(Qpn, Option<Key>)>, Result<(), Errno>),
    Hash(Key, Result<Index, CommandFailure>),
    /// An entry whose first `length` bytes are logged, `data` first. The others are zero.
    Entry {
        opcode: Opcode,
        /// For a write to a default entry, the command's input modifier.
        index: Index,
        is_default: bool,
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
    /// The line says so, and gives no number.
    Timeout,
}

impl CommandFailure {
    /// A timeout or an internal error, which no mistake in the request explains.
    pub fn is_the_cards_own(self) -> bool {
        self.may_have_landed()
            || matches!(self, Self::Errno(Errno::EIO) | Self::Status(Status::INTERNAL_ERR))
    }

    /// EBUSY is what a timeout gives, and a command that timed out may still run.
    pub fn may_have_landed(self) -> bool {
        matches!(self, Self::Errno(Errno::EBUSY) | Self::Timeout)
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
    /// With device-managed steering, the firmware keeps the table and the driver sends it rules.
    RuleRefused(Verb),
    NoRoomForRule,
    Mlx5Failed(Verb, Qpn, Gid),
}

impl DriverError {
    pub fn verb(self) -> Option<Verb> {
        match self {
            Self::CommandFailed(_, _, Site::AttachWrite | Site::AttachTailRead)
            | Self::TableFull
            | Self::GroupFull(_)
            | Self::AlreadyMember(_)
            | Self::NoRoomForRule
            | Self::AttachReturned(_) => Some(Verb::Attach),
            Self::RuleRefused(verb) | Self::Mlx5Failed(verb, ..) => Some(verb),
            Self::CommandFailed(_, _, Site::DetachRead)
            | Self::GroupNotFound(_)
            | Self::QpNotFound(_) => Some(Verb::Detach),
            _ => None,
        }
    }

    /// The errno in the line itself.
    pub fn shown_errno(self) -> Option<Errno> {
        match self {
            Self::CommandFailed(_, CommandFailure::Errno(errno), _)
            | Self::AttachReturned(errno) => Some(errno),
            _ => None,
        }
    }

    /// What mthca returns after printing it.
    pub fn errno(self) -> Option<Errno> {
        match self {
            Self::CommandFailed(_, _, Site::AttachWrite)
            | Self::CommandFailed(_, CommandFailure::Status(_), _)
            | Self::ZeroGidInChain
            | Self::GroupNotFound(_)
            | Self::QpNotFound(_) => Some(Errno::EINVAL),
            Self::TableFull | Self::GroupFull(_) => Some(Errno::ENOMEM),
            _ => self.shown_errno(),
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
    /// The QP could not be given the group's Q_Key, which comes before its attach.
    QkeyNotSet(Errno),
    NoAddressHandle,
    PkeyChanged,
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
    Manager(ManagerStep),
    /// A known line that says nothing of multicast.
    Other,
}

/// What OpenSM logs of its own life and of its ports, which it knows by their GUIDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ManagerStep {
    BecameMaster,
    /// Another SM is the master.
    BecameStandby,
    /// Any other sign of a running SM.
    Running,
    Exited,
    Dropped(u64),
    Found(u64),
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

/// What `ibv_devinfo`, `ip` and the kernel's own lists say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tool {
    Device,
    MaxGroups(u32),
    MaxQpsPerGroup(u32),
    /// The rows that follow are all of this interface's.
    Listing(String),
    /// A multicast address, with its interface if the row names that.
    LinkAddress(Option<String>, Gid),
    /// The same, for one that does not have IPoIB's form.
    ForeignAddress(Option<String>, String),
    /// An interface of any kind in `ip link`. One that is down has no word on its carrier.
    Link {
        name: String,
        carrier: Option<bool>,
    },
    /// That interface is IPoIB's, with this broadcast group.
    Broadcast(Option<Gid>),
}
