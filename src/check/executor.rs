//! Runs one case on one driver, and records which rules it breaks at which statements.

use std::hash::BuildHasher;

use mgm_hw_model::{Geometry, Model};
use rustc_hash::FxBuildHasher;

use super::checkpoints::{Checkpoint, Checkpoints};
use super::execution::{Execution, Mode, State, Violation};
use super::impact::Impact;
use super::names::is_undoing;
use super::steps;
use crate::driver::{Driver, Request};
use crate::host::Host;
use crate::report::rules::{conduct, scenario};
use crate::report::{Finding, Findings, Rule};
use crate::scenario::{self as language, HostScenario, Runner, Statement};

/// Past this many, a case's violations are all consequences of those before.
const MAX_VIOLATIONS: usize = 256;
/// A walk of a long chain counts as a further statement for each so many commands.
const COMMANDS_PER_STATEMENT: u64 = 8;

/// A driver, and the one entry size that it works with if it has one.
pub type SizedDriver<'a> = (&'a mut dyn Driver, Option<u32>);

/// A driver in its host.
pub struct Executor<'a> {
    pub runner: Runner<&'a mut dyn Driver>,
    entry_size: Option<u32>,
    checkpoints: Checkpoints,
    /// The statements of all cases so far, which measure work without a clock.
    pub statements: u64,
    /// Runs that hung, each of which may have cost half a second.
    pub hangs: u32,
    /// Why the driver was stopped, each time since this was last emptied. Allowed rules count too.
    pub stops: Vec<Finding>,
}

impl<'a> Executor<'a> {
    pub fn new((driver, entry_size): SizedDriver<'a>, allowed: &[&'static Rule]) -> Self {
        let runner = Runner::new(Model::default(), driver, Findings::allowing(allowed));
        let (checkpoints, statements, hangs, stops) = Default::default();
        Self { runner, entry_size, checkpoints, statements, hangs, stops }
    }

    /// A case's table, with this driver's entry size.
    pub fn table(&self, case: &HostScenario) -> Geometry {
        let table = case.geometry;
        let resized =
            self.entry_size.map(|size| Geometry::new(table.entries(), table.heads(), size));
        resized.and_then(Result::ok).map_or(table, |it| it.with_family(table.family()))
    }

    pub fn start(&mut self, case: &HostScenario) {
        self.runner.host.change_machine(case.model, case.machine);
        self.runner.start_with_faults(self.table(case), case.pins.keyed(), &case.init_faults);
    }

    pub fn run(&mut self, case: &HostScenario, mode: Mode<'_>) -> Execution {
        let state_at = mode.state_request.map(|request| request.position);
        let first_to_run = mode.focus.into_iter().chain(state_at).min().unwrap_or(usize::MAX);
        let (saves_at, checkpoint) = self.checkpoints.turn_to(case, first_to_run);
        let (mut position, mut execution) = match checkpoint {
            Some(Checkpoint { position, host, execution }) => {
                self.runner.host.restore(host);
                (*position, execution.clone())
            }
            None => (0, self.run_init(case, mode)),
        };
        while execution.stopped_at.is_none() && (execution.corrupted_at.is_none() || mode.persists)
        {
            if saves_at == Some(position)
                && execution.corrupted_at.is_none()
                && let Some(host) = self.runner.host.snapshot()
            {
                self.checkpoints.push(Checkpoint { position, host, execution: execution.clone() });
            }
            if let Some(request) = mode.state_request.filter(|request| request.position == position)
            {
                let host = &mut self.runner.host;
                let state = State { cards: host.cards_digest(), driver: host.driver_digest() };
                execution.state = Some(state);
                if (request.is_known)(&state) {
                    self.statements += position as u64 + 1;
                    return execution;
                }
            }
            let Some((_, statement)) = case.statements.get(position) else { break };
            position += 1;
            self.runner.host.note_attempts(mode.focus == Some(position));
            self.run_statement(position, statement, &mut execution);
        }
        execution.cards_at_end = execution.state.map(|_| self.runner.host.cards_digest());
        self.finish(position, mode, execution)
    }

    fn run_init(&mut self, case: &HostScenario, mode: Mode<'_>) -> Execution {
        let mut execution =
            Execution { is_faulted: !case.init_faults.is_empty(), ..Execution::default() };
        // What is left of the last case is cleaned up now, and that is no part of this one.
        self.runner.host.shut_down();
        let allowed_errors = self.allowed_errors();
        self.runner.host.note_attempts(mode.focus == Some(0));
        self.start(case);
        steps::note(&self.runner.host, 0, None, &mut execution.steps);
        self.collect(0, 0, &mut execution);
        execution.has_allowed_error = self.allowed_errors() > allowed_errors;
        execution
    }

    fn run_statement(&mut self, position: usize, statement: &Statement, execution: &mut Execution) {
        execution.is_faulted |= matches!(statement, Statement::Fail(_));
        let allowed_errors = self.allowed_errors();
        let step = self.runner.execute(position as u32, statement);
        execution.has_allowed_error |= self.allowed_errors() > allowed_errors;
        let host = &self.runner.host;
        self.statements += host.journal().records().len() as u64 / COMMANDS_PER_STATEMENT;
        match statement {
            Statement::Call(call) => steps::note(host, position, Some(call), &mut execution.steps),
            Statement::Together(_) => {
                steps::note(host, position, None, &mut execution.steps);
                let interleaving = host.interleaving();
                execution.choices.clone_from(&interleaving.choices);
                execution.commands_of_first_turn =
                    interleaving.turns.first().map_or(0, |turn| turn.commands);
            }
            _ => {}
        }
        let has_written = || host.journal().records().iter().any(|record| record.is_write());
        let undoes = execution.undoing == 0 && is_undoing(statement) && has_written();
        let undoing = match undoes {
            true => FxBuildHasher.hash_one(steps::ending(host).map(|it| it.map(|it| it.origin))),
            false => execution.undoing,
        };
        if !host.findings().is_empty() {
            let (has_written, seen) =
                (*statement == Statement::Audit || has_written(), execution.violations.len());
            self.collect(position, signature(host, statement, step), execution);
            let corrupts = |violation: &Violation| {
                violation.is_error && Impact::of(violation.rule) != Impact::Conduct
            };
            if has_written
                && !execution.is_faulted
                && execution.violations[seen..].iter().any(corrupts)
            {
                execution.corrupted_at.get_or_insert(position);
            }
        }
        execution.undoing = undoing;
        execution.stopped_at = self.runner.host.is_stopped().then_some(position);
    }

    fn finish(&mut self, position: usize, mode: Mode<'_>, mut execution: Execution) -> Execution {
        let allowed_errors = self.allowed_errors();
        self.runner.host.note_attempts(false);
        if mode.overfills {
            self.runner.host.overfill();
            self.collect(position, 0, &mut execution);
        }
        self.statements += position as u64 + 1;
        let stopped_at = execution.stopped_at;
        self.runner.finish();
        self.collect(position + 1, 0, &mut execution);
        if let Some(stop) = self.runner.host.stopped_for() {
            self.hangs += u32::from(stop.rule() == conduct::DRIVER_HANG.id());
            self.stops.push(stop.clone());
        }
        execution.has_allowed_error |= self.allowed_errors() > allowed_errors;
        Execution { stopped_at, ..execution }
    }

    fn allowed_errors(&mut self) -> u64 {
        self.runner.host.findings_mut().allowed_errors()
    }

    /// Takes the host's findings, so that a repeat shows at its own statement.
    fn collect(&mut self, position: usize, signature: u64, execution: &mut Execution) {
        let host = &mut self.runner.host;
        execution.stopped_at = execution.stopped_at.or(host.is_stopped().then_some(position));
        if host.findings().is_empty() {
            return;
        }
        for finding in host.findings() {
            let (rule, is_error, undoing) = (finding.rule(), finding.is_error(), execution.undoing);
            let is_new =
                execution.violations.len() < MAX_VIOLATIONS && !execution.has(rule, position);
            // Neither says anything of the driver. The second ends the check, as one of `stops`.
            let is_ours =
                [scenario::FAULT_NOT_REACHED.id(), conduct::UNMODELLED.id()].contains(&rule);
            if is_new && !is_ours {
                execution.violations.push(Violation {
                    rule,
                    is_error,
                    position,
                    signature,
                    undoing,
                });
            }
        }
        host.findings_mut().clear();
    }
}

fn signature(host: &Host<impl Driver>, statement: &Statement, step: language::Step) -> u64 {
    let Statement::Call(call) = statement else { return 0 };
    let last_write = host.journal().records().iter().rfind(|record| record.is_write());
    let kind = (call.name(), matches!(call, Request::Promisc { on: true, .. }));
    let has_succeeded = step == language::Step::Returned(Ok(()));
    FxBuildHasher.hash_one((kind, has_succeeded, last_write.map(|it| it.origin)))
}
