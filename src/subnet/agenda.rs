//! Virtual time, and what is due when.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// Tasks in order of time. Those of one instant keep the order in which they were added.
pub struct Agenda<T> {
    now: Duration,
    due: BTreeMap<Duration, VecDeque<T>>,
}

impl<T> Agenda<T> {
    pub fn new() -> Self {
        Self { now: Duration::ZERO, due: BTreeMap::new() }
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn after(&mut self, delay: Duration, task: T) {
        self.due.entry(self.now + delay).or_default().push_back(task);
    }

    pub fn has_task_within(&self, time: Duration) -> bool {
        self.due.range(..=self.now + time).next().is_some()
    }

    /// Moves the clock to the next task and gives it, or else to `limit`.
    pub fn advance(&mut self, limit: Duration) -> Option<T> {
        let Some(mut instant) = self.due.first_entry().filter(|first| *first.key() <= limit) else {
            self.now = limit;
            return None;
        };
        self.now = *instant.key();
        let task = instant.get_mut().pop_front();
        if instant.get().is_empty() {
            instant.remove();
        }
        task
    }
}
