//! What the driver is told of a mistake, together with its cause for whoever debugs it.

use super::layout::Syndrome;
use crate::BadAddress;
use crate::layout::Status;

/// Why a command fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal(pub Status, pub &'static str);

impl Refusal {
    pub const NOT_OWNED: Self = Self(Status::BAD_RES_STATE, "the card owns nothing by that number");
    pub const OUTSIDE_TABLE: Self = Self(Status::BAD_INDEX, "the number does not fit the table");
    pub const TABLE_TOO_LARGE: Self =
        Self(Status::EXCEED_LIM, "a table is larger than the card's memory");
    pub const NO_SUCH_PORT: Self = Self(Status::BAD_PARAM, "the card has no such port");
}

impl From<BadAddress> for Refusal {
    fn from(error: BadAddress) -> Self {
        Self(error.into(), "the mailbox is not an aligned page of host memory")
    }
}

/// Why a work request fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkError(pub Syndrome, pub &'static str);

impl WorkError {
    pub const fn malformed(cause: &'static str) -> Self {
        Self(Syndrome::LocalQpOperation, cause)
    }
}

/// Why memory cannot be reached through a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation(pub &'static str);

impl From<BadAddress> for Violation {
    fn from(_: BadAddress) -> Self {
        Self("the region leads outside the host's memory")
    }
}

impl From<Violation> for WorkError {
    fn from(Violation(cause): Violation) -> Self {
        Self(Syndrome::LocalProtection, cause)
    }
}
