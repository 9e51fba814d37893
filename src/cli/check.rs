//! `mgm check`.

mod choice;
mod json;
mod scope;
mod text;

use std::io::Write;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::thread::available_parallelism;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use self::choice::{Checked, Choice, Compiled, choose, outcome};
pub use self::json::JsonCounterexample;
pub use self::text::write_counterexample;
use super::bisect::Bisect;
use super::driver_choice::{Prepared, isolated};
use super::exports::Exports;
use super::files::{self, OutputFile};
use super::isolation::Job;
use super::options::{self, Reporting};
use super::{Failure, Verdict};
use crate::c_driver::{CompileFlags, has_fatal_calls};
use crate::check::{Check, CheckReport, Counterexample, Depth, Drivers, Outcome, Standing};

/// Each thread loads drivers of its own, and past this many that costs more than it saves.
const MAX_THREADS: usize = 16;
const PROGRESS_STEPS: f64 = 1000.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// mthca_mcg.c or mlx4's mcg.c, its folder or a kernel tree's root; source or a shared object
    /// that defines `mgm_driver`; or `reference`, `hardened` or `connectx`. Its code is executed
    path: PathBuf,
    /// Also make each command, allocation and wait go wrong, in init and in recovery code too
    #[arg(long)]
    faults: bool,
    /// Run the same cases on this driver too, and fail only for what is new. `git:REV` is the
    /// same files at that revision
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Save each reproducer in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Bytes in an entry [default: the driver's own, or Linux's]
    #[arg(long, value_name = "N", value_parser = options::number::<u32>)]
    entry_size: Option<u32>,
    /// Seed of the random runs
    #[arg(long, value_name = "N", default_value = "0", value_parser = options::number::<u64>)]
    seed: u64,
    /// Try every sequence of up to this many calls, or with `all` until no new state appears
    /// [default: 6]
    #[arg(long, value_name = "N|all", value_parser = depth)]
    depth: Option<Depth>,
    /// After the usual work, search deeper and run more random cases until this much time has passed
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

fn depth(text: &str) -> Result<Depth, &'static str> {
    match text.eq_ignore_ascii_case("all") {
        true => Ok(Depth::All),
        false => options::number::<u8>(text).map(|calls| Depth::Calls(calls.into())),
    }
}

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    options::geometry(None, None, arguments.entry_size)?;
    let Arguments { path, baseline, compile, entry_size, bisect, .. } = &arguments;
    let choice = choose(path, baseline.as_deref(), compile, *entry_size);
    let Choice { drivers, left_out } = &choice.map_err(|failure| bisect.adjust(failure))?;
    if let Some(folder) = &arguments.out {
        files::create_folder(folder)?;
    }
    drivers.iter().for_each(|it| it.candidate.measure_coverage());
    let job = Job { json: arguments.reporting.json, searches: true };
    let prepared = drivers.iter().flat_map(|it| it.baseline.iter().chain([&it.candidate]));
    isolated(job, prepared, |has_died| {
        let exports = arguments.exports.create(drivers.iter().map(|it| &it.candidate))?;
        let mut checked = Vec::new();
        for compiled in drivers {
            let report = check(&arguments, compiled, drivers.len() as u32, has_died)?;
            if let Some(folder) = &arguments.out {
                let prefix = compiled.name.filter(|_| drivers.len() > 1);
                save_all(&report, folder, prefix)?;
            }
            checked.push(Checked { compiled, report });
        }
        exports.finish(&Vec::from_iter(
            checked.iter().map(|it| (&it.compiled.candidate, &it.report)),
        ))?;
        match arguments.reporting.json {
            true => json::write(&checked, left_out.as_ref())?,
            false => text::write(&checked, left_out.as_ref(), arguments.out.as_deref())?,
        }
        match outcome(&checked) {
            Outcome::Passed(_) => Ok(Verdict::Clean),
            Outcome::Failed => Ok(Verdict::Errors),
            Outcome::Incomplete => {
                Err(Failure::new("the check is incomplete, so nothing has passed"))
            }
        }
    })
}

/// `sharers` is how many drivers share the time.
fn check(
    arguments: &Arguments,
    Compiled { candidate, baseline, .. }: &Compiled,
    sharers: u32,
    has_died: bool,
) -> Result<CheckReport, Failure> {
    let baseline = baseline.as_ref();
    let load = || -> Result<_, Failure> {
        let candidate = candidate.load(arguments.entry_size)?;
        let baseline = baseline.map(|it| it.load(arguments.entry_size)).transpose()?;
        Ok(Drivers { candidate, baseline })
    };
    let drivers = load()?;
    let own = drivers.candidate.0.family();
    if let Some(other) = drivers.baseline.iter().map(|it| it.0.family()).find(|&it| it != own) {
        let message = format_args!("it is for {other} cards, and the driver for {own} ones");
        return Err(Failure::in_flag("--baseline", message));
    }
    let is_alone =
        has_died || !baseline.into_iter().chain([candidate]).all(Prepared::can_run_on_threads);
    let threads = if is_alone { 1 } else { available_parallelism().map_or(1, NonZero::get) };

    let check = Check::default().with_seed(arguments.seed);
    let mut check = arguments.reporting.allow.iter().copied().fold(check, Check::allowing);
    (check.stops_are_costly, check.depth) = (has_fatal_calls(), arguments.depth);
    if arguments.faults {
        check = check.with_faults();
    }
    if let Some(seconds) = arguments.time {
        check = check.with_time(Duration::from_secs(seconds.into()) / sharers);
    }

    let style =
        ProgressStyle::with_template("{msg:15} {wide_bar} {percent:>3}%").map_err(Failure::new)?;
    let bar = ProgressBar::new(PROGRESS_STEPS as u64).with_style(style);
    let mut progress = |stage: &str, done: f64| {
        bar.set_message(stage.to_owned());
        bar.set_position((done * PROGRESS_STEPS) as u64);
    };
    let helpers = threads.min(MAX_THREADS) - 1;
    let report = check.run_on_threads(drivers, helpers, &|| load().ok(), &mut progress);
    bar.finish_and_clear();
    Ok(report)
}

/// With a `driver`, each name starts with it.
fn save_all(report: &CheckReport, folder: &Path, driver: Option<&str>) -> Result<(), Failure> {
    let prefix = driver.map(|name| format!("{name}-")).unwrap_or_default();
    for counterexample in report.counterexamples() {
        let ways = [counterexample].into_iter().chain(counterexample.others());
        for (number, way) in (1..).zip(ways) {
            save(way, &folder.join(format!("{prefix}{}", file_name(way, number))))?;
        }
    }
    Ok(())
}

/// `number` counts the ways in which one rule is broken, from 1.
fn file_name(counterexample: &Counterexample, number: usize) -> String {
    let rule = counterexample.finding().rule();
    let name = if number == 1 { rule.to_owned() } else { format!("{rule}-{number}") };
    match counterexample.standing() {
        Standing::New => format!("{name}.mgm"),
        standing => format!("{name}.{standing}.mgm"),
    }
}

pub fn save(counterexample: &Counterexample, path: &Path) -> Result<(), Failure> {
    OutputFile::create(path)?.finish_with(|file| file.write_all(counterexample.text().as_bytes()))
}
