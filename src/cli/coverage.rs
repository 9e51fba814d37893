//! Line coverage as rows of a report, as JSON, and as an lcov file.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::c_driver::{Coverage, NoCoverage};
use crate::report::Origin;
use crate::text::{Counted, Printable};

/// So many of the functions that are left out are named in the text.
const NAMED_FUNCTIONS: usize = 3;

/// Each row's label and text.
pub fn rows(coverage: &Result<Coverage, NoCoverage>) -> Vec<(&'static str, String)> {
    let coverage = match coverage {
        Ok(coverage) => coverage,
        Err(NoCoverage::BuiltIn) => return Vec::new(),
        Err(reason) => return vec![("coverage", format!("none: {reason}"))],
    };
    let lines = Counted(coverage.lines.len(), "line");
    let mut rows = vec![("coverage", format!("{} of {lines} ran", coverage.covered()))];
    for (file, lines) in by_file(coverage) {
        let name = Path::new(file).file_name().unwrap_or_default().to_string_lossy();
        let missed = missed_ranges(&lines);
        rows.extend((!missed.is_empty()).then(|| ("never ran", format!("{name}: {missed}"))));
    }
    let functions = &coverage.unreachable;
    if !functions.is_empty() {
        let (named, others) = functions.split_at(functions.len().min(NAMED_FUNCTIONS));
        let others =
            if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        rows.push((
            "left out",
            format!("{}{others}, which no entry point reaches", named.join(", ")),
        ));
    }
    rows
}

/// As in `12, 40-44`. A range runs on over lines that have no code.
pub fn missed_ranges(lines: &[(u32, bool)]) -> String {
    let runs = lines.chunk_by(|a, b| a.1 == b.1).filter(|run| !run[0].1);
    let range = |run: &[(u32, bool)]| match run {
        [(first, _), .., (last, _)] => format!("{first}-{last}"),
        _ => run[0].0.to_string(),
    };
    runs.map(range).collect::<Vec<_>>().join(", ")
}

/// Each file with its lines, and whether they ran.
fn by_file(coverage: &Coverage) -> Vec<(&'static str, Vec<(u32, bool)>)> {
    let lines: Vec<_> = coverage.lines.iter().collect();
    let of_file = |lines: &[(&Origin, &bool)]| {
        (lines[0].0.file, lines.iter().map(|&(origin, &has_run)| (origin.line, has_run)).collect())
    };
    lines.chunk_by(|a, b| a.0.file == b.0.file).map(of_file).collect()
}

/// The report's field: `coverage`, or `no_coverage` with the reason.
pub fn json_field(coverage: &Result<Coverage, NoCoverage>) -> (&'static str, Value) {
    let coverage = match coverage {
        Ok(coverage) => coverage,
        Err(reason) => return ("no_coverage", reason.to_string().into()),
    };
    let missed = coverage.missed().map(|it| json!({ "file": it.file, "line": it.line }));
    let value = json!({
        "lines": coverage.lines.len(),
        "covered": coverage.covered(),
        "missed": Vec::from_iter(missed),
        "unreachable": coverage.unreachable,
        "left_out": coverage.left_out,
    });
    ("coverage", value)
}

/// A line that ran has the count 1, as runs are not counted.
pub fn write_lcov(out: &mut impl Write, coverage: &Coverage) -> io::Result<()> {
    for (file, lines) in by_file(coverage) {
        writeln!(out, "TN:\nSF:{}", Printable(file))?;
        for &(line, has_run) in &lines {
            writeln!(out, "DA:{line},{}", u8::from(has_run))?;
        }
        let covered = lines.iter().filter(|(_, has_run)| *has_run).count();
        writeln!(out, "LF:{}\nLH:{covered}\nend_of_record", lines.len())?;
    }
    Ok(())
}
