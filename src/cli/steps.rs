//! One step of a scenario, as text and as JSON.

use std::fmt;
use std::io::{self, Write};

use mgm_hw_model::layout::{Opcode, Status};
use mgm_hw_model::{Card, Fault, Index, Key, Reception};
use serde::Serialize;

use super::json::{self, AsText};
use super::output::{self, FAINT};
use crate::driver::{Interleaving, Record};
use crate::host::CallError;
use crate::report::{ChainPicture, DefaultEntries, chain_heads};
use crate::scenario::Statement;
use crate::text::{Errno, Listed};

/// How many of a call's commands a line shows at each end.
const COMMANDS_AT_EACH_END: usize = 6;

/// A call's result: `ok`, an errno, or that the driver is stopped.
pub struct Returned(pub Result<(), CallError>);

impl fmt::Display for Returned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Ok(()) => f.write_str("ok"),
            Err(error) => error.fmt(f),
        }
    }
}

/// A call's commands in brief, as in `hash, read 0xa20, write 0xa20`.
pub struct Commands<'a>(pub &'a [Record]);

impl fmt::Display for Commands<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let skipped = COMMANDS_AT_EACH_END..self.0.len().saturating_sub(COMMANDS_AT_EACH_END);
        for (position, record) in self.0.iter().enumerate() {
            if skipped.contains(&position) {
                if position == skipped.start {
                    write!(f, ", {} more", skipped.len())?;
                }
                continue;
            }
            if position > 0 {
                f.write_str(", ")?;
            }
            let (name, index) = match (record.opcode, record.index) {
                (Opcode::READ_MGM, index @ Some(_)) => ("read ", index),
                (Opcode::WRITE_MGM, index @ Some(_)) => ("write ", index),
                (Opcode::WRITE_MGM, None) => ("write default", None),
                _ => ("hash", None),
            };
            f.write_str(name)?;
            index.map_or(Ok(()), |index| index.fmt(f))?;
            if record.fault.is_some() || record.status != Status::OK {
                f.write_str(&record.mishap())?;
            }
        }
        Ok(())
    }
}

/// Writes the results of calls, with their commands in a fainter style.
pub struct CallWriter {
    faint: [String; 2],
}

impl CallWriter {
    pub fn new() -> Self {
        Self { faint: output::codes_of(FAINT) }
    }

    /// Begins a line with a statement and its number.
    pub fn statement(
        &self,
        out: &mut impl Write,
        line: u32,
        statement: &Statement,
    ) -> io::Result<()> {
        self.faintly(out, format_args!("{line:>4}"))?;
        write!(out, "  {statement}")
    }

    /// Ends a line with a call's result and commands.
    pub fn call(
        &self,
        out: &mut impl Write,
        result: Result<(), CallError>,
        commands: &[Record],
    ) -> io::Result<()> {
        write!(out, " -> {}", Returned(result))?;
        if !commands.is_empty() {
            out.write_all(b"  ")?;
            self.faintly(out, format_args!("[{}]", Commands(commands)))?;
        }
        out.write_all(b"\n")
    }

    /// Ends a line with the results of two calls, and adds a line for each of their commands.
    pub fn pair(
        &self,
        out: &mut impl Write,
        pair: &Interleaving,
        commands: &[Record],
        indent: usize,
    ) -> io::Result<()> {
        writeln!(out, " -> {}", pair.results_in_words())?;
        let [begin, end] = &self.faint;
        let lines = pair.turns_in_words(commands);
        lines.iter().try_for_each(|line| writeln!(out, "{:indent$}{begin}{line}{end}", ""))
    }

    #[inline]
    fn faintly(&self, out: &mut impl Write, text: fmt::Arguments<'_>) -> io::Result<()> {
        let [begin, end] = &self.faint;
        if begin.is_empty() { out.write_fmt(text) } else { write!(out, "{begin}{text}{end}") }
    }
}

/// Ends a line with who got a packet, and adds a line for each copy that was dropped.
pub fn write_reception(
    out: &mut impl Write,
    reception: &Reception,
    indent: usize,
) -> io::Result<()> {
    write!(out, " -> received by {}", Listed(&reception.received()))?;
    if reception.default_entry().is_some() {
        write!(out, ", through the default entry")?;
    }
    if let Some(reason) = reception.dropped() {
        write!(out, ": {reason}")?;
    }
    for (qpn, fate) in reception.copies() {
        if let Err(reason) = fate {
            write!(out, "\n{:indent$}dropped for {qpn}: {reason}", "")?;
        }
    }
    writeln!(out)
}

/// Draws the chain of one group, or every chain.
pub fn write_chains(
    out: &mut impl Write,
    card: &Card,
    group: Option<Key>,
    indent: usize,
) -> io::Result<()> {
    let table = card.table();
    let heads = group.map_or_else(|| chain_heads(table), |group| vec![card.bucket(group)]);
    if heads.is_empty() {
        writeln!(out, "{:indent$}the table is empty", "")?;
    }
    heads
        .into_iter()
        .try_for_each(|head| write!(out, "{}", ChainPicture { table, head, indent }))?;
    let is_for_frames = group.is_none_or(|key| key.frame_class().is_some());
    if is_for_frames { write!(out, "{}", DefaultEntries { table, indent }) } else { Ok(()) }
}

#[derive(Default, Serialize)]
pub struct JsonStep {
    line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    errno: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    errnos: Option<[Option<i32>; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    commands: Option<Vec<JsonCommand>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    received: Option<Vec<u32>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dropped: Vec<JsonDrop>,
}

#[derive(Serialize)]
pub struct JsonCommand {
    op: &'static str,
    index: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<AsText<Status>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    late: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    lost: bool,
}

impl JsonCommand {
    pub fn of(record: &Record) -> Self {
        let lost = record.fault == Some(Fault::Lost);
        Self {
            op: record.name(),
            index: record.index.map(Index::get),
            status: (record.status != Status::OK && !lost).then_some(AsText(record.status)),
            late: record.fault == Some(Fault::Late),
            lost,
        }
    }
}

#[derive(Serialize)]
struct JsonDrop {
    #[serde(skip_serializing_if = "Option::is_none")]
    qpn: Option<u32>,
    reason: String,
}

impl JsonStep {
    /// A call that was stopped has no errno.
    pub fn of_call(line: u32, result: Result<(), CallError>, commands: &[Record]) -> Self {
        let errno = match result {
            Ok(()) => Some(0),
            Err(CallError::Errno(errno)) => Some(Errno::get(errno)),
            Err(CallError::Stopped) => None,
        };
        let commands = commands.iter().map(JsonCommand::of);
        Self { line, errno, commands: Some(commands.collect()), ..Self::default() }
    }

    /// Adds the result of each call of a `together`.
    pub fn with_results(self, pair: Option<&Interleaving>) -> Self {
        let errno = |result: Result<(), Errno>| result.err().map_or(0, Errno::get);
        Self { errnos: pair.map(|pair| pair.results.map(|result| result.map(errno))), ..self }
    }

    pub fn of_send(line: u32, reception: &Reception) -> Self {
        let whole = reception.dropped().map(|reason| (None, reason));
        let copies = reception.copies().iter();
        let copies = copies.filter_map(|(qpn, fate)| Some((Some(qpn.get()), fate.err()?)));
        let dropped = whole.into_iter().chain(copies);
        Self {
            line,
            received: Some(json::qpns(reception.received())),
            dropped: dropped.map(|(qpn, why)| JsonDrop { qpn, reason: why.to_string() }).collect(),
            ..Self::default()
        }
    }
}
