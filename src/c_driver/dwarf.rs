//! Reading from a library's debugging information which addresses hold the user's lines.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gimli::{AttributeValue, EndianSlice, NativeEndian};
use object::{Object, ObjectSection};

use crate::report::Origin;

/// Where the C library and the compilers keep their headers.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/include", "/usr/lib", "/usr/local/lib"];

type Bytes<'a> = EndianSlice<'a, NativeEndian>;
type Unit<'a, 'b> = gimli::UnitRef<'a, Bytes<'b>>;
type Entry<'a, 'b> = gimli::DebuggingInformationEntry<'a, 'a, Bytes<'b>>;

/// Machine code that one of the user's lines stands for. Addresses count from the library's start.
#[derive(Clone, Debug)]
pub struct Span {
    pub addresses: Range<usize>,
    pub origin: Origin,
}

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub addresses: Range<usize>,
}

#[derive(Debug, Default)]
pub struct DebugInfo {
    /// The code of the user's own statements.
    pub statements: Vec<Span>,
    /// Functions inlined into the user's code, each at its call. An outer one precedes an inner.
    pub inlined_calls: Vec<Span>,
    pub functions: Vec<Function>,
    /// The user's functions that the linker dropped, since no entry point leads to them.
    pub unreachable: BTreeSet<String>,
}

impl DebugInfo {
    /// It is empty for a library that has no such information, or one that cannot be read. In our
    /// builds, the files of the folder in which the compiler ran are ours.
    pub fn read(library: &[u8], is_our_build: bool) -> Self {
        let Ok(file) = object::File::parse(library) else { return Self::default() };
        let section = |id: gimli::SectionId| {
            let bytes = file.section_by_name(id.name()).and_then(|section| section.data().ok());
            gimli::Result::Ok(Bytes::new(bytes.unwrap_or_default(), NativeEndian))
        };
        let read = || {
            let (dwarf, mut info) = (gimli::Dwarf::load(section)?, Self::default());
            let mut headers = dwarf.units();
            while let Some(header) = headers.next()? {
                let unit = dwarf.unit(header)?;
                let unit = unit.unit_ref(&dwarf);
                let files = UserFiles::of(unit, is_our_build)?;
                info.read_statements(unit, &files)?;
                info.read_functions(unit, &files)?;
            }
            gimli::Result::Ok(info)
        };
        read().unwrap_or_default()
    }

    fn read_statements(&mut self, unit: Unit<'_, '_>, files: &UserFiles) -> gimli::Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let (mut rows, mut previous, mut sequence_start) = (program.rows(), None, None);
        while let Some((_, row)) = rows.next_row()? {
            let address = row.address() as usize;
            let is_dropped = *sequence_start.get_or_insert(address) == 0;
            if let Some((start, origin)) = previous.filter(|&(start, _)| start < address) {
                self.statements.push(Span { addresses: start..address, origin });
            }
            let origin = files.origin(row.file_index(), row.line().map_or(0, u64::from));
            previous = origin.filter(|_| !is_dropped).map(|origin| (address, origin));
            if row.end_sequence() {
                (previous, sequence_start) = (None, None);
            }
        }
        Ok(())
    }

    fn read_functions(&mut self, unit: Unit<'_, '_>, files: &UserFiles) -> gimli::Result<()> {
        let (mut entries, mut is_dropped) = (unit.entries(), false);
        while let Some((_, entry)) = entries.next_dfs()? {
            if entry.tag() == gimli::DW_TAG_subprogram {
                let Some(start) = entry.attr_value(gimli::DW_AT_low_pc)? else {
                    is_dropped = false;
                    continue;
                };
                // The linker gives address 0 to what it drops.
                is_dropped = unit.attr_address(start)? == Some(0);
                let name = entry.attr_value(gimli::DW_AT_name)?.map(|it| unit.attr_string(it));
                let name = name.transpose()?.map(|it| it.to_string_lossy().into_owned());
                if !is_dropped {
                    let name = || name.clone().unwrap_or_default();
                    let parts = addresses_of(unit, entry)?.into_iter();
                    self.functions
                        .extend(parts.map(|addresses| Function { name: name(), addresses }));
                } else if files
                    .named_by(entry, gimli::DW_AT_decl_file, gimli::DW_AT_decl_line)?
                    .is_some()
                {
                    self.unreachable.extend(name);
                }
            } else if entry.tag() == gimli::DW_TAG_inlined_subroutine
                && !is_dropped
                && let Some(origin) =
                    files.named_by(entry, gimli::DW_AT_call_file, gimli::DW_AT_call_line)?
            {
                let spans = addresses_of(unit, entry)?.into_iter();
                self.inlined_calls.extend(spans.map(|addresses| Span { addresses, origin }));
            }
        }
        Ok(())
    }
}

fn addresses_of<'b>(unit: Unit<'_, 'b>, entry: &Entry<'_, 'b>) -> gimli::Result<Vec<Range<usize>>> {
    let (mut ranges, mut addresses) = (unit.die_ranges(entry)?, Vec::new());
    while let Some(range) = ranges.next()? {
        addresses.push(range.begin as usize..range.end as usize);
    }
    Ok(addresses)
}

/// For each of a unit's file numbers, the file's path if it is the user's.
struct UserFiles(Vec<Option<&'static str>>);

impl UserFiles {
    fn of(unit: Unit<'_, '_>, is_our_build: bool) -> gimli::Result<Self> {
        let Some(program) = &unit.line_program else { return Ok(Self(Vec::new())) };
        let header = program.header();
        let as_path = |bytes: Bytes<'_>| PathBuf::from(OsStr::from_bytes(bytes.slice()));
        let compiled_in = unit.comp_dir.map(as_path).unwrap_or_default();
        let path_of = |number| {
            let Some(file) = header.file(number) else { return Ok(None) };
            let mut path = compiled_in.clone();
            for part in file.directory(header).into_iter().chain([file.path_name()]) {
                path.push(as_path(unit.attr_string(part)?));
            }
            let mut not_theirs = (SYSTEM_FOLDERS.iter().map(Path::new))
                .chain(is_our_build.then_some(compiled_in.as_path()));
            let is_theirs = !not_theirs.any(|folder| path.starts_with(folder));
            let path: PathBuf = path.components().collect();
            Ok(is_theirs.then(|| Origin::keep_file_name(&path.to_string_lossy())))
        };
        // Numbers start at 0 or at 1, by the version of the format.
        (0..=header.file_names().len() as u64).map(path_of).collect::<Result<_, _>>().map(Self)
    }

    fn origin(&self, file: u64, line: u64) -> Option<Origin> {
        let file = (*self.0.get(file as usize)?)?;
        (line != 0).then_some(Origin { file, line: line as u32 })
    }

    /// The place that two of an entry's attributes name.
    fn named_by(
        &self,
        entry: &Entry<'_, '_>,
        file: gimli::DwAt,
        line: gimli::DwAt,
    ) -> gimli::Result<Option<Origin>> {
        let line = entry.attr_value(line)?.and_then(|line| line.udata_value());
        Ok(match (entry.attr_value(file)?, line) {
            (Some(AttributeValue::FileIndex(file)), Some(line)) => self.origin(file, line),
            _ => None,
        })
    }
}
