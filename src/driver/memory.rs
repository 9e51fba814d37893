//! A driver's memory as a value, which the checker saves, restores and compares.

use std::any::Any;
use std::hash::Hash;

use xxhash_rust::xxh3::Xxh3Default;

/// All that a driver keeps from one call to the next. No method is used during a call.
pub trait Memory {
    fn save(&mut self) -> Box<dyn Any>;

    /// Takes what [`Memory::save`] gave for this very instance.
    fn restore(&mut self, saved: &dyn Any);

    /// Equal for two memories, of any two instances, only if the driver cannot tell them apart.
    fn digest(&mut self) -> u128;
}

impl<D: Clone + Hash + 'static> Memory for D {
    fn save(&mut self) -> Box<dyn Any> {
        Box::new(self.clone())
    }

    fn restore(&mut self, saved: &dyn Any) {
        self.clone_from(saved.downcast_ref().expect("it was saved from this driver"));
    }

    fn digest(&mut self) -> u128 {
        digest_of(self)
    }
}

/// A hash that is wide enough for a collision never to hide a state.
pub fn digest_of(value: &impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}
