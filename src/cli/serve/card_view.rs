//! What the guest of a card that is alone does, as text and as JSON.

use std::io::{self, Write};

use mgm_hw_model::layout::{Entry, Opcode, Packet};
use mgm_hw_model::{Entries, Gid, Index, Reception, Table};
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::cli::json::{self, AsText, Report};
use crate::cli::output::{self, FAINT, Output};
use crate::cli::steps;
use crate::report::{ChainPicture, Finding, chain_heads};
use crate::text::{Counted, Listed};
use crate::vm::{Event, TableCommand};

/// The width of the command numbers and the gap after them.
const MARGIN: usize = 6;

pub enum CardView {
    Text { out: Output, commands: u64 },
    Json(Report<Output>),
}

impl CardView {
    pub fn begin(json: bool) -> io::Result<Self> {
        if !json {
            return Ok(Self::Text { out: output::stdout(), commands: 0 });
        }
        let mut report = Report::begin(output::stdout())?;
        report.list("commands")?;
        Ok(Self::Json(report))
    }

    pub fn show(&mut self, event: &Event) -> io::Result<()> {
        match (self, event) {
            (Self::Json(report), Event::Command(command)) => report.item(&JsonCommand::of(command)),
            (Self::Json(_), Event::Refused(explanation)) => {
                output::remark(explanation);
                Ok(())
            }

            (Self::Text { out, commands }, Event::Command(command)) => {
                *commands = command.number;
                write_command(out, command)
            }
            (Self::Text { out, .. }, Event::Initialised(table)) => writeln!(out, "table: {table}"),
            (Self::Text { out, .. }, Event::Sent(wire, reception)) => {
                write_packet(out, wire, reception)
            }
            (Self::Text { out, .. }, Event::Refused(why)) => writeln!(out, "{:MARGIN$}{why}", ""),
            (Self::Text { out, .. }, Event::Found(finding)) => output::write_finding(out, finding),
            _ => Ok(()),
        }
    }

    /// Text is live. JSON is of use only when it is whole.
    pub fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Text { out, .. } => out.flush(),
            Self::Json(_) => Ok(()),
        }
    }

    pub fn end(self, table: &Table, findings: &[Finding]) -> io::Result<()> {
        match self {
            Self::Json(mut report) => {
                report.list("groups")?;
                groups(table, None).try_for_each(|group| report.item(&group))?;
                report.field("findings", &json::findings(findings))?;
                report.end()
            }
            Self::Text { mut out, commands } => {
                writeln!(out)?;
                for head in chain_heads(table) {
                    write!(out, "{}", ChainPicture { table, head, indent: 0 })?;
                }
                findings.iter().try_for_each(|finding| output::write_finding(&mut out, finding))?;
                let tally = output::tally(findings);
                writeln!(out, "{}, {tally}", Counted(commands, "table command"))?;
                out.flush()
            }
        }
    }
}

pub fn write_command(out: &mut impl Write, command: &TableCommand) -> io::Result<()> {
    let TableCommand { number, record, group, entry } = command;
    write!(out, "{FAINT}{number:>4}{FAINT:#}  ")?;
    match (record.opcode, record.index, group) {
        (Opcode::READ_MGM, Some(index), _) => write!(out, "  read  {index}"),
        (Opcode::WRITE_MGM, Some(index), _) => write!(out, "  write {index}"),
        (_, Some(bucket), Some(group)) => write!(out, "hash {group} -> {bucket}"),
        _ => write!(out, "hash"),
    }?;
    if let Some(entry) =
        entry.as_deref().and_then(|it| Entry::of(mgm_hw_model::Family::InfiniHost, it))
    {
        match entry.gid() {
            Gid::ZERO if entry.members().next().is_none() => write!(out, ": unused"),
            gid => write!(out, ": {gid}, QPs {}", Listed(entry.members())),
        }?;
        entry.next().map_or(Ok(()), |next| write!(out, ", next {next}"))?;
    }
    writeln!(out, "{}", record.mishap())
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
    #[serde(skip_serializing_if = "Option::is_none")]
    gid: Option<AsText<Gid>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    members: Option<Vec<u32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<u32>,
}

impl JsonCommand {
    fn of(TableCommand { record, group, entry, .. }: &TableCommand) -> Self {
        let entry = entry.as_deref().and_then(|it| Entry::of(mgm_hw_model::Family::InfiniHost, it));
        Self {
            command: steps::JsonCommand::of(record),
            gid: group.or(entry.map(Entry::gid)).map(AsText),
            members: entry.map(|entry| json::qpns(entry.members())),
            next: entry.and_then(Entry::next).map(Index::get),
        }
    }
}

#[derive(Serialize)]
pub struct JsonGroup<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    gid: AsText<Gid>,
    index: u32,
    members: Vec<u32>,
}

pub fn groups<'a>(table: &'a Table, host: Option<&'a str>) -> impl Iterator<Item = JsonGroup<'a>> {
    let mut seen = FxHashSet::default();
    let chains = chain_heads(table).into_iter().flat_map(move |head| {
        table.walk(head).take_while(|&(index, _)| seen.insert(index)).collect::<Vec<_>>()
    });
    chains.map(move |(index, entry)| {
        let (gid, members) = (AsText(entry.gid()), json::qpns(entry.members()));
        JsonGroup { host, gid, index: index.get(), members }
    })
}
