//! The points at which tasks can change places. They are numbered, so a schedule is a short list of
//! numbers, and repeats exactly.

use crate::driver::{Actor, Interleaving, Turn};
use crate::report::Origin;

/// After this many points with no command between them, a task is polling, and more switches
/// there would only repeat each other.
const POINTS_UNTIL_POLLING: u32 = 16;
/// A task that polls must let another run at last. It takes this long, so that a loop which
/// gives up after a few tries does give up, as it would behind a slow card.
const POINTS_UNTIL_YIELD: u32 = 2048;
const MAX_YIELDS: u32 = 16;
const POINTS_UNTIL_ENDLESS: u32 = 1 << 20;

/// What the running task does at a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision<T> {
    GoOn,
    SwitchTo(T),
    /// All have polled for so long that none will get anywhere.
    Stuck,
}

#[derive(Debug, Default)]
pub struct Turns {
    /// The numbers at which the running task is preempted.
    switches: Vec<u32>,
    last_number: u32,
    points_since_command: u32,
    yields: u32,
    pub interleaving: Interleaving,
}

impl Turns {
    pub fn new(switches: &[u32]) -> Self {
        Self { switches: switches.to_vec(), ..Self::default() }
    }

    /// The running task has come to a point where it could be preempted. Each of the `others` gets
    /// a number, even one that cannot run.
    pub fn reach_point<T: Copy>(&mut self, others: &[Option<T>]) -> Decision<T> {
        let numbered = (self.last_number + 1..).zip(others);
        let mut ready = numbered.filter_map(|(number, other)| Some((number, (*other)?)));
        self.last_number += others.len() as u32;
        self.points_since_command += 1;
        let count = ready.clone().count();
        if count == 0 {
            return Decision::GoOn;
        }
        if self.points_since_command <= POINTS_UNTIL_POLLING {
            self.interleaving.choices.extend(ready.clone().map(|(number, _)| number));
        }
        let must_yield = self.points_since_command.is_multiple_of(POINTS_UNTIL_YIELD);
        self.yields += u32::from(must_yield);
        let chosen = match must_yield {
            true => ready.nth(self.yields as usize % count),
            false => ready.find(|(number, _)| self.switches.contains(number)),
        };
        match chosen {
            Some(_) if self.yields > MAX_YIELDS => Decision::Stuck,
            Some((_, other)) => Decision::SwitchTo(other),
            None => Decision::GoOn,
        }
    }

    pub fn polls_without_end(&self) -> bool {
        self.points_since_command > POINTS_UNTIL_ENDLESS
    }

    pub fn note_command(&mut self) {
        (self.points_since_command, self.yields) = (0, 0);
    }

    /// Ends the running task's turn, after this many commands of all.
    pub fn end_turn(&mut self, actor: Actor, commands: usize, paused_at: Option<Origin>) {
        self.interleaving.turns.push(Turn { actor, commands, paused_at });
        self.points_since_command = 0;
    }
}
