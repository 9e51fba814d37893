//! What one job of a check works with: it runs cases, and keeps the best reproducer of each finding.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use mgm_hw_model::{Fault, Model};
use rustc_hash::FxBuildHasher;

use super::comparison::Comparison;
use super::explored::Counts;
use super::faults::faults_of;
use super::standing;
use super::tester::{Ruling, Tester};
use super::trial::{Hit, Mode, Trial};
use super::work::{Obstacle, Side};
use crate::driver::{Effect, digest_of};
use crate::scenario::{Scenario, Statement};

/// In a case of more calls, what came before the error is mostly chance.
const MAX_TELLING_CALLS: usize = 8;
/// A card that fails for good strikes every later command, and those tell no more.
const MAX_TELLING_FAULTS: usize = 2;

/// What a reproducer is kept for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    pub side: Side,
    pub ruling: Ruling,
    pub rule: &'static str,
    /// Tells apart the likely causes of a case's first error. It is 0 for all else.
    pub manner: u64,
}

/// Orders reproducers, the plainest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    has_pair: bool,
    faults: usize,
    has_audit: bool,
    calls: usize,
    /// Preemptions, and faults, cards or machines other than the plainest.
    oddities: usize,
}

impl Cost {
    pub fn of(case: &Scenario, length: usize) -> Self {
        let is_odd = |effect| effect == Effect::Command(Fault::Lost);
        let mut cost = Self {
            has_pair: false,
            faults: case.init_faults.len(),
            has_audit: false,
            calls: 0,
            oddities: faults_of(case).filter(|it| it.onward || is_odd(it.effect)).count()
                + usize::from(matches!(case.model, Model::Arbel | Model::Sinai))
                + case.machine.differences().count(),
        };
        for statement in case.statements().take(length) {
            match statement {
                Statement::Audit => cost.has_audit = true,
                Statement::Fail(_) => cost.faults += 1,
                Statement::Together(pair) => {
                    cost.has_pair = true;
                    cost.oddities += pair.switches.len();
                }
                Statement::Card(_) => {}
                _ => cost.calls += 1,
            }
        }
        cost
    }

    /// Whether it has one caller and no fault.
    pub fn is_calm(&self) -> bool {
        !self.has_pair && self.faults == 0
    }
}

/// What a job is told when it starts.
#[derive(Clone, Debug, Default)]
pub struct Known {
    /// Of the best reproducer of each topic.
    pub costs: BTreeMap<Topic, Cost>,
    /// The ways to fail that the other driver has been shown to escape only by luck.
    pub lucky: BTreeSet<u128>,
}

/// What a job found, and how much it looked at.
#[derive(Debug, Default)]
pub struct Found {
    pub best: BTreeMap<Topic, (Cost, Scenario)>,
    pub lucky: BTreeSet<u128>,
    pub explored: Counts,
    /// What ends the whole check.
    pub obstacle: Option<Obstacle>,
    /// The `device` statement of a case on which the driver's init failed.
    pub never_starts_on: Option<String>,
}

pub struct Probe<'a, 'd> {
    tester: &'a mut Tester<'d>,
    known: &'a Known,
    pub found: Found,
}

impl<'a, 'd> Probe<'a, 'd> {
    pub fn new(tester: &'a mut Tester<'d>, known: &'a Known) -> Self {
        Self { tester, known, found: Found::default() }
    }

    /// Runs a case and keeps what it shows. There is no trial once the check is cut short.
    pub fn try_case(&mut self, case: &Scenario, mode: Mode<'_>) -> Option<Trial> {
        self.try_case_if(case, mode, |_| true)
    }

    /// As [`Probe::try_case`], but what a trial shows is kept only if it `counts`.
    pub fn try_case_if(
        &mut self,
        case: &Scenario,
        mode: Mode<'_>,
        counts: impl FnOnce(&Trial) -> bool,
    ) -> Option<Trial> {
        if self.found.obstacle.is_some() {
            return None;
        }
        self.tester.forget_stops();
        let trial = self.tester.subject().run(case, mode);
        if counts(&trial) {
            let mut comparison = Comparison::new(case, &trial);
            // A search has considered the hits of a sequence's start already.
            let start = mode.looks_at_state.map_or(0, |look| look.length);
            let hits = trial.hits.iter().filter(|hit| hit.length >= start || hit.length == 0);
            let rulings = hits.filter_map(|&hit| self.consider(&mut comparison, hit));
            let is_uncompared = rulings.filter(|&ruling| ruling == Ruling::NotCompared).count() > 0;
            self.found.explored.uncompared += u64::from(is_uncompared);
        }
        self.found.explored.cases += 1;
        self.found.explored.ended_early += u64::from(trial.has_ended_early(case));
        if trial.never_started() && self.found.never_starts_on.is_none() {
            self.found.never_starts_on = case.to_string().lines().next().map(str::to_owned);
        }
        self.found.obstacle = self.tester.obstacle();
        Some(trial)
    }

    /// There is no ruling if none could give a better reproducer than those that are known.
    fn consider(&mut self, comparison: &mut Comparison<'_>, hit: Hit) -> Option<Ruling> {
        let (case, side) = (comparison.case, self.tester.side);
        let cost = Cost::of(case, hit.length);
        let manner = self.manner(comparison.trial, hit, cost);
        let topic = |ruling| Topic { side, ruling, rule: hit.rule, manner };
        let is_all_wanted = side == Side::Candidate && self.tester.has_baseline();
        // Once a defect is known to be one driver's alone, its longer cases have nothing to add.
        let may_differ = self.would_improve(topic(Ruling::Differs), cost);
        // A consequence stands as its root does, and that has been ruled on.
        let root = comparison.trial.root_of(hit);
        let may_differ = may_differ && (root == hit || self.is_known_to_differ(root.rule));
        let is_wanted = root == hit || self.would_improve(topic(Ruling::Shared), cost);
        if !(may_differ || is_all_wanted && is_wanted) {
            return None;
        }
        let ruling = match self.tester.rule_on(comparison, hit) {
            Ruling::Differs if !may_differ => return None,
            Ruling::Differs if self.is_luck(comparison, hit) => Ruling::Uncovered,
            ruling => ruling,
        };
        if (is_all_wanted || ruling == Ruling::Differs) && self.would_improve(topic(ruling), cost) {
            let mut shorter = case.clone();
            shorter.statements.truncate(hit.length);
            self.found.best.insert(topic(ruling), (cost, shorter));
        }
        Some(ruling)
    }

    /// Finding that out takes hundreds of runs. So one case stands for all that fail alike: by the
    /// same kind of call and the same last write, after the same undoing and the same faults.
    fn is_luck(&mut self, Comparison { case, trial, .. }: &Comparison<'_>, hit: Hit) -> bool {
        let Hit { rule, manner, undoing, .. } = trial.root_of(hit);
        let faults = trial.strikes().map(|it| (it.attempt.origin, it.attempt.struck, it.role));
        let faults: Vec<_> = faults.take(MAX_TELLING_FAULTS).collect();
        let way = digest_of(&(self.tester.side, rule, manner, undoing, faults, case.machine));
        let is_luck = self.known.lucky.contains(&way)
            || self.found.lucky.contains(&way)
            || standing::is_luck(self.tester, case, trial, hit);
        self.found.lucky.extend(is_luck.then_some(way));
        is_luck
    }

    /// A comparison needs each fault's defects apart, to tell which a patch has fixed.
    fn manner(&self, trial: &Trial, hit: Hit, cost: Cost) -> u64 {
        let is_first = hit.is_error && trial.errors().all(|error| error.length >= hit.length);
        let is_short = cost.calls <= MAX_TELLING_CALLS;
        match trial.strikes().next().map(|step| step.attempt) {
            _ if !is_first || cost.has_pair => 0,
            None if is_short => FxBuildHasher.hash_one((hit.manner, hit.undoing)),
            None => hit.manner,
            Some(struck) if is_short && self.tester.has_baseline() => {
                FxBuildHasher.hash_one((struck.origin, struck.struck))
            }
            Some(_) => 0,
        }
    }

    fn is_known_to_differ(&self, rule: &'static str) -> bool {
        let topic =
            |manner| Topic { side: self.tester.side, ruling: Ruling::Differs, rule, manner };
        let topics = || topic(0)..=topic(u64::MAX);
        self.known.costs.range(topics()).next().is_some()
            || self.found.best.range(topics()).next().is_some()
    }

    fn would_improve(&self, topic: Topic, cost: Cost) -> bool {
        let own = self.found.best.get(&topic).map(|(cost, _)| cost);
        own.or(self.known.costs.get(&topic)).is_none_or(|best| cost < *best)
    }
}
