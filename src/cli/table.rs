//! `mgm table`.

use std::io::{self, Write};
use std::path::PathBuf;

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{Entries, Family, Geometry, GeometryError, Index, Table};
use serde::Serialize;

use super::json::{self, JsonKey, Report};
use super::options::{self, PinsFile, Reporting};
use super::output::{self, FAINT, Output};
use super::{Failure, Verdict, files};
use crate::dump::{Dump, DumpError, DumpFormat, LoneEntry};
use crate::report::rules::steering::COUNT_OVER_CAPACITY;
use crate::report::rules::table::{NON_MULTICAST_ENTRY, RESERVED_BITS};
use crate::report::{ChainPicture, EntryBytes, chain_heads};
use crate::text::{Counted, Listed};

#[derive(clap::Args)]
pub struct Arguments {
    /// A raw image of the table, or a hex dump of the table or of some entries
    image: PathBuf,
    /// The card that it is from, which decides the format of an entry
    #[arg(long, value_name = "NAME", default_value = "tavor", value_parser = options::family)]
    device: Family,
    /// Bytes in an entry [default: 256, or 1024 on a ConnectX]
    #[arg(long, value_name = "N", value_parser = options::number::<u32>)]
    entry_size: Option<u32>,
    /// How many entries are hash heads [default: half]
    #[arg(long, value_name = "N", value_parser = options::number::<u32>)]
    heads: Option<u32>,
    /// The hex dump shows little-endian words, as print_hex_dump does on x86 with a group size
    #[arg(long)]
    little_endian: bool,
    #[command(flatten)]
    pins: PinsFile,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(Serialize)]
struct JsonGroup {
    #[serde(flatten)]
    key: JsonKey,
    index: u32,
    members: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<u32>,
}

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    let dump = read(&arguments)?;
    let heads = match &dump {
        Dump::Table(table) => Some(table.geometry().heads()),
        Dump::Entries(_) => None,
    };
    let mut findings = arguments.reporting.findings();
    let reachable = dump.judge(&arguments.pins.read(heads)?, &mut findings);
    let findings = findings.as_slice();
    let groups: Vec<(Index, Entry<'_>)> = match &dump {
        Dump::Table(table) => {
            reachable.iter().filter_map(|&at| Some((at, table.entry(at)?))).collect()
        }
        Dump::Entries(entries) => {
            let entries = entries.iter().map(|lone| (lone.index, lone.entry()));
            entries.filter(|(_, entry)| !entry.is_unused()).collect()
        }
    };

    let mut out = output::stdout();
    if arguments.reporting.json {
        let mut report = Report::begin(out)?;
        if let Dump::Table(table) = &dump {
            report.field("table", &JsonGeometry::from(table.geometry()))?;
        }
        report.list("groups")?;
        for (index, entry) in groups {
            let (members, next) = (json::qpns(entry.members()), entry.next().map(Index::get));
            let key = JsonKey::new(entry.key(), entry.family());
            report.item(&JsonGroup { key, index: index.get(), members, next })?;
        }
        report.field("findings", &json::findings(findings))?;
        report.end()?;
        return Ok(Verdict::of(findings));
    }

    match &dump {
        Dump::Table(table) => write_table(&mut out, table, &groups, &arguments)?,
        Dump::Entries(entries) => write_entries(&mut out, entries)?,
    }
    writeln!(out)?;
    findings.iter().try_for_each(|finding| output::write_finding(&mut out, finding))?;
    let suggest_misreading =
        [&NON_MULTICAST_ENTRY, &COUNT_OVER_CAPACITY, &RESERVED_BITS].map(|it| it.id());
    if findings.iter().any(|finding| suggest_misreading.contains(&finding.rule())) {
        writeln!(
            out,
            "hint: check --device, --entry-size and, for a hex dump of words, --little-endian"
        )?;
    }
    writeln!(out, "{}, {}", Counted(groups.len(), "group"), output::tally(findings))?;
    out.flush()?;
    Ok(Verdict::of(findings))
}

fn read(arguments: &Arguments) -> Result<Dump, Failure> {
    let &Arguments { image: ref path, entry_size, heads, little_endian, device: family, .. } =
        arguments;
    options::geometry(Some(Geometry::MAX_ENTRIES), heads.or(Some(1)), entry_size)?;

    Dump::read(files::open(path)?, DumpFormat { family, heads, entry_size, little_endian }).map_err(|error| {
        let hint = match error {
            DumpError::Input(error) => return Failure::in_file(path, error),
            DumpError::Empty | DumpError::NoRows => {
                "give a raw image, or the output of xxd, hexdump -C or print_hex_dump; for a log or mlxmcg's dump, use mgm replay"
            }
            DumpError::Shape(GeometryError::Heads(_) | GeometryError::HeadsExceedEntries(_), _) => {
                "say how many entries are heads, with --heads"
            }
            _ => "an image is the whole table with no header; check --entry-size",
        };
        Failure::new(format_args!("{}: {error}", files::display_name(path))).hint(hint)
    })
}

fn write_table(
    out: &mut Output,
    table: &Table,
    groups: &[(Index, Entry<'_>)],
    arguments: &Arguments,
) -> io::Result<()> {
    writeln!(out, "{}", table.geometry())?;
    let usual_size = format!("{}-byte entries (--entry-size)", table.geometry().entry_size());
    let assumed = [
        arguments.entry_size.is_none().then_some(usual_size.as_str()),
        arguments.heads.is_none().then_some("half of them heads (--heads)"),
    ];
    let assumed: Vec<_> = assumed.into_iter().flatten().collect();
    if !assumed.is_empty() {
        writeln!(out, "{FAINT}assumed: {}{FAINT:#}", assumed.join(", "))?;
    }
    writeln!(
        out,
        "{FAINT}The firmware's hash is unknown, so only the buckets of --pins are judged.{FAINT:#}\n"
    )?;

    // Chains that share entries could make the picture far larger than the table.
    let mut budget = 2 * groups.len() + 64;
    let mut heads = chain_heads(table);
    heads.retain(|&head| table.walk(head).next().is_some());
    for (drawn, &head) in heads.iter().enumerate() {
        let Some(left) = budget.checked_sub(table.chain(head).0.len()) else {
            return writeln!(
                out,
                "and {} that share entries with these",
                Counted(heads.len() - drawn, "more chain")
            );
        };
        budget = left;
        write!(out, "{}", ChainPicture { table, head, indent: 0 })?;
    }
    if heads.is_empty() { writeln!(out, "the table is empty") } else { Ok(()) }
}

fn write_entries(out: &mut Output, entries: &[LoneEntry]) -> io::Result<()> {
    let size = entries.first().map_or(0, |lone| lone.entry().bytes().len());
    let count = Counted(entries.len(), "entry");
    writeln!(out, "{count} of {size} bytes (--entry-size): no whole table, so no chain is judged")?;
    for lone in entries.iter().filter(|lone| lone.entry().bytes().iter().any(|&byte| byte != 0)) {
        let (entry, of) = (lone.entry(), if lone.is_index_known { "" } else { " of the dump" });
        write!(
            out,
            "\nentry {}{of}: {}, QPs {}",
            lone.index,
            entry.key(),
            Listed(entry.members())
        )?;
        entry.next().map_or(Ok(()), |next| write!(out, ", links to {next}"))?;
        write!(out, "\n{}", EntryBytes { entry, indent: 2 })?;
    }
    Ok(())
}

#[derive(Serialize)]
pub struct JsonGeometry {
    entries: u32,
    heads: u32,
    entry_size: usize,
    qps_per_group: usize,
}

impl From<Geometry> for JsonGeometry {
    fn from(table: Geometry) -> Self {
        let (entry_size, qps_per_group) = (table.entry_size(), table.slots());
        Self { entries: table.entries(), heads: table.heads(), entry_size, qps_per_group }
    }
}
