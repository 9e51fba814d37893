//! A broken rule, and a scenario that shows it.

use std::fmt;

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
    /// Whether it is unchanged only in that the baseline is already wrong there, in another way.
    pub(super) is_excused: bool,
    /// The faults, the second caller or the card that it needs, in words.
    pub(super) circumstances: Option<String>,
    /// Whether it needs an Ethernet entry to have changed its index.
    pub(super) follows_move: bool,
    /// Scenarios that break the same rule in other ways.
    pub(super) others: Vec<Self>,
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

    pub(crate) fn others(&self) -> &[Self] {
        &self.others
    }

    pub(crate) fn circumstances(&self) -> Option<&str> {
        self.circumstances.as_deref()
    }

    /// Which case of the rule this is, for a rule that stands differently in others.
    pub(crate) fn case_in_words(&self) -> String {
        let calls = || {
            let calls: Vec<_> = self.scenario.statements().map(|it| format!("`{it}`")).collect();
            match &calls[..] {
                [] => "in init or cleanup".to_owned(),
                [last] => format!("in {last}"),
                [earlier @ .., last] => {
                    format!("in {last} after {}", Counted(earlier.len(), "call"))
                }
            }
        };
        let excuse =
            if self.is_excused { ", where the baseline is wrong in another way" } else { "" };
        format!("{}{excuse}", self.circumstances.clone().unwrap_or_else(calls))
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
