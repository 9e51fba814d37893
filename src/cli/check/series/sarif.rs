//! The SARIF file of a series: each finding that a patch introduces, and each patch that was not
//! checked whole.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::judged::{Judged, JudgedSeries, PatchOutcome};
use crate::check::Standing;
use crate::cli::sarif::{plain_text, result, write_log};

pub fn write(out: &mut impl Write, series: &JudgedSeries<'_>) -> io::Result<()> {
    let mut results = Vec::new();
    for Judged { patch, steps, checks, .. } in &series.patches {
        for (step, checked) in steps.iter().zip(checks) {
            // A review tool shows the files as they are after the whole series.
            let mut all_steps = series.patches.iter().flat_map(|it| it.steps);
            let last = all_steps.rfind(|it| it.driver == step.driver).unwrap_or(step);
            let all = checked.report.counterexamples().iter();
            for found in all.filter(|it| it.standing() == Standing::New) {
                let place = found.finding().location().map(|(file, line)| (Path::new(file), line));
                let (file, line) = place.unwrap_or((&step.after.main, 1));
                let (file, line) = step.place_after(last, file, line)?;
                let mut result = result(found, true, Some((&file, line)));
                let message = format!("{}: {}", patch.name(), found.finding().message());
                result["message"]["text"] = plain_text(&message).into();
                result["properties"]["patch"] = patch.number.into();
                result["properties"]["commit"] = json!(patch.commit);
                results.push(result);
            }
        }
    }
    let invocation = json!({
        "executionSuccessful": series.is_complete(),
        "toolExecutionNotifications": notifications(series),
    });
    write_log(out, &results, &invocation)
}

fn notifications(series: &JudgedSeries<'_>) -> Vec<Value> {
    let mut lines = series.not_run();
    for judged in &series.patches {
        let (name, outcome) = (judged.patch.name(), judged.outcome());
        let files: Vec<_> = judged.files_not_run().map(|path| series.shown(path)).collect();
        lines.extend(match outcome {
            PatchOutcome::NotChecked => Some(format!("{name}, which is {outcome}")),
            _ => (!files.is_empty()).then(|| format!("{} in {name}", files.join(", "))),
        });
        lines.extend(judged.missing().map(|line| format!("{name}, {line}")));
    }
    let text = |line| plain_text(&format!("not run: {line}"));
    lines
        .iter()
        .map(|line| json!({ "level": "warning", "message": { "text": text(line) } }))
        .collect()
}
