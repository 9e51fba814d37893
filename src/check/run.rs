//! The checker's entry points. A check starts its threads, searches the driver and then any
//! baseline, and makes the report.

use std::time::Instant;

use super::cases;
use super::executor::{Executor, SizedDriver};
use super::explored::Explored;
use super::explorer::{Explorer, SearchedBaseline};
use super::pool::Pool;
use super::report::{CheckReport, by_rule};
use super::settings::Check;
use super::sides::Sides;
use super::target::Target;
use super::work::{Side, Work};
use crate::driver::Driver;

/// A driver, and the one entry size that it works with, if any.
type OwnedDriver<'a> = (Box<dyn Driver + 'a>, Option<u32>);

pub struct Drivers<'a> {
    pub candidate: OwnedDriver<'a>,
    pub baseline: Option<OwnedDriver<'a>>,
    /// In a series, the driver after the next patch. One search of the candidate then serves both
    /// patches.
    pub successor: Option<OwnedDriver<'a>>,
}

impl Drivers<'_> {
    fn lend(&mut self) -> (SizedDriver<'_>, [Option<SizedDriver<'_>>; 2]) {
        let others = [&mut self.baseline, &mut self.successor];
        let others = others.map(|it| it.as_mut().map(|(driver, size)| (&mut **driver as _, *size)));
        ((&mut *self.candidate.0, self.candidate.1), others)
    }
}

impl Check {
    /// Checks a driver.
    pub fn run(&self, driver: impl Driver) -> CheckReport {
        self.run_alone(Box::new(driver), None)
    }

    /// Runs the same cases on both drivers. Only what the baseline does not show fails the check.
    pub fn run_against(&self, driver: impl Driver, baseline: impl Driver) -> CheckReport {
        self.run_alone(Box::new(driver), Some(Box::new(baseline)))
    }

    fn run_alone<'a>(
        &self,
        driver: Box<dyn Driver + 'a>,
        baseline: Option<Box<dyn Driver + 'a>>,
    ) -> CheckReport {
        let baseline = baseline.map(|it| (it, self.entry_size));
        let drivers = Drivers { candidate: (driver, self.entry_size), baseline, successor: None };
        self.run_on_threads(drivers, &mut None, 0, &|| None, &mut |_, _| {})
    }

    /// Each of `helpers` more threads gets its own drivers from `load`. The report is the same for
    /// any number of them. `progress` gets a stage and a fraction done.
    ///
    /// `handed_over` passes the search of a revision from the check of one patch to that of the next.
    pub(crate) fn run_on_threads(
        &self,
        mut drivers: Drivers<'_>,
        handed_over: &mut Option<SearchedBaseline>,
        helpers: usize,
        load: &(dyn Fn() -> Option<Drivers<'static>> + Sync),
        progress: &mut dyn FnMut(&str, f64),
    ) -> CheckReport {
        let deadline = self.time.and_then(|time| Instant::now().checked_add(time));
        let (candidate, others) = drivers.lend();
        let (target, baseline_target) =
            (Target::of(&candidate), others[0].as_ref().map(Target::of));
        let sides = [(Side::Candidate, Some(target)), (Side::Baseline, baseline_target)];
        let owed = sides.into_iter().filter_map(|(side, target)| Some((side, target?)));
        let work = Work::owing(owed.map(|(side, target)| (side, cases::stages(self, target))));
        std::thread::scope(|scope| {
            let mut pool = Pool::new(self.sides(candidate, others));
            for tasks in std::iter::repeat_with(|| pool.add_helper()).take(helpers) {
                scope.spawn(move || {
                    let Some(mut drivers) = load() else { return };
                    let (candidate, others) = drivers.lend();
                    tasks.serve(&mut self.sides(candidate, others));
                });
            }
            let mut explorer = Explorer::new(self, target, work, pool, progress);
            let unsearched = baseline_target.filter(|_| handed_over.is_none());
            explorer.share = 0.0..if unsearched.is_some() { 0.6 } else { 1.0 };
            cases::run_owed(&mut explorer);
            if let Some(searched) = std::mem::replace(handed_over, explorer.hand_over()) {
                explorer.take_over(searched);
            }
            if let Some(baseline_target) = unsearched {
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
        [baseline, successor]: [Option<SizedDriver<'a>>; 2],
    ) -> Sides<'a> {
        let mut sides = Sides::new(candidate, baseline, &self.allowed);
        sides.successor = successor.map(|it| Executor::new(it, &self.allowed));
        sides.stops_are_costly = self.stops_are_costly;
        sides
    }
}
