//! The drivers that one thread runs cases on: the driver under test, the baseline, and in a series
//! the driver after the next patch. One is searched at a time, and each of its failing cases is run
//! on another, to see whether that breaks the same rule.

use rustc_hash::FxHashMap;

use super::comparison::{Comparison, Other};
use super::execution::Violation;
use super::executor::{Executor, SizedDriver};
use super::work::{Obstacle, Side};
use crate::report::rules::conduct;
use crate::report::{Finding, Rule};

/// How a rule that one driver breaks in a case stands with the other driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    /// The other keeps the rule, or there is no other.
    Differs,
    /// The other keeps it here, but breaks it in a case of its own.
    Uncovered,
    /// The other breaks it too.
    Shared,
    /// The other has already gone at least as wrong, so what it does here says nothing.
    NotCompared,
}

pub struct Sides<'a> {
    candidate: Executor<'a>,
    baseline: Option<Executor<'a>>,
    /// In a series, the driver after the next patch.
    pub successor: Option<Executor<'a>>,
    pub side: Side,
    /// Whether each run that stops a driver may cost a whole process.
    pub stops_are_costly: bool,
    /// For each shortest case that has been looked into, whether the other passes it by luck.
    pub is_luck: FxHashMap<(Side, &'static str, String), bool>,
}

impl<'a> Sides<'a> {
    pub fn new(
        candidate: SizedDriver<'a>,
        baseline: Option<SizedDriver<'a>>,
        allowed: &[&'static Rule],
    ) -> Self {
        let executor = |driver| Executor::new(driver, allowed);
        let (side, stops_are_costly, is_luck) = Default::default();
        let (candidate, baseline) = (executor(candidate), baseline.map(executor));
        Self { candidate, baseline, successor: None, side, stops_are_costly, is_luck }
    }

    pub fn has_baseline(&self) -> bool {
        self.baseline.is_some()
    }

    /// The driver whose defects are being looked for.
    pub fn current(&mut self) -> &mut Executor<'a> {
        match (self.side, &mut self.baseline) {
            (Side::Baseline, Some(baseline)) => baseline,
            _ => &mut self.candidate,
        }
    }

    /// That driver and the other, if there are two.
    pub fn both(&mut self) -> Option<(&mut Executor<'a>, &mut Executor<'a>)> {
        Some(match self.side {
            Side::Candidate => (&mut self.candidate, self.baseline.as_mut()?),
            Side::Baseline => (self.baseline.as_mut()?, &mut self.candidate),
            Side::NextBaseline => (&mut self.candidate, self.successor.as_mut()?),
        })
    }

    /// Whether the present search also serves the next patch's check, as that of its baseline.
    pub fn serves_next_patch(&self) -> bool {
        self.side == Side::Candidate && self.successor.is_some()
    }

    /// Gives up the successor if it was stopped in a way that would end a check, and says whether
    /// it was. That is the next patch's fault, and must not cut this one's check short.
    pub fn drop_stopped_successor(&mut self) -> bool {
        let is_stopped = self.successor.as_ref().is_some_and(|it| self.final_stop(it).is_some());
        self.successor.take_if(|_| is_stopped).is_some()
    }

    /// How a violation by the current driver stands in this case. A consequence stands as its root.
    pub fn rule_on(&mut self, comparison: &mut Comparison<'_>, violation: Violation) -> Ruling {
        let violation = comparison.execution.root_of(violation);
        match self.both().map(|(_, other)| comparison.judge(other, violation)) {
            None | Some(Other::KeepsIt) => Ruling::Differs,
            Some(Other::BreaksItToo(_)) => Ruling::Shared,
            Some(Other::IsAlreadyWrong(_)) => Ruling::NotCompared,
        }
    }

    /// False once new ways to fail are too dear to look for.
    pub fn may_vary_calls(&self) -> bool {
        !self.stops_are_costly && self.obstacle().is_none()
    }

    /// Why the check cannot go on, if a run since [`Sides::forget_stops`] has shown a reason. Each
    /// further hang, or death of the process, would cost as much again.
    pub fn obstacle(&self) -> Option<Obstacle> {
        let sides = [Side::Candidate, Side::Baseline].into_iter();
        let mut executors = sides.zip([&self.candidate].into_iter().chain(&self.baseline));
        executors.find_map(|(side, it)| Some(Obstacle::Stopped(side, self.final_stop(it)?.clone())))
    }

    fn final_stop<'e>(&self, executor: &'e Executor<'_>) -> Option<&'e Finding> {
        let ends_check = [conduct::DRIVER_HANG.id(), conduct::UNMODELLED.id()];
        executor
            .stops
            .iter()
            .find(|stop| self.stops_are_costly || ends_check.contains(&stop.rule()))
    }

    pub fn forget_stops(&mut self) {
        let others = self.baseline.iter_mut().chain(&mut self.successor);
        others.chain([&mut self.candidate]).for_each(|it| it.stops.clear());
    }

    /// A count summed over the drivers.
    pub fn total(&self, count: impl Fn(&Executor<'_>) -> u64) -> u64 {
        self.baseline.iter().chain(&self.successor).chain([&self.candidate]).map(count).sum()
    }
}
