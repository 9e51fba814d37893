//! The record of one call's commands, from which any earlier state of the table can be read.

use std::fmt;
use std::sync::OnceLock;

use mgm_hw_model::layout::{Command, Entry, Opcode, Status};
use mgm_hw_model::{Completion, Entries, Fault, FrameClass, Geometry, Index, Observer, Table};

use crate::report::Origin;

/// Up to this many writes, a search through them all is the quickest.
const FEW_WRITES: usize = 16;

/// One table command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub opcode: Opcode,
    /// The entry read or written, or the bucket that a successful MGID_HASH gave.
    pub index: Option<Index>,
    /// Whether it has opcode modifier 1: the Ethernet hash, or a write to a default entry.
    pub is_variant: bool,
    /// The default entry written, if the command named one.
    pub default_entry: Option<FrameClass>,
    pub status: Status,
    pub fault: Option<Fault>,
    pub origin: Origin,
}

impl Record {
    /// The command's name. A write to a default entry has one of its own.
    pub fn name(&self) -> &'static str {
        match self.opcode {
            Opcode::WRITE_MGM if self.is_variant => "WRITE_DEFAULT",
            opcode => opcode.name().unwrap_or_default(),
        }
    }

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
            (_, None) => f.write_str(self.name()),
        }?;
        if let Some(class) = self.default_entry {
            write!(f, " {class}")?;
        }
        f.write_str(&self.mishap())
    }
}

/// The table commands since the last [`Journal::clear`]. Its buffers are reused.
#[derive(Clone, Debug, Default)]
pub struct Journal {
    records: Vec<Record>,
    /// The entry that each effective write replaced.
    written: Vec<Index>,
    /// Each of those with its position, sorted. It is made on demand, and only for many writes.
    writes_by_entry: OnceLock<Vec<(Index, usize)>>,
    /// The bytes that each of those had before, end to end.
    replaced: Vec<u8>,
    /// Each effective write to a default entry, with how many of `written` came before it.
    defaults_written: Vec<(FrameClass, usize)>,
    defaults_replaced: Vec<u8>,
    /// The first command that was rejected with no fault injected.
    rejected: Option<usize>,
    /// Where the next command comes from.
    pub(super) origin: Origin,
}

impl Journal {
    pub fn clear(&mut self) {
        self.records.clear();
        self.forget_writes();
        self.rejected = None;
    }

    /// Drops what the writes so far replaced, which only the judge of a call needs.
    #[inline]
    pub(super) fn forget_writes(&mut self) {
        self.defaults_written.clear();
        self.defaults_replaced.clear();
        self.written.clear();
        self.writes_by_entry.take();
        self.replaced.clear();
    }

    #[inline]
    fn note_write(&mut self, index: Index) {
        self.written.push(index);
        self.writes_by_entry.take();
    }

    /// Writes an entry and records what it replaced, for a table that is not on a card.
    pub fn write(&mut self, table: &mut Table, index: Index, bytes: &[u8]) {
        if let Some(entry) = table.bytes_mut(index) {
            self.note_write(index);
            self.replaced.extend_from_slice(entry);
            entry.copy_from_slice(bytes);
        }
    }

    /// As [`Journal::write`], for a default entry.
    pub fn write_default(&mut self, table: &mut Table, class: FrameClass, bytes: &[u8]) {
        if let Some(entry) = table.default_bytes_mut(class) {
            self.defaults_written.push((class, self.written.len()));
            self.defaults_replaced.extend_from_slice(entry);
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

    /// The position in [`Journal::written`] of the first write to an entry, from a position on.
    #[inline(always)]
    pub fn next_write(&self, index: Index, from: usize) -> Option<usize> {
        if self.written.len() > FEW_WRITES {
            return self.next_of_many_writes(index, from);
        }
        (from..self.written.len()).find(|&position| self.written[position] == index)
    }

    #[inline(never)]
    fn next_of_many_writes(&self, index: Index, from: usize) -> Option<usize> {
        let writes = self.writes_by_entry.get_or_init(|| {
            let mut writes: Vec<_> = self.written.iter().copied().zip(0..).collect();
            writes.sort_unstable();
            writes
        });
        let &(entry, position) = writes.get(writes.partition_point(|&it| it < (index, from)))?;
        (entry == index).then_some(position)
    }

    /// Whether an entry is among the first `writes` of [`Journal::written`].
    #[inline]
    pub fn has_written(&self, index: Index, writes: usize) -> bool {
        self.next_write(index, 0).is_some_and(|position| position < writes)
    }

    /// What each write to a default entry replaced.
    #[inline]
    pub fn replaced_defaults(
        &self,
        geometry: Geometry,
    ) -> impl Iterator<Item = (FrameClass, Entry<'_>)> {
        let classes = self.defaults_written.iter().map(|&(class, _)| class);
        classes.zip(entries_in(&self.defaults_replaced, geometry))
    }

    #[cold]
    fn before_default_write(&mut self, command: &Command, table: &Table) {
        let entry = command.default_class().and_then(|class| table.default_entry(class));
        self.defaults_replaced.extend_from_slice(entry.map_or(&[], Entry::bytes));
    }

    #[cold]
    fn after_default_write(&mut self, class: Option<FrameClass>, status: Status, table: &Table) {
        let landed = class.filter(|_| status == Status::OK);
        self.defaults_written.extend(landed.map(|class| (class, self.written.len())));
        self.defaults_replaced
            .truncate(self.defaults_written.len() * table.geometry().entry_size());
    }

    /// The table as it was after only the first `writes` of [`Journal::written`].
    pub fn rewound<'a>(&'a self, table: &'a Table, writes: usize) -> Rewound<'a> {
        Rewound { table, journal: self, writes }
    }
}

#[inline]
fn entries_in(bytes: &[u8], geometry: Geometry) -> impl Iterator<Item = Entry<'_>> {
    bytes.chunks(geometry.entry_size()).filter_map(move |it| Entry::of(geometry.family(), it))
}

impl Observer for Journal {
    #[inline(always)]
    fn before(&mut self, command: &Command, table: &Table) {
        if command.is_default_write() {
            self.before_default_write(command, table);
        } else if command.opcode == Opcode::WRITE_MGM {
            let entry = table.entry(Index::new(command.in_modifier));
            self.replaced.extend_from_slice(entry.map_or(&[], Entry::bytes));
        }
    }

    #[inline(always)]
    fn after(&mut self, command: &Command, completion: &Completion, table: &Table) {
        let (opcode, status) = (command.opcode, completion.status());
        let named = Index::new(command.in_modifier);
        let is_variant = command.op_modifier == 1;
        let mut default_entry = None;
        let index = match opcode {
            Opcode::WRITE_MGM if is_variant => None,
            Opcode::MGID_HASH => completion.hashed().map(|(_, bucket)| bucket),
            Opcode::READ_MGM | Opcode::WRITE_MGM => Some(named),
            _ => return,
        };
        match (opcode, status) {
            (Opcode::WRITE_MGM, _) if is_variant => {
                default_entry = command.default_class();
                self.after_default_write(default_entry, status, table);
            }
            (Opcode::WRITE_MGM, Status::OK) => self.note_write(named),
            (Opcode::WRITE_MGM, _) => {
                self.replaced.truncate(self.written.len() * table.geometry().entry_size());
            }
            _ => {}
        }
        let (fault, origin) = (completion.fault(), self.origin);
        if fault.is_none() && status != Status::OK {
            self.rejected.get_or_insert(self.records.len());
        }
        self.records.push(Record {
            opcode,
            index,
            is_variant,
            default_entry,
            status,
            fault,
            origin,
        });
    }
}

/// A table with its latest writes undone.
#[derive(Clone, Copy, Debug)]
pub struct Rewound<'a> {
    table: &'a Table,
    journal: &'a Journal,
    /// How many are left done.
    writes: usize,
}

impl Entries for Rewound<'_> {
    #[inline]
    fn geometry(&self) -> Geometry {
        self.table.geometry()
    }

    #[inline(always)]
    fn entry(&self, index: Index) -> Option<Entry<'_>> {
        let size = self.geometry().entry_size();
        match self.journal.next_write(index, self.writes) {
            Some(write) => {
                Entry::of(self.geometry().family(), &self.journal.replaced[write * size..][..size])
            }
            None => self.table.entry(index),
        }
    }

    fn default_entry(&self, class: FrameClass) -> Option<Entry<'_>> {
        let replaced = entries_in(&self.journal.defaults_replaced, self.geometry());
        let mut writes = self.journal.defaults_written.iter().zip(replaced);
        let undone =
            writes.find(|&(&(written, after), _)| written == class && after >= self.writes);
        undone.map(|(_, entry)| entry).or_else(|| self.table.default_entry(class))
    }
}
