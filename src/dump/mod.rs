//! Table dumps: a raw image, or a hex dump of a table or of some entries.

mod hex;
mod listed;

use std::io::{self, BufReader, Read};

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{BucketHash, Family, Geometry, GeometryError, Index, Table};

use self::hex::HexRun;
pub use self::listed::{ListedEntry, listed_size};
use crate::judge::{Source, judge_table};
use crate::report::rules::table as rules;
use crate::report::{Findings, Severity};
use crate::text::{InputError, Pins, decoded};

/// How much of a file decides whether it is text.
const SAMPLE: u64 = 4096;
/// A hex dump from offset 0 with more entries than this is meant as a whole table.
const MAX_LEADING_ENTRIES: usize = 16;

/// What a dump does not say about itself. The entry size must be a legal one.
#[derive(Clone, Copy, Debug, Default)]
pub struct DumpFormat {
    pub family: Family,
    pub heads: Option<u32>,
    pub entry_size: Option<u32>,
    /// Whether each group of digits in a hex dump is a little-endian word.
    pub little_endian: bool,
}

#[derive(Debug)]
pub enum Dump {
    Table(Table),
    /// Entries without the rest of their table.
    Entries(Vec<LoneEntry>),
}

#[derive(Debug)]
pub struct LoneEntry {
    /// From its offset, or else its position in the dump.
    pub index: Index,
    pub is_index_known: bool,
    family: Family,
    bytes: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("it is empty")]
    Empty,
    #[error("it is text, but no line of it is a row of a hex dump")]
    NoRows,
    #[error("its {0} bytes are not a whole number of {1}-byte entries")]
    Ragged(u64, usize),
    #[error("it holds over 1048576 entries of {0} bytes")]
    TooLarge(usize),
    #[error("with {1}-byte entries it holds {0}")]
    Shape(GeometryError, usize),
}

impl From<io::Error> for DumpError {
    fn from(error: io::Error) -> Self {
        Self::Input(error.into())
    }
}

impl LoneEntry {
    pub fn entry(&self) -> Entry<'_> {
        Entry::of(self.family, &self.bytes).expect("every legal entry size holds a header")
    }
}

impl Dump {
    pub fn read(mut input: impl Read, format: DumpFormat) -> Result<Self, DumpError> {
        let (mut sample, mut text) = (Vec::new(), Vec::new());
        input.by_ref().take(SAMPLE).read_to_end(&mut sample)?;
        decoded(sample.as_slice()).read_to_end(&mut text)?;
        let input = sample.as_slice().chain(input);
        // Every entry has reserved words of zeros, and no text does.
        let has_zero_word = text.windows(4).any(|word| word == [0; 4]);
        if has_zero_word || !(text.contains(&b'\n') || text.is_ascii()) || sample.is_empty() {
            return read_image(BufReader::new(input), format).map(Self::Table);
        }

        let runs = hex::read(input, format.little_endian)?;
        let first = runs.first().ok_or(DumpError::NoRows)?;
        let (length, usual) =
            (first.bytes.len(), Geometry::default_for(format.family).entry_size());
        // A short dump is one entry.
        let is_one_entry = length < usual && Geometry::new(1, 1, length as u32).is_ok();
        let size =
            format.entry_size.map_or(if is_one_entry { length } else { usual }, |it| it as usize);
        let is_table = |run: &HexRun| {
            let count = run.bytes.len() / size;
            run.start == 0 && (count > MAX_LEADING_ENTRIES || count > 1 && count.is_power_of_two())
        };
        if runs.len() == 1 && is_table(first) {
            return read_image(first.bytes.as_slice(), format).map(Self::Table);
        }
        let restart = runs.windows(2).find(|pair| pair[1].start <= pair[0].start);
        if let Some([_, second]) = restart.filter(|_| runs.iter().any(is_table)) {
            let hint = "give one table at a time; if each dump is one entry, give its --entry-size";
            let mistake = second.mistake("a second dump starts here").hint(hint);
            return Err(InputError::from(mistake).into());
        }
        lone_entries(&runs, size, format.family).map(Self::Entries)
    }

    /// Applies the table rules, and gives the reachable entries of a whole table.
    pub fn judge(&self, pins: &Pins, findings: &mut Findings) -> Vec<Index> {
        match self {
            Self::Table(table) => {
                judge_table(table, Source::Dump(&pins.for_groups_of(table)), findings)
            }
            Self::Entries(entries) => {
                entries.iter().for_each(|entry| judge_alone(entry, findings));
                Vec::new()
            }
        }
    }
}

fn read_image(mut input: impl Read, format: DumpFormat) -> Result<Table, DumpError> {
    let usual = Geometry::default_for(format.family).entry_size();
    let size = format.entry_size.map_or(usual, |size| size as usize);
    let (mut used, mut bytes, mut count) = (Vec::new(), Vec::with_capacity(size), 0);
    loop {
        bytes.clear();
        match input.by_ref().take(size as u64).read_to_end(&mut bytes)? {
            0 if count == 0 => return Err(DumpError::Empty),
            0 => break,
            _ if count == Geometry::MAX_ENTRIES => return Err(DumpError::TooLarge(size)),
            read if read < size => {
                return Err(DumpError::Ragged(u64::from(count) * size as u64 + read as u64, size));
            }
            _ if bytes.iter().fold(0, |union, byte| union | byte) == 0 => {}
            _ => used.push((Index::new(count), bytes.clone())),
        }
        count += 1;
    }
    let geometry =
        Geometry::for_family(format.family, Some(count), format.heads, format.entry_size);
    let mut table = Table::new(geometry.map_err(|error| DumpError::Shape(error, size))?);
    for (index, bytes) in used {
        table.bytes_mut(index).expect("it was counted").copy_from_slice(&bytes);
    }
    Ok(table)
}

fn lone_entries(runs: &[HexRun], size: usize, family: Family) -> Result<Vec<LoneEntry>, DumpError> {
    let mut entries = Vec::new();
    for (position, run) in runs.iter().enumerate() {
        if run.bytes.len() % size != 0 {
            let end = run.start.saturating_add(run.bytes.len() as u64);
            let mistake = match runs.get(position + 1).filter(|next| next.start > end) {
                Some(next) => {
                    next.mistake(format!("the row for offset {end:#x} is missing before this one"))
                }
                None => run.mistake(format!(
                    "the {} bytes from here are not a whole number of {size}-byte entries",
                    run.bytes.len()
                )),
            };
            return Err(InputError::from(
                mistake.hint("dump whole entries, or give their size with --entry-size"),
            )
            .into());
        }
        // An offset of 0 starts a buffer, and a large one is an address.
        let last = run.start.saturating_add(run.bytes.len() as u64) / size as u64;
        let is_index_known =
            run.start > 0 && run.start % size as u64 == 0 && last <= Geometry::MAX_HEADS.into();
        let first = if is_index_known { (run.start / size as u64) as usize } else { entries.len() };
        if first + run.bytes.len() / size > Geometry::MAX_HEADS as usize {
            return Err(InputError::from(
                run.mistake("the dump holds over 32768 separate entries")
                    .hint("dump the whole table from offset 0"),
            )
            .into());
        }
        entries.extend(run.bytes.chunks(size).zip(first..).map(|(bytes, index)| LoneEntry {
            index: Index::new(index as u32),
            is_index_known,
            family,
            bytes: bytes.into(),
        }));
    }
    Ok(entries)
}

/// Judges an entry's contents, as a head with no link.
fn judge_alone(lone: &LoneEntry, findings: &mut Findings) {
    let count = (lone.index.get() + 1).next_power_of_two();
    let Ok(geometry) = Geometry::new(count, count, lone.bytes.len() as u32) else { return };
    let mut table = Table::new(geometry.with_family(lone.family));
    let Some(bytes) = table.bytes_mut(lone.index) else { return };
    bytes[4..].copy_from_slice(&lone.bytes[4..]);

    let mut found = Findings::default();
    judge_table(&table, Source::Dump(&BucketHash::default()), &mut found);
    for finding in found.as_slice().iter().cloned() {
        // Linux leaves freed entries so, and without the chains there is no telling.
        let may_be_free = finding.rule() == rules::EMPTY_GROUP.id();
        findings.push(if may_be_free { finding.with_severity(Severity::Warning) } else { finding });
    }
}
