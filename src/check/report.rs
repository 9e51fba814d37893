//! What a check found, and how much it looked at.

use std::fmt;

use super::counterexample::{Counterexample, Standing};
use super::schedules::MAX_PREEMPTIONS;
use super::target::Target;
use crate::text::Counted;

/// How much a check looked at.
#[derive(Clone, Copy, Debug, Default)]
pub struct Explored {
    /// Every sequence of this many calls was tried.
    pub depth: u32,
    pub sequences: u64,
    pub states: u64,
    pub faults: u64,
    pub directed: u64,
    pub random: u64,
    /// Pairs of calls that ran together, and their schedules.
    pub pairs: u64,
    pub schedules: u64,
    /// Whether a hang or a death of the process ended the check early.
    pub cut_short: bool,
}

/// Adds a job's counts.
impl std::ops::AddAssign for Explored {
    fn add_assign(&mut self, job: Self) {
        self.sequences += job.sequences;
        self.faults += job.faults;
        self.directed += job.directed;
        self.random += job.random;
        self.pairs += job.pairs;
        self.schedules += job.schedules;
        self.cut_short |= job.cut_short;
    }
}

impl fmt::Display for Explored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (calls, states) = (Counted(self.depth, "call"), Counted(self.states, "state"));
        let sequences = Counted(self.sequences, "sequence");
        write!(f, "every sequence of up to {calls} on tiny tables ({sequences}, {states}")?;
        if self.faults > 0 {
            write!(f, ", {}", Counted(self.faults, "fault"))?;
        }
        write!(f, "), {}", Counted(self.directed, "directed case"))?;
        write!(f, " and {}", Counted(self.random, "random run"))?;
        f.write_str(if self.cut_short { "; a hang or a crash cut it short" } else { "" })
    }
}

/// The result of a [`super::Check`]. It prints as a report for people.
#[derive(Clone, Debug)]
pub struct CheckReport {
    pub(super) counterexamples: Vec<Counterexample>,
    pub(crate) explored: Explored,
    pub(crate) has_baseline: bool,
    pub(crate) target: Target,
}

/// The counterexamples that need the same fault, or the same calls.
pub struct Cause<'a> {
    /// The shortest.
    pub first: &'a Counterexample,
    pub consequences: Vec<&'a Counterexample>,
}

impl CheckReport {
    /// Keeps one counterexample for each rule and standing, with the others of that rule under it.
    pub(super) fn new(
        mut all: Vec<Counterexample>,
        explored: Explored,
        has_baseline: bool,
        target: Target,
    ) -> Self {
        all.sort_by_key(|it| (it.standing, it.scenario.statements.len()));
        let mut counterexamples: Vec<Counterexample> = Vec::new();
        for found in all {
            let topic = |it: &Counterexample| (it.standing, it.finding.rule());
            let calls = |it: &Counterexample| it.signature();
            match counterexamples.iter_mut().find(|it| topic(it) == topic(&found)) {
                None => counterexamples.push(found),
                Some(first)
                    if first
                        .others
                        .iter()
                        .chain([&*first])
                        .any(|it| calls(it) == calls(&found)) => {}
                Some(first) => first.others.push(found),
            }
        }
        // One move can break many rules. A rule that has a cause of its own is shown by that.
        for first in counterexamples.iter_mut().filter(|it| it.follows_move) {
            if let Some(own) = first.others.iter().position(|it| it.circumstances.is_none()) {
                let mut others = std::mem::take(&mut first.others);
                std::mem::swap(first, &mut others[own]);
                first.others = others;
            }
        }
        Self { counterexamples, explored, has_baseline, target }
    }

    /// Whether nothing new was found at error level.
    pub fn passed(&self) -> bool {
        !self.counterexamples.iter().any(|it| it.finding.is_error())
    }

    /// One for each rule and standing: the new ones first, and the shortest first among them.
    pub fn counterexamples(&self) -> &[Counterexample] {
        &self.counterexamples
    }

    /// What is new, grouped by cause. Errors come first, and the shortest first among them.
    pub(crate) fn causes(&self) -> Vec<Cause<'_>> {
        let new = self.counterexamples.iter().filter(|it| it.standing == Standing::New);
        let mut new: Vec<_> = new.flat_map(|it| [it].into_iter().chain(&it.others)).collect();
        new.sort_by_key(|it| (!it.finding.is_error(), it.scenario.statements.len()));
        let mut causes: Vec<Cause<'_>> = Vec::new();
        for found in new {
            let has_same_cause = |Cause { first, .. }: &&mut Cause<'_>| {
                first.circumstances == found.circumstances
                    && (found.circumstances.is_some()
                        || first.signature().2 == found.signature().2
                        || first.finding.message() == found.finding.message())
            };
            match causes.iter_mut().find(has_same_cause) {
                Some(cause) => cause.consequences.push(found),
                None => causes.push(Cause { first: found, consequences: Vec::new() }),
            }
        }
        causes
    }

    /// What was run with two callers, or why nothing was.
    pub(crate) fn two_callers(&self) -> String {
        let Explored { pairs, schedules, .. } = self.explored;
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
        write!(f, "{} after {}", if self.passed() { "passed" } else { "failed" }, self.explored)?;
        self.declared_limits().map_or(Ok(()), |limits| write!(f, ", within its limits of {limits}"))
    }
}
