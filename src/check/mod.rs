//! Validating a driver. This has no rules of its own: it generates scenarios, and keeps a shortest
//! one for each rule that the judge reports.

mod bench;
mod directed;
mod explain;
pub mod fuzz;
mod random;
mod report;
mod search;
mod session;
mod shrink;
pub mod triage;

use std::time::Duration;

use mgm_hw_model::{Geometry, GeometryError, Gid, Qpn};

use self::bench::{Bench, Subject};
pub use self::report::{CheckReport, Counterexample, Explored, Standing};
use self::session::Session;
use crate::driver::Driver;
use crate::report::Rule;

/// The settings of a check, as `mgm check` has them.
///
/// ```
/// use mgm_emu::{Check, Hardened};
///
/// let report = Check::default().with_faults().with_depth(2).run(Hardened::default());
/// assert!(report.passed(), "{report}");
/// ```
#[derive(Clone, Debug)]
pub struct Check {
    entry_size: u32,
    faults: bool,
    seed: u64,
    depth: Option<u32>,
    time: Option<Duration>,
    allowed: Vec<&'static Rule>,
    /// Off when each failing run costs a whole process.
    pub(crate) shrinks: bool,
}

impl Default for Check {
    fn default() -> Self {
        Self {
            entry_size: Geometry::LINUX.entry_size() as u32,
            faults: false,
            seed: 0,
            depth: None,
            time: None,
            allowed: Vec::new(),
            shrinks: true,
        }
    }
}

impl Check {
    /// Uses entries of this size instead of 256 bytes.
    pub fn with_entry_size(self, entry_size: u32) -> Result<Self, GeometryError> {
        Geometry::with_defaults(None, None, Some(entry_size))?;
        Ok(Self { entry_size, ..self })
    }

    /// Also fails each command, cleanly and late, and each allocation, in turn.
    pub fn with_faults(self) -> Self {
        Self { faults: true, ..self }
    }

    /// Seeds the random runs. The default is 0.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Tries every sequence of up to this many calls on the tiny tables. The default is 6.
    pub fn with_depth(self, depth: u32) -> Self {
        Self { depth: Some(depth), ..self }
    }

    /// Runs for about this long: the search deepens for half of it, and random runs fill the rest.
    pub fn with_time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Turns a rule off.
    pub fn allowing(mut self, rule: &'static Rule) -> Self {
        self.allowed.push(rule);
        self
    }

    /// Checks a driver.
    pub fn run(&self, mut driver: impl Driver) -> CheckReport {
        self.run_with_progress(&mut driver, None, &mut |_, _| {})
    }

    /// Runs the same cases on both drivers. Only what the baseline does not show fails the check.
    pub fn run_against(&self, mut driver: impl Driver, mut baseline: impl Driver) -> CheckReport {
        self.run_with_progress(&mut driver, Some((&mut baseline, self.entry_size)), &mut |_, _| {})
    }

    /// The baseline comes with its own entry size. `progress` gets a stage and a fraction done.
    pub(crate) fn run_with_progress<'a>(
        &self,
        driver: &'a mut dyn Driver,
        baseline: Option<(&'a mut dyn Driver, u32)>,
        progress: &mut dyn FnMut(&str, f64),
    ) -> CheckReport {
        let limits = driver.limits();
        let bench = Bench::new(
            Subject::new(driver, self.entry_size, &self.allowed),
            baseline.map(|(driver, entry_size)| Subject::new(driver, entry_size, &self.allowed)),
        );
        let mut session = Session::new(self, bench, progress);
        search::run(&mut session);
        directed::run(&mut session, limits);
        random::run(&mut session);
        session.conclude(limits)
    }

    /// A table split in half. Linux makes no other, so a driver may rely on that.
    fn table(&self, entries: u32) -> Geometry {
        Geometry::with_defaults(Some(entries), None, Some(self.entry_size))
            .expect("the size was checked, and the counts are the checker's own")
    }
}

/// The groups that generated scenarios use, counted from 0.
fn nth_group(number: usize) -> Gid {
    Gid::from_bits((0xff12_401b_ffff << 80) + 1 + number as u128)
}

/// The QPs that generated scenarios use, counted from 0.
fn nth_qp(number: usize) -> Qpn {
    Qpn::from_word(0x406 + number as u32)
}
