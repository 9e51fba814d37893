//! The fuzzers' interpreter: bytes as a scenario, run under the judge.

mod decode;
mod encode;
mod format;

use mgm_hw_model::Model;

pub use self::decode::Input;
pub use self::encode::encode;
pub use self::format::MARK;
use super::bench::{Bench, Subject};
use super::shrink::{Goal, shrink};
use super::{Counterexample, Standing, explain};
use crate::driver::Driver;
use crate::report::{Findings, Rule};
use crate::scenario::{Runner, Scenario, Step};

/// Runs input after input on one driver, which starts afresh for each. Nothing is allocated for
/// an input that passes.
pub struct Interpreter<D> {
    runner: Runner<D>,
    /// Attaches and detaches so far, those of audits included.
    pub operations: u64,
}

impl<D: Driver> Interpreter<D> {
    /// The allowed rules are never reported.
    pub fn new(driver: D, allowed: &[&'static Rule]) -> Self {
        Self {
            runner: Runner::new(Model::Tavor, driver, Findings::allowing(allowed)),
            operations: 0,
        }
    }

    /// Gives the first rule that the input breaks at error level.
    pub fn run(&mut self, input: &Input) -> Option<&'static str> {
        self.runner.start_with_faults(
            input.geometry,
            input.pins.iter().copied(),
            &input.init_faults,
        );
        for statement in &input.statements {
            self.operations += match self.runner.execute(0, statement) {
                Step::Returned(_) => 1,
                Step::Audited(groups) => 2 * u64::from(groups),
                _ => 0,
            };
        }
        self.runner.finish().iter().find(|finding| finding.is_error()).map(|finding| finding.rule())
    }
}

/// The first error of a case, shrunk, or `None` if the driver passes it. With a baseline, an
/// error counts only if the baseline gets that far without one.
pub fn triage<'a>(
    driver: &'a mut dyn Driver,
    baseline: Option<&'a mut dyn Driver>,
    mut case: Scenario,
    allowed: &[&'static Rule],
    shrinks: bool,
) -> Option<Counterexample> {
    let entry_size = case.geometry.entry_size() as u32;
    let subject = |driver| Subject::new(driver, entry_size, allowed);
    let mut bench = Bench::new(subject(driver), baseline.map(subject));
    let trials = bench.run(&case);
    let (error, standing) = (trials.candidate.first_error()?, Standing::New);
    case.statements.truncate(error.length);
    if trials.other_side_fails(error, standing) || !bench.confirms(&case, &trials, error, standing)
    {
        return None;
    }
    let goal =
        Goal { rule: error.rule, standing, other_side_may_fail: false, may_vary_calls: shrinks };
    let case = shrink(&mut bench, case, goal);
    Some(explain::explain(&mut bench.candidate, case, error.rule, standing))
}
