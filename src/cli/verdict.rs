//! How a command came out, and the status that it exits with.

use super::failure::Failure;
use crate::report::Finding;

/// How a job that was done came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Clean,
    Errors,
}

impl Verdict {
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        if findings.into_iter().any(Finding::is_error) { Self::Errors } else { Self::Clean }
    }

    /// Prints a failure, and gives the status to exit with.
    pub fn into_status(result: Result<Self, Failure>) -> u8 {
        match result {
            Ok(Self::Clean) => 0,
            Ok(Self::Errors) => 1,
            Err(failure) => {
                failure.print();
                failure.status()
            }
        }
    }

    /// The reverse, for a worker process that has printed its failure.
    pub fn from_status(status: u8) -> Result<Self, Failure> {
        match status {
            0 => Ok(Self::Clean),
            1 => Ok(Self::Errors),
            _ => Err(Failure::already_printed()),
        }
    }
}
