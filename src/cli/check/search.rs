//! Running the checker on one compiled driver, with threads and a progress bar.

use std::num::NonZero;
use std::thread::available_parallelism;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::arguments::Arguments;
use super::choice::Compiled;
use crate::c_driver::has_fatal_calls;
use crate::check::{Check, CheckReport, Drivers, SearchedBaseline};
use crate::cli::Failure;
use crate::cli::driver_choice::Prepared;

/// Each thread loads drivers of its own, and past this many that costs more than it saves.
const MAX_THREADS: usize = 16;
const PROGRESS_STEPS: f64 = 1000.0;

/// What links the check of one patch to those of its neighbours in a series.
#[derive(Default)]
pub struct InSeries {
    /// What the progress bar starts with.
    pub label: String,
    /// The driver after the next patch.
    pub successor: Option<Prepared>,
    /// Going in, the search of this patch's baseline. Coming out, that of the next one's.
    pub handed_over: Option<SearchedBaseline>,
}

/// `sharers` is how many drivers share the time.
pub fn check(
    arguments: &Arguments,
    Compiled { candidate, baseline, .. }: &Compiled,
    sharers: u32,
    has_died: bool,
    InSeries { label, successor, handed_over }: &mut InSeries,
) -> Result<CheckReport, Failure> {
    let (baseline, successor) = (baseline.as_ref(), successor.as_ref());
    let load = || -> Result<_, Failure> {
        let candidate = candidate.load(arguments.entry_size)?;
        let baseline = baseline.map(|it| it.load(arguments.entry_size)).transpose()?;
        // If it cannot be loaded, the check of its own patch says so.
        let successor = successor.and_then(|it| it.load(arguments.entry_size).ok());
        Ok(Drivers { candidate, baseline, successor })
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

    let style = ProgressStyle::with_template("{prefix}{msg:15} {wide_bar} {percent:>3}%")
        .map_err(Failure::new)?;
    let bar = ProgressBar::new(PROGRESS_STEPS as u64).with_style(style).with_prefix(label.clone());
    let mut progress = |stage: &str, done: f64| {
        bar.set_message(stage.to_owned());
        bar.set_position((done * PROGRESS_STEPS) as u64);
    };
    let helpers = threads.min(MAX_THREADS) - 1;
    let report =
        check.run_on_threads(drivers, handed_over, helpers, &|| load().ok(), &mut progress);
    bar.finish_and_clear();
    Ok(report)
}
