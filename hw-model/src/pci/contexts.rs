//! A table of the objects that a driver has handed to the card.

use rustc_hash::FxHashMap;

use super::refusal::Refusal;
use crate::layout::Status;

/// The size of an InfiniHost's own memory. No table of either card may be larger.
pub const CARD_MEMORY: u64 = 128 << 20;

/// Objects by number. The low bits of a number choose its slot; the others, which Linux changes
/// each time that it reuses a slot, must match as well.
#[derive(Clone, Debug)]
pub struct Contexts<T> {
    slots: FxHashMap<u32, (u32, T)>,
    mask: u32,
}

impl<T> Default for Contexts<T> {
    fn default() -> Self {
        Self { slots: FxHashMap::default(), mask: 0 }
    }
}

impl<T> Contexts<T> {
    /// A table of contexts laid out as `Layout`. That it must fit the card's memory bounds ours.
    pub fn new<Layout>(log_slots: u8) -> Result<Self, Refusal> {
        if u32::from(log_slots) > (CARD_MEMORY / size_of::<Layout>() as u64).ilog2() {
            return Err(Refusal::TABLE_TOO_LARGE);
        }
        Ok(Self { mask: (1 << log_slots) - 1, ..Self::default() })
    }

    pub fn slot_of(&self, number: u32) -> u32 {
        number & self.mask
    }

    /// The whole number of the object in a slot.
    pub fn number_at(&self, slot: u32) -> Option<u32> {
        self.slots.get(&slot).map(|&(number, _)| number)
    }

    pub fn get(&self, number: u32) -> Option<&T> {
        let (found, object) = self.slots.get(&self.slot_of(number))?;
        (*found == number).then_some(object)
    }

    pub fn get_mut(&mut self, number: u32) -> Option<&mut T> {
        let (found, object) = self.slots.get_mut(&self.slot_of(number))?;
        (*found == number).then_some(object)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.slots.values().map(|(number, object)| (*number, object))
    }

    pub fn insert(&mut self, number: u32, object: T) -> Result<(), Refusal> {
        let slot = self.slot_of(number);
        if self.slots.contains_key(&slot) {
            return Err(Refusal(Status::BAD_RES_STATE, "the card already owns that slot"));
        }
        self.slots.insert(slot, (number, object));
        Ok(())
    }

    pub fn remove(&mut self, number: u32) {
        if self.get(number).is_some() {
            self.slots.remove(&self.slot_of(number));
        }
    }
}
