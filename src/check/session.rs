//! One check in progress: it runs the jobs that the stages make, and keeps the best of what they find.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use super::comparison::Comparison;
use super::counterexample::{Counterexample, Standing};
use super::explain::explain;
use super::pool::Pool;
use super::probe::{Cost, Known, Probe, Topic};
use super::report::Explored;
use super::settings::Check;
use super::shrink::{Goal, shrink};
use super::subject::Mode;
use super::target::Target;
use super::tester::Side;
use crate::scenario::Scenario;

/// The most reproducers that are shrunk for one rule, in search of its different causes.
const MAX_MANNERS: usize = 12;

pub struct Session<'a, 'd> {
    pub settings: &'a Check,
    pub target: Target,
    pub explored: Explored,
    pool: Pool<'d>,
    known: Arc<Known>,
    best: BTreeMap<Topic, (Cost, Scenario)>,
    side_started: Instant,
    progress: &'a mut dyn FnMut(&str, f64),
}

impl<'a, 'd> Session<'a, 'd> {
    pub fn new(
        settings: &'a Check,
        target: Target,
        pool: Pool<'d>,
        progress: &'a mut dyn FnMut(&str, f64),
    ) -> Self {
        let ((explored, known, best), side_started) = (Default::default(), Instant::now());
        Self { settings, target, explored, pool, known, best, side_started, progress }
    }

    /// Runs the jobs, and gives their results in order. There are fewer if one cut the check short.
    pub fn run<J: Send + Sync + 'static, R: Send + 'static>(
        &mut self,
        jobs: Vec<J>,
        work: impl Fn(&mut Probe<'_, '_>, &J) -> R + Send + Sync + 'static,
    ) -> Vec<R> {
        if self.explored.cut_short {
            return Vec::new();
        }
        let (known, stops_are_costly) = (Arc::clone(&self.known), self.settings.stops_are_costly);
        let done = self.pool.map(jobs, move |tester, job| {
            let mut probe = Probe::new(tester, &known, stops_are_costly);
            let result = (work(&mut probe, job), probe.found);
            match result.1.explored.cut_short {
                true => ControlFlow::Break(result),
                false => ControlFlow::Continue(result),
            }
        });
        let (mut results, mut claims) = (Vec::new(), Vec::new());
        for (result, found) in done {
            results.push(result);
            claims.extend(found.best);
            self.explored += found.explored;
        }
        claims.sort_by_key(|(_, (cost, _))| *cost);
        for (topic, (cost, case)) in claims {
            let is_better = self.best.get(&topic).is_none_or(|(best, _)| cost < *best);
            if is_better && !self.comes_of_old_defect(topic, cost, &case) {
                Arc::make_mut(&mut self.known).costs.insert(topic, cost);
                self.best.insert(topic, (cost, case));
            }
        }
        results
    }

    /// Two defects can cancel out, so that the baseline passes a case by luck and a driver with one
    /// of them repaired fails it. Cut down to the calls that matter, such a case fails on both.
    fn comes_of_old_defect(&mut self, topic: Topic, cost: Cost, case: &Scenario) -> bool {
        let tester = &mut self.pool.tester;
        let is_in_doubt =
            topic.standing == Standing::New && cost.is_calm() && tester.has_baseline();
        if !is_in_doubt || self.explored.cut_short {
            return false;
        }
        let case = shrink(tester, case.clone(), Goal::any(topic.rule));
        let trial = tester.subject().run(&case, Mode::default());
        let mut comparison = Comparison::new(&case, &trial);
        let hits = trial.hits.iter().filter(|hit| hit.rule == topic.rule);
        let mut rulings = hits.filter_map(|&hit| tester.rule_on(&mut comparison, hit));
        !rulings.any(|ruling| ruling.standing == Standing::New)
    }

    /// Turns to the baseline's defects, to see which of them the driver has fixed.
    pub fn turn_to_baseline(&mut self, target: Target) {
        let broken = self.best.keys().map(|topic| topic.rule).collect();
        // A new defect may keep the driver from ever getting as far as an old one.
        let got_everywhere = !self.explored.cut_short
            && self.best.keys().all(|topic| topic.standing != Standing::New);
        Arc::make_mut(&mut self.known).broken_by_candidate = got_everywhere.then_some(broken);
        (self.pool.tester.side, self.target) = (Side::Baseline, target);
        self.side_started = Instant::now();
    }

    /// How much of the whole check this side is, and how much is done before it.
    fn share(&self) -> (f64, f64) {
        match (self.pool.tester.has_baseline(), self.pool.tester.side) {
            (false, _) => (1.0, 0.0),
            (true, Side::Candidate) => (0.6, 0.0),
            (true, Side::Baseline) => (0.4, 0.6),
        }
    }

    /// The fraction of this side's time budget that is used, if there is one.
    pub fn time_used(&self) -> Option<f64> {
        let budget = self.settings.time?.mul_f64(self.share().0);
        Some(self.side_started.elapsed().div_duration_f64(budget))
    }

    /// `done` is the stage's own guess, which a time budget overrides.
    pub fn report_progress(&mut self, stage: &str, done: f64) {
        let (done, (share, before)) = (self.time_used().unwrap_or(done), self.share());
        (self.progress)(stage, before + share * done.min(1.0));
    }

    /// Shrinks and explains each reproducer.
    pub fn conclude(mut self) -> Vec<Counterexample> {
        (self.progress)("shrinking", 1.0);
        let mut kept: Vec<_> = self.best.into_iter().collect();
        kept.sort_by_key(|(topic, (cost, _))| (topic.standing, topic.rule, *cost));
        let of_one_rule =
            kept.chunk_by(|(a, _), (b, _)| (a.standing, a.rule) == (b.standing, b.rule));
        let jobs = of_one_rule.flat_map(|kept| {
            // A case with faults adds nothing to one that breaks the rule without them.
            let is_calm = kept[0].1.0.is_calm();
            kept.iter().filter(move |it| it.1.0.is_calm() == is_calm).take(MAX_MANNERS).cloned()
        });
        let (known, may_vary_calls) = (self.known, !self.settings.stops_are_costly);
        self.pool.map(jobs.collect(), move |tester, (topic, (cost, case))| {
            let Topic { standing, rule, .. } = *topic;
            tester.side =
                if standing == Standing::Fixed { Side::Baseline } else { Side::Candidate };
            let needs_comparison = !(standing == Standing::Fixed && known.is_gone(rule));
            let ruling = needs_comparison.then_some(cost.ruling(standing));
            let case = shrink(tester, case.clone(), Goal { rule, ruling, may_vary_calls });
            ControlFlow::Continue(explain(tester.subject(), case, rule, cost.ruling(standing)))
        })
    }
}
