//! What a check found, what it looked at, and its verdict.

use std::fmt;

use super::causes::{Cause, causes};
use super::counterexample::Counterexample;
use super::explored::{Counts, Explored};
use super::schedules::MAX_PREEMPTIONS;
use super::target::Target;
use super::work::{Complete, Work};
use crate::text::Counted;

/// How a check came out. A pass cannot be made without proof that its work was done.
/// The best comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Passed(Complete),
    /// It found no new error, but some work was not done.
    Incomplete,
    /// It found one, whether or not it did all its work.
    Failed,
}

/// The result of a [`super::Check`]. It prints as a report for people.
#[derive(Clone, Debug)]
pub struct CheckReport {
    pub(super) counterexamples: Vec<Counterexample>,
    pub(crate) explored: Explored,
    pub(crate) work: Work,
    pub(crate) has_baseline: bool,
    pub(crate) has_faults: bool,
    pub(crate) target: Target,
}

/// Keeps one counterexample for each rule and standing, with the others of that rule under it.
pub(super) fn by_rule(mut all: Vec<Counterexample>) -> Vec<Counterexample> {
    all.sort_by_key(|it| (it.standing, it.length()));
    let mut kept: Vec<Counterexample> = Vec::new();
    for found in all {
        let defect = |it: &Counterexample| (it.standing, it.finding.rule());
        let is_same =
            |it: &Counterexample| (it.ruling, it.signature()) == (found.ruling, found.signature());
        match kept.iter_mut().find(|it| defect(it) == defect(&found)) {
            None => kept.push(found),
            Some(first) if first.others.iter().chain([&*first]).any(is_same) => {}
            Some(first) => first.others.push(found),
        }
    }
    kept
}

impl CheckReport {
    /// Whether all the work was done, and nothing new was found at error level.
    pub fn passed(&self) -> bool {
        matches!(self.outcome(), Outcome::Passed(_))
    }

    pub(crate) fn outcome(&self) -> Outcome {
        match self.all().any(|it| it.finding.is_error()) {
            true => Outcome::Failed,
            false => self.work.completion().map_or(Outcome::Incomplete, Outcome::Passed),
        }
    }

    /// One for each rule and standing: the new ones first, and the shortest first among them.
    pub fn counterexamples(&self) -> &[Counterexample] {
        &self.counterexamples
    }

    fn all(&self) -> impl Iterator<Item = &Counterexample> {
        self.counterexamples.iter().flat_map(|it| [it].into_iter().chain(&it.others))
    }

    pub(crate) fn causes(&self) -> Vec<Cause<'_>> {
        causes(self.all())
    }

    /// What was run with two callers, or why nothing was.
    pub(crate) fn two_callers(&self) -> String {
        let Counts { pairs, schedules, .. } = self.explored.counts;
        match (self.target.has_two_callers, pairs) {
            (false, _) => "one at a time; only a driver in the kernel's style is run by two".into(),
            (true, 0) => "one at a time; no pair of calls was right enough to be run by two".into(),
            (true, _) => format!(
                "two at once in {}, with up to {MAX_PREEMPTIONS} preemptions ({})",
                Counted(pairs, "pair"),
                Counted(schedules, "schedule"),
            ),
        }
    }

    /// In words, the limits below the table's that the driver was judged within.
    pub(crate) fn declared_limits(&self) -> Option<String> {
        let Target { limits, linux_table: table, .. } = self.target;
        let (qps, overflow) = (limits.qps_per_group(table), limits.overflow_entries(table));
        let qps = (qps < table.slots()).then(|| format!("{} a group", Counted(qps, "QP")));
        let is_limited = overflow < table.overflow_entries() as usize;
        let overflow = is_limited.then(|| Counted(overflow, "AMGM entry").to_string());
        qps.into_iter().chain(overflow).reduce(|first, second| format!("{first} and {second}"))
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for counterexample in &self.counterexamples {
            if self.has_baseline {
                write!(f, "{}: ", counterexample.standing)?;
            }
            writeln!(f, "{counterexample}\n")?;
        }
        let verdict = match self.outcome() {
            Outcome::Passed(_) => "passed",
            Outcome::Failed => "failed",
            Outcome::Incomplete => "incomplete",
        };
        write!(f, "{verdict} after {}", self.explored)?;
        self.declared_limits()
            .iter()
            .try_for_each(|it| write!(f, ", within its limits of {it}"))?;
        self.work.missing().iter().try_for_each(|line| write!(f, "\nmissing {line}"))
    }
}
