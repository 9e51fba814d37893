//! Running one case on one driver, and noting what the judge says and where.

use std::hash::{BuildHasher, Hash, Hasher};

use mgm_hw_model::layout::Opcode;
use mgm_hw_model::{Geometry, Gid, Model};
use rustc_hash::{FxBuildHasher, FxHasher};

use super::harm::Harm;
use super::steps::{self, Step};
use crate::driver::{Driver, Request};
use crate::host::Host;
use crate::report::rules::{conduct, scenario};
use crate::report::{Findings, Rule};
use crate::scenario::{self as language, Runner, Scenario, Statement};

/// Past this many, a case's hits are all consequences of those before.
const MAX_HITS: usize = 256;

/// A rule that a statement broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    pub rule: &'static str,
    pub is_error: bool,
    /// How many statements it takes: none for init, and one more than there are for cleanup.
    pub length: usize,
    /// A digest of the kind of call, its result and its last write. Two hits of one rule that
    /// differ in this may have different causes.
    pub manner: u64,
    /// Whether the group that suffered is one of InfiniBand's.
    pub harms_infiniband: bool,
}

/// What one driver made of one case.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    pub hits: Vec<Hit>,
    /// How many statements had run when the driver was stopped, or its init had failed.
    pub stopped_at: Option<usize>,
    /// How many had run when an error changed the table with no fault to blame. Whatever followed
    /// would only be its consequence.
    pub spoilt_at: Option<usize>,
    /// What each call that had a fault planned attempted, and the call in focus.
    pub steps: Vec<Step>,
    /// Where a `together` could have switched callers.
    pub choices: Vec<u32>,
    /// How many commands its first turn issued.
    pub commands_of_first_turn: usize,
    /// Whether it broke a rule that is turned off.
    pub has_allowed_error: bool,
    /// A digest of the state after each of the last two statements.
    pub ending: u64,
}

impl Trial {
    pub fn errors(&self) -> impl Iterator<Item = &Hit> {
        self.hits.iter().filter(|hit| hit.is_error)
    }

    pub fn first_error(&self) -> Option<Hit> {
        self.errors().next().copied()
    }

    pub fn has(&self, rule: &str, length: usize) -> bool {
        self.hits.iter().any(|hit| hit.rule == rule && hit.length == length)
    }

    pub fn strikes(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.attempt.struck.is_some())
    }
}

/// How to run a case.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    /// Also note the steps of the statement with this number, counting from 1, or of init for 0.
    pub focus: Option<usize>,
    /// Go on after the table is spoilt.
    pub persists: bool,
    /// At the end, attach groups until the driver refuses. That exposes a linked index that it
    /// takes for free.
    pub overfills: bool,
}

impl Mode {
    pub fn focused_on(length: usize) -> Self {
        Self { focus: Some(length), ..Self::default() }
    }
}

/// A driver, and the one entry size that it works with if it has one.
pub type SizedDriver<'a> = (&'a mut dyn Driver, Option<u32>);

/// A driver in its host.
pub struct Subject<'a> {
    pub runner: Runner<&'a mut dyn Driver>,
    entry_size: Option<u32>,
    /// Statements run so far, which measures work without a clock.
    pub statements: u64,
    /// Runs that hung, each of which may have cost half a second.
    pub hangs: u32,
    /// Runs in which the driver was stopped, in init and cleanup too.
    pub stops: u32,
}

impl<'a> Subject<'a> {
    pub fn new((driver, entry_size): SizedDriver<'a>, allowed: &[&'static Rule]) -> Self {
        let runner = Runner::new(Model::default(), driver, Findings::allowing(allowed));
        Self { runner, entry_size, statements: 0, hangs: 0, stops: 0 }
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

    pub fn run(&mut self, case: &Scenario, mode: Mode) -> Trial {
        let (mut trial, mut digest) = (Trial::default(), FxHasher::default());
        let mut is_faulted = !case.init_faults.is_empty();
        let allowed_errors = self.runner.host.findings_mut().allowed_errors();
        self.runner.host.note_attempts(mode.focus == Some(0));
        self.start(case);
        steps::note(&self.runner.host, 0, None, &mut trial.steps);
        self.collect(0, 0, &mut trial);

        let mut length = 0;
        for statement in case.statements() {
            if trial.stopped_at.is_some() || trial.spoilt_at.is_some() && !mode.persists {
                break;
            }
            length += 1;
            is_faulted |= matches!(statement, Statement::Fail(_));
            self.runner.host.note_attempts(mode.focus == Some(length));
            let step = self.runner.execute(length as u32, statement);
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
            if length + 1 >= case.statements.len() {
                hash_state(&mut self.runner.host, &mut digest);
            }
            let host = &self.runner.host;
            if !host.findings().is_empty() {
                let has_written = *statement == Statement::Audit
                    || host.journal().records().iter().any(|record| record.is_write());
                let seen = trial.hits.len();
                self.collect(length, manner(host, statement, step), &mut trial);
                let spoils = |hit: &Hit| hit.is_error && Harm::of(hit.rule) != Harm::Conduct;
                if has_written && !is_faulted && trial.hits[seen..].iter().any(spoils) {
                    trial.spoilt_at.get_or_insert(length);
                }
            }
            trial.stopped_at = self.runner.host.is_stopped().then_some(length);
        }
        self.runner.host.note_attempts(false);
        if mode.overfills {
            self.runner.host.overfill();
            self.collect(length, 0, &mut trial);
        }
        self.statements += length as u64 + 1;
        let stopped_at = trial.stopped_at;
        self.runner.finish();
        self.collect(length + 1, 0, &mut trial);
        self.stops += u32::from(self.runner.host.has_crashed());
        let has_allowed_error = self.runner.host.findings_mut().allowed_errors() > allowed_errors;
        Trial { stopped_at, has_allowed_error, ending: digest.finish(), ..trial }
    }

    /// Takes the host's findings, so that a repeat shows at its own statement.
    fn collect(&mut self, length: usize, manner: u64, trial: &mut Trial) {
        let host = &mut self.runner.host;
        trial.stopped_at = trial.stopped_at.or(host.is_stopped().then_some(length));
        if host.findings().is_empty() {
            return;
        }
        for finding in host.findings() {
            let rule = finding.rule();
            self.hangs += u32::from(rule == conduct::DRIVER_HANG.id());
            let is_new = || trial.hits.len() < MAX_HITS && !trial.has(rule, length);
            if rule != scenario::FAULT_NOT_REACHED.id() && is_new() {
                let harms_infiniband = finding.gid().is_some_and(Gid::is_multicast);
                let (is_error, manner) = (finding.is_error(), manner ^ u64::from(harms_infiniband));
                trial.hits.push(Hit { rule, is_error, length, manner, harms_infiniband });
            }
        }
        host.findings_mut().clear();
    }
}

fn manner(host: &Host<impl Driver>, statement: &Statement, step: language::Step) -> u64 {
    let Statement::Call(call) = statement else { return 0 };
    let last_write = host.journal().records().iter().rfind(|it| it.opcode == Opcode::WRITE_MGM);
    let kind = (call.name(), matches!(call, Request::Promisc { on: true, .. }));
    let has_succeeded = step == language::Step::Returned(Ok(()));
    FxBuildHasher.hash_one((kind, has_succeeded, last_write.map(|it| it.origin)))
}

fn hash_state(host: &mut Host<impl Driver>, digest: &mut FxHasher) {
    host.cards_digest().hash(digest);
}
