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
    let mut results = Vec::new();
    for &(report, source) in reports {
        // A fixed finding's lines are the baseline's, which the reader does not have before them.
        for found in report.counterexamples().iter().filter(|it| it.standing() != Standing::Fixed) {
            let place = found.finding().location().map(|(file, line)| (Path::new(file), line));
            results.push(result(found, report.has_baseline, place.or(source.zip(Some(1)))));
        }
    }
    let is_complete = reports.iter().all(|(report, _)| report.work.completion().is_some());
    write_log(out, &results, &json!({ "executionSuccessful": is_complete }))
}

/// Writes one run, with a description of each rule that its results name.
pub fn write_log(out: &mut impl Write, results: &[Value], invocation: &Value) -> io::Result<()> {
    let rules = results.iter().filter_map(|result| Rule::find(result["ruleId"].as_str()?));
    let rules = BTreeMap::from_iter(rules.map(|rule| (rule.id(), describe(rule))));
    let tool = json!({ "driver": {
        "name": "mgm",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": Vec::from_iter(rules.into_values()),
    }});
    let runs = json!([{ "tool": tool, "invocations": [invocation], "results": results }]);
    let log = json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": runs });
    serde_json::to_writer_pretty(&mut *out, &log)?;
    writeln!(out)
}

fn describe(rule: &Rule) -> Value {
    let (id, explanation) = (rule.id(), rule.explanation());
    let help = format!(
        "{explanation} To see it happen, save the result's `scenario` as a file, and give that to \
         `mgm run --driver` with your driver. `--allow {id}` turns the rule off."
    );
    json!({
        "id": id,
        "shortDescription": { "text": rule.summary() },
        "fullDescription": { "text": plain_text(&format!("{} {explanation}", rule.summary())) },
        "help": { "text": plain_text(&help) },
        "defaultConfiguration": { "level": rule.severity().to_string() },
    })
}

pub fn result(
    counterexample: &Counterexample,
    has_baseline: bool,
    place: Option<(&Path, u32)>,
) -> Value {
    let finding = counterexample.finding();
    let location = place.map(|(file, line)| {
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
pub fn plain_text(message: &str) -> String {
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
