//! Which of two callers runs. They change places only at numbered points, so a schedule is a short
//! list of numbers, and repeats exactly.

use crate::driver::{CallerId, Interleaving, Turn};
use crate::report::Origin;

/// After this many points with no command between them, a caller is polling, and more switches
/// there would only repeat each other.
const POINTS_UNTIL_POLLING: u32 = 16;
/// A caller that polls must let the other run at last. It takes this long, so that a loop which
/// gives up after a few tries does give up, as it would behind a slow card.
const POINTS_UNTIL_YIELD: u32 = 2048;
const MAX_YIELDS: u32 = 16;

/// What the running caller does at a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    GoOn,
    Switch,
    /// Both have polled for so long that neither will get anywhere.
    Stuck,
}

#[derive(Debug, Default)]
pub struct Turns {
    pub running: CallerId,
    pub has_returned: [bool; 2],
    /// The points at which the running caller is preempted.
    switches: Vec<u32>,
    points: u32,
    points_since_command: u32,
    yields: u32,
    pub interleaving: Interleaving,
}

impl Turns {
    pub fn new(switches: &[u32]) -> Self {
        Self { switches: switches.to_vec(), ..Self::default() }
    }

    /// The running caller has come to a point where it could be preempted.
    pub fn reach_point(&mut self, other_can_run: bool) -> Decision {
        self.points += 1;
        self.points_since_command += 1;
        if !other_can_run {
            return Decision::GoOn;
        }
        if self.points_since_command <= POINTS_UNTIL_POLLING {
            self.interleaving.choices.push(self.points);
        }
        let must_yield = self.points_since_command.is_multiple_of(POINTS_UNTIL_YIELD);
        self.yields += u32::from(must_yield);
        match must_yield || self.switches.contains(&self.points) {
            true if self.yields > MAX_YIELDS => Decision::Stuck,
            true => Decision::Switch,
            false => Decision::GoOn,
        }
    }

    pub fn note_command(&mut self) {
        (self.points_since_command, self.yields) = (0, 0);
    }

    /// Ends the running caller's turn, after this many commands of both.
    pub fn end_turn(&mut self, commands: usize, paused_at: Option<Origin>) {
        self.interleaving.turns.push(Turn { caller: self.running, commands, paused_at });
        self.running = self.running.other();
        self.points_since_command = 0;
    }
}
