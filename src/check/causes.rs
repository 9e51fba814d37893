//! Grouping counterexamples by their likely cause, and how each cause stands against a baseline.

use std::fmt;

use super::counterexample::{Counterexample, Standing};
use super::sides::Ruling;

/// What a patch has done to one cause. Only the first fails a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CauseStanding {
    /// Without a baseline, every cause is.
    Introduced,
    Fixed,
    /// It is gone from some cases, and remains in others.
    PartlyFixed,
    /// It shows in cases that the baseline passes, but the baseline has it too.
    Uncovered,
    Unchanged,
}

impl fmt::Display for CauseStanding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Introduced => "introduced",
            Self::Fixed => "fixed",
            Self::PartlyFixed => "partly fixed",
            Self::Uncovered => "uncovered",
            Self::Unchanged => "unchanged",
        })
    }
}

/// The counterexamples that need the same fault, or the same calls.
pub struct Cause<'a> {
    pub standing: CauseStanding,
    /// The shortest. For a cause that is fixed in whole or in part, it is the baseline's.
    pub first: &'a Counterexample,
    pub consequences: Vec<&'a Counterexample>,
    /// For a cause that is partly fixed, how the driver still fails.
    pub remainder: Vec<&'a Counterexample>,
}

impl<'a> Cause<'a> {
    pub fn of(first: &'a Counterexample) -> Self {
        let standing = match (first.standing, first.ruling) {
            (Standing::New, _) => CauseStanding::Introduced,
            (Standing::Fixed, _) => CauseStanding::Fixed,
            (_, Ruling::Uncovered) => CauseStanding::Uncovered,
            _ => CauseStanding::Unchanged,
        };
        Self { standing, first, consequences: Vec::new(), remainder: Vec::new() }
    }

    pub fn counterexamples(&self) -> impl Iterator<Item = &'a Counterexample> {
        [self.first].into_iter().chain(self.consequences.iter().copied())
    }

    /// Whether a counterexample of the same driver has this cause.
    fn explains(&self, found: &Counterexample) -> bool {
        let first = self.first;
        let is_alike = || match first.standing {
            Standing::New => {
                first.signature().2 == found.signature().2
                    || first.finding.message() == found.finding.message()
            }
            _ => self
                .counterexamples()
                .any(|it| it.cause() == found.cause() || it.signature().2 == found.signature().2),
        };
        // What an undoing leaves behind may come to light only through a fault, or another undoing.
        let follows_its_undoing = first.is_calm()
            && (first.standing != Standing::New || found.is_calm())
            && first.undoings.first().is_some_and(|it| found.undoings.contains(it));
        let has_its_circumstances = first.circumstances == found.circumstances
            && (found.circumstances.is_some() || is_alike());
        first.standing == found.standing && (has_its_circumstances || follows_its_undoing)
    }
}

/// The distinct rules of some counterexamples, in their order.
pub fn rules_of<'a>(found: impl IntoIterator<Item = &'a Counterexample>) -> Vec<&'static str> {
    let mut rules = Vec::new();
    for rule in found.into_iter().map(|it| it.finding.rule()) {
        rules.extend((!rules.contains(&rule)).then_some(rule));
    }
    rules
}

/// By standing, then errors first, and the shortest first among them.
pub fn causes<'a>(all: impl Iterator<Item = &'a Counterexample>) -> Vec<Cause<'a>> {
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|it| {
        let waits = it.standing != Standing::New && !it.is_calm();
        (it.standing, !it.is_error, waits, it.length())
    });
    let mut causes: Vec<Cause<'_>> = Vec::new();
    for found in all {
        let remains_of = |cause: &&mut Cause<'_>| {
            let is_its_own = |it: &Counterexample| Some(it.cause()) == found.baseline_cause;
            (cause.first.standing, cause.first.is_calm()) == (Standing::Fixed, found.is_calm())
                && cause.counterexamples().any(is_its_own)
        };
        if let Some(cause) = causes.iter_mut().find(remains_of) {
            cause.standing = CauseStanding::PartlyFixed;
            cause.remainder.push(found);
        } else if let Some(cause) = causes.iter_mut().find(|cause| cause.explains(found)) {
            cause.standing = cause.standing.min(Cause::of(found).standing);
            cause.consequences.push(found);
        } else {
            causes.push(Cause::of(found));
        }
    }
    // If only cases twice as long as those that still fail have come right, that is chance.
    for cause in &mut causes {
        let length = |it: &Counterexample| it.scenario.statements.len();
        if let Some(left) =
            cause.remainder.first().filter(|it| length(cause.first) > 2 * length(it))
        {
            let consequences = cause.remainder[1..].to_vec();
            *cause = Cause { standing: CauseStanding::Unchanged, consequences, ..Cause::of(left) };
        }
    }
    causes.sort_by_key(|cause| cause.standing);
    causes
}
