//! Notices: lines that mean the same whatever came before them. The replay only counts them, and
//! `diagnose/notices.rs` says what each means.

use crate::text::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notice {
    ProbeFailed(Errno),
    TableInitFailed,
    Catastrophe,
    NoAddressHandle,
    NoMemory,
    LeaveDuringJoin,
}
