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

/// Who takes a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    Caller(CallerId),
    Work,
    /// A timer or a tasklet.
    Timer,
}

impl Actor {
    /// As the subject of a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Caller(_) => "the call",
            Self::Work => "a work item",
            Self::Timer => "a timer",
        }
    }

    /// As two subjects of one sentence.
    pub fn names(actors: [Self; 2]) -> [&'static str; 2] {
        match actors {
            [Self::Caller(_), Self::Caller(_)] => ["one call", "the other"],
            [one, other] if one == other => [one.name(), "another"],
            _ => actors.map(Self::name),
        }
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Caller(caller) => caller.fmt(f),
            Self::Work => f.pad("work"),
            Self::Timer => f.pad("timer"),
        }
    }
}

/// Two calls and their schedule.
///
/// The first call starts. Each lock, unlock, atomic operation, delay, allocation and command of
/// either is a *point*, numbered from 1. A caller runs until it returns, has to wait, or comes to
/// one of the `switches`. If work or a timer could run at a point, each gets a further number.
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

/// A stretch in which one caller, work item or timer ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    pub actor: Actor,
    /// How many commands all had issued by its end.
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
    /// Whether the last turn ended in a finding that stopped the driver.
    pub was_stopped: bool,
    /// The numbers at which a switch would have let another run.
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
        for (number, Turn { actor, commands, paused_at }) in (1..).zip(&self.turns) {
            let issued = records[start..*commands].iter().take(MAX_COMMANDS_SHOWN);
            lines.extend(issued.map(|it| format!("{actor:>6}: {it} at {}", it.origin)));
            lines.push(match paused_at {
                Some(origin) => format!("{actor:>6}: pauses at {origin}"),
                None if self.was_stopped && number == self.turns.len() => {
                    format!("{actor:>6}: is stopped")
                }
                None => format!("{actor:>6}: returns"),
            });
            start = *commands;
        }
        lines
    }

    /// Who issued the command at this position of the journal.
    pub fn actor_of(&self, command: usize) -> Actor {
        let turn = self.turns.iter().find(|turn| command < turn.commands);
        turn.map_or(Actor::Caller(CallerId::First), |turn| turn.actor)
    }
}
