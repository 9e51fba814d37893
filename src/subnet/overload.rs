//! An SA that has too much to do.

use std::time::Duration;

/// How an overloaded SA treats requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overload {
    Busy,
    Silent,
}

/// How long an overload lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Requests(u32),
    Time(Duration),
}

/// An overload that has begun. A time counts from `since`.
pub struct Overloaded {
    pub overload: Overload,
    pub extent: Extent,
    pub since: Duration,
}

impl Overloaded {
    /// Counts one request against the overload, and gives its treatment if that still lasts.
    pub fn strike(&mut self, now: Duration) -> Option<Overload> {
        match &mut self.extent {
            Extent::Requests(left) => *left = left.checked_sub(1)?,
            Extent::Time(length) if now >= self.since + *length => return None,
            Extent::Time(_) => {}
        }
        Some(self.overload)
    }
}
