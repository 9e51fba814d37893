//! Which of a machine's cards a bus leads to, and what has become of each.

use std::mem::swap;

use mgm_hw_model::{BucketHash, Card, Entries, Geometry, Key, Protocol};

use super::journal::Journal;
use super::machine::{CardId, Machine};

#[derive(Clone, Debug, Default)]
pub struct Cards {
    pub machine: Machine,
    /// The card that each caller's call is for. A call that runs alone is the first caller's.
    pub called: [CardId; 2],
    /// The one that commands go to.
    present: CardId,
    /// Whether the driver has reset that one, and so lost its table.
    pub is_reset: bool,
    other: Option<Box<OtherCard>>,
}

#[derive(Clone, Debug)]
struct OtherCard {
    card: Card,
    journal: Journal,
    is_reset: bool,
}

impl Cards {
    /// Starts afresh. A second card is of the first's model, and has no table yet.
    pub fn start(&mut self, first: &Card) {
        let other = self.machine.has_second_card.then(|| {
            let mut card = Card::new(first.model());
            *card.hash_mut() = with_one_more_bit(first);
            Box::new(OtherCard { card, journal: Journal::default(), is_reset: false })
        });
        *self = Self { machine: self.machine, other, ..Self::default() };
    }

    pub fn present(&self) -> CardId {
        self.present
    }

    /// Exchanges the bus's card and journal for those of `wanted`, if the machine has that card.
    #[inline]
    pub fn turn_to(&mut self, wanted: CardId, card: &mut Card, journal: &mut Journal) {
        if let Some(other) = self.other.as_mut().filter(|_| wanted != self.present) {
            swap(card, &mut other.card);
            swap(journal, &mut other.journal);
            swap(&mut self.is_reset, &mut other.is_reset);
            self.present = wanted;
        }
    }

    #[inline]
    pub fn clear_other_journal(&mut self) {
        self.other.iter_mut().for_each(|other| other.journal.clear());
    }
}

/// The second card's table is twice the first's, if it can be. So nothing that a driver has learnt
/// of one card holds for the other.
pub fn larger_than(table: Geometry) -> Geometry {
    let larger = Geometry::new(2 * table.entries(), 2 * table.heads(), table.entry_size() as u32);
    larger.map_or(table, |larger| larger.with_family(table.family()))
}

/// Groups that collide on this card collide under that hash too, in the upper half of the heads.
fn with_one_more_bit(card: &Card) -> BucketHash {
    let table = card.table().geometry();
    let of = |protocol| {
        let hash = card.hash().clone();
        move |gid| (hash.bucket(Key::new(gid, protocol), table).get() + table.heads()) as u16
    };
    BucketHash::from_fn(of(Protocol::InfiniBand)).with_ethernet_fn(of(Protocol::Ethernet))
}
