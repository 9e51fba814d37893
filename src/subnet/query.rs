//! A request on its way to the SA and back, and the ways in which it can fail.

use std::time::Duration;

use mgm_hw_model::{Gid, Qpn};

use super::record::{Refusal, Request};
use super::settings::Timeouts;
use crate::text::Errno;

/// From a host to the SA, or back.
pub const ONE_WAY: Duration = Duration::from_micros(500);

/// Why a request has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Silence {
    #[error("there is no route to the SA")]
    NoRoute,
    #[error("the SA is overloaded, and drops it")]
    Dropped,
    #[error("the SA answers BUSY, which the host takes for no answer")]
    BusyIgnored,
}

/// Why a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryError {
    Refused(Refusal),
    TimedOut,
}

/// Linux has one errno for every status, BUSY included.
impl From<QueryError> for Errno {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Refused(_) => Self::EINVAL,
            QueryError::TimedOut => Self::ETIMEDOUT,
        }
    }
}

/// A multicast handle of Windows' access layer (IBAL). Those of one group sort together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HandleId {
    pub group: Gid,
    pub qpn: Qpn,
    pub serial: u64,
}

/// The part of a host that waits for the answer.
#[derive(Clone, Copy, Debug)]
pub enum Asker {
    Core,
    Ibal(HandleId),
}

pub struct Query {
    pub asker: Asker,
    pub request: Request,
    /// With the resends that are left.
    pub timeouts: Timeouts,
}
