//! One check in progress: it runs the cases that the stages make, and keeps the best of them.

use std::collections::BTreeMap;
use std::time::Instant;

use super::bench::{Bench, Trials, is_fault};
use super::shrink::{Goal, shrink};
use super::{Check, CheckReport, Explored, Standing, explain};
use crate::driver::Limits;
use crate::scenario::{Scenario, Statement};

/// Orders reproducers: one that the other driver passes, then one that spells its calls out, then
/// the shorter, then the one with fewer faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    other_side_fails: bool,
    has_audit: bool,
    calls: usize,
    faults: usize,
}

pub struct Session<'a, 'd> {
    pub settings: &'a Check,
    pub explored: Explored,
    bench: Bench<'d>,
    best: BTreeMap<(Standing, &'static str), (Cost, Scenario)>,
    started: Instant,
    progress: &'a mut dyn FnMut(&str, f64),
}

impl<'a, 'd> Session<'a, 'd> {
    pub fn new(
        settings: &'a Check,
        bench: Bench<'d>,
        progress: &'a mut dyn FnMut(&str, f64),
    ) -> Self {
        let (explored, best) = Default::default();
        Self { settings, explored, bench, best, started: Instant::now(), progress }
    }

    /// Runs a case, and keeps it for each rule of which it is the best reproducer so far.
    pub fn try_case(&mut self, case: &Scenario) -> Trials {
        let trials = self.bench.run(case);
        for (hit, standing) in trials.claims() {
            let needed = || case.statements().take(hit.length);
            let cost = Cost {
                other_side_fails: trials.other_side_fails(hit, standing),
                has_audit: needed().any(|statement| *statement == Statement::Audit),
                calls: needed().filter(|statement| matches!(statement, Statement::Call(_))).count(),
                faults: needed().filter(|statement| is_fault(statement)).count(),
            };
            let key = (standing, hit.rule);
            if self.best.get(&key).is_none_or(|(best, _)| cost < *best)
                && self.bench.confirms(case, &trials, hit, standing)
            {
                let shorter = Scenario::new(case.geometry, case.pins.clone(), needed().cloned());
                self.best.insert(key, (cost, shorter));
            }
        }
        // Each further hang, or death of the process, would cost as much again.
        self.explored.cut_short |= self.bench.hangs() > 0
            || !self.settings.shrinks && trials.candidate.stopped_at.is_some();
        trials
    }

    pub fn has_baseline(&self) -> bool {
        self.bench.baseline.is_some()
    }

    /// The fraction of the time budget that is used, if there is one.
    pub fn time_used(&self) -> Option<f64> {
        self.settings.time.map(|time| self.started.elapsed().div_duration_f64(time))
    }

    /// `done` is the stage's own guess, which a time budget overrides.
    pub fn report_progress(&mut self, stage: &str, done: f64) {
        let done = self.time_used().unwrap_or(done);
        (self.progress)(stage, done.min(1.0));
    }

    pub fn conclude(mut self, limits: Limits) -> CheckReport {
        self.explored.statements = self.bench.candidate.statements;
        let mut counterexamples = Vec::new();
        for ((standing, rule), (cost, case)) in std::mem::take(&mut self.best) {
            self.report_progress("shrinking", 1.0);
            let (other_side_may_fail, may_vary_calls) =
                (cost.other_side_fails, self.settings.shrinks);
            let goal = Goal { rule, standing, other_side_may_fail, may_vary_calls };
            let case = shrink(&mut self.bench, case, goal);
            counterexamples.push(explain::explain(
                self.bench.showing(standing),
                case,
                rule,
                standing,
            ));
        }
        counterexamples.sort_by_key(|it| (it.standing(), it.scenario.statements.len()));
        let (has_baseline, table) = (self.has_baseline(), self.settings.table(8192));
        CheckReport { counterexamples, explored: self.explored, has_baseline, limits, table }
    }
}
