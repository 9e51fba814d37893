//! The fuzzers' interpreter: bytes as a scenario, run under the judge.

mod format;

use mgm_hw_model::Model;

pub use self::format::{Input, encode};
use super::bench::{Bench, Subject, is_fault};
use super::shrink::{Goal, shrink};
use super::{Counterexample, Standing, explain};
use crate::driver::Driver;
use crate::report::{Findings, Rule};
use crate::scenario::{Runner, Scenario, Statement};

/// Runs input after input on one driver, which starts afresh for each. Nothing is allocated for
/// an input that passes.
pub struct Interpreter<D> {
    runner: Runner<D>,
    /// Attaches and detaches so far.
    pub operations: u64,
}

impl<D: Driver> Interpreter<D> {
    pub fn new(driver: D, allowed: &[&'static Rule]) -> Self {
        Self {
            runner: Runner::new(Model::Tavor, driver, Findings::allowing(allowed)),
            operations: 0,
        }
    }

    /// Gives the first rule that the input breaks at error level.
    ///
    /// Without `faults` it ends at its first fault. Skipping the fault instead would make the same
    /// bytes mean different scenarios under different settings.
    pub fn run(&mut self, input: &Input, faults: bool) -> Option<&'static str> {
        self.runner.start(input.geometry, input.pins.iter().copied());
        for statement in input.statements.iter().take_while(|it| faults || !is_fault(it)) {
            self.operations += u64::from(matches!(statement, Statement::Call(_)));
            self.runner.execute(0, statement);
        }
        self.runner.finish().iter().find(|finding| finding.is_error()).map(|finding| finding.rule())
    }
}

/// The first error of a case, shrunk, or `None` if the driver passes it.
pub fn triage(
    driver: &mut dyn Driver,
    mut case: Scenario,
    allowed: &[&'static Rule],
    shrinks: bool,
) -> Option<Counterexample> {
    let entry_size = case.geometry.entry_size() as u32;
    let mut bench = Bench::new(Subject::new(driver, entry_size, allowed), None);
    let error = bench.run(&case).candidate.first_error()?;
    case.statements.truncate(error.length);
    if shrinks {
        let goal = Goal { rule: error.rule, standing: Standing::New, other_side_may_fail: true };
        case = shrink(&mut bench, case, goal);
    }
    Some(explain::explain(&mut bench.candidate, case, error.rule, Standing::New))
}
