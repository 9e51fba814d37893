//! The work that a check owes. A check passes only when each item is shown to be done.

use std::fmt;

use crate::report::Finding;

/// Whose defects are being looked for: the driver's, or the baseline's that it may have fixed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    #[default]
    Candidate,
    Baseline,
    /// The driver's again, as the baseline of the next patch in a series.
    NextBaseline,
}

/// One kind of case. Each is owed for the driver, and for a baseline too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Sequences,
    FaultsInInit,
    Directed,
    TwoCallers,
    TwoCards,
    Random,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sequences => "every sequence",
            Self::FaultsInInit => "faults in init",
            Self::Directed => "directed cases",
            Self::TwoCallers => "two callers",
            Self::TwoCards => "calls at once on two cards",
            Self::Random => "random runs",
        })
    }
}

/// Why some work was not done.
#[derive(Clone, Debug)]
pub enum Obstacle {
    /// A driver was stopped in a way that ends the check.
    Stopped(Side, Finding),
    /// A driver's init fails, on the machine in this `device` statement.
    NeverStarts(Side, String),
    /// An error ended every case of a stage early.
    NoCaseEnds(Stage),
    /// The search cannot get as deep as was asked, on this table.
    TooManyStates(String),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped(side, stop) => {
                write!(f, "{} was stopped ({}): {}", name(*side), stop.rule(), stop.message())
            }
            Self::NeverStarts(side, device) => {
                write!(f, "{}'s init fails on `{device}`", name(*side))
            }
            Self::NoCaseEnds(stage) => write!(f, "an error cuts short every case of \"{stage}\""),
            Self::TooManyStates(table) => write!(f, "{table} has too many states for that depth"),
        }
    }
}

fn name(side: Side) -> &'static str {
    if side == Side::Baseline { "the baseline" } else { "the driver" }
}

/// Proof that nothing is owed. Only [`Work::completion`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Complete(());

#[derive(Clone, Debug)]
pub struct Work {
    owed: Vec<(Side, Stage)>,
    /// The first that each unfinished stage met.
    obstacles: Vec<Obstacle>,
}

impl Work {
    pub fn owing(sides: impl Iterator<Item = (Side, Vec<Stage>)>) -> Self {
        let owed = sides.flat_map(|(side, stages)| stages.into_iter().map(move |it| (side, it)));
        Self { owed: owed.collect(), obstacles: Vec::new() }
    }

    /// Strikes a stage off the list, unless it met an obstacle.
    pub fn end_stage(&mut self, side: Side, stage: Stage, obstacle: Option<Obstacle>) {
        match obstacle {
            Some(obstacle) => self.obstacles.push(obstacle),
            None => self.owed.retain(|&item| item != (side, stage)),
        }
    }

    /// Takes the proof that the baseline was searched in the check of the patch before.
    pub fn credit_baseline(&mut self, _: Complete) {
        self.owed.retain(|&(side, _)| side != Side::Baseline);
    }

    /// As [`Work::completion`], whatever is still owed on the baseline.
    pub fn completion_of_candidate(&self) -> Option<Complete> {
        let is_owed = self.owed.iter().any(|&(side, _)| side == Side::Candidate);
        (!is_owed && self.obstacles.is_empty()).then_some(Complete(()))
    }

    pub fn completion(&self) -> Option<Complete> {
        (self.owed.is_empty() && self.obstacles.is_empty()).then_some(Complete(()))
    }

    /// In words, what is still owed on each side, and then why.
    pub fn missing(&self) -> Vec<String> {
        let of_side = |items: &[(Side, Stage)]| {
            let stages: Vec<_> = items.iter().map(|item| item.1.to_string()).collect();
            format!("on {}: {}", name(items[0].0), stages.join(", "))
        };
        let mut lines: Vec<_> = self.owed.chunk_by(|a, b| a.0 == b.0).map(of_side).collect();
        // The stages after the first mostly fail for its reason.
        lines.extend(self.obstacles.first().map(|obstacle| format!("because {obstacle}")));
        lines
    }
}
