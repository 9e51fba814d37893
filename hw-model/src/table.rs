//! The table's storage.

use rustc_hash::FxHashMap;

use crate::chain::Entries;
use crate::ethernet::FrameClass;
use crate::geometry::Geometry;
use crate::ids::Index;
use crate::layout::{Entry, EntryMut, MAILBOX_SIZE};

static UNWRITTEN: [u8; MAILBOX_SIZE] = [0; MAILBOX_SIZE];

/// The table's bytes. Only entries that were written are stored; the others read as zero.
#[derive(Debug, Default)]
pub struct Table {
    geometry: Geometry,
    /// For each index, 1 + its position in `written`, or 0. It grows to the highest index written.
    positions: Vec<u32>,
    /// Takes the place of `positions` in a sparse table.
    sparse_positions: Option<FxHashMap<Index, u32>>,
    written: Vec<Index>,
    /// The entries of `written`, end to end.
    bytes: Vec<u8>,
    /// The four default entries end to end, or nothing until one is written.
    defaults: Vec<u8>,
}

/// A checker goes back to a saved table for every case, so `clone_from` keeps the allocations.
impl Clone for Table {
    fn clone(&self) -> Self {
        let mut table = Self::default();
        table.clone_from(self);
        table
    }

    fn clone_from(&mut self, source: &Self) {
        let Self { geometry, positions, sparse_positions, written, bytes, defaults } = source;
        self.geometry = *geometry;
        self.positions.clone_from(positions);
        self.sparse_positions.clone_from(sparse_positions);
        self.written.clone_from(written);
        self.bytes.clone_from(bytes);
        self.defaults.clone_from(defaults);
    }
}

impl Table {
    /// A table of zeros.
    pub fn new(geometry: Geometry) -> Self {
        Self { geometry, ..Self::default() }
    }

    /// A table of zeros that is slower to read, and whose memory follows only the number of entries
    /// written. It is for a program that holds thousands of tables.
    pub fn sparse(geometry: Geometry) -> Self {
        Self { geometry, sparse_positions: Some(FxHashMap::default()), ..Self::default() }
    }

    /// Zeroes the table and gives it a new shape, in time that follows the entries written.
    pub fn reset(&mut self, geometry: Geometry) {
        if let Some(positions) = &mut self.sparse_positions {
            positions.clear();
            self.written.clear();
        }
        for index in self.written.drain(..) {
            self.positions[index.as_usize()] = 0;
        }
        self.positions.truncate(geometry.entries() as usize);
        self.bytes.clear();
        self.defaults.clear();
        self.geometry = geometry;
    }

    /// The entries written since the last reset, in the order of their first writes.
    pub fn written(&self) -> &[Index] {
        &self.written
    }

    /// An entry's bytes for writing, or `None` if the index is outside the table.
    #[inline(always)]
    pub fn bytes_mut(&mut self, index: Index) -> Option<&mut [u8]> {
        let start = match self.offset(index) {
            Some(start) => start,
            None => self.store(index)?,
        };
        Some(&mut self.bytes[start..][..self.geometry.entry_size()])
    }

    /// An entry for editing, or `None` if the index is outside the table.
    pub fn entry_mut(&mut self, index: Index) -> Option<EntryMut<'_>> {
        EntryMut::of(self.geometry.family(), self.bytes_mut(index)?)
    }

    /// A default entry's bytes for writing, or `None` in a table that is not a ConnectX's.
    pub fn default_bytes_mut(&mut self, class: FrameClass) -> Option<&mut [u8]> {
        let size = self.geometry.entry_size();
        self.geometry.description().has_ethernet.then(|| {
            self.defaults.resize(FrameClass::ALL.len() * size, 0);
            &mut self.defaults[class.position() * size..][..size]
        })
    }

    #[inline(always)]
    fn offset(&self, index: Index) -> Option<usize> {
        let position = self.positions.get(index.as_usize()).or_else(|| self.sparse_position(index));
        Some(position?.checked_sub(1)? as usize * self.geometry.entry_size())
    }

    #[cold]
    fn sparse_position(&self, index: Index) -> Option<&u32> {
        self.sparse_positions.as_ref()?.get(&index)
    }

    #[cold]
    fn store(&mut self, index: Index) -> Option<usize> {
        if !self.geometry.contains(index) {
            return None;
        }
        self.written.push(index);
        let position = self.written.len() as u32;
        if let Some(positions) = &mut self.sparse_positions {
            positions.insert(index, position);
        } else {
            self.positions.resize(self.positions.len().max(index.as_usize() + 1), 0);
            self.positions[index.as_usize()] = position;
        }
        let start = self.bytes.len();
        self.bytes.resize(start + self.geometry.entry_size(), 0);
        Some(start)
    }
}

impl Entries for Table {
    #[inline]
    fn geometry(&self) -> Geometry {
        self.geometry
    }

    #[inline]
    fn entry(&self, index: Index) -> Option<Entry<'_>> {
        let bytes = match self.offset(index) {
            Some(start) => &self.bytes[start..],
            None if self.geometry.contains(index) => &UNWRITTEN,
            None => return None,
        };
        Entry::of(self.geometry.family(), &bytes[..self.geometry.entry_size()])
    }

    #[inline]
    fn default_entry(&self, class: FrameClass) -> Option<Entry<'_>> {
        let (family, size) = (self.geometry.family(), self.geometry.entry_size());
        let bytes = self.defaults.get(class.position() * size..).filter(|rest| !rest.is_empty());
        Entry::of(family, &bytes.unwrap_or(&UNWRITTEN)[..size])
            .filter(|_| family.description().has_ethernet)
    }
}
