//! The fuzzers' interpreter: bytes as a scenario, run under the judge.

mod decode;
mod encode;
mod format;

pub use self::decode::Input;
pub use self::encode::encode;
pub use self::format::{MARK_SIZE, MARKS, mark_of};
use super::comparison::Comparison;
use super::counterexample::Counterexample;
use super::execution::Mode;
use super::explain::explain;
use super::shrink::{Goal, shrink};
use super::sides::{Ruling, Sides};
use super::standing;
use super::work::Side;
use crate::driver::Driver;
use crate::report::{Findings, Rule};
use crate::scenario::{HostScenario, Runner, Step};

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
            runner: Runner::new(
                driver.family().default_model(),
                driver,
                Findings::allowing(allowed),
            ),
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
/// error counts only if it is new.
pub fn triage<'a>(
    driver: &'a mut dyn Driver,
    baseline: Option<&'a mut dyn Driver>,
    mut case: HostScenario,
    allowed: &[&'static Rule],
    shrinks: bool,
) -> Option<Counterexample> {
    let mut sides = Sides::new((driver, None), baseline.map(|it| (it, None)), allowed);
    sides.stops_are_costly = !shrinks;
    let execution = sides.current().run(&case, Mode::default());
    let error = execution.first_error()?;
    let ruling = sides.rule_on(&mut Comparison::new(&case, &execution), error);
    (ruling == Ruling::Differs && !standing::is_luck(&mut sides, &case, &execution, error)).then(
        || {
            case.statements.truncate(error.position);
            let case =
                shrink(&mut sides, case, Goal { ruling: Some(ruling), ..Goal::any(error.rule) });
            explain(sides.current(), case, error.rule, (Side::Candidate, ruling))
        },
    )
}
