//! The report on a series as JSON.

use std::collections::BTreeMap;
use std::io;

use serde::Serialize;
use serde_json::{Value, json};

use super::super::json::{JsonCounterexample, about, cause_as_json};
use super::judged::{Judged, JudgedSeries};
use crate::check::{CauseStanding, rules_of};
use crate::cli::json::{AsText, Report};
use crate::cli::output;

#[derive(Serialize)]
struct FindingOfPatch<'a> {
    #[serde(flatten)]
    finding: JsonCounterexample<'a>,
    patch: usize,
}

pub fn write(series: &JudgedSeries<'_>) -> io::Result<()> {
    let mut json = Report::begin(output::stdout())?;
    json.field("version", &env!("CARGO_PKG_VERSION"))?;
    json.field("complete", &series.is_complete())?;
    let mut missing = Vec::new();
    for judged in &series.patches {
        missing
            .extend(judged.missing().map(|line| format!("patch {}: {line}", judged.patch.number)));
    }
    if missing.is_empty() && !series.is_complete() {
        missing.push("all of the work, because nothing that the series changes ran".to_owned());
    }
    json.field("missing", &missing)?;
    json.field("not_run", &series.not_run())?;
    json.list("series")?;
    series.patches.iter().try_for_each(|judged| json.item(&row(series, judged)))?;
    json.list("findings")?;
    for judged in &series.patches {
        for found in judged.new_counterexamples() {
            let finding = JsonCounterexample::new(found, true);
            json.item(&FindingOfPatch { finding, patch: judged.patch.number })?;
        }
    }
    json.end()
}

fn row(series: &JudgedSeries<'_>, judged: &Judged<'_>) -> Value {
    let causes = judged.changed_causes();
    let rules = |standings: &[CauseStanding]| {
        let causes = causes.iter().filter(|cause| standings.contains(&cause.standing));
        rules_of(causes.flat_map(|cause| cause.counterexamples()))
    };
    let mut never_ran = Vec::new();
    for file in &judged.files {
        for (lines, is_removed) in [(&file.added, false), (&file.removed, true)] {
            never_ran.extend(lines.iter().filter(|line| !line.1).map(|(line, _)| {
                json!({ "file": series.shown(&file.path), "line": line, "removed": is_removed })
            }));
        }
    }
    json!({
        "number": judged.patch.number,
        "subject": judged.patch.subject,
        "commit": judged.patch.commit,
        "verdict": AsText(judged.outcome()),
        "new": rules_of(judged.new_counterexamples()),
        "fixed": rules(&[CauseStanding::Fixed, CauseStanding::PartlyFixed]),
        "partly_fixed": rules(&[CauseStanding::PartlyFixed]),
        "uncovered": rules(&[CauseStanding::Uncovered]),
        "causes": Vec::from_iter(causes.iter().map(|cause| cause_as_json(cause, true))),
        "changed_lines": judged.lines().count(),
        "never_ran": never_ran,
        "not_run": Vec::from_iter(judged.files_not_run().map(|path| series.shown(path))),
        "checks": Vec::from_iter(judged.checks.iter().map(|it| BTreeMap::from_iter(about(it)))),
    })
}
