//! What the command line asks of a replay, and a table's shape as far as anyone has stated it.

use std::rc::Rc;

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{Family, Geometry, GeometryError};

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
    pub fn with_slots(slots: usize) -> Option<Self> {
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
