//! The main loop of a check: it runs each stage's jobs on the threads, and merges the failing cases
//! that they find.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::collector::{Collector, Cost, DefectKey, Known};
use super::conclude::conclude;
use super::counterexample::Counterexample;
use super::explored::Explored;
use super::pool::Pool;
use super::settings::Check;
use super::target::Target;
use super::work::{Complete, Obstacle, Side, Stage, Work};
use crate::scenario::HostScenario;

/// A whole search of one revision in a series, with the defects that the next patch has fixed.
pub struct SearchedBaseline {
    proof: Complete,
    best: BTreeMap<DefectKey, (Cost, HostScenario)>,
}

pub struct Explorer<'a, 'd> {
    pub settings: &'a Check,
    pub target: Target,
    /// Of the present side.
    pub explored: Explored,
    pub work: Work,
    pool: Pool<'d>,
    known: Arc<Known>,
    best: BTreeMap<DefectKey, (Cost, HostScenario)>,
    /// What the present stage has met.
    obstacle: Option<Obstacle>,
    is_cut_short: bool,
    has_lost_successor: bool,
    /// The part of the whole check that the present stages are, from 0 to 1.
    pub share: std::ops::Range<f64>,
    progress: &'a mut dyn FnMut(&str, f64),
}

impl<'a, 'd> Explorer<'a, 'd> {
    pub fn new(
        settings: &'a Check,
        target: Target,
        work: Work,
        pool: Pool<'d>,
        progress: &'a mut dyn FnMut(&str, f64),
    ) -> Self {
        let (explored, known, best, obstacle, is_cut_short) = Default::default();
        let share = 0.0..1.0;
        Self {
            settings,
            target,
            explored,
            work,
            pool,
            known,
            best,
            obstacle,
            is_cut_short,
            has_lost_successor: false,
            share,
            progress,
        }
    }

    /// Whether no more cases can run.
    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    pub fn is_on_candidate(&self) -> bool {
        self.pool.sides.side == Side::Candidate
    }

    /// Runs a stage, and strikes it off the work owed if its cases show that it was done.
    pub fn run_stage(&mut self, stage: Stage, run: impl FnOnce(&mut Self)) {
        if self.is_cut_short {
            return;
        }
        let (side, before) = (self.pool.sides.side, self.explored.counts);
        run(self);
        let after = self.explored.counts;
        let (cases, ended_early) =
            (after.cases - before.cases, after.ended_early - before.ended_early);
        // A baseline that fails everywhere has been run all the same, and each failure compared.
        if side == Side::Candidate && cases > 0 && ended_early == cases {
            self.meet(Obstacle::NoCaseEnds(stage));
        }
        self.work.end_stage(side, stage, self.obstacle.take());
    }

    /// Keeps the present stage from counting as done.
    pub fn meet(&mut self, obstacle: Obstacle) {
        self.obstacle.get_or_insert(obstacle);
    }

    /// Runs the jobs, and gives their results in order. There are fewer if one cut the check short.
    pub fn run<J: Send + Sync + 'static, R: Send + 'static>(
        &mut self,
        jobs: Vec<J>,
        work: impl Fn(&mut Collector<'_, '_>, &J) -> R + Send + Sync + 'static,
    ) -> Vec<R> {
        if self.is_cut_short {
            return Vec::new();
        }
        let known = Arc::clone(&self.known);
        let done = self.pool.map(jobs, move |sides, job| {
            let mut collector = Collector::new(sides, &known);
            let result = (work(&mut collector, job), collector.found);
            match result.1.obstacle {
                Some(_) => ControlFlow::Break(result),
                None => ControlFlow::Continue(result),
            }
        });
        let mut results = Vec::new();
        for (result, found) in done {
            results.push(result);
            self.explored.counts += found.explored;
            self.is_cut_short |= found.obstacle.is_some();
            self.has_lost_successor |= found.has_lost_successor;
            let side = self.pool.sides.side;
            let never_starts = found.never_starts_on.map(|it| Obstacle::NeverStarts(side, it));
            self.obstacle = found.obstacle.or(self.obstacle.take()).or(never_starts);
            if !found.lucky.is_subset(&self.known.lucky) {
                Arc::make_mut(&mut self.known).lucky.extend(found.lucky);
            }
            for (defect, (cost, case)) in found.best {
                if self.best.get(&defect).is_none_or(|(best, _)| cost < *best) {
                    Arc::make_mut(&mut self.known).costs.insert(defect, cost);
                    self.best.insert(defect, (cost, case));
                }
            }
        }
        results
    }

    /// Turns to one driver's defects, and gives what had been explored until now.
    pub fn turn_to(&mut self, side: Side, target: Target, explored: Explored) -> Explored {
        (self.pool.sides.side, self.target) = (side, target);
        std::mem::replace(&mut self.explored, explored)
    }

    /// Takes out what the search of the driver has found for the next patch's check. There is
    /// nothing unless that search was whole, and the next check must then make its own.
    pub fn hand_over(&mut self) -> Option<SearchedBaseline> {
        let (theirs, ours): (BTreeMap<_, _>, _) = std::mem::take(&mut self.best)
            .into_iter()
            .partition(|(defect, _)| defect.side == Side::NextBaseline);
        self.best = ours;
        let is_served = self.pool.sides.serves_next_patch() && !self.has_lost_successor;
        let proof = self.work.completion_of_candidate().filter(|_| is_served)?;
        let best =
            theirs.into_iter().map(|(it, case)| (DefectKey { side: Side::Baseline, ..it }, case));
        Some(SearchedBaseline { proof, best: best.collect() })
    }

    /// Stands in for a search of the baseline.
    pub fn take_over(&mut self, SearchedBaseline { proof, best }: SearchedBaseline) {
        self.work.credit_baseline(proof);
        self.best.extend(best);
    }

    /// `done` is a fraction of the present share.
    pub fn report_progress(&mut self, stage: &str, done: f64) {
        let std::ops::Range { start, end } = self.share;
        (self.progress)(stage, start + (end - start) * done.min(1.0));
    }

    /// Shrinks and explains each reproducer.
    pub fn conclude(mut self) -> (Vec<Counterexample>, Explored, Work) {
        (self.progress)("shrinking", 1.0);
        (conclude(&mut self.pool, self.best), self.explored, self.work)
    }
}
