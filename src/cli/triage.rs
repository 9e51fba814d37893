//! `mgm triage`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use indicatif::ProgressIterator;
use mgm_hw_model::Geometry;
use serde::Serialize;

use super::check::{JsonCounterexample, save, write_counterexample};
use super::corpus::read_input;
use super::driver_choice::{Chosen, DriverChoice};
use super::isolation::Job;
use super::json::Report;
use super::options::Reporting;
use super::{Failure, Verdict, files, output};
use crate::check::fuzz::triage;
use crate::check::triage::{Group, Triage};
use crate::text::Counted;

#[derive(clap::Args)]
pub struct Arguments {
    /// Artifacts of the `attach_detach` or `c_driver` target, or folders of them
    #[arg(required = true, value_name = "DIR|FILE")]
    paths: Vec<PathBuf>,
    /// Count an artifact only if this driver passes it
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Save each shrunk scenario in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    driver: DriverChoice,
    #[command(flatten)]
    reporting: Reporting,
}

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    let (mut drivers, mut cases) = (Vec::new(), Vec::new());
    for path in artifacts(&arguments.paths)? {
        let case = read_input(&path)?;
        let (family, entry_size) = (case.geometry.family(), case.geometry.entry_size() as u32);
        // One build serves every table of a family and an entry size.
        let table =
            Geometry::for_family(family, None, None, Some(entry_size)).map_err(Failure::new)?;
        if drivers.iter().all(|(known, _, _)| *known != table) {
            let prepare = |chosen| arguments.driver.prepare(&chosen, entry_size);
            let baseline = arguments.baseline.as_ref().map(|it| prepare(Chosen::open(it, family)?));
            drivers.push((
                table,
                prepare(arguments.driver.source(family)?)?,
                baseline.transpose()?,
            ));
        }
        cases.push((files::display_name(&path), table, case));
    }
    if let Some(folder) = &arguments.out {
        files::create_folder(folder)?;
    }

    let prepared = drivers.iter().flat_map(|(_, driver, baseline)| baseline.iter().chain([driver]));
    let Reporting { json, allow } = &arguments.reporting;
    arguments.driver.run(Job { json: *json, searches: true }, prepared, |has_died| {
        let mut results = Vec::new();
        for (table, driver, baseline) in &drivers {
            let mut driver = driver.load_for(*table)?;
            let mut baseline = baseline.as_ref().map(|it| it.load_for(*table)).transpose()?;
            for (name, _, case) in cases.iter().progress().filter(|case| case.1 == *table) {
                let baseline = baseline.as_mut().map(|baseline| baseline as _);
                let found = triage(&mut driver, baseline, case.clone(), allow, !has_died);
                results.push((name.clone(), found));
            }
        }
        let sorted = Triage::of(results);
        if let Some(folder) = &arguments.out {
            for (number, group) in sorted.by_rule().flat_map(|groups| (1..).zip(groups)) {
                save(
                    &group.counterexample,
                    &folder.join(format!("{}-{number}.mgm", group.rule())),
                )?;
            }
        }
        if *json { write_json(&sorted) } else { write_text(&sorted) }?;
        Ok(Verdict::of(sorted.groups.iter().map(|group| group.counterexample.finding())))
    })
}

fn artifacts(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() {
            found.push(path.clone());
            continue;
        }
        let listed =
            fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let listed: Vec<PathBuf> = listed.map_err(|error| Failure::in_file(path, error))?;
        found.extend(listed.into_iter().filter(|path| path.is_file()));
    }
    found.sort();
    Ok(found)
}

fn write_text(sorted: &Triage) -> io::Result<()> {
    let Triage { groups, passing } = sorted;
    let mut out = output::stdout();
    for Group { counterexample, artifacts } in groups {
        writeln!(out, "{}, such as {}:", Counted(artifacts.len(), "artifact"), artifacts[0])?;
        write_counterexample(&mut out, counterexample)?;
    }
    let (failing, rules) = (sorted.failing(), Counted(sorted.by_rule().count(), "rule"));
    let (total, scenarios) =
        (Counted(failing + passing.len(), "artifact"), Counted(groups.len(), "scenario"));
    writeln!(out, "{total}: {failing} failing, in {scenarios} under {rules}")?;
    if let Some(first) = passing.first() {
        let count = passing.len();
        writeln!(out, "{count} passing, such as {first}; is --driver the one that was fuzzed?")?;
        writeln!(
            out,
            "what only AddressSanitizer sees shows with `cargo +nightly fuzz run c_driver FILE`"
        )?;
    }
    out.flush()
}

fn write_json(Triage { groups, passing }: &Triage) -> io::Result<()> {
    #[derive(Serialize)]
    struct JsonGroup<'a> {
        #[serde(flatten)]
        counterexample: JsonCounterexample<'a>,
        artifacts: &'a [String],
    }

    let mut json = Report::begin(output::stdout())?;
    json.field("passing", &passing)?;
    json.list("findings")?;
    for Group { counterexample, artifacts } in groups {
        json.item(&JsonGroup {
            counterexample: JsonCounterexample::new(counterexample, false),
            artifacts,
        })?;
    }
    json.end()
}
