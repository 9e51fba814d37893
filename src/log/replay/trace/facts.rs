//! What is known of a card apart from its table's contents: its shape, its buckets and its calls.

use std::rc::Rc;

use mgm_hw_model::{Geometry, Index, Key, Protocol};
use rustc_hash::FxHashMap;

use super::scenario::Calls;
use crate::log::diagnosis::{Diagnosis, Known, Layer, Line};
use crate::log::replay::options::{ReplayOptions, Shape};
use crate::log::replay::output::Output;
use crate::report::rules::log::BAD_HASH;
use crate::text::Pins;

#[derive(Debug, Default)]
pub struct CardFacts {
    /// From the command line, which overrides the log.
    given: Shape,
    told: Shape,
    geometry: Geometry,
    given_pins: Rc<Pins>,
    pins: FxHashMap<Key, Known<Index>>,
    pub calls: Calls,
}

impl CardFacts {
    pub fn new(shape: Shape, options: &ReplayOptions) -> Self {
        let (given, given_pins) = (options.shape, options.pins.clone());
        let mut facts =
            Self { given, given_pins, calls: Calls::new(options.keep_calls), ..Self::default() };
        facts.tell(Shape::default());
        facts.tell(shape);
        facts
    }

    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    pub fn stated(&self) -> Shape {
        self.given.or(self.told)
    }

    /// Takes in what the log says, unless that and the command line make no table.
    pub fn tell(&mut self, shape: Shape) {
        if let Ok(geometry) = self.given.or(shape).or(self.told).geometry() {
            (self.told, self.geometry) = (shape.or(self.told), geometry);
        }
    }

    /// Whether a group can be full with this many QPs. If so, that tells the entry size.
    pub fn admits_capacity(&mut self, slots: usize) -> bool {
        if let Some(shape) = Shape::with_slots(slots).filter(|_| self.stated().entry_size.is_none())
        {
            self.tell(shape);
        }
        self.geometry.slots() == slots
    }

    pub fn bucket(&self, group: impl Into<Key>) -> Option<Known<Index>> {
        let group = group.into();
        let given = || Some(Known { value: self.given_pins.get(group)?, since: Line::default() });
        self.pins.get(&group).copied().or_else(given)
    }

    pub fn pin(&mut self, group: impl Into<Key>, bucket: Known<Index>) {
        self.pins.insert(group.into(), bucket);
    }

    /// Records a result of MGID_HASH, and says whether it is a possible one.
    pub fn observe_bucket(&mut self, group: Key, seen: Known<Index>, out: &mut Output) -> bool {
        let (geometry, bucket) = (self.geometry, seen.value);
        let objection = match self.bucket(group) {
            Some(earlier) if earlier.value == bucket => return true,
            Some(earlier) => format!("{} gives {}", out.found.cite(earlier.since), earlier.value),
            None if !geometry.is_head(bucket) => format!("the table has {geometry}"),
            None => {
                self.pin(group, seen);
                return true;
            }
        };
        let message = format!("MGID_HASH gives {bucket} for {group}, but {objection}");
        let next = "check that the mailbox holds the GID when the command runs, and the table's shape (--heads)";
        let diagnosis = Diagnosis::new(&BAD_HASH, Layer::Firmware, seen.since, message);
        out.found.add(diagnosis.about(Some(group.gid()), None).next(next));
        false
    }

    /// The buckets that the log has shown, and those that were given.
    pub fn pins(&self) -> Pins {
        let seen = self.pins.iter().map(|(&group, pin)| (group, pin.value));
        let all = self.given_pins.keyed().chain(seen);
        let has_spelling = |key: Key| {
            key.protocol() == Protocol::InfiniBand
                || key.mac_and_port().and(key.frame_class()).is_some()
        };
        all.filter(|&(key, bucket)| self.geometry.is_head(bucket) && has_spelling(key)).collect()
    }
}
