//! The result of running one case on one driver: the rules that it broke, and where.

use super::impact::Impact;
use super::steps::Step;
use crate::scenario::HostScenario;

/// A rule that a statement broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: &'static str,
    pub is_error: bool,
    /// The statement's number, from 1. Init is 0, and cleanup comes after the last.
    pub position: usize,
    /// A digest of the kind of call, its result and its last write. Two violations of one rule that
    /// differ in this may have different causes.
    pub signature: u64,
    /// A digest of how the first earlier call that undid something ended, or 0. What such a call
    /// leaves behind is often the cause.
    pub undoing: u64,
}

/// All that later calls can depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// A digest of the tables, and of what the judge remembers.
    pub cards: u128,
    /// A digest of the driver's memory, if that can be read.
    pub driver: Option<u128>,
}

#[derive(Clone, Debug, Default)]
pub struct Execution {
    pub violations: Vec<Violation>,
    /// How many statements had run when the driver was stopped, or its init had failed.
    pub stopped_at: Option<usize>,
    /// How many had run when an error changed the table with no fault to blame. Whatever followed
    /// would only be its consequence.
    pub corrupted_at: Option<usize>,
    /// What each call that had a fault planned attempted, and the call in focus.
    pub steps: Vec<Step>,
    /// Where a `together` could have switched callers.
    pub choices: Vec<u32>,
    /// How many commands its first turn issued.
    pub commands_of_first_turn: usize,
    /// Whether it broke a rule that is turned off.
    pub has_allowed_error: bool,
    /// The state after the statement that was asked about.
    pub state: Option<State>,
    /// With a state, a digest of the tables after the last statement, if that ran.
    pub cards_at_end: Option<u128>,
    pub(super) is_faulted: bool,
    pub(super) undoing: u64,
}

impl Execution {
    pub fn errors(&self) -> impl Iterator<Item = &Violation> {
        self.violations.iter().filter(|violation| violation.is_error)
    }

    pub fn first_error(&self) -> Option<Violation> {
        self.errors().next().copied()
    }

    /// The earlier error of which `violation` may be a mere consequence, or else `violation` itself.
    pub fn root_of(&self, violation: Violation) -> Violation {
        let leads_to_it = |error: &&Violation| {
            error.position < violation.position
                && Impact::of(violation.rule) != Impact::Conduct
                && Impact::of(error.rule).may_lead_to(violation.rule)
        };
        self.errors().find(leads_to_it).copied().unwrap_or(violation)
    }

    pub fn has(&self, rule: &str, position: usize) -> bool {
        self.violations
            .iter()
            .any(|violation| violation.rule == rule && violation.position == position)
    }

    pub fn strikes(&self) -> impl Iterator<Item = &Step> + Clone {
        self.steps.iter().filter(|step| step.attempt.struck.is_some())
    }

    /// Whether the driver's init failed or was stopped, with no fault to blame.
    pub fn never_started(&self) -> bool {
        self.stopped_at == Some(0) && self.strikes().next().is_none()
    }

    /// Whether an error kept statements of the case from running. An init may fail under a fault.
    pub fn has_ended_early(&self, case: &HostScenario) -> bool {
        let has_failed_in_init = self.stopped_at == Some(0) && !self.never_started();
        let end = self.stopped_at.into_iter().chain(self.corrupted_at).min();
        end.is_some_and(|at| at < case.statements.len()) && !has_failed_in_init
    }
}

/// How to run a case.
#[derive(Clone, Copy, Default)]
pub struct Mode<'a> {
    /// Also note the steps of the statement with this number, counting from 1, or of init for 0.
    pub focus: Option<usize>,
    /// Go on after the table is corrupted.
    pub persists: bool,
    /// At the end, attach groups until the driver refuses. That exposes a linked index that it
    /// takes for free.
    pub overfills: bool,
    pub state_request: Option<StateRequest<'a>>,
}

/// Asks for the state after the statement at `position`.
#[derive(Clone, Copy)]
pub struct StateRequest<'a> {
    pub position: usize,
    /// Whether the rest of the case, and cleanup, are known to show nothing from this state.
    pub is_known: &'a dyn Fn(&State) -> bool,
}

impl Mode<'_> {
    pub fn focused_on(position: usize) -> Self {
        Self { focus: Some(position), ..Self::default() }
    }
}
