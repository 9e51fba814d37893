//! A replayed trace as text: the log beside the model, and the table that is left.

use std::io::{self, Write};

use mgm_hw_model::Entries;

use crate::cli::output::{FAINT, GOOD, STRONG, style_of};
use crate::log::phrases::Explained;
use crate::log::replay::{ComparedCall, ListedTable, Snapshot, TableGroup, TraceField};
use crate::report::{EntryBytes, Severity};
use crate::text::{Counted, Listed, Printable};

/// Entries are shown with their bytes while there are no more groups than this.
const GROUPS_WITH_BYTES: usize = 2;
pub const MAX_ROWS: usize = 40;

/// Each call as two rows, the log's values over the model's.
pub fn write_calls(out: &mut impl Write, calls: &[ComparedCall]) -> io::Result<()> {
    let mut rows = vec![
        [["call", ""].as_slice(), &TraceField::TRACED.map(TraceField::name)]
            .concat()
            .into_iter()
            .map(|name| (name.to_owned(), false))
            .collect::<Vec<_>>(),
    ];
    for ComparedCall { call, lines: [first, last], comparisons } in calls {
        let lines = if first == last {
            format!("line {}", first.number)
        } else {
            format!("lines {}-{}", first.number, last.number)
        };
        let mut logged =
            vec![(format!("{} {}", call.verb.name(), call.qpn), false), ("log".into(), false)];
        let mut model = vec![(format!("  {lines}"), false), ("model".into(), false)];
        for field in TraceField::TRACED {
            let found = comparisons.iter().rfind(|it| it.field == field);
            let differs = found.is_some_and(|it| it.model.is_some_and(|model| model != it.logged));
            logged.push((found.map_or("-".into(), |it| it.logged.to_string()), differs));
            let own =
                found.map(|it| it.model.map_or(format!("{}*", it.logged), |own| own.to_string()));
            model.push((own.unwrap_or("-".into()) + if differs { " (!)" } else { "" }, differs));
        }
        rows.extend([logged, model]);
    }
    let widths: Vec<_> = (0..rows[0].len())
        .map(|at| rows.iter().map(|row| row[at].0.len()).max().unwrap_or(0))
        .collect();
    for row in &rows {
        for (at, (cell, differs)) in row.iter().enumerate() {
            let style = if *differs { style_of(Severity::Error) } else { Default::default() };
            let width = if at + 1 == row.len() { 0 } else { widths[at] + 2 };
            write!(out, "{style}{cell:<width$}{style:#}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}

pub fn write_groups(out: &mut impl Write, snapshot: &Snapshot) -> io::Result<()> {
    let Snapshot { table, groups, .. } = snapshot;
    for TableGroup { group, index, received, doubtful, is_exact } in groups.iter().take(MAX_ROWS) {
        let place = index.map_or("an AMGM entry".into(), |index| format!("entry {index}"));
        let entry = index.and_then(|index| table.entry(index));
        match entry.map(|entry| entry.key()).filter(|key| key.mac_and_port().is_some()) {
            Some(address) => writeln!(out, "{STRONG}{place}{STRONG:#}: {address}")?,
            None => writeln!(out, "{STRONG}{place}{STRONG:#}: {}", Explained(*group))?,
        }
        if let Some(entry) = entry.filter(|_| *is_exact && groups.len() <= GROUPS_WITH_BYTES) {
            write!(out, "{}", EntryBytes { entry, indent: 2 })?;
        }
        write!(out, "  a packet sent to the group reaches {GOOD}{}{GOOD:#}", Listed(received))?;
        if !doubtful.is_empty() {
            write!(out, ", and perhaps {}", Listed(doubtful))?;
        } else if !is_exact {
            write!(out, ", and members that the log does not show")?;
        }
        writeln!(out)?;
    }
    match groups.len() {
        0 => writeln!(out, "{FAINT}no group is known to be left in the table{FAINT:#}"),
        count => write_rest(out, count, "more group"),
    }
}

/// A dump of `mlxmcg`.
pub fn write_listed(out: &mut impl Write, table: &ListedTable) -> io::Result<()> {
    let shape = table.geometry.map(|it| format!(", in a table of {it}")).unwrap_or_default();
    writeln!(
        out,
        "{STRONG}mlxmcg lists{STRONG:#} {}{shape}",
        Counted(table.entries.len(), "entry")
    )?;
    for entry in table.entries.values().take(MAX_ROWS) {
        let what = match entry.key {
            Some(key) if key.mac_and_port().is_some() => key.to_string(),
            Some(key) => Explained(key.gid()).to_string(),
            None => "a rule that names no group".into(),
        };
        write!(out, "  entry {}, bucket {}: {what}\n    ", entry.index, entry.bucket)?;
        match &entry.mark {
            Some(mark) => writeln!(out, "`{}` stands for its QPs", Printable(mark)),
            None => writeln!(out, "QPs {}", Listed(&entry.members)),
        }?;
    }
    write_rest(out, table.entries.len(), "more entry")?;
    writeln!(out)
}

/// Ends a list of `count` rows that was cut at [`MAX_ROWS`].
pub fn write_rest(out: &mut impl Write, count: usize, noun: &'static str) -> io::Result<()> {
    match count.saturating_sub(MAX_ROWS) {
        0 => Ok(()),
        rest => writeln!(out, "and {}; --json lists them", Counted(rest, noun)),
    }
}
