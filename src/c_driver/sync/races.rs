//! Finding data races between two callers: accesses to the same bytes, one of them a write, that
//! no lock or atomic operation puts in order.
//!
//! Each caller counts its releases. Taking a lock tells a caller how far the other had counted when
//! it released that lock; whatever the other did after that is unordered with what comes next.

use std::ops::Range;

use crate::driver::CallerId;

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

#[derive(Debug)]
struct History<Place> {
    releases: u32,
    /// The other's accesses before this many releases of its own are in this caller's past.
    seen_of_other: u32,
    /// Each access, with the releases before it.
    accesses: Vec<(u32, Access<Place>)>,
}

/// A lock or an atomic variable, and whether it was released by a holder who shared it.
type Channel = (usize, bool);

#[derive(Debug)]
pub struct Races<Place> {
    callers: [History<Place>; 2],
    /// How far each caller had counted when it last released.
    released: Vec<(Channel, [u32; 2])>,
}

impl<Place> Default for Races<Place> {
    fn default() -> Self {
        let history = || History { releases: 0, seen_of_other: 0, accesses: Vec::new() };
        Self { callers: [history(), history()], released: Vec::new() }
    }
}

impl<Place: Copy + PartialEq> Races<Place> {
    pub fn clear(&mut self) {
        self.released.clear();
        for history in &mut self.callers {
            history.accesses.clear();
            (history.releases, history.seen_of_other) = (0, 0);
        }
    }

    /// Notes an access, and gives the other caller's that races with it.
    pub fn access(&mut self, caller: CallerId, access: &Access<Place>) -> Option<Access<Place>> {
        let own = &mut self.callers[caller];
        let (now, seen) = (own.releases, own.seen_of_other);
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

        let others = self.callers[caller.other()].accesses.iter().rev();
        let mut unordered = others.take_while(|(releases, _)| *releases >= seen);
        unordered.find(|(_, other)| other.conflicts_with(access)).map(|(_, other)| other.clone())
    }

    pub fn release(&mut self, caller: CallerId, address: usize, is_shared: bool) {
        self.callers[caller].releases += 1;
        let channel = (address, is_shared);
        let known = self.released.iter().position(|(it, _)| *it == channel);
        let position = known.unwrap_or_else(|| {
            self.released.push((channel, [0; 2]));
            self.released.len() - 1
        });
        self.released[position].1[caller] = self.callers[caller].releases;
    }

    /// Two who share a lock learn nothing of each other by it.
    pub fn acquire(&mut self, caller: CallerId, address: usize, is_shared: bool) {
        let seen = &mut self.callers[caller].seen_of_other;
        for ((released, was_shared), counts) in &self.released {
            if *released == address && !(is_shared && *was_shared) {
                *seen = counts[caller.other()].max(*seen);
            }
        }
    }

    /// Memory that is allocated anew has no past.
    pub fn forget(&mut self, bytes: &Range<usize>) {
        for history in &mut self.callers {
            history.accesses.retain(|(_, access)| !overlap(&access.bytes, bytes));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use CallerId::{First, Second};

    const LOCK: usize = 0x100;

    fn plain(at: usize, writes: bool) -> Access<u32> {
        Access { bytes: at..at + 4, writes, is_marked: false, place: at as u32 }
    }

    fn races_after(between: impl FnOnce(&mut Races<u32>), second: Access<u32>) -> bool {
        let mut races = Races::default();
        races.access(First, &plain(8, true));
        between(&mut races);
        races.access(Second, &second).is_some()
    }

    #[test]
    fn only_an_exclusive_holder_orders_accesses() {
        for (first_shares, second_shares) in [(false, false), (false, true), (true, true)] {
            let hand_over = |races: &mut Races<u32>| {
                races.release(First, LOCK, first_shares);
                races.acquire(Second, LOCK, second_shares);
            };
            assert_eq!(races_after(hand_over, plain(8, false)), first_shares && second_shares);
        }
    }

    #[test]
    fn an_access_after_the_release_is_not_ordered() {
        let late = |races: &mut Races<u32>| {
            races.release(First, LOCK, false);
            races.access(First, &plain(8, true));
            races.acquire(Second, LOCK, false);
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
