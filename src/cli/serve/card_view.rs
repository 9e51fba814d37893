//! What the guest of a card that is alone does, as text and as JSON.

use std::io::{self, Write};

use mgm_hw_model::layout::{Entry, Opcode, Packet};
use mgm_hw_model::{Cast, Entries, FrameClass, Index, Mac, Port, Reception, Table};
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::cli::json::{self, AsText, JsonKey, Report};
use crate::cli::output::{self, FAINT, Output};
use crate::cli::steps;
use crate::report::{ChainPicture, DefaultEntries, Finding, chain_heads};
use crate::text::{Counted, Listed};
use crate::vm::{Event, TableCommand};

/// The width of the command numbers and the gap after them.
const MARGIN: usize = 6;

/// Which table commands are shown. One that fails always is.
#[derive(Clone, Copy)]
pub enum Detail {
    Failures,
    Writes,
    All,
}

impl Detail {
    pub fn hides(self, event: &Event) -> bool {
        let Event::Command(TableCommand { record, .. }) = event else { return false };
        record.mishap().is_empty()
            && match self {
                Self::Failures => true,
                Self::Writes => !record.is_write(),
                Self::All => false,
            }
    }
}

pub struct CardView {
    detail: Detail,
    commands: u64,
    target: Target,
}

pub enum Target {
    Text(Output),
    Json(Report<Output>),
}

impl Target {
    /// JSON begins with a list of this name.
    pub fn begin(json: bool, list: &str) -> io::Result<Self> {
        if !json {
            return Ok(Self::Text(output::stdout()));
        }
        let mut report = Report::begin(output::stdout())?;
        report.list(list)?;
        Ok(Self::Json(report))
    }

    /// Text is live. JSON is of use only when it is whole.
    pub fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Text(out) => out.flush(),
            Self::Json(_) => Ok(()),
        }
    }
}

impl CardView {
    pub fn begin(json: bool, detail: Detail) -> io::Result<Self> {
        Ok(Self { detail, commands: 0, target: Target::begin(json, "commands")? })
    }

    pub fn show(&mut self, event: &Event) -> io::Result<()> {
        self.commands += u64::from(matches!(event, Event::Command(_)));
        match (&mut self.target, event) {
            _ if self.detail.hides(event) => Ok(()),
            (Target::Json(report), Event::Command(it)) => report.item(&JsonCommand::of(it)),
            (Target::Json(_), Event::Refused(explanation)) => {
                output::remark(explanation);
                Ok(())
            }
            (Target::Json(_), _) => Ok(()),
            (Target::Text(out), event) => match event {
                Event::Command(command) => write_command(out, command),
                Event::Initialised(table) => writeln!(out, "table: {table}"),
                Event::Sent(wire, reception) => write_packet(out, wire, reception),
                Event::Frame(port, to, reception) => write_frame(out, *port, *to, reception),
                Event::Refused(why) => writeln!(out, "{:MARGIN$}{why}", ""),
                Event::Found(finding) => output::write_finding(out, finding),
                _ => Ok(()),
            },
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.target.flush()
    }

    pub fn end(self, table: &Table, findings: &[Finding]) -> io::Result<()> {
        match self.target {
            Target::Json(mut report) => {
                report.list("groups")?;
                groups(table, None).try_for_each(|group| report.item(&group))?;
                report.field("default_entries", &Vec::from_iter(default_entries(table, None)))?;
                report.field("findings", &json::findings(findings))?;
                report.end()
            }
            Target::Text(mut out) => {
                writeln!(out)?;
                write_table(&mut out, table, 0)?;
                findings.iter().try_for_each(|finding| output::write_finding(&mut out, finding))?;
                let tally = output::tally(findings);
                writeln!(out, "{}, {tally}", Counted(self.commands, "table command"))?;
                out.flush()
            }
        }
    }
}

pub fn write_table(out: &mut impl Write, table: &Table, indent: usize) -> io::Result<()> {
    for head in chain_heads(table) {
        write!(out, "{}", ChainPicture { table, head, indent })?;
    }
    write!(out, "{}", DefaultEntries { table, indent })
}

pub fn write_command(out: &mut impl Write, command: &TableCommand) -> io::Result<()> {
    let TableCommand { number, record, group, .. } = command;
    write!(out, "{FAINT}{number:>4}{FAINT:#}  ")?;
    match (record.opcode, record.index, group) {
        (Opcode::READ_MGM, Some(index), _) => write!(out, "  read  {index}"),
        (Opcode::WRITE_MGM, Some(index), _) => write!(out, "  write {index}"),
        (Opcode::WRITE_MGM, None, _) => write!(out, "  write default"),
        (_, Some(bucket), Some(group)) => write!(out, "hash {group} -> {bucket}"),
        _ => write!(out, "hash"),
    }?;
    record.default_entry.map_or(Ok(()), |class| write!(out, " {class}"))?;
    if let Some(entry) = command.entry() {
        match Listed(entry.members()) {
            members if record.default_entry.is_some() => write!(out, ": QPs {members}"),
            _ if entry.is_unused() && entry.member_count() == 0 => write!(out, ": unused"),
            members => write!(out, ": {}, QPs {members}", entry.key()),
        }?;
        entry.next().map_or(Ok(()), |next| write!(out, ", next {next}"))?;
    }
    writeln!(out, "{}", record.mishap())
}

/// As [`write_packet`].
pub fn write_frame(out: &mut impl Write, from: Port, to: Mac, fate: &Reception) -> io::Result<()> {
    if to.cast() == Cast::Unicast && !fate.received().is_empty() {
        return Ok(());
    }
    write!(out, "{:MARGIN$}frame from port {from} to {to}", "")?;
    steps::write_reception(out, fate, MARGIN + 2)
}

/// Shows every multicast, but a unicast only if it was lost.
pub fn write_packet(out: &mut impl Write, wire: &[u8], reception: &Reception) -> io::Result<()> {
    let Ok(&to) = Packet::parse(wire).as_ref().map(Packet::addressing) else { return Ok(()) };
    if !to.dlid.is_multicast() && !reception.received().is_empty() {
        return Ok(());
    }
    write!(out, "{:MARGIN$}send from {} to ", "", to.source_qp)?;
    match to.dgid.filter(|_| to.dlid.is_multicast()) {
        Some(group) => write!(out, "{group}"),
        None => write!(out, "QP {} at LID {}", to.destination_qp, to.dlid),
    }?;
    steps::write_reception(out, reception, MARGIN + 2)
}

#[derive(Serialize)]
struct JsonCommand {
    #[serde(flatten)]
    command: steps::JsonCommand,
    #[serde(flatten)]
    group: Option<JsonKey>,
    #[serde(flatten)]
    default_entry: Option<JsonClass>,
    #[serde(skip_serializing_if = "Option::is_none")]
    members: Option<Vec<u32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<u32>,
}

impl JsonCommand {
    fn of(command @ TableCommand { record, group, family, .. }: &TableCommand) -> Self {
        let entry = command.entry();
        let key = group.or(entry.map(Entry::key)).filter(|_| record.default_entry.is_none());
        Self {
            command: steps::JsonCommand::of(record),
            group: key.map(|key| JsonKey::new(key, *family)),
            default_entry: record.default_entry.map(JsonClass::of),
            members: entry.map(|entry| json::qpns(entry.members())),
            next: entry.and_then(Entry::next).map(Index::get),
        }
    }
}

#[derive(Serialize)]
pub struct JsonGroup<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    #[serde(flatten)]
    key: JsonKey,
    index: u32,
    members: Vec<u32>,
}

pub fn groups<'a>(table: &'a Table, host: Option<&'a str>) -> impl Iterator<Item = JsonGroup<'a>> {
    let mut seen = FxHashSet::default();
    let chains = chain_heads(table).into_iter().flat_map(move |head| {
        table.walk(head).take_while(|&(index, _)| seen.insert(index)).collect::<Vec<_>>()
    });
    chains.map(move |(index, entry)| {
        let key = JsonKey::new(entry.key(), entry.family());
        JsonGroup { host, key, index: index.get(), members: json::qpns(entry.members()) }
    })
}

#[derive(Serialize)]
struct JsonClass {
    port: u8,
    r#type: AsText<Cast>,
}

impl JsonClass {
    fn of(class: FrameClass) -> Self {
        Self { port: class.port().get(), r#type: AsText(class.cast()) }
    }
}

#[derive(Serialize)]
pub struct JsonDefaultEntry<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    #[serde(flatten)]
    class: JsonClass,
    members: Vec<u32>,
}

/// Those that have members.
pub fn default_entries<'a>(
    table: &'a Table,
    host: Option<&'a str>,
) -> impl Iterator<Item = JsonDefaultEntry<'a>> {
    FrameClass::ALL.into_iter().filter_map(move |class| {
        let members = json::qpns(table.default_entry(class)?.members());
        (!members.is_empty()).then(|| JsonDefaultEntry {
            host,
            class: JsonClass::of(class),
            members,
        })
    })
}
