//! What one job of a check works with: it runs cases, and keeps the best reproducer of each finding.

use std::collections::{BTreeMap, BTreeSet};

use mgm_hw_model::{Fault, Model};

use super::comparison::Comparison;
use super::counterexample::Standing;
use super::faults::faults_of;
use super::report::Explored;
use super::subject::{Hit, Mode, Trial};
use super::tester::{Ruling, Side, Tester};
use crate::driver::Effect;
use crate::scenario::{Scenario, Statement};

/// What a reproducer is kept for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    pub standing: Standing,
    pub rule: &'static str,
    /// Tells apart the ways to a new error that need no fault. It is 0 for all else.
    pub manner: u64,
}

/// Orders reproducers, the plainest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub is_excused: bool,
    has_pair: bool,
    faults: usize,
    has_audit: bool,
    calls: usize,
    /// Preemptions, and faults or cards other than the plainest.
    oddities: usize,
}

impl Cost {
    pub fn of(case: &Scenario, length: usize) -> Self {
        let is_odd = |effect| effect == Effect::Command(Fault::Lost);
        let mut cost = Self {
            is_excused: false,
            has_pair: false,
            faults: case.init_faults.len(),
            has_audit: false,
            calls: 0,
            oddities: faults_of(case).filter(|it| it.onward || is_odd(it.effect)).count()
                + usize::from(matches!(case.model, Model::Arbel | Model::Sinai)),
        };
        for statement in case.statements().take(length) {
            match statement {
                Statement::Audit => cost.has_audit = true,
                Statement::Fail(_) => cost.faults += 1,
                Statement::Together(pair) => {
                    cost.has_pair = true;
                    cost.oddities += pair.switches.len();
                }
                _ => cost.calls += 1,
            }
        }
        cost
    }

    pub fn ruling(&self, standing: Standing) -> Ruling {
        Ruling { standing, is_excused: self.is_excused }
    }

    /// Whether it has one caller and no fault.
    pub fn is_calm(&self) -> bool {
        !self.has_pair && self.faults == 0
    }
}

/// What a job is told when it starts.
#[derive(Clone, Debug, Default)]
pub struct Known {
    pub costs: BTreeMap<Topic, Cost>,
    /// Once the driver is known to break only these rules, any other that the baseline breaks is
    /// fixed without a comparison.
    pub broken_by_candidate: Option<BTreeSet<&'static str>>,
}

impl Known {
    pub fn is_gone(&self, rule: &str) -> bool {
        self.broken_by_candidate.as_ref().is_some_and(|broken| !broken.contains(rule))
    }
}

/// What a job found, and how much it looked at.
#[derive(Debug, Default)]
pub struct Found {
    pub best: BTreeMap<Topic, (Cost, Scenario)>,
    pub explored: Explored,
}

pub struct Probe<'a, 'd> {
    tester: &'a mut Tester<'d>,
    known: &'a Known,
    /// Whether each run that stops the driver may cost a whole process.
    stops_are_costly: bool,
    pub found: Found,
}

impl<'a, 'd> Probe<'a, 'd> {
    pub fn new(tester: &'a mut Tester<'d>, known: &'a Known, stops_are_costly: bool) -> Self {
        Self { tester, known, stops_are_costly, found: Found::default() }
    }

    /// Runs a case and keeps what it shows. There is no trial once the check is cut short.
    pub fn try_case(&mut self, case: &Scenario, mode: Mode) -> Option<Trial> {
        self.try_case_if(case, mode, |_| true)
    }

    /// As [`Probe::try_case`], but what a trial shows is kept only if it `counts`.
    pub fn try_case_if(
        &mut self,
        case: &Scenario,
        mode: Mode,
        counts: impl FnOnce(&Trial) -> bool,
    ) -> Option<Trial> {
        if self.found.explored.cut_short {
            return None;
        }
        let before = self.costly_runs();
        let trial = self.tester.subject().run(case, mode);
        if counts(&trial) {
            let mut comparison = Comparison::new(case, &trial);
            trial.hits.iter().for_each(|&hit| self.consider(case, &trial, &mut comparison, hit));
        }
        // Each further hang, or death of the process, would cost as much again.
        self.found.explored.cut_short = self.costly_runs() > before;
        Some(trial)
    }

    fn costly_runs(&self) -> u64 {
        let stops = |stops: u32| if self.stops_are_costly { stops } else { 0 };
        self.tester.total(|subject| u64::from(subject.hangs + stops(subject.stops)))
    }

    fn consider(&mut self, case: &Scenario, trial: &Trial, both: &mut Comparison<'_>, hit: Hit) {
        let cost = Cost::of(case, hit.length);
        let is_first = hit.is_error && trial.errors().all(|error| error.length >= hit.length);
        let topic = |standing| {
            let is_told_apart = standing == Standing::New && is_first && cost.is_calm();
            Topic { standing, rule: hit.rule, manner: if is_told_apart { hit.manner } else { 0 } }
        };
        let standings: &[_] = match (self.tester.side, self.tester.has_baseline()) {
            (Side::Baseline, _) => &[Standing::Fixed],
            (_, true) => &[Standing::New, Standing::Unchanged],
            (_, false) => &[Standing::New],
        };
        if !standings.iter().any(|&standing| self.would_improve(topic(standing), cost)) {
            return;
        }
        let ruling = match self.known.is_gone(hit.rule) {
            true => Some(Ruling { standing: Standing::Fixed, is_excused: false }),
            false => self.tester.rule_on(both, hit),
        };
        let Some(Ruling { standing, is_excused }) = ruling else { return };
        let (topic, cost) = (topic(standing), Cost { is_excused, ..cost });
        if self.would_improve(topic, cost) {
            let mut shorter = case.clone();
            shorter.statements.truncate(hit.length);
            self.found.best.insert(topic, (cost, shorter));
        }
    }

    fn would_improve(&self, topic: Topic, cost: Cost) -> bool {
        let own = self.found.best.get(&topic).map(|(cost, _)| cost);
        own.or(self.known.costs.get(&topic)).is_none_or(|best| cost < *best)
    }
}
