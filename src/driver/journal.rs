//! The record of one call's commands, from which any earlier state of the table can be read.

use std::fmt;

use mgm_hw_model::layout::{Command, Entry, Opcode, Status};
use mgm_hw_model::{Completion, Entries, Fault, Geometry, Index, Observer, Table};

use crate::report::Origin;

/// One table command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub opcode: Opcode,
    /// The entry read or written, or the bucket that a successful MGID_HASH gave.
    pub index: Option<Index>,
    pub status: Status,
    pub fault: Option<Fault>,
    pub origin: Origin,
}

impl Record {
    pub fn is_write(&self) -> bool {
        !matches!(self.opcode, Opcode::MGID_HASH | Opcode::READ_MGM)
    }

    /// What went wrong with it, with a space in front, or nothing.
    pub fn mishap(&self) -> String {
        match (self.fault, self.status) {
            (Some(Fault::Late), _) => " (times out, and lands)".to_owned(),
            (Some(Fault::Lost), _) => " (times out, and never lands)".to_owned(),
            (_, Status::OK) => String::new(),
            (_, status) => format!(" (fails, {status})"),
        }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.opcode, self.index) {
            (Opcode::MGID_HASH, Some(bucket)) => write!(f, "MGID_HASH = {bucket}"),
            (opcode, Some(index)) => write!(f, "{opcode} {index}"),
            (opcode, None) => opcode.fmt(f),
        }?;
        f.write_str(&self.mishap())
    }
}

/// The table commands since the last [`Journal::clear`]. Its buffers are reused.
#[derive(Clone, Debug, Default)]
pub struct Journal {
    records: Vec<Record>,
    /// The entry that each effective write replaced.
    written: Vec<Index>,
    /// The bytes that each of those had before, end to end.
    replaced: Vec<u8>,
    /// The first command that was rejected with no fault injected.
    rejected: Option<usize>,
    /// Where the next command comes from.
    pub(super) origin: Origin,
}

impl Journal {
    pub fn clear(&mut self) {
        self.records.clear();
        self.written.clear();
        self.replaced.clear();
        self.rejected = None;
    }

    /// Drops what the writes so far replaced, which only the judge of a call needs.
    pub(super) fn forget_writes(&mut self) {
        self.written.clear();
        self.replaced.clear();
    }

    /// Writes an entry and records what it replaced, for a table that is not on a card.
    pub fn write(&mut self, table: &mut Table, index: Index, bytes: &[u8]) {
        if let Some(entry) = table.bytes_mut(index) {
            self.written.push(index);
            self.replaced.extend_from_slice(entry);
            entry.copy_from_slice(bytes);
        }
    }

    /// The first command that the card rejected of its own accord.
    pub fn first_rejected(&self) -> Option<&Record> {
        self.records.get(self.rejected?)
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The index of each write that took effect, in order.
    pub fn written(&self) -> &[Index] {
        &self.written
    }

    /// The table as it was after only the first `writes` of [`Journal::written`].
    pub fn rewound<'a>(&'a self, table: &'a Table, writes: usize) -> Rewound<'a> {
        let replaced = &self.replaced[writes * table.geometry().entry_size()..];
        Rewound { table, undone: &self.written[writes..], replaced }
    }
}

impl Observer for Journal {
    #[inline]
    fn before(&mut self, command: &Command, table: &Table) {
        if command.opcode == Opcode::WRITE_MGM {
            let entry = table.entry(Index::new(command.in_modifier));
            self.replaced.extend_from_slice(entry.map_or(&[], Entry::bytes));
        }
    }

    #[inline]
    fn after(&mut self, command: &Command, completion: &Completion, table: &Table) {
        let (opcode, status) = (command.opcode, completion.status());
        let named = Index::new(command.in_modifier);
        let index = match opcode {
            Opcode::MGID_HASH => completion.hashed().map(|(_, bucket)| bucket),
            Opcode::READ_MGM | Opcode::WRITE_MGM => Some(named),
            _ => return,
        };
        match (opcode, status) {
            (Opcode::WRITE_MGM, Status::OK) => self.written.push(named),
            (Opcode::WRITE_MGM, _) => {
                self.replaced.truncate(self.written.len() * table.geometry().entry_size());
            }
            _ => {}
        }
        let (fault, origin) = (completion.fault(), self.origin);
        if fault.is_none() && status != Status::OK {
            self.rejected.get_or_insert(self.records.len());
        }
        self.records.push(Record { opcode, index, status, fault, origin });
    }
}

/// A table with its latest writes undone.
#[derive(Clone, Copy, Debug)]
pub struct Rewound<'a> {
    table: &'a Table,
    undone: &'a [Index],
    replaced: &'a [u8],
}

impl Entries for Rewound<'_> {
    #[inline]
    fn geometry(&self) -> Geometry {
        self.table.geometry()
    }

    #[inline(always)]
    fn entry(&self, index: Index) -> Option<Entry<'_>> {
        let size = self.geometry().entry_size();
        match self.undone.iter().position(|&written| written == index) {
            Some(write) => Entry::new(&self.replaced[write * size..][..size]),
            None => self.table.entry(index),
        }
    }
}
