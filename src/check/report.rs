//! What a check found, and how much it looked at.

use std::fmt;

use mgm_hw_model::Geometry;

use crate::driver::Limits;
use crate::report::Finding;
use crate::scenario::Scenario;
use crate::text::{Counted, Printable};

/// How a finding compares with the baseline's. Without a baseline, every finding is new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Standing {
    /// In some case, the driver breaks the rule and the baseline does not.
    New,
    /// In some case, the baseline breaks it and the driver does not.
    Fixed,
    /// In some case, both break it.
    Unchanged,
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::New => "new",
            Self::Fixed => "fixed",
            Self::Unchanged => "unchanged",
        })
    }
}

/// A broken rule, with a shortest scenario that shows it.
#[derive(Clone, Debug)]
pub struct Counterexample {
    pub(super) finding: Finding,
    pub(super) standing: Standing,
    pub(super) scenario: Scenario,
    pub(super) text: String,
    /// The scenario line by line with its commands, and the table before and after.
    pub(super) story: String,
}

impl Counterexample {
    /// The finding. Unless it is new, it is only a note.
    pub fn finding(&self) -> &Finding {
        &self.finding
    }

    /// How it compares with the baseline.
    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// The reproducer.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// The reproducer as a file, with each call's result and commands in a comment.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Equal for two findings of one rule by the same statements, on whichever table. It sorts by
    /// rule, and then the shortest first.
    #[doc(hidden)]
    pub fn signature(&self) -> (&'static str, usize, Vec<String>) {
        let text = self.scenario.to_string();
        let lines: Vec<String> = text.lines().skip(1).map(str::to_owned).collect();
        (self.finding.rule(), lines.len(), lines)
    }

    pub(crate) fn story(&self) -> &str {
        &self.story
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", Printable(&self.finding.to_string()), self.story)
    }
}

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
    pub statements: u64,
    /// Whether a hang or a death of the process ended the check early.
    pub cut_short: bool,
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
    pub(super) limits: Limits,
    /// Linux's table, with the entry size that was checked.
    pub(crate) table: Geometry,
}

impl CheckReport {
    /// Whether nothing new was found at error level.
    pub fn passed(&self) -> bool {
        !self.counterexamples.iter().any(|it| it.finding.is_error())
    }

    /// One for each rule and standing: the new ones first, and the shortest first among them.
    pub fn counterexamples(&self) -> &[Counterexample] {
        &self.counterexamples
    }

    /// In words, the limits below the table's that the driver was judged within.
    pub(crate) fn declared_limits(&self) -> Option<String> {
        let (qps, overflow) =
            (self.limits.qps_per_group(self.table), self.limits.overflow_entries(self.table));
        let qps = (qps < self.table.slots()).then(|| format!("{} a group", Counted(qps, "QP")));
        let is_limited = overflow < self.table.overflow_entries() as usize;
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
