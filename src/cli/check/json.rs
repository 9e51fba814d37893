//! A check's report as JSON.

use std::io;

use serde::Serialize;
use serde_json::json;

use crate::check::{CheckReport, Counterexample, Standing};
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

pub fn write(
    report: &CheckReport,
    candidate: &Prepared,
    baseline: Option<&Prepared>,
) -> io::Result<()> {
    let provenance = |driver: &Prepared| {
        let (yours, shim) = driver.provenance();
        json!({ "yours": yours, "shim": shim })
    };
    let mut json = Report::begin(output::stdout())?;
    json.field("version", &env!("CARGO_PKG_VERSION"))?;
    json.field("driver", &provenance(candidate))?;
    baseline.map_or(Ok(()), |baseline| json.field("baseline", &provenance(baseline)))?;
    json.field("entry_size", &report.target.linux_table.entry_size())?;
    report.declared_limits().map_or(Ok(()), |limits| json.field("limits", &limits))?;
    let explored = report.explored;
    json.field(
        "explored",
        &json!({
            "depth": explored.depth,
            "sequences": explored.sequences,
            "states": explored.states,
            "faults": explored.faults,
            "directed": explored.directed,
            "random": explored.random,
            "pairs": explored.pairs,
            "schedules": explored.schedules,
            "cut_short": explored.cut_short,
        }),
    )?;
    let (name, coverage) = coverage::json_field(&candidate.coverage());
    json.field(name, &coverage)?;
    json.list("findings")?;
    for counterexample in report.counterexamples() {
        json.item(&JsonCounterexample::new(counterexample, report.has_baseline))?;
    }
    json.end()
}
