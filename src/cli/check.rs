//! `mgm check`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;

use super::bisect::Bisect;
use super::driver_choice::{Chosen, CompileFlags, Prepared, isolated};
use super::exports::Exports;
use super::files::{self, OutputFile};
use super::isolation::Job;
use super::json::{AsText, JsonFinding, Report};
use super::options::{self, Reporting};
use super::output::{self, GOOD, STRONG, style_of};
use super::{Failure, Verdict, coverage};
use crate::check::{Check, CheckReport, Counterexample, Standing};
use crate::report::Severity;
use crate::text::{Counted, Printable};

const PROGRESS_STEPS: f64 = 1000.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// mthca_mcg.c, its folder or a kernel tree's root; source or a shared object that defines
    /// `mgm_driver`; or `reference` or `hardened`. Its code is executed
    path: PathBuf,
    /// Also fail each command, cleanly and late, and each allocation
    #[arg(long)]
    faults: bool,
    /// Run the same cases on this driver too, and fail only for what is new. `git:REV` is the
    /// same files at that revision
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Save each reproducer in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Bytes in an entry [default: the driver's own, or 256]
    #[arg(long, value_name = "N", value_parser = options::number::<u32>)]
    entry_size: Option<u32>,
    /// Seed of the random runs
    #[arg(long, value_name = "N", default_value = "0", value_parser = options::number::<u64>)]
    seed: u64,
    /// Try every sequence of up to this many calls [default: 6]
    #[arg(long, value_name = "N", value_parser = options::number::<u8>)]
    depth: Option<u8>,
    /// Go on for about this long, searching deeper and running more random cases
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    time: Option<u32>,
    #[command(flatten)]
    exports: Exports,
    #[command(flatten)]
    bisect: Bisect,
    #[command(flatten)]
    compile: CompileFlags,
    #[command(flatten)]
    reporting: Reporting,
}

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    options::geometry(None, None, arguments.entry_size)?;
    let Arguments { compile, entry_size, bisect, .. } = &arguments;
    let candidate = Chosen::open(&arguments.path)?.prepare(compile, *entry_size);
    let candidate = candidate.map_err(|failure| bisect.adjust(failure))?;
    let baseline =
        arguments.baseline.as_ref().map(|it| candidate.baseline(it, compile, *entry_size));
    let baseline = baseline.transpose().map_err(|failure| bisect.adjust(failure))?;
    if let Some(folder) = &arguments.out {
        files::create_folder(folder)?;
    }
    candidate.measure_coverage();
    let job = Job { json: arguments.reporting.json, searches: true };
    isolated(job, baseline.iter().chain([&candidate]), |has_died| {
        let exports = arguments.exports.create(&candidate)?;
        let report = check(&arguments, &candidate, baseline.as_ref(), has_died)?;
        if let Some(folder) = &arguments.out {
            for counterexample in report.counterexamples() {
                save(counterexample, &folder.join(file_name(counterexample)))?;
            }
        }
        exports.finish(&report, &candidate)?;
        match arguments.reporting.json {
            true => write_json(&report, &candidate, baseline.as_ref())?,
            false => write_text(&arguments, &report, &candidate, baseline.as_ref())?,
        }
        Ok(Verdict::of(report.counterexamples().iter().map(Counterexample::finding)))
    })
}

fn check(
    arguments: &Arguments,
    candidate: &Prepared,
    baseline: Option<&Prepared>,
    has_died: bool,
) -> Result<CheckReport, Failure> {
    let (mut driver, entry_size) = candidate.load(arguments.entry_size)?;
    let mut baseline = baseline.map(|baseline| baseline.load(arguments.entry_size)).transpose()?;

    let check = Check::default().with_seed(arguments.seed).with_entry_size(entry_size);
    let mut check = arguments
        .reporting
        .allow
        .iter()
        .copied()
        .fold(check.map_err(Failure::new)?, Check::allowing);
    check.shrinks = !has_died;
    if arguments.faults {
        check = check.with_faults();
    }
    if let Some(depth) = arguments.depth {
        check = check.with_depth(depth.into());
    }
    if let Some(seconds) = arguments.time {
        check = check.with_time(Duration::from_secs(seconds.into()));
    }

    let style =
        ProgressStyle::with_template("{msg:15} {wide_bar} {percent:>3}%").map_err(Failure::new)?;
    let bar = ProgressBar::new(PROGRESS_STEPS as u64).with_style(style);
    let mut progress = |stage: &str, done: f64| {
        bar.set_message(stage.to_owned());
        bar.set_position((done * PROGRESS_STEPS) as u64);
    };
    let baseline = baseline.as_mut().map(|(driver, entry_size)| (&mut **driver as _, *entry_size));
    let report = check.run_with_progress(&mut *driver, baseline, &mut progress);
    bar.finish_and_clear();
    Ok(report)
}

fn file_name(counterexample: &Counterexample) -> String {
    match counterexample.standing() {
        Standing::New => format!("{}.mgm", counterexample.finding().rule()),
        standing => format!("{}.{standing}.mgm", counterexample.finding().rule()),
    }
}

pub fn save(counterexample: &Counterexample, path: &Path) -> Result<(), Failure> {
    OutputFile::create(path)?.finish_with(|file| file.write_all(counterexample.text().as_bytes()))
}

pub fn write_counterexample(
    out: &mut impl Write,
    counterexample: &Counterexample,
) -> io::Result<()> {
    output::write_finding(out, counterexample.finding())?;
    writeln!(out, "{}\n", counterexample.story())
}

fn write_text(
    arguments: &Arguments,
    report: &CheckReport,
    candidate: &Prepared,
    baseline: Option<&Prepared>,
) -> io::Result<()> {
    let mut out = output::stdout();
    let of = |standing| report.counterexamples().iter().filter(move |it| it.standing() == standing);
    of(Standing::New).try_for_each(|it| write_counterexample(&mut out, it))?;

    let mut row = |label: &str, text: &str| match text {
        "" => Ok(()),
        _ => writeln!(out, "{STRONG}{label:>9}{STRONG:#}  {}", Printable(text)),
    };
    let (yours, ours) = candidate.provenance();
    row("your code", &yours.join(", "))?;
    row(if yours.is_empty() { "driver" } else { "our shim" }, &ours.join(", "))?;
    if let Some((yours, ours)) = baseline.map(Prepared::provenance) {
        row("baseline", &if yours.is_empty() { ours } else { yours }.join(", "))?;
    }
    let table = report.table;
    row("entries", &format!("{} bytes, {} QPs each", table.entry_size(), table.slots()))?;
    row(
        "limits",
        &report.declared_limits().map(|it| format!("{it}, as it declares")).unwrap_or_default(),
    )?;
    row("explored", &report.explored.to_string())?;
    coverage::rows(&candidate.coverage()).iter().try_for_each(|(label, text)| row(label, text))?;
    for standing in [Standing::New, Standing::Fixed, Standing::Unchanged] {
        let rules: Vec<_> = of(standing).map(|it| it.finding().rule()).collect();
        let label = if report.has_baseline { standing.to_string() } else { "found".to_owned() };
        row(&label, &rules.join(", "))?;
    }
    if let Some(folder) = arguments.out.as_ref().filter(|_| !report.counterexamples().is_empty()) {
        let (count, folder) =
            (Counted(report.counterexamples().len(), "reproducer"), folder.display());
        row("saved", &format!("{count} in {folder}; `mgm run FILE --driver PATH` repeats one"))?;
    }

    let (style, verdict) = match (report.passed(), report.has_baseline) {
        (true, false) => (GOOD, "passed"),
        (true, true) => (GOOD, "passed, no worse than the baseline"),
        (false, _) => (style_of(Severity::Error), "failed"),
    };
    let without_faults = if arguments.faults { "" } else { " (error paths need --faults)" };
    let tally = output::tally(of(Standing::New).map(Counterexample::finding));
    writeln!(out, "{style}{verdict}{style:#}: {tally}{without_faults}")?;
    out.flush()
}

#[derive(Serialize)]
pub struct JsonCounterexample<'a> {
    #[serde(flatten)]
    finding: JsonFinding<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    standing: Option<AsText<Standing>>,
    scenario: &'a str,
}

impl<'a> JsonCounterexample<'a> {
    pub fn new(counterexample: &'a Counterexample, has_baseline: bool) -> Self {
        let standing = has_baseline.then_some(AsText(counterexample.standing()));
        Self {
            finding: JsonFinding(counterexample.finding()),
            standing,
            scenario: counterexample.text(),
        }
    }
}

fn write_json(
    report: &CheckReport,
    candidate: &Prepared,
    baseline: Option<&Prepared>,
) -> io::Result<()> {
    let provenance = |driver: &Prepared| {
        let (yours, shim) = driver.provenance();
        json!({ "yours": yours, "shim": shim })
    };
    let mut json = Report::begin(output::stdout())?;
    json.field("driver", &provenance(candidate))?;
    baseline.map_or(Ok(()), |baseline| json.field("baseline", &provenance(baseline)))?;
    json.field("entry_size", &report.table.entry_size())?;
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
