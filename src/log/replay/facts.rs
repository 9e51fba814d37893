//! What is known of a card apart from its table's contents: its shape, its buckets and its calls.

use std::rc::Rc;

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{Family, Geometry, GeometryError, Gid, Index};
use rustc_hash::FxHashMap;

use super::calls::Calls;
use super::evidence::Known;
use super::observations::{Observations, Remark};
use crate::log::parse::Line;
use crate::text::Pins;

#[derive(Debug, Default)]
pub struct ReplayOptions {
    /// Overrides what the logs say of a table.
    pub shape: Shape,
    pub pins: Rc<Pins>,
    /// Whether each table is empty where its log begins.
    pub from_reset: bool,
    /// Events and calls take memory, so they are kept only for whoever wants them.
    pub keep_events: bool,
    pub keep_calls: bool,
}

/// A table's dimensions, as far as anyone has stated them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub entries: Option<u32>,
    pub heads: Option<u32>,
    pub entry_size: Option<u32>,
    pub family: Option<Family>,
}

impl Shape {
    pub fn or(self, other: Self) -> Self {
        Self {
            entries: self.entries.or(other.entries),
            heads: self.heads.or(other.heads),
            entry_size: self.entry_size.or(other.entry_size),
            family: self.family.or(other.family),
        }
    }

    pub fn geometry(self) -> Result<Geometry, GeometryError> {
        // More heads than Linux has imply a larger table, split as Linux splits it.
        let implied =
            self.heads.map(|heads| heads.saturating_mul(2).max(Geometry::LINUX.entries()));
        Geometry::for_family(
            self.family.unwrap_or_default(),
            self.entries.or(implied),
            self.heads,
            self.entry_size,
        )
    }

    /// The shape of a table whose groups take this many QPs, if there is one.
    pub(super) fn with_slots(slots: usize) -> Option<Self> {
        let entry_size = slots.checked_mul(4)?.checked_add(Entry::HEADER_SIZE)?.try_into().ok();
        Some(Self { entry_size: Some(entry_size?), ..Self::default() })
            .filter(|it| it.geometry().is_ok())
    }
}

impl From<Geometry> for Shape {
    fn from(geometry: Geometry) -> Self {
        let entry_size = Some(geometry.entry_size() as u32);
        Self {
            entries: Some(geometry.entries()),
            heads: Some(geometry.heads()),
            entry_size,
            family: Some(geometry.family()),
        }
    }
}

#[derive(Debug, Default)]
pub struct CardFacts {
    /// From the command line, which overrides the log.
    given: Shape,
    told: Shape,
    geometry: Geometry,
    given_pins: Rc<Pins>,
    pins: FxHashMap<Gid, Known<Index>>,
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

    pub fn bucket(&self, group: Gid) -> Option<Known<Index>> {
        let given = || Some(Known { value: self.given_pins.get(group)?, since: Line::default() });
        self.pins.get(&group).copied().or_else(given)
    }

    pub fn pin(&mut self, group: Gid, bucket: Known<Index>) {
        self.pins.insert(group, bucket);
    }

    /// Records a result of MGID_HASH, and says whether it is a possible one.
    pub fn observe_bucket(
        &mut self,
        group: Gid,
        seen: Known<Index>,
        out: &mut Observations,
    ) -> bool {
        let (geometry, bucket) = (self.geometry, seen.value);
        let remark = match self.bucket(group) {
            Some(earlier) if earlier.value == bucket => return true,
            Some(earlier) => Remark::TwoBuckets { group, bucket, earlier },
            None if !geometry.is_head(bucket) => Remark::BucketIsNoHead { group, bucket, geometry },
            None => {
                self.pin(group, seen);
                return true;
            }
        };
        out.remark(seen.since, remark);
        false
    }

    /// The buckets that the log has shown, and those that were given.
    pub fn pins(&self) -> Pins {
        let seen = self.pins.iter().map(|(&group, pin)| (group, pin.value));
        let all = self.given_pins.iter().chain(seen);
        all.filter(|&(_, bucket)| self.geometry.is_head(bucket)).collect()
    }
}
