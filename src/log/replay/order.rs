//! What shows that one message came after another. A recovery can be made only here.

use std::hash::BuildHasher;
use std::time::Duration;

use rustc_hash::FxBuildHasher;

use crate::log::diagnosis::Line;
use crate::log::input::{ForeignTime, Time};

/// Each processor stamps its own lines, so the kernel's may be out of order by this much.
pub(super) const CLOCK_SKEW: Duration = Duration::from_millis(10);
/// How many messages of one kind are kept whose order among themselves is open.
const MAX_UNORDERED: usize = 8;

/// Counts a boot's messages, and so orders them as they were read.
pub type Tick = u64;

/// All that is known of when a message of one boot was logged.
#[derive(Clone, Copy, Debug, Default)]
pub struct When {
    pub tick: Tick,
    pub line: Line,
    pub time: Option<Time>,
    pub uptime: Option<Duration>,
    /// How many times a mail quotes it. Another depth is another writer's text.
    pub depth: u32,
    /// Files that start at the same time share a rank, and a later file has a higher one.
    pub rank: u32,
    pub rotation: Rotation,
    /// Which of the file's commands picked it out of a log.
    pub selection: u32,
    pub foreign_time: Option<ForeignTime>,
}

/// What a name such as `syslog.2.gz` or `messages-20260105` says of a file's age.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rotation {
    /// A digest of the name without its number.
    log: u64,
    age: u32,
}

impl Rotation {
    pub fn of(name: &str) -> Self {
        const LAST_DATE: u32 = 99_999_999;
        let name = name.trim_end_matches(".gz");
        let rotated = name.rsplit_once(['.', '-']).and_then(|(log, number)| {
            let age = number.parse().ok()?;
            Some((log, if number.len() == 8 { LAST_DATE - age } else { age }))
        });
        let (log, age) = rotated.unwrap_or((name, 0));
        Self { log: FxBuildHasher.hash_one(log), age }
    }

    fn is_older_than(self, other: Self) -> bool {
        self.log == other.log && self.age > other.age
    }
}

impl When {
    /// No clock may say otherwise. If none decides, the order of the lines in one text does, but
    /// only while `is_oldest_first`.
    pub fn is_after(&self, other: &Self, is_oldest_first: bool) -> bool {
        let uptimes = self.uptime.zip(other.uptime);
        let foreign_times = self.foreign_time.zip(other.foreign_time);
        // Without years, a rotated log's later date may be of the year before.
        let may_be_of_last_year = self.rotation.is_older_than(other.rotation)
            && self.time.zip(other.time).is_some_and(|(own, it)| own.needs_year_to_follow(it));
        if uptimes.is_some_and(|(own, other)| own + CLOCK_SKEW < other)
            || foreign_times.is_some_and(|(own, other)| own.may_precede(other))
            || may_be_of_last_year
        {
            return false;
        }
        let is_below = is_oldest_first && self.tick > other.tick;
        let is_one_text = (self.line.file, self.depth) == (other.line.file, other.depth);
        let is_next = is_below && self.selection == other.selection;
        let follows =
            is_one_text && (is_next || uptimes.is_some_and(|(own, it)| own > it + CLOCK_SKEW));
        match self.time.zip(other.time).map(|(own, other)| own.since(other)) {
            None => follows,
            Some(Some(gap))
                if gap.is_zero()
                    || is_one_text && is_oldest_first && gap.unsigned_abs() <= CLOCK_SKEW =>
            {
                follows || is_below && self.rank > other.rank
            }
            Some(gap) => gap.is_some_and(|gap| gap.is_positive()),
        }
    }

    /// Whether the two could be lines of one report, which the kernel prints within a moment.
    pub fn is_close_to(&self, earlier: &Self) -> bool {
        const MAX_MESSAGES: Tick = 4;
        const MAX_SECONDS: u64 = 5;
        let uptimes = self.uptime.zip(earlier.uptime).map(|(own, other)| own.abs_diff(other));
        let times =
            || self.time.zip(earlier.time).map(|(own, it)| own.guess_since(it).unsigned_abs());
        self.tick - earlier.tick <= MAX_MESSAGES
            && uptimes.or_else(times).is_none_or(|gap| gap.as_secs() <= MAX_SECONDS)
    }
}

/// Of some messages, those that no other is known to follow. That is nearly always one.
#[derive(Clone, Debug, Default)]
pub struct Latest {
    kept: Vec<When>,
    has_dropped_one: bool,
}

impl Latest {
    pub fn add(&mut self, when: &When) {
        self.kept.retain(|kept| !when.is_after(kept, true));
        if self.kept.iter().any(|kept| kept.is_after(when, true)) {
            return;
        }
        if self.kept.len() == MAX_UNORDERED {
            self.kept.remove(0);
            self.has_dropped_one = true;
        }
        self.kept.push(*when);
    }

    pub fn merge(&mut self, other: &Self) {
        other.kept.iter().for_each(|when| self.add(when));
        self.has_dropped_one |= other.has_dropped_one;
    }

    pub fn first_after(&self, other: &When) -> Option<&When> {
        self.kept.iter().find(|kept| kept.is_after(other, true))
    }

    pub fn last_tick(&self) -> Tick {
        self.kept.last().map_or(0, |kept| kept.tick)
    }

    /// How these failures stand, given the successes that could make up for them.
    pub fn standing(&self, successes: &[&Self], is_oldest_first: bool) -> Standing {
        let successes = || successes.iter().flat_map(|it| &it.kept);
        let after = |failure| successes().find(|it| it.is_after(failure, is_oldest_first));
        let proofs: Option<Vec<_>> = self.kept.iter().map(after).collect();
        match proofs.filter(|_| !self.has_dropped_one).and_then(|mut it| it.pop()) {
            Some(success) => Standing::Recovered(Recovery(success.line)),
            None => {
                let is_below = |it: &&When| self.kept.iter().all(|failure| it.tick > failure.tick);
                Standing::Open { unproven: successes().find(is_below).map(|it| it.line) }
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Standing {
    Recovered(Recovery),
    /// `unproven` is a success that was read after the failures, and is not shown to be later.
    Open {
        unproven: Option<Line>,
    },
}

impl Standing {
    pub fn recovery(self) -> Option<Recovery> {
        if let Self::Recovered(recovery) = self { Some(recovery) } else { None }
    }
}

/// The proof that each of some failures was followed by a success of the same host and interface.
#[derive(Clone, Copy, Debug)]
pub struct Recovery(Line);

impl Recovery {
    /// The line of the success.
    pub fn line(self) -> Line {
        self.0
    }
}
