//! A table as chains for people, and as a raw image for programs.

use std::fmt;
use std::io::{self, Write};

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{ChainEnd, Entries, FrameClass, Geometry, Index, Loopback, Table};

use crate::text::Listed;

/// The heads that start a chain, or hide one behind an unused entry, in order.
pub fn chain_heads(table: &Table) -> Vec<Index> {
    let starts_chain = |entry: Entry<'_>| !entry.is_unused() || entry.next().is_some();
    let mut heads = table.written().to_vec();
    heads.retain(|&index| {
        table.geometry().is_head(index) && table.entry(index).is_some_and(starts_chain)
    });
    heads.sort_unstable();
    heads
}

/// The field that is zero in an unused entry.
pub fn mark_of_use(geometry: Geometry) -> &'static str {
    if geometry.description().entry.is_counted() { "count" } else { "GID" }
}

fn members(entry: Entry<'_>) -> String {
    let member = |(qpn, loopback)| match loopback {
        Loopback::On => format!("{qpn}"),
        Loopback::Off => format!("{qpn}(no loopback)"),
    };
    Listed(entry.members_with_loopback().map(member)).to_string()
}

/// A line for each default entry that has members.
pub struct DefaultEntries<'a> {
    pub table: &'a Table,
    /// Spaces in front of each line.
    pub indent: usize,
}

impl fmt::Display for DefaultEntries<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        FrameClass::ALL.into_iter().try_for_each(|class| {
            let entry = self.table.default_entry(class).filter(|entry| !entry.is_unused());
            let indent = self.indent;
            entry.map_or(Ok(()), |it| {
                writeln!(f, "{:indent$}default {class}  QPs {}", "", members(it))
            })
        })
    }
}

/// Writes every entry in order, with no header.
pub fn write_image(table: &Table, mut output: impl Write) -> io::Result<()> {
    let mut entries = (0..).map_while(|index| table.entry(Index::new(index)));
    entries.try_for_each(|entry| output.write_all(entry.bytes()))
}

/// One chain: a line of links, then a line for each entry with its group and members.
pub struct ChainPicture<'a, T> {
    pub table: &'a T,
    pub head: Index,
    /// Spaces in front of each line.
    pub indent: usize,
}

impl<T: Entries> fmt::Display for ChainPicture<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let margin = " ".repeat(self.indent);
        let (indices, end) = self.table.chain(self.head);
        let entries: Vec<_> =
            indices.iter().filter_map(|&index| Some((index, self.table.entry(index)?))).collect();

        write!(f, "{margin}head {}", self.head)?;
        for (index, _) in entries.iter().skip(1) {
            write!(f, " -> {index}")?;
        }
        match (entries.last().map(|(_, last)| last.next()), end) {
            (None, _) => writeln!(f, " (unused)"),
            (Some(None), _) => writeln!(f),
            (Some(Some(next)), ChainEnd::Unused(_)) => {
                writeln!(f, " -> {next} (zero {})", mark_of_use(self.table.geometry()))
            }
            (Some(Some(next)), ChainEnd::Cycle) => writeln!(f, " -> {next} (a cycle)"),
            (Some(Some(next)), _) => writeln!(f, " -> {next} (outside the table)"),
        }?;
        let width = entries.iter().map(|(_, entry)| entry.key().to_string().len()).max();
        for (index, entry) in &entries {
            let (gid, width) = (entry.key(), width.unwrap_or(0));
            writeln!(f, "{margin}  {index:<7} {gid:<width$}  QPs {}", members(*entry))?;
        }
        Ok(())
    }
}

/// An entry's words, 16 bytes a row, with each row's meaning. Trailing zero rows are summed up.
pub struct EntryBytes<'a> {
    pub entry: Entry<'a>,
    /// Spaces in front of each line.
    pub indent: usize,
}

impl fmt::Display for EntryBytes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let margin = " ".repeat(self.indent);
        let bytes = self.entry.bytes();
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last / 16 + 1).max(3);
        for (row, bytes) in bytes.chunks(16).take(used).enumerate() {
            write!(f, "{margin}{:03x} ", 16 * row)?;
            for word in bytes.as_chunks().0 {
                write!(f, " {:08x}", u32::from_be_bytes(*word))?;
            }
            match row {
                0 if self.entry.family().description().entry.is_counted() => {
                    writeln!(f, "  link << 6, protocol << 30 | count, reserved")
                }
                0 => writeln!(f, "  link << 6, reserved"),
                1 => writeln!(f, "  GID"),
                _ => writeln!(f, "  slots {}-{}", 4 * (row - 2), 4 * (row - 2) + 3),
            }?;
        }
        if 16 * used < bytes.len() {
            writeln!(f, "{margin}{:03x}  zero to {:03x}", 16 * used, bytes.len() - 1)?;
        }
        Ok(())
    }
}
