//! What a line of a log says, apart from how it was worded and logged.

use std::fmt;

use mgm_hw_model::layout::{Opcode, Status};
use mgm_hw_model::{Fault, Geometry, Gid, Index, Key, Lid, Qpn};

use crate::driver::{Request, Verb};
use crate::dump::ListedEntry;
use crate::log::diagnosis::{Advice, Line};
use crate::log::input::{Fields, Record};
use crate::log::phrases::Numbered;
use crate::report::Rule;
use crate::text::Errno;

/// Where a message was found, and who printed it.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The first line of its record.
    pub line: Line,
    /// Empty if the log does not say, as is `source`.
    pub host: &'a str,
    /// An interface's name or a card's address.
    pub source: &'a str,
    /// Whether that card is mlx4's, whose stock lines tell too little to follow its table.
    pub is_mlx4: bool,
    pub record: &'a Record<'a>,
    pub fields: &'a Fields<'a>,
}

impl Context<'_> {
    /// The process in ftrace's `mcast-154 [000] ..... 9.794123:`.
    pub fn task(&self) -> Option<u64> {
        let before = self.record.text[..self.fields.whole.start].trim_end().strip_suffix(':')?;
        before.rsplit_once('[')?.0.trim_end().rsplit_once('-')?.1.parse().ok()
    }
}

#[derive(Clone, Debug)]
pub enum Message {
    Printk(Verb, Printk),
    Trace(TraceLine),
    Failure(Failure),
    Card(CardMessage),
    Ipoib(Ipoib),
    Sa(Sa),
    Tool(Tool),
    Mckey(Mckey),
    Notice(Notice),
    /// The kernel's banner, with the first two numbers of its version.
    Boot([u32; 2]),
    /// The start of a kernel's report of its own trouble, and the task that it names.
    Crash(Crash, Option<String>),
    Frame(Frame),
    /// A line of the InfiniBand stack that no wording fits.
    Unread(Tone, String),
    /// The journal's separator.
    Reboot,
    LinesLost,
    /// A header of ftrace says how many were recorded.
    EventsFollow(u64),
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

impl Message {
    /// Whether it could make up for a failure.
    pub fn is_success(&self) -> bool {
        use GroupStep::{Completed, Usable};
        matches!(
            self,
            Self::Ipoib(
                Ipoib::LinkReady | Ipoib::Group(_, Usable(_) | Completed { result: Ok(()), .. })
            )
        )
    }
}

/// A line that means the same whatever came before it, so that its row gives the finding.
#[derive(Clone, Debug)]
pub struct Notice {
    pub advice: Advice,
    /// The advice's text, with the line's values in it.
    pub text: String,
    pub effect: Effect,
}

/// What a notice changes, besides being reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    EmptiesTable,
    /// A program's join has failed.
    FailsJoin(Option<Errno>),
    /// mckey gives up.
    EndsProgram,
}

/// A step of librdmacm's test program.
#[derive(Clone, Copy, Debug)]
pub enum Mckey {
    Starting { is_sender: bool },
    Joining,
    Joined(Gid),
    Transferring,
    Transferred,
    Returned(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Crash {
    Oops,
    Warning,
    HungTask,
    /// A task that a tool lists, with no word on why.
    Task,
    /// The first line of a stack trace.
    Trace,
}

/// A function in a stack trace.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// Its name, if it is InfiniBand's.
    pub ours: Option<String>,
    /// What it shows of the trace that it is in.
    pub shows: Option<Crash>,
    /// Whether crash(8) numbers it as the first.
    pub is_first: bool,
}

/// How a line reads, when its meaning is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

impl fmt::Display for CommandFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Errno(Errno::EBUSY) => write!(f, "{}, a timeout", Numbered(Errno::EBUSY)),
            Self::Errno(Errno::EIO) => write!(f, "{}, an internal error", Numbered(Errno::EIO)),
            Self::Errno(errno) => Numbered(errno).fmt(f),
            Self::Timeout => f.write_str("a timeout"),
            Self::Status(status) => write!(f, "status {:#04x} ({status})", status.get()),
        }
    }
}

/// What one line says of a failed attach or detach, or what several have said.
#[derive(Clone, Copy, Debug, Default)]
pub struct Failure {
    pub reporter: Reporter,
    pub verb: Option<Verb>,
    pub cause: Option<Cause>,
    pub errno: Option<Errno>,
    /// Whether `errno` is only what mthca is known to return after such a line.
    pub is_errno_inferred: bool,
    pub group: Option<Gid>,
    pub qpn: Option<Qpn>,
    pub entry: Option<Index>,
}

impl Failure {
    /// Whether its row gives a cause that breaks this rule.
    pub fn breaks(&self, rule: &Rule) -> bool {
        matches!(self.cause, Some(Cause::Stated(advice)) if advice.rule.id() == rule.id())
    }
}

/// Who prints a line about a failure, in the order in which they do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reporter {
    Firmware,
    CommandTrace,
    #[default]
    Driver,
    /// The call's return value.
    Return,
    IpoibErrno,
    IpoibGroup,
    IpoibJoin,
}

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    Command(Opcode, CommandFailure, Site),
    Stated(&'static Advice),
    /// The attach did nothing, and returned 0.
    AlreadyMember,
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
    NoAddressHandle,
    PkeyChanged,
    JoinNotSent(Errno),
    LeaveGivenUp(Errno),
    PortEvent,
    PortNotActive,
    Flush,
    /// The interface has a carrier, which it gets by joining its broadcast group.
    LinkReady,
    LinkNotReady,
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
#[derive(Clone, Debug)]
pub enum Sa {
    /// `code` is the low byte of OpenSM's 1Bxx.
    Refused {
        code: u8,
        group: Option<Gid>,
        port: Option<u64>,
        mask: Option<u64>,
    },
    /// Why the next request is refused, in words.
    Reason(String),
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

/// What `ibv_devinfo`, `ip` and the kernel's own lists say.
#[derive(Clone, Debug)]
pub enum Tool {
    /// `mlxmcg`'s first line, and each of its rows.
    TableSize(Geometry),
    TableEntry(ListedEntry),
    Device,
    /// Whether a port is active.
    Port(bool),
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
