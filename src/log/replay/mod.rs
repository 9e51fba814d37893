//! Stage 3: from messages to the state of each host, card and interface, and of the SA.

mod boot;
mod calls;
mod card;
mod comparison;
mod crashes;
mod event;
mod evidence;
mod facts;
mod hosts;
mod incident;
mod interface;
mod listings;
mod manager;
mod observations;
mod printk;
mod sa;
mod snapshot;
mod trace;
mod unread;

pub use self::boot::Boot;
pub use self::card::LoggedCard;
pub use self::comparison::{Basis, ComparedCall, Contradiction, EntryFacts, SlotFacts, TraceField};
pub use self::event::{EventKind, LogEvent};
pub use self::evidence::{Evidence, Known};
pub use self::facts::{ReplayOptions, Shape};
pub use self::hosts::Replay;
pub use self::incident::{Cause, FailureReport, FailureSeries};
pub use self::interface::{Failures, GroupHistory, GroupState, Interface, Membership};
pub use self::manager::ManagerLog;
pub use self::observations::{Divergence, Earlier, Observations, ReadDifference, Remark};
pub use self::sa::{INCOMPATIBLE, NO_SUCH_GROUP, NOT_FULL_MEMBER, Refusals, SaGroup, SaLog};
pub use self::snapshot::{Snapshot, TableGroup};
pub use self::unread::UnreadLines;
