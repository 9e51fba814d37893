//! Running one case on one driver, and noting what the judge says and where.

use std::hash::BuildHasher;

use mgm_hw_model::{Geometry, Model};
use rustc_hash::FxBuildHasher;

use super::checkpoints::{Checkpoint, Checkpoints};
use super::harm::Harm;
use super::names::is_undoing;
use super::steps;
use super::trial::{Hit, Mode, State, Trial};
use crate::driver::{Driver, Request};
use crate::host::Host;
use crate::report::rules::{conduct, scenario};
use crate::report::{Finding, Findings, Rule};
use crate::scenario::{self as language, Runner, Scenario, Statement};

/// Past this many, a case's hits are all consequences of those before.
const MAX_HITS: usize = 256;

/// A driver, and the one entry size that it works with if it has one.
pub type SizedDriver<'a> = (&'a mut dyn Driver, Option<u32>);

/// A driver in its host.
pub struct Subject<'a> {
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

impl<'a> Subject<'a> {
    pub fn new((driver, entry_size): SizedDriver<'a>, allowed: &[&'static Rule]) -> Self {
        let runner = Runner::new(Model::default(), driver, Findings::allowing(allowed));
        let (checkpoints, statements, hangs, stops) = Default::default();
        Self { runner, entry_size, checkpoints, statements, hangs, stops }
    }

    /// A case's table, with this driver's entry size.
    pub fn table(&self, case: &Scenario) -> Geometry {
        let table = case.geometry;
        let resized =
            self.entry_size.map(|size| Geometry::new(table.entries(), table.heads(), size));
        resized.and_then(Result::ok).map_or(table, |it| it.with_family(table.family()))
    }

    pub fn start(&mut self, case: &Scenario) {
        self.runner.host.change_machine(case.model, case.machine);
        self.runner.start_with_faults(self.table(case), case.pins.keyed(), &case.init_faults);
    }

    pub fn run(&mut self, case: &Scenario, mode: Mode<'_>) -> Trial {
        let looks_at = mode.looks_at_state.map(|look| look.length);
        let first_to_run = mode.focus.into_iter().chain(looks_at).min().unwrap_or(usize::MAX);
        let (saves_at, checkpoint) = self.checkpoints.turn_to(case, first_to_run);
        let (mut length, mut trial) = match checkpoint {
            Some(Checkpoint { length, host, trial }) => {
                self.runner.host.restore(host);
                (*length, trial.clone())
            }
            None => (0, self.run_init(case, mode)),
        };
        while trial.stopped_at.is_none() && (trial.spoilt_at.is_none() || mode.persists) {
            if saves_at == Some(length)
                && trial.spoilt_at.is_none()
                && let Some(host) = self.runner.host.snapshot()
            {
                self.checkpoints.push(Checkpoint { length, host, trial: trial.clone() });
            }
            if let Some(look) = mode.looks_at_state.filter(|look| look.length == length) {
                let host = &mut self.runner.host;
                let state = State { cards: host.cards_digest(), driver: host.driver_digest() };
                trial.state = Some(state);
                if (look.is_known)(&state) {
                    self.statements += length as u64 + 1;
                    return trial;
                }
            }
            let Some((_, statement)) = case.statements.get(length) else { break };
            length += 1;
            self.runner.host.note_attempts(mode.focus == Some(length));
            self.run_statement(length, statement, &mut trial);
        }
        trial.cards_at_end = trial.state.map(|_| self.runner.host.cards_digest());
        self.finish(length, mode, trial)
    }

    fn run_init(&mut self, case: &Scenario, mode: Mode<'_>) -> Trial {
        let mut trial = Trial { is_faulted: !case.init_faults.is_empty(), ..Trial::default() };
        // What is left of the last case is cleaned up now, and that is no part of this one.
        self.runner.host.shut_down();
        let allowed_errors = self.allowed_errors();
        self.runner.host.note_attempts(mode.focus == Some(0));
        self.start(case);
        steps::note(&self.runner.host, 0, None, &mut trial.steps);
        self.collect(0, 0, &mut trial);
        trial.has_allowed_error = self.allowed_errors() > allowed_errors;
        trial
    }

    fn run_statement(&mut self, length: usize, statement: &Statement, trial: &mut Trial) {
        trial.is_faulted |= matches!(statement, Statement::Fail(_));
        let allowed_errors = self.allowed_errors();
        let step = self.runner.execute(length as u32, statement);
        trial.has_allowed_error |= self.allowed_errors() > allowed_errors;
        let host = &self.runner.host;
        match statement {
            Statement::Call(call) => steps::note(host, length, Some(call), &mut trial.steps),
            Statement::Together(_) => {
                steps::note(host, length, None, &mut trial.steps);
                let interleaving = host.interleaving();
                trial.choices.clone_from(&interleaving.choices);
                trial.commands_of_first_turn =
                    interleaving.turns.first().map_or(0, |turn| turn.commands);
            }
            _ => {}
        }
        let has_written = || host.journal().records().iter().any(|record| record.is_write());
        let undoes = trial.undoing == 0 && is_undoing(statement) && has_written();
        let undoing = match undoes {
            true => FxBuildHasher.hash_one(steps::ending(host).map(|it| it.map(|it| it.origin))),
            false => trial.undoing,
        };
        if !host.findings().is_empty() {
            let (has_written, seen) =
                (*statement == Statement::Audit || has_written(), trial.hits.len());
            self.collect(length, manner(host, statement, step), trial);
            let spoils = |hit: &Hit| hit.is_error && Harm::of(hit.rule) != Harm::Conduct;
            if has_written && !trial.is_faulted && trial.hits[seen..].iter().any(spoils) {
                trial.spoilt_at.get_or_insert(length);
            }
        }
        trial.undoing = undoing;
        trial.stopped_at = self.runner.host.is_stopped().then_some(length);
    }

    fn finish(&mut self, length: usize, mode: Mode<'_>, mut trial: Trial) -> Trial {
        let allowed_errors = self.allowed_errors();
        self.runner.host.note_attempts(false);
        if mode.overfills {
            self.runner.host.overfill();
            self.collect(length, 0, &mut trial);
        }
        self.statements += length as u64 + 1;
        let stopped_at = trial.stopped_at;
        self.runner.finish();
        self.collect(length + 1, 0, &mut trial);
        if let Some(stop) = self.runner.host.stopped_for() {
            self.hangs += u32::from(stop.rule() == conduct::DRIVER_HANG.id());
            self.stops.push(stop.clone());
        }
        trial.has_allowed_error |= self.allowed_errors() > allowed_errors;
        Trial { stopped_at, ..trial }
    }

    fn allowed_errors(&mut self) -> u64 {
        self.runner.host.findings_mut().allowed_errors()
    }

    /// Takes the host's findings, so that a repeat shows at its own statement.
    fn collect(&mut self, length: usize, manner: u64, trial: &mut Trial) {
        let host = &mut self.runner.host;
        trial.stopped_at = trial.stopped_at.or(host.is_stopped().then_some(length));
        if host.findings().is_empty() {
            return;
        }
        for finding in host.findings() {
            let (rule, is_error, undoing) = (finding.rule(), finding.is_error(), trial.undoing);
            let is_new = trial.hits.len() < MAX_HITS && !trial.has(rule, length);
            // Neither says anything of the driver. The second ends the check, as one of `stops`.
            let is_ours =
                [scenario::FAULT_NOT_REACHED.id(), conduct::UNMODELLED.id()].contains(&rule);
            if is_new && !is_ours {
                trial.hits.push(Hit { rule, is_error, length, manner, undoing });
            }
        }
        host.findings_mut().clear();
    }
}

fn manner(host: &Host<impl Driver>, statement: &Statement, step: language::Step) -> u64 {
    let Statement::Call(call) = statement else { return 0 };
    let last_write = host.journal().records().iter().rfind(|record| record.is_write());
    let kind = (call.name(), matches!(call, Request::Promisc { on: true, .. }));
    let has_succeeded = step == language::Step::Returned(Ok(()));
    FxBuildHasher.hash_one((kind, has_succeeded, last_write.map(|it| it.origin)))
}
