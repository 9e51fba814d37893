//! Running a check from start to end.

use super::cases;
use super::pool::Pool;
use super::report::CheckReport;
use super::session::Session;
use super::settings::Check;
use super::subject::SizedDriver;
use super::target::Target;
use super::tester::Tester;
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
        let (candidate, baseline) = drivers.lend();
        let (target, baseline_target) = (Target::of(&candidate), baseline.as_ref().map(Target::of));
        std::thread::scope(|scope| {
            let mut pool = Pool::new(Tester::new(candidate, baseline, &self.allowed));
            for tasks in std::iter::repeat_with(|| pool.add_helper()).take(helpers) {
                scope.spawn(move || {
                    let Some(mut drivers) = load() else { return };
                    let (candidate, baseline) = drivers.lend();
                    tasks.serve(&mut Tester::new(candidate, baseline, &self.allowed));
                });
            }
            let mut session = Session::new(self, target, pool, progress);
            cases::run_all(&mut session);
            let explored = session.explored;
            if let Some(baseline_target) = baseline_target {
                session.turn_to_baseline(baseline_target);
                cases::run_all(&mut session);
            }
            CheckReport::new(session.conclude(), explored, baseline_target.is_some(), target)
        })
    }
}
