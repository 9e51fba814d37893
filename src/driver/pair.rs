//! Two calls that run at the same time, and how they took turns.

use std::fmt;
use std::ops::{Index, IndexMut};

use super::journal::Record;
use super::request::Request;
use crate::report::Origin;
use crate::text::Errno;

/// A turn with more commands has run away.
const MAX_COMMANDS_SHOWN: usize = 24;

/// One of the two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallerId {
    #[default]
    First,
    Second,
}

impl CallerId {
    pub const BOTH: [Self; 2] = [Self::First, Self::Second];

    pub fn other(self) -> Self {
        match self {
            Self::First => Self::Second,
            Self::Second => Self::First,
        }
    }
}

impl fmt::Display for CallerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["first", "second"][*self])
    }
}

impl<T> Index<CallerId> for [T; 2] {
    type Output = T;

    fn index(&self, caller: CallerId) -> &T {
        &self[caller as usize]
    }
}

impl<T> IndexMut<CallerId> for [T; 2] {
    fn index_mut(&mut self, caller: CallerId) -> &mut T {
        &mut self[caller as usize]
    }
}

/// Two calls and their schedule.
///
/// The first call starts. Each lock, unlock, atomic operation, delay, allocation and command of
/// either is a *point*, numbered from 1. A caller runs until it returns, has to wait, or comes to
/// one of the `switches`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pair {
    pub calls: [Request; 2],
    pub switches: Vec<u32>,
}

/// Prints as the scenario statement.
impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "together {} and {}", self.calls[0], self.calls[1])?;
        if !self.switches.is_empty() {
            f.write_str(" switch")?;
        }
        self.switches.iter().try_for_each(|point| write!(f, " {point}"))
    }
}

/// A stretch in which one caller ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    pub caller: CallerId,
    /// How many commands both had issued by its end.
    pub commands: usize,
    /// Where it was preempted or had to wait, unless it returned.
    pub paused_at: Option<Origin>,
}

/// How a [`Pair`] ran.
#[derive(Clone, Debug, Default)]
pub struct Interleaving {
    /// A call that never returned has no result.
    pub results: [Option<Result<(), Errno>>; 2],
    pub turns: Vec<Turn>,
    /// The points at which a switch would have let the other caller run.
    pub choices: Vec<u32>,
}

impl Interleaving {
    /// As in `ok and EINVAL`.
    pub fn results_in_words(&self) -> String {
        let in_words = |result: Option<Result<(), Errno>>| match result {
            Some(Ok(())) => "ok".to_owned(),
            Some(Err(errno)) => errno.to_string(),
            None => "no return".to_owned(),
        };
        self.results.map(in_words).join(" and ")
    }

    /// A line for each command of the journal, and for each end of a turn.
    pub fn turns_in_words(&self, records: &[Record]) -> Vec<String> {
        let (mut lines, mut start) = (Vec::new(), 0);
        for Turn { caller, commands, paused_at } in &self.turns {
            let issued = records[start..*commands].iter().take(MAX_COMMANDS_SHOWN);
            lines.extend(issued.map(|it| format!("{caller:>6}: {it} at {}", it.origin)));
            lines.push(match (paused_at, self.results[*caller]) {
                (Some(origin), _) => format!("{caller:>6}: pauses at {origin}"),
                (None, Some(_)) => format!("{caller:>6}: returns"),
                (None, None) => format!("{caller:>6}: is stopped"),
            });
            start = *commands;
        }
        lines
    }

    /// Who issued the command at this position of the journal.
    pub fn caller_of(&self, command: usize) -> CallerId {
        let turn = self.turns.iter().find(|turn| command < turn.commands);
        turn.map_or(CallerId::First, |turn| turn.caller)
    }
}
