//! Runs the cases of one job, and keeps the plainest failing case of each distinct defect.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use mgm_hw_model::{Fault, Model};
use rustc_hash::FxBuildHasher;

use super::comparison::Comparison;
use super::execution::{Execution, Mode, Violation};
use super::explored::Counts;
use super::faults::faults_of;
use super::sides::{Ruling, Sides};
use super::standing;
use super::work::{Obstacle, Side};
use crate::driver::{Effect, digest_of};
use crate::scenario::{HostScenario, Statement};

/// In a case of more calls, what came before the error is mostly chance.
const MAX_TELLING_CALLS: usize = 8;
/// A card that fails for good strikes every later command, and those tell no more.
const MAX_TELLING_FAULTS: usize = 2;

/// Tells distinct defects apart. One failing case is kept for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DefectKey {
    pub side: Side,
    pub ruling: Ruling,
    pub rule: &'static str,
    /// Tells apart the likely causes of a case's first error. It is 0 for all else.
    pub signature: u64,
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
    pub fn of(case: &HostScenario, position: usize) -> Self {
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
        for statement in case.statements().take(position) {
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
    /// Of the best reproducer of each defect.
    pub costs: BTreeMap<DefectKey, Cost>,
    /// The ways to fail that the other driver has been shown to escape only by luck.
    pub lucky: BTreeSet<u128>,
}

/// What a job found, and how much it looked at.
#[derive(Debug, Default)]
pub struct Found {
    pub best: BTreeMap<DefectKey, (Cost, HostScenario)>,
    pub lucky: BTreeSet<u128>,
    pub explored: Counts,
    /// What ends the whole check.
    pub obstacle: Option<Obstacle>,
    /// The `device` statement of a case on which the driver's init failed.
    pub never_starts_on: Option<String>,
    /// Whether some cases could not be compared with the next patch's driver.
    pub has_lost_successor: bool,
}

pub struct Collector<'a, 'd> {
    sides: &'a mut Sides<'d>,
    known: &'a Known,
    pub found: Found,
}

impl<'a, 'd> Collector<'a, 'd> {
    pub fn new(sides: &'a mut Sides<'d>, known: &'a Known) -> Self {
        Self { sides, known, found: Found::default() }
    }

    /// Runs a case and keeps what it shows. There is no execution once the check is cut short.
    pub fn try_case(&mut self, case: &HostScenario, mode: Mode<'_>) -> Option<Execution> {
        self.try_case_if(case, mode, |_| true)
    }

    /// As [`Collector::try_case`], but what an execution shows is kept only if it `counts`.
    pub fn try_case_if(
        &mut self,
        case: &HostScenario,
        mode: Mode<'_>,
        counts: impl FnOnce(&Execution) -> bool,
    ) -> Option<Execution> {
        if self.found.obstacle.is_some() {
            return None;
        }
        self.sides.forget_stops();
        let execution = self.sides.current().run(case, mode);
        if counts(&execution) {
            // A search has considered the violations of a sequence's start already.
            let start = mode.state_request.map_or(0, |request| request.position);
            let is_uncompared = self.consider_all(case, &execution, start);
            self.found.explored.uncompared += u64::from(is_uncompared);
            if self.sides.serves_next_patch() {
                self.sides.side = Side::NextBaseline;
                self.consider_all(case, &execution, start);
                self.sides.side = Side::Candidate;
                self.found.has_lost_successor |= self.sides.drop_stopped_successor();
            }
        }
        self.found.explored.cases += 1;
        self.found.explored.ended_early += u64::from(execution.has_ended_early(case));
        if execution.never_started() && self.found.never_starts_on.is_none() {
            self.found.never_starts_on = case.to_string().lines().next().map(str::to_owned);
        }
        self.found.obstacle = self.sides.obstacle();
        Some(execution)
    }

    /// Considers the violations in init and from `start` on. Says whether one could not be compared.
    fn consider_all(&mut self, case: &HostScenario, execution: &Execution, start: usize) -> bool {
        let mut comparison = Comparison::new(case, execution);
        let violations = execution.violations.iter();
        let violations = violations.filter(|it| it.position >= start || it.position == 0);
        let rulings = violations.filter_map(|&violation| self.consider(&mut comparison, violation));
        rulings.filter(|&ruling| ruling == Ruling::NotCompared).count() > 0
    }

    /// There is no ruling if none could give a better reproducer than those that are known.
    fn consider(
        &mut self,
        comparison: &mut Comparison<'_>,
        violation: Violation,
    ) -> Option<Ruling> {
        let (case, side) = (comparison.case, self.sides.side);
        let cost = Cost::of(case, violation.position);
        let signature = self.signature(comparison.execution, violation, cost);
        let defect = |ruling| DefectKey { side, ruling, rule: violation.rule, signature };
        let is_all_wanted = side == Side::Candidate && self.sides.has_baseline();
        // Once a defect is known to be one driver's alone, its longer cases have nothing to add.
        let may_differ = self.would_improve(defect(Ruling::Differs), cost);
        // A consequence stands as its root does, and that has been ruled on.
        let root = comparison.execution.root_of(violation);
        let may_differ = may_differ && (root == violation || self.is_known_to_differ(root.rule));
        let is_wanted = root == violation || self.would_improve(defect(Ruling::Shared), cost);
        if !(may_differ || is_all_wanted && is_wanted) {
            return None;
        }
        let ruling = match self.sides.rule_on(comparison, violation) {
            Ruling::Differs if !may_differ => return None,
            Ruling::Differs if self.is_luck(comparison, violation) => Ruling::Uncovered,
            ruling => ruling,
        };
        if (is_all_wanted || ruling == Ruling::Differs) && self.would_improve(defect(ruling), cost)
        {
            let mut shorter = case.clone();
            shorter.statements.truncate(violation.position);
            self.found.best.insert(defect(ruling), (cost, shorter));
        }
        Some(ruling)
    }

    /// Finding that out takes hundreds of runs. So one case stands for all that fail alike: by the
    /// same kind of call and the same last write, after the same undoing and the same faults.
    fn is_luck(
        &mut self,
        Comparison { case, execution, .. }: &Comparison<'_>,
        violation: Violation,
    ) -> bool {
        let Violation { rule, signature, undoing, .. } = execution.root_of(violation);
        let faults = execution.strikes().map(|it| (it.attempt.origin, it.attempt.struck, it.role));
        let faults: Vec<_> = faults.take(MAX_TELLING_FAULTS).collect();
        let way = digest_of(&(self.sides.side, rule, signature, undoing, faults, case.machine));
        let is_luck = self.known.lucky.contains(&way)
            || self.found.lucky.contains(&way)
            || standing::is_luck(self.sides, case, execution, violation);
        self.found.lucky.extend(is_luck.then_some(way));
        is_luck
    }

    /// A comparison needs each fault's defects apart, to tell which a patch has fixed.
    fn signature(&self, execution: &Execution, violation: Violation, cost: Cost) -> u64 {
        let is_first = violation.is_error
            && execution.errors().all(|error| error.position >= violation.position);
        let is_short = cost.calls <= MAX_TELLING_CALLS;
        match execution.strikes().next().map(|step| step.attempt) {
            _ if !is_first || cost.has_pair => 0,
            None if is_short => FxBuildHasher.hash_one((violation.signature, violation.undoing)),
            None => violation.signature,
            Some(struck) if is_short && self.sides.has_baseline() => {
                FxBuildHasher.hash_one((struck.origin, struck.struck))
            }
            Some(_) => 0,
        }
    }

    fn is_known_to_differ(&self, rule: &'static str) -> bool {
        let defect = |signature| DefectKey {
            side: self.sides.side,
            ruling: Ruling::Differs,
            rule,
            signature,
        };
        let defects = || defect(0)..=defect(u64::MAX);
        self.known.costs.range(defects()).next().is_some()
            || self.found.best.range(defects()).next().is_some()
    }

    fn would_improve(&self, defect: DefectKey, cost: Cost) -> bool {
        let own = self.found.best.get(&defect).map(|(cost, _)| cost);
        own.or(self.known.costs.get(&defect)).is_none_or(|best| cost < *best)
    }
}
