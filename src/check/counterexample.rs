//! A broken rule, and a scenario that shows it.

use std::fmt;

use super::faults::faults_of;
use super::schedules::has_pair;
use super::sides::Ruling;
use crate::report::Finding;
use crate::scenario::{HostScenario, Statement};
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
    /// Why it has that standing.
    pub(super) ruling: Ruling,
    /// Whether the finding was an error before a baseline made it a note.
    pub(super) is_error: bool,
    /// For one that is unchanged, the [`Counterexample::cause`] of the baseline's like failure.
    pub(super) baseline_cause: Option<String>,
    /// The faults, the undoing, the second caller or the machine that it needs, in words.
    pub(super) circumstances: Option<String>,
    /// The calls before the last that undo an earlier one, in words.
    pub(super) undoings: Vec<String>,
    /// Scenarios that break the same rule in other ways.
    pub(super) others: Vec<Self>,
    pub(super) scenario: HostScenario,
    pub(super) text: String,
    /// The scenario line by line with its commands, and the table before and after.
    pub(super) story: String,
    /// For one that is fixed, its calls and what each driver makes of them, for a commit message.
    pub(crate) before_and_after: Option<String>,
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
    pub fn scenario(&self) -> &HostScenario {
        &self.scenario
    }

    /// The reproducer as a file, with each call's result and commands in a comment.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its statements, with an audit counted as the calls that it hides.
    pub(super) fn length(&self) -> usize {
        let audit = 2 * self.scenario.geometry.entries() as usize;
        self.scenario.statements().map(|it| if *it == Statement::Audit { audit } else { 1 }).sum()
    }

    /// Equal for two findings of one rule by the same statements, on whichever table. It sorts by
    /// rule, and then the shortest first.
    #[doc(hidden)]
    pub fn signature(&self) -> (&'static str, usize, Vec<String>) {
        let text = self.scenario.to_string();
        let lines: Vec<String> = text.lines().skip(1).map(str::to_owned).collect();
        (self.finding.rule(), lines.len(), lines)
    }

    pub(crate) fn others(&self) -> &[Self] {
        &self.others
    }

    pub(crate) fn circumstances(&self) -> Option<&str> {
        self.circumstances.as_deref()
    }

    /// Equal for two counterexamples of one driver that are taken to have the same cause.
    pub(super) fn cause(&self) -> String {
        let by_rule = || format!("{} at {:?}", self.finding.rule(), self.finding.origin);
        self.circumstances.clone().unwrap_or_else(by_rule)
    }

    /// Whether it has one caller and no fault.
    pub(super) fn is_calm(&self) -> bool {
        faults_of(&self.scenario).next().is_none() && !has_pair(&self.scenario)
    }

    /// What it needs, or else its last call.
    pub(crate) fn case_in_words(&self) -> String {
        self.circumstances.clone().unwrap_or_else(|| {
            let calls: Vec<_> = self.scenario.statements().map(|it| format!("`{it}`")).collect();
            match &calls[..] {
                [] => "in init or cleanup".to_owned(),
                [last] => format!("in {last}"),
                [earlier @ .., last] => {
                    format!("in {last} after {}", Counted(earlier.len(), "call"))
                }
            }
        })
    }

    pub(crate) fn story(&self) -> &str {
        &self.story
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", Printable(&self.finding.to_string()))?;
        self.circumstances.iter().try_for_each(|when| writeln!(f, "  {when}"))?;
        f.write_str(&self.story)
    }
}
