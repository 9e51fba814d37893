//! Running a check from start to end.

use std::time::Instant;

use super::cases;
use super::executor::SizedDriver;
use super::explored::Explored;
use super::explorer::Explorer;
use super::pool::Pool;
use super::report::{CheckReport, by_rule};
use super::settings::Check;
use super::sides::Sides;
use super::target::Target;
use super::work::{Side, Work};
use crate::driver::Driver;

/// The driver and perhaps its baseline, each with the one entry size that it works with, if any.
pub struct Drivers<'a> {
    pub candidate: (Box<dyn Driver + 'a>, Option<u32>),
    pub baseline: Option<(Box<dyn Driver + 'a>, Option<u32>)>,
}

impl Drivers<'_> {
    fn lend(&mut self) -> (SizedDriver<'_>, Option<SizedDriver<'_>>) {
        let baseline = self.baseline.as_mut().map(|(driver, size)| (&mut **driver as _, *size));
        ((&mut *self.candidate.0, self.candidate.1), baseline)
    }
}

impl Check {
    /// Checks a driver.
    pub fn run(&self, driver: impl Driver) -> CheckReport {
        let drivers = Drivers { candidate: (Box::new(driver), self.entry_size), baseline: None };
        self.run_on_threads(drivers, 0, &|| None, &mut |_, _| {})
    }

    /// Runs the same cases on both drivers. Only what the baseline does not show fails the check.
    pub fn run_against(&self, driver: impl Driver, baseline: impl Driver) -> CheckReport {
        let baseline = Some((Box::new(baseline) as _, self.entry_size));
        let drivers = Drivers { candidate: (Box::new(driver), self.entry_size), baseline };
        self.run_on_threads(drivers, 0, &|| None, &mut |_, _| {})
    }

    /// Each of `helpers` more threads gets its own drivers from `load`. The report is the same for
    /// any number of them. `progress` gets a stage and a fraction done.
    pub(crate) fn run_on_threads(
        &self,
        mut drivers: Drivers<'_>,
        helpers: usize,
        load: &(dyn Fn() -> Option<Drivers<'static>> + Sync),
        progress: &mut dyn FnMut(&str, f64),
    ) -> CheckReport {
        let deadline = self.time.and_then(|time| Instant::now().checked_add(time));
        let (candidate, baseline) = drivers.lend();
        let (target, baseline_target) = (Target::of(&candidate), baseline.as_ref().map(Target::of));
        let sides = [(Side::Candidate, Some(target)), (Side::Baseline, baseline_target)];
        let owed = sides.into_iter().filter_map(|(side, target)| Some((side, target?)));
        let work = Work::owing(owed.map(|(side, target)| (side, cases::stages(self, target))));
        std::thread::scope(|scope| {
            let mut pool = Pool::new(self.sides(candidate, baseline));
            for tasks in std::iter::repeat_with(|| pool.add_helper()).take(helpers) {
                scope.spawn(move || {
                    let Some(mut drivers) = load() else { return };
                    let (candidate, baseline) = drivers.lend();
                    tasks.serve(&mut self.sides(candidate, baseline));
                });
            }
            let mut explorer = Explorer::new(self, target, work, pool, progress);
            explorer.share = 0.0..if baseline_target.is_some() { 0.6 } else { 1.0 };
            cases::run_owed(&mut explorer);
            if let Some(baseline_target) = baseline_target {
                let explored =
                    explorer.turn_to(Side::Baseline, baseline_target, Explored::default());
                explorer.share = 0.6..1.0;
                cases::run_owed(&mut explorer);
                explorer.turn_to(Side::Candidate, target, explored);
            }
            if let Some(deadline) = deadline {
                explorer.share = 0.0..1.0;
                cases::run_until(&mut explorer, deadline);
            }
            let (found, explored, work) = explorer.conclude();
            let (has_baseline, has_faults) = (baseline_target.is_some(), self.faults);
            let counterexamples = by_rule(found);
            CheckReport { counterexamples, explored, work, has_baseline, has_faults, target }
        })
    }

    fn sides<'a>(
        &self,
        candidate: SizedDriver<'a>,
        baseline: Option<SizedDriver<'a>>,
    ) -> Sides<'a> {
        let mut sides = Sides::new(candidate, baseline, &self.allowed);
        sides.stops_are_costly = self.stops_are_costly;
        sides
    }
}
