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

/// Each report comes with its driver's main file. Findings that name no line are put at the top of
/// that, since viewers drop those with no place.
pub fn write(out: &mut impl Write, reports: &[(&CheckReport, Option<&Path>)]) -> io::Result<()> {
    let (mut rules, mut results) = (BTreeMap::new(), Vec::new());
    for &(report, source) in reports {
        // A fixed finding's lines are the baseline's, which the reader does not have before them.
        for found in report.counterexamples().iter().filter(|it| it.standing() != Standing::Fixed) {
            rules
                .extend(Rule::find(found.finding().rule()).map(|rule| (rule.id(), describe(rule))));
            results.push(result(found, report.has_baseline, source));
        }
    }
    let is_complete = reports.iter().all(|(report, _)| report.work.completion().is_some());
    let tool = json!({ "driver": {
        "name": "mgm",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": Vec::from_iter(rules.into_values()),
    }});
    let runs = json!([{ "tool": tool, "invocations": [{ "executionSuccessful": is_complete }], "results": results }]);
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
