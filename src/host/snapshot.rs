//! A host between two calls, as a value: to go back to, and to compare.

use std::any::Any;
use std::hash::{Hash, Hasher};

use mgm_hw_model::layout::MAILBOX_SIZE;
use mgm_hw_model::{Entries, FrameClass, Table};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128_with_seed};

use super::machine::Host;
use super::queues::Queues;
use crate::driver::{CardId, Driver, SavedBus};
use crate::judge::Judge;

static UNWRITTEN: [u8; MAILBOX_SIZE] = [0; MAILBOX_SIZE];

/// It is good only for the host that it was taken from.
pub struct Snapshot {
    bus: SavedBus,
    judge: Judge,
    queues: Queues,
    other_card: Option<Box<(Judge, Queues)>>,
    driver: Box<dyn Any>,
}

impl<D: Driver> Host<D> {
    /// There is none if the driver's memory cannot be read. No fault may be planned.
    pub(crate) fn snapshot(&mut self) -> Option<Snapshot> {
        let driver = self.driver.memory()?.save();
        // A map is copied with its spare room, of which an earlier case may have left much.
        self.queues.0.shrink_to_fit();
        let (judge, queues) = (self.judge.clone(), self.queues.clone());
        let other_card = self.other_card.clone();
        Some(Snapshot { bus: self.bus.save(), judge, queues, other_card, driver })
    }

    /// Goes back, from whatever has happened since. The driver is not cleaned up.
    pub(crate) fn restore(&mut self, snapshot: &Snapshot) {
        self.driver.restore(&*snapshot.driver);
        self.bus.restore(&snapshot.bus);
        self.judge.clone_from(&snapshot.judge);
        self.queues.clone_from(&snapshot.queues);
        self.other_card.clone_from(&snapshot.other_card);
        self.running = true;
    }

    /// A digest of the driver's memory, if that can be read.
    pub(crate) fn driver_digest(&mut self) -> Option<u128> {
        Some(self.driver.memory()?.digest())
    }

    /// A digest of the rest of the state: each card's table, and what its judge remembers.
    pub(crate) fn cards_digest(&mut self) -> u128 {
        let (mut hasher, present) = (Xxh3Default::new(), self.bus.cards.present());
        for card in &CardId::BOTH[..1 + usize::from(self.other_card.is_some())] {
            self.turn_to(*card);
            self.judge.memory().hash(&mut hasher);
            if !self.bus.cards.is_reset {
                hasher.write_u128(table_digest(self.card().table()));
            }
        }
        self.turn_to(present);
        hasher.digest128()
    }
}

/// Stale bytes count, since a wrong driver can bring them back. The order of first writes does not.
fn table_digest(table: &Table) -> u128 {
    let entries = table.written().iter().map(|&index| (index.get().into(), table.entry(index)));
    let defaults = FrameClass::ALL
        .into_iter()
        .map(|class| (u64::MAX - class.position() as u64, table.default_entry(class)));
    let entries =
        entries.chain(defaults).filter_map(|(place, entry)| Some((place, entry?.bytes())));
    let used = entries.filter(|(_, bytes)| **bytes != UNWRITTEN[..bytes.len()]);
    used.map(|(place, bytes)| xxh3_128_with_seed(bytes, place)).fold(0, u128::wrapping_add)
}
