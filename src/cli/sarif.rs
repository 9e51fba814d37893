//! `--sarif`: findings at their lines of C, in the format that code review tools read (SARIF 2.1.0).

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Value, json};

use super::paths::shortened;
use crate::check::{CheckReport, Counterexample, Standing};
use crate::report::Rule;

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";

/// Findings that name no line are put at the top of `source`, since viewers drop those with no place.
pub fn write(out: &mut impl Write, report: &CheckReport, source: Option<&Path>) -> io::Result<()> {
    // A fixed finding's lines are the baseline's, which the reader does not have before them.
    let shown = || report.counterexamples().iter().filter(|it| it.standing() != Standing::Fixed);
    let rules: BTreeMap<_, _> = shown()
        .filter_map(|it| Rule::find(it.finding().rule()))
        .map(|rule| (rule.id(), describe(rule)))
        .collect();
    let results: Vec<_> = shown().map(|it| result(it, report.has_baseline, source)).collect();
    let tool = json!({ "driver": {
        "name": "mgm",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": Vec::from_iter(rules.into_values()),
    }});
    let runs = json!([{ "tool": tool, "results": results }]);
    let log = json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": runs });
    serde_json::to_writer_pretty(&mut *out, &log)?;
    writeln!(out)
}

fn describe(rule: &Rule) -> Value {
    json!({
        "id": rule.id(),
        "shortDescription": { "text": rule.summary() },
        "defaultConfiguration": { "level": rule.severity().to_string() },
    })
}

fn result(counterexample: &Counterexample, has_baseline: bool, source: Option<&Path>) -> Value {
    let finding = counterexample.finding();
    let place = finding.location().map(|(file, line)| (Path::new(file), line));
    let location = place.or(source.map(|file| (file, 1))).map(|(file, line)| {
        let artifact = json!({ "uri": uri(file) });
        json!({ "physicalLocation": { "artifactLocation": artifact, "region": { "startLine": line } } })
    });
    let mut result = json!({
        "ruleId": finding.rule(),
        "level": finding.severity().to_string(),
        "message": { "text": plain_text(finding.message()) },
        "locations": Vec::from_iter(location),
        "properties": { "scenario": counterexample.text() },
    });
    if has_baseline {
        result["baselineState"] = counterexample.standing().to_string().into();
    }
    result
}

/// In a message, braces would mark a placeholder and brackets a link.
fn plain_text(message: &str) -> String {
    message.replace('{', "{{").replace('}', "}}").replace("](", "\\](")
}

/// Relative for a file below the current folder, which is what a review tool matches.
fn uri(file: &Path) -> String {
    let path = shortened(file);
    let escape = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let escaped: String = path.as_os_str().as_bytes().iter().map(escape).collect();
    if path.is_absolute() { format!("file://{escaped}") } else { escaped }
}
