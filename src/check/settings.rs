//! What a check is asked to do.

use std::time::Duration;

use mgm_hw_model::{Family, Geometry, GeometryError};

use crate::report::Rule;

/// How long the sequences on the tiny tables get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    Calls(u32),
    /// Until no new state appears.
    All,
}

impl Depth {
    pub const DEFAULT_CALLS: u32 = 6;
}

impl Default for Depth {
    fn default() -> Self {
        Self::Calls(Self::DEFAULT_CALLS)
    }
}

/// The settings of a check, as `mgm check` has them.
///
/// ```
/// use mgm_emu::{Check, Hardened};
///
/// let report = Check::default().with_faults().with_depth(2).run(Hardened::default());
/// assert!(report.passed(), "{report}");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Check {
    pub(super) entry_size: Option<u32>,
    pub(super) faults: bool,
    pub(super) seed: u64,
    pub(crate) depth: Option<Depth>,
    pub(super) time: Option<Duration>,
    pub(super) allowed: Vec<&'static Rule>,
    /// Set when each run that stops the driver costs a whole process.
    pub(crate) stops_are_costly: bool,
}

impl Check {
    /// Uses entries of this size instead of those that Linux gives the card.
    pub fn with_entry_size(self, entry_size: u32) -> Result<Self, GeometryError> {
        Geometry::for_family(Family::InfiniHost, None, None, Some(entry_size))?;
        Ok(Self { entry_size: Some(entry_size), ..self })
    }

    /// Also makes each command, allocation and wait go wrong in turn, and then its recovery too.
    pub fn with_faults(self) -> Self {
        Self { faults: true, ..self }
    }

    /// Seeds the random runs. The default is 0.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Tries every sequence of up to this many calls on the tiny tables. The default is 6.
    pub fn with_depth(self, depth: u32) -> Self {
        Self { depth: Some(Depth::Calls(depth)), ..self }
    }

    /// Goes on until this much time has passed, with a deeper search and more random runs. The
    /// usual work is done first, however long that takes.
    pub fn with_time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Turns a rule off.
    pub fn allowing(mut self, rule: &'static Rule) -> Self {
        self.allowed.push(rule);
        self
    }
}
