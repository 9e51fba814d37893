//! Putting a trace's writes through a card, so that the one judge can see them.

use mgm_hw_model::{Card, Entries, Geometry, Gid, Index, Table};

use crate::driver::Bus;
use crate::judge::{Judge, Outcome};
use crate::log::snapshot::write_entry;
use crate::report::{Finding, Findings};

/// Below the budget of one call on the smallest table.
pub const MAX_WRITES: usize = 128;

/// The table as it was at the end of the last call, and what has been seen since.
#[derive(Debug)]
pub struct Referee {
    bus: Bus,
    judge: Judge,
    /// Entries that turn out to have held these bytes before the call.
    learned: Vec<(Index, Vec<u8>)>,
    writes: Vec<(Index, Vec<u8>)>,
}

impl Referee {
    pub fn new(geometry: Geometry) -> Self {
        let mut bus = Bus::new(Card::default());
        bus.bring_up(geometry);
        Self { bus, judge: Judge::default(), learned: Vec::new(), writes: Vec::new() }
    }

    pub fn card(&self) -> &Card {
        &self.bus.card
    }

    pub fn pin(&mut self, group: Gid, bucket: Index) {
        self.bus.card.hash_mut().pin(group, bucket);
    }

    pub fn learn(&mut self, index: Index, from: &Table) {
        self.learned.extend(from.entry(index).map(|entry| (index, entry.bytes().to_vec())));
    }

    pub fn write(&mut self, index: Index, bytes: Vec<u8>) {
        self.writes.push((index, bytes));
    }

    pub fn pending_writes(&self) -> usize {
        self.writes.len()
    }

    pub fn is_pending(&self, index: Index) -> bool {
        self.writes.iter().any(|write| write.0 == index)
    }

    /// Brings the card up to the start of the call. What it learns is nobody's fault.
    pub fn catch_up(&mut self) {
        let learned = std::mem::take(&mut self.learned);
        // A short journal is quick to rewind.
        for entries in learned.chunks(16) {
            self.apply(entries, None);
        }
    }

    /// Applies the call's writes, and gives what the judge finds.
    pub fn judge(&mut self, outcome: Option<&Outcome>) -> Vec<Finding> {
        let writes = std::mem::take(&mut self.writes);
        self.apply(&writes, outcome).as_slice().to_vec()
    }

    fn apply(&mut self, writes: &[(Index, Vec<u8>)], outcome: Option<&Outcome>) -> Findings {
        let mut findings = Findings::default();
        self.bus.begin_call();
        // Each index was checked, and the writes are within the budget, so none fails.
        let _ =
            writes.iter().try_for_each(|(index, bytes)| write_entry(&mut self.bus, *index, bytes));
        let Bus { card, caller, .. } = &self.bus;
        self.judge.judge(card.table(), card.hash(), &caller.journal, outcome, &mut findings);
        findings
    }
}
