//! A check's report as JSON.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use super::choice::Checked;
use super::scope;
use crate::check::{Cause, Counterexample, Standing, rules_of};
use crate::cli::driver_choice::Prepared;
use crate::cli::json::{AsText, JsonFinding, Report};
use crate::cli::{coverage, output};

#[derive(Serialize)]
pub struct JsonCounterexample<'a> {
    #[serde(flatten)]
    finding: JsonFinding<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    standing: Option<AsText<Standing>>,
    scenario: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<&'a str>,
    /// Scenarios that break the same rule in other ways.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    others: Vec<Self>,
}

impl<'a> JsonCounterexample<'a> {
    pub fn new(counterexample: &'a Counterexample, has_baseline: bool) -> Self {
        let standing = has_baseline.then_some(AsText(counterexample.standing()));
        Self {
            finding: JsonFinding(counterexample.finding()),
            standing,
            scenario: counterexample.text(),
            when: counterexample.circumstances(),
            others: counterexample.others().iter().map(|it| Self::new(it, has_baseline)).collect(),
        }
    }
}

/// The first driver's fields stand at the top, and a second's under `also_checked`. The lists of
/// findings, causes and work that was left out are of both.
pub fn write(checked: &[Checked<'_>], left_out: Option<&(&str, PathBuf)>) -> io::Result<()> {
    let mut json = Report::begin(output::stdout())?;
    json.field("version", &env!("CARGO_PKG_VERSION"))?;
    json.field("complete", &checked.iter().all(|it| it.report.work.completion().is_some()))?;
    let lines = |of: fn(&Checked<'_>) -> Vec<String>| -> Vec<String> {
        let named = |it: &Checked<'_>| {
            let name = it.compiled.name.filter(|_| checked.len() > 1);
            of(it)
                .into_iter()
                .map(move |line| name.map_or(line.clone(), |it| format!("{it}: {line}")))
        };
        checked.iter().flat_map(named).collect()
    };
    json.field("missing", &lines(|it| it.report.work.missing()))?;
    let not_run = left_out.map(scope::other_driver).into_iter().chain(lines(scope::not_run));
    json.field("not_run", &Vec::from_iter(not_run))?;
    let (first, others) = checked.split_first().expect("a check is of some driver");
    about(first).iter().try_for_each(|(name, value)| json.field(name, value))?;
    if !others.is_empty() {
        let others = others.iter().map(|it| BTreeMap::from_iter(about(it)));
        json.field("also_checked", &Vec::from_iter(others))?;
    }
    json.list("causes")?;
    for Checked { report, .. } in checked {
        for cause in report.causes() {
            json.item(&cause_as_json(&cause, report.has_baseline))?;
        }
    }
    json.list("findings")?;
    for Checked { report, .. } in checked {
        for counterexample in report.counterexamples() {
            json.item(&JsonCounterexample::new(counterexample, report.has_baseline))?;
        }
    }
    json.end()
}

pub fn cause_as_json(cause: &Cause<'_>, has_baseline: bool) -> Value {
    let mut value = json!({
        "standing": has_baseline.then_some(AsText(cause.standing)),
        "when": cause.first.case_in_words(),
        "rules": rules_of(cause.counterexamples()),
        "remaining_rules": rules_of(cause.remainder.iter().copied()),
    });
    if let Some(text) = &cause.first.before_and_after {
        value["before_and_after"] = text.as_str().into();
    }
    value
}

/// The fields that are about one driver.
pub fn about(checked: &Checked<'_>) -> Vec<(&'static str, Value)> {
    let Checked { compiled, report } = checked;
    let provenance = |driver: &Prepared| {
        let (yours, shim) = driver.provenance();
        json!({ "yours": yours, "shim": shim })
    };
    let (explored, counts) = (&report.explored, report.explored.counts);
    let tables = explored.tables.iter().map(|table| {
        json!({
            "machine": table.machine,
            "table": table.table,
            "states": table.states,
            "closed": table.is_closed(),
            "depth": table.depth,
            "depth_by_table": table.depth_by_table,
            "fault_depth": table.fault_depth,
        })
    });
    let explored = json!({
        "depth": explored.depth,
        "sequences": counts.sequences,
        "states": explored.states(),
        "faults": counts.faults,
        "directed": counts.directed,
        "random": counts.random,
        "pairs": counts.pairs,
        "schedules": counts.schedules,
        "cut_short": report.work.completion().is_none(),
        "ended_early": counts.ended_early,
        "uncompared": counts.uncompared,
        "tables": Vec::from_iter(tables),
        "callers": report.two_callers(),
        "bounds": scope::bounds(checked),
    });
    let mut fields = vec![("driver", provenance(&compiled.candidate))];
    fields.extend(compiled.baseline.as_ref().map(|it| ("baseline", provenance(it))));
    fields.push(("entry_size", report.target.linux_table.entry_size().into()));
    fields.extend(report.declared_limits().map(|limits| ("limits", limits.into())));
    fields.extend([("explored", explored), coverage::json_field(&compiled.candidate.coverage())]);
    fields
}
