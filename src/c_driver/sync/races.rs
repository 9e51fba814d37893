//! Finding data races between tasks: accesses to the same bytes, one of them a write, that no lock
//! or atomic operation puts in order.
//!
//! Each task counts its releases. Taking a lock tells a task how far each other one was known to
//! have counted at its release; whatever they did after that is unordered with what comes next.

use std::ops::Range;

use super::task::{TASKS, TaskId};

/// A loop over an array makes one entry, if its last access is among this many.
const MERGED_WITH_LAST: usize = 8;
/// Bounds the work for one pair of calls. Later accesses are still compared with these.
const MAX_REMEMBERED: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access<Place> {
    pub bytes: Range<usize>,
    pub writes: bool,
    /// Whether it is atomic, or marked as with READ_ONCE.
    pub is_marked: bool,
    pub place: Place,
}

impl<Place> Access<Place> {
    /// As in the kernel, marking either the read or the write declares that they may meet. Two
    /// writes must both be marked.
    fn conflicts_with(&self, other: &Self) -> bool {
        overlap(&self.bytes, &other.bytes)
            && match (self.writes, other.writes) {
                (true, true) => !(self.is_marked && other.is_marked),
                (false, false) => false,
                _ => !self.is_marked && !other.is_marked,
            }
    }
}

fn overlap(first: &Range<usize>, second: &Range<usize>) -> bool {
    first.start < second.end && second.start < first.end
}

/// How many releases of each task lie in someone's past.
type Clock = [u32; TASKS];

fn join(clock: &mut Clock, other: &Clock) {
    clock.iter_mut().zip(other).for_each(|(own, other)| *own = (*own).max(*other));
}

#[derive(Debug)]
struct History<Place> {
    clock: Clock,
    /// Each access, with the task's own releases before it.
    accesses: Vec<(u32, Access<Place>)>,
}

/// A lock or an atomic variable, and whether it was released by a holder who shared it.
type Channel = (usize, bool);

#[derive(Debug)]
pub struct Races<Place> {
    tasks: [History<Place>; TASKS],
    released: Vec<(Channel, Clock)>,
}

impl<Place> Default for Races<Place> {
    fn default() -> Self {
        let history = |_| History { clock: Clock::default(), accesses: Vec::new() };
        Self { tasks: std::array::from_fn(history), released: Vec::new() }
    }
}

impl<Place: Copy + PartialEq> Races<Place> {
    pub fn clear(&mut self) {
        self.released.clear();
        for history in &mut self.tasks {
            history.accesses.clear();
            history.clock = Clock::default();
        }
    }

    /// Notes an access, and gives another task's that races with it.
    pub fn access(
        &mut self,
        task: TaskId,
        access: &Access<Place>,
    ) -> Option<(TaskId, Access<Place>)> {
        let own = &mut self.tasks[task];
        let (now, seen) = (own.clock[task], own.clock);
        let mut recent = own.accesses.iter_mut().rev().take(MERGED_WITH_LAST);
        let continued = recent.find(|(releases, earlier)| {
            (*releases, earlier.place, earlier.writes, earlier.is_marked)
                == (now, access.place, access.writes, access.is_marked)
                && (earlier.bytes.start..=earlier.bytes.end).contains(&access.bytes.start)
        });
        if let Some((_, earlier)) = continued {
            earlier.bytes.end = earlier.bytes.end.max(access.bytes.end);
        } else if own.accesses.len() < MAX_REMEMBERED {
            own.accesses.push((now, access.clone()));
        }

        TaskId::all().filter(|&other| other != task).find_map(|other| {
            let accesses = self.tasks[other].accesses.iter().rev();
            let mut unordered = accesses.take_while(|(releases, _)| *releases >= seen[other]);
            unordered.find(|(_, it)| it.conflicts_with(access)).map(|(_, it)| (other, it.clone()))
        })
    }

    pub fn release(&mut self, task: TaskId, address: usize, is_shared: bool) {
        let (clock, channel) = (&mut self.tasks[task].clock, (address, is_shared));
        clock[task] += 1;
        match self.released.iter_mut().find(|(it, _)| *it == channel) {
            Some((_, released)) => join(released, clock),
            None => self.released.push((channel, *clock)),
        }
    }

    /// Two who share a lock learn nothing of each other by it.
    pub fn acquire(&mut self, task: TaskId, address: usize, is_shared: bool) {
        for ((released, was_shared), clock) in &self.released {
            if *released == address && !(is_shared && *was_shared) {
                join(&mut self.tasks[task].clock, clock);
            }
        }
    }

    /// Memory that is allocated anew has no past.
    pub fn forget(&mut self, bytes: &Range<usize>) {
        for history in &mut self.tasks {
            history.accesses.retain(|(_, access)| !overlap(&access.bytes, bytes));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: TaskId = TaskId::FIRST;
    const SECOND: TaskId = TaskId::SECOND;
    const LOCK: usize = 0x100;

    fn plain(at: usize, writes: bool) -> Access<u32> {
        Access { bytes: at..at + 4, writes, is_marked: false, place: at as u32 }
    }

    fn races_after(between: impl FnOnce(&mut Races<u32>), second: Access<u32>) -> bool {
        let mut races = Races::default();
        races.access(FIRST, &plain(8, true));
        between(&mut races);
        races.access(SECOND, &second).is_some()
    }

    #[test]
    fn only_an_exclusive_holder_orders_accesses() {
        for (first_shares, second_shares) in [(false, false), (false, true), (true, true)] {
            let hand_over = |races: &mut Races<u32>| {
                races.release(FIRST, LOCK, first_shares);
                races.acquire(SECOND, LOCK, second_shares);
            };
            assert_eq!(races_after(hand_over, plain(8, false)), first_shares && second_shares);
        }
    }

    #[test]
    fn order_passes_through_a_third_task() {
        let relay = |races: &mut Races<u32>| {
            races.release(FIRST, LOCK, false);
            races.acquire(TaskId::FOR_JOBS[0], LOCK, false);
            races.release(TaskId::FOR_JOBS[0], LOCK + 8, false);
            races.acquire(SECOND, LOCK + 8, false);
        };
        assert!(!races_after(relay, plain(8, true)));
    }

    #[test]
    fn an_access_after_the_release_is_not_ordered() {
        let late = |races: &mut Races<u32>| {
            races.release(FIRST, LOCK, false);
            races.access(FIRST, &plain(8, true));
            races.acquire(SECOND, LOCK, false);
        };
        assert!(races_after(late, plain(8, false)));
    }

    #[test]
    fn neighbours_marked_reads_and_fresh_memory_do_not_race() {
        assert!(races_after(|_| {}, plain(11, false)));
        assert!(!races_after(|_| {}, plain(12, true)));
        assert!(!races_after(|_| {}, Access { is_marked: true, ..plain(8, false) }));
        assert!(races_after(|_| {}, Access { is_marked: true, ..plain(8, true) }));
        assert!(!races_after(|races| races.forget(&(0..64)), plain(8, true)));
    }
}
