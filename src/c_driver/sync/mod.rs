//! What a kernel-style driver's locks, atomics, waits and clock come to, and which task runs.
//!
//! A *task* is a caller, or a *job* that has started: a work item or a timer. `locks` and `jobs`
//! keep the books, `turns` numbers the points of a schedule, and `races` compares memory accesses.
//! `state` joins them and applies the rules, `deferring` does so for jobs, and `choice` picks the
//! next task.

mod choice;
mod deferring;
mod jobs;
mod lock_uses;
mod locks;
mod races;
mod state;
mod task;
mod turns;

pub use self::jobs::{Job, Selection};
pub use self::locks::{Claim, Kind};
pub use self::races::Access;
pub use self::state::{Acquisition, Lasting, Site, State, misuse, write_without_lock};
pub use self::task::{TASKS, TaskId};
