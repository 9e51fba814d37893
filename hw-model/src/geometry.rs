//! The table's dimensions, as INIT_HCA sets them.

use std::fmt;

use crate::family::{Description, Family};
use crate::ids::Index;

/// How many entries a table has, their size and format, and how many are hash heads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    entries: u32,
    heads: u32,
    entry_size: u32,
    family: Family,
}

/// Why three numbers do not describe a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GeometryError {
    /// The number of entries is not legal.
    #[error("{0} entries: the count must be a power of two, at most 1048576")]
    Entries(u32),
    /// The number of heads is not legal.
    #[error("{0} heads: the count must be a power of two, at most 32768")]
    Heads(u32),
    /// There are more heads than entries.
    #[error("the table has too few entries for {0} heads")]
    HeadsExceedEntries(u32),
    /// The entry size is not legal.
    #[error("{0}-byte entries: the size must be a power of two from 64 to 4096")]
    EntrySize(u32),
}

impl Geometry {
    /// Linux's table since 2.6.24: 8192 entries of 256 bytes, half of them heads.
    pub const LINUX: Self = Self::default_for(Family::InfiniHost);
    /// Linux's table on a ConnectX: 8192 entries of 1024 bytes, half of them heads.
    pub const CONNECTX: Self = Self::default_for(Family::ConnectX);
    /// The most entries that the model takes.
    pub const MAX_ENTRIES: u32 = 1 << 20;
    /// The largest power of two that the 16-bit count in INIT_HCA can hold.
    pub const MAX_HEADS: u32 = 1 << 15;
    /// The bytes of an entry in front of its first slot.
    pub(crate) const HEADER_SIZE: usize = 0x20;
    /// An entry must fit a mailbox.
    pub(crate) const MAX_ENTRY_SIZE: u32 = 4096;

    /// Checks the three numbers. The entries are an InfiniHost's.
    pub fn new(entries: u32, heads: u32, entry_size: u32) -> Result<Self, GeometryError> {
        if !entries.is_power_of_two() || entries > Self::MAX_ENTRIES {
            Err(GeometryError::Entries(entries))
        } else if !heads.is_power_of_two() || heads > Self::MAX_HEADS {
            Err(GeometryError::Heads(heads))
        } else if heads > entries {
            Err(GeometryError::HeadsExceedEntries(heads))
        } else if !entry_size.is_power_of_two()
            || !(64..=Self::MAX_ENTRY_SIZE).contains(&entry_size)
        {
            Err(GeometryError::EntrySize(entry_size))
        } else {
            Ok(Self { entries, heads, entry_size, family: Family::InfiniHost })
        }
    }

    /// A table of a family, with Linux's choice for each number left out. Half of the entries are
    /// then heads.
    pub fn for_family(
        family: Family,
        entries: Option<u32>,
        heads: Option<u32>,
        entry_size: Option<u32>,
    ) -> Result<Self, GeometryError> {
        let default = Self::default_for(family);
        let entries = entries.unwrap_or(default.entries);
        let heads = heads.unwrap_or(entries.div_ceil(2));
        Ok(Self::new(entries, heads, entry_size.unwrap_or(default.entry_size))?.with_family(family))
    }

    /// The table that Linux gives such a card.
    pub const fn default_for(family: Family) -> Self {
        Self {
            entries: 8192,
            heads: 4096,
            entry_size: family.description().linux_entry_size,
            family,
        }
    }

    /// The same dimensions, with the entries of that family.
    pub const fn with_family(self, family: Family) -> Self {
        Self { family, ..self }
    }

    /// Whose format the entries have.
    pub const fn family(self) -> Family {
        self.family
    }

    /// The description of that family.
    #[inline(always)]
    pub const fn description(self) -> Description {
        self.family.description()
    }

    /// Heads and overflow entries together.
    pub const fn entries(self) -> u32 {
        self.entries
    }

    /// The number of hash buckets.
    pub const fn heads(self) -> u32 {
        self.heads
    }

    /// The size of the overflow area (AMGM).
    pub const fn overflow_entries(self) -> u32 {
        self.entries - self.heads
    }

    /// Bytes in one entry.
    pub const fn entry_size(self) -> usize {
        self.entry_size as usize
    }

    /// How many QPs one group can hold.
    pub const fn slots(self) -> usize {
        (self.entry_size() - Self::HEADER_SIZE) / 4
    }

    /// Whether the table has such an entry.
    pub const fn contains(self, index: Index) -> bool {
        index.get() < self.entries
    }

    /// Whether the entry is in the hash area.
    pub const fn is_head(self, index: Index) -> bool {
        index.get() < self.heads
    }
}

impl Default for Geometry {
    fn default() -> Self {
        Self::LINUX
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { entries, heads, entry_size, .. } = self;
        let slots = self.slots();
        write!(
            f,
            "{entries} entries of {entry_size} bytes ({slots} QPs each), {heads} of them heads"
        )
    }
}
