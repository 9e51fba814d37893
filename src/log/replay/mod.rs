//! Stage 3: from messages to facts, by host, card, interface and group, and about the SA.

mod boot;
mod crashes;
mod event;
mod group;
mod hosts;
mod incident;
mod interface;
mod listings;
mod manager;
mod mckey;
mod options;
mod order;
mod output;
mod sa;
mod trace;
mod unread;

pub use self::boot::Boot;
pub use self::event::LogEvent;
pub use self::group::{Failures, GroupHistory, GroupState, Membership};
pub use self::hosts::Replay;
pub use self::incident::FailureSeries;
pub use self::interface::Interface;
pub use self::listings::ListedTable;
pub use self::manager::ManagerLog;
pub use self::mckey::Programs;
pub use self::options::{ReplayOptions, Shape};
pub use self::order::{Recovery, Standing};
pub use self::output::{ComparedCall, TraceField};
pub use self::sa::{INCOMPATIBLE, NO_SUCH_GROUP, NOT_FULL_MEMBER, Refusals, SaGroup, SaLog};
pub use self::trace::{LoggedCard, Snapshot, TableGroup};
pub use self::unread::UnreadLines;
