//! Faults as data: what goes wrong in a call, at which step, and for how long.

use std::fmt;
use std::hash::BuildHasher;

use mgm_hw_model::Fault;
use rustc_hash::FxBuildHasher;

use crate::report::Origin;

/// Something that a driver does, and that can go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    Command,
    Allocation,
    /// A wait for a lock that a signal may interrupt.
    Wait,
}

/// What goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Command(Fault),
    NoMemory,
    Interrupted,
}

impl Effect {
    pub fn activity(self) -> Activity {
        match self {
            Self::Command(_) => Activity::Command,
            Self::NoMemory => Activity::Allocation,
            Self::Interrupted => Activity::Wait,
        }
    }

    pub fn is_timeout(self) -> bool {
        matches!(self, Self::Command(Fault::Late | Fault::Lost))
    }
}

/// One fault, aimed at a call that has yet to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlannedFault {
    /// Which of the call's commands, allocations or waits it strikes, counting from 1.
    pub nth: u32,
    pub effect: Effect,
    /// Whether it strikes each later one too, until the call returns.
    pub onward: bool,
}

impl PlannedFault {
    pub fn command(nth: u32, fault: Fault) -> Self {
        Self { nth, effect: Effect::Command(fault), onward: false }
    }

    pub fn allocation(nth: u32) -> Self {
        Self { nth, effect: Effect::NoMemory, onward: false }
    }

    fn strikes(self, activity: Activity, number: u32) -> bool {
        let nth = self.nth.max(1);
        self.effect.activity() == activity && (number == nth || self.onward && number > nth)
    }
}

/// Prints as what follows `fail` in a scenario.
impl fmt::Display for PlannedFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (before, after) = match self.effect {
            Effect::Command(Fault::Late) => ("", " late"),
            Effect::Command(Fault::Lost) => ("", " lost"),
            Effect::Command(_) => ("", ""),
            Effect::NoMemory => ("alloc ", ""),
            Effect::Interrupted => ("wait ", ""),
        };
        write!(f, "{before}{}{after}{}", self.nth, if self.onward { " onward" } else { "" })
    }
}

/// A command, an allocation or a wait of a call: a place where a fault can strike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attempt {
    pub activity: Activity,
    /// Its number among the call's attempts of that activity, counting from 1.
    pub nth: u32,
    pub origin: Origin,
    pub struck: Option<Effect>,
}

/// The faults that are aimed at the next call, and what the last call attempted.
#[derive(Debug, Default)]
pub struct FaultPlan {
    planned: Vec<PlannedFault>,
    /// Whether attempts are noted even when no fault is planned.
    pub notes_attempts: bool,
    attempts: Vec<Attempt>,
    counts: [u32; 3],
    has_struck: bool,
    /// A digest of the faults planned since reset, which tells apart runs with the same calls.
    digest: u64,
}

impl FaultPlan {
    pub fn add(&mut self, fault: PlannedFault) {
        self.digest = FxBuildHasher.hash_one((self.digest, fault));
        self.planned.push(fault);
        self.counts = [0; 3];
    }

    /// Drops the plan, and goes on from an earlier [`FaultPlan::digest`].
    pub fn restart(&mut self, digest: u64) {
        self.planned.clear();
        self.digest = digest;
    }

    pub fn digest(&self) -> u64 {
        self.digest
    }

    #[inline]
    pub fn begin_call(&mut self) {
        self.attempts.clear();
        (self.counts, self.has_struck) = ([0; 3], false);
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        self.notes_attempts || !self.planned.is_empty()
    }

    /// Counts one attempt, and gives what strikes it.
    #[inline(always)]
    pub fn attempt(&mut self, activity: Activity, origin: Origin) -> Option<Effect> {
        if self.is_active() { self.note(activity, origin) } else { None }
    }

    /// Of two faults that aim at one attempt, the one planned later wins.
    #[inline(never)]
    fn note(&mut self, activity: Activity, origin: Origin) -> Option<Effect> {
        self.counts[activity as usize] += 1;
        let nth = self.counts[activity as usize];
        let struck = self.planned.iter().rfind(|it| it.strikes(activity, nth)).map(|it| it.effect);
        self.has_struck |= struck.is_some();
        self.attempts.push(Attempt { activity, nth, origin, struck });
        struck
    }

    /// What the call has attempted, if the plan was active.
    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    pub fn has_struck(&self) -> bool {
        self.has_struck
    }

    /// Whether the card fails each command that the call could still issue.
    pub fn has_card_failed(&self) -> bool {
        let next = self.counts[Activity::Command as usize] + 1;
        self.planned.iter().any(|fault| fault.onward && fault.strikes(Activity::Command, next))
    }

    /// Drops the plan, and says whether a fault in it was never reached.
    #[inline]
    pub fn end_call(&mut self) -> bool {
        if self.planned.is_empty() {
            return false;
        }
        let counts = std::mem::take(&mut self.counts);
        self.planned.drain(..).any(|it| it.nth.max(1) > counts[it.effect.activity() as usize])
    }
}
