//! `mgm check --patch` and `--commits`: each patch of a series is checked against the one before.

mod input;
mod json;
mod judged;
mod sarif;
pub mod split;
mod text;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::judged::{Judged, JudgedSeries, PatchOutcome};
use super::arguments::Arguments;
use super::choice::{Checked, Compiled};
use super::reproducers::save_all;
use super::search::{self, InSeries};
use crate::c_driver::series::{Series, Step};
use crate::check::Standing;
use crate::cli::driver_choice::{Prepared, isolated};
use crate::cli::isolation::Job;
use crate::cli::{Failure, Verdict, files};

pub fn main(arguments: &Arguments) -> Result<Verdict, Failure> {
    let series = input::build(arguments).map_err(|failure| arguments.bisect.adjust(failure))?;
    if let Some(folder) = &arguments.out {
        files::create_folder(folder)?;
    }
    let steps: Vec<_> = series.patches.iter().flat_map(|(_, steps)| steps).collect();
    let compiled: Vec<_> = steps.iter().map(|step| compiled(step)).collect();
    let all = || compiled.iter().flat_map(|it| it.baseline.iter().chain([&it.candidate]));
    all().for_each(Prepared::measure_coverage);
    let newest: BTreeMap<_, _> = compiled.iter().map(|it| (it.name, &it.candidate)).collect();

    isolated(Job { json: arguments.reporting.json, searches: true }, all(), |has_died| {
        let exports = arguments.exports.create(newest.values().copied())?;
        let judged = judge(arguments, &series, &compiled, has_died)?;
        exports.finish(newest.values().copied(), |out| sarif::write(out, &judged))?;
        match arguments.reporting.json {
            true => json::write(&judged)?,
            false => text::write(&judged, arguments.out.as_deref())?,
        }
        match judged.outcome() {
            PatchOutcome::Passed(_) => Ok(Verdict::Clean),
            PatchOutcome::Failed => Ok(Verdict::Errors),
            PatchOutcome::Incomplete => {
                Err(Failure::new("the check is incomplete, so the series has not passed"))
            }
            PatchOutcome::NotChecked => {
                Err(Failure::new("no patch was checked, so nothing has passed"))
            }
        }
    })
}

fn compiled(step: &Step) -> Compiled {
    let [before, after] = [&step.before, &step.after].map(|it| Prepared::C(Arc::clone(&it.built)));
    let changed_and_unread = Vec::new();
    Compiled { name: step.driver, candidate: after, baseline: Some(before), changed_and_unread }
}

/// `compiled` has the drivers of each step of the series, in order.
fn judge<'a>(
    arguments: &Arguments,
    series: &'a Series,
    compiled: &'a [Compiled],
    has_died: bool,
) -> Result<JudgedSeries<'a>, Failure> {
    let steps =
        series.patches.iter().flat_map(|(patch, steps)| steps.iter().map(move |it| (patch, it)));
    let steps: Vec<_> = steps.zip(compiled).collect();
    let (mut links, mut checks) = (BTreeMap::<_, InSeries>::new(), Vec::new());
    for (at, &((patch, step), compiled)) in steps.iter().enumerate() {
        let link = links.entry(step.driver).or_default();
        let next = steps[at + 1..].iter().map(|it| it.0.1).find(|it| it.driver == step.driver);
        let next = next.filter(|next| Arc::ptr_eq(&next.before, &step.after));
        link.successor = next.map(|next| Prepared::C(Arc::clone(&next.after.built)));
        link.label = format!("patch {} of {}: ", patch.number, series.patches.len());
        let report = search::check(arguments, compiled, steps.len() as u32, has_died, link)
            .map_err(|failure| failure.prefixed(format_args!("with {}", patch.name())))?;
        if let Some(folder) = &arguments.out {
            let driver = step.driver.map(|name| format!("{name}-")).unwrap_or_default();
            let changed = report.counterexamples().iter();
            let changed = changed.filter(|it| it.standing() != Standing::Unchanged);
            save_all(changed, folder, &format!("{:04}-{driver}", patch.number))?;
        }
        checks.push(Checked { compiled, report });
    }
    let mut checks = checks.into_iter();
    let patches = series.patches.iter().map(|(patch, steps)| {
        Judged::new(patch, steps, checks.by_ref().take(steps.len()).collect())
    });
    let patches = patches.collect::<Result<_, _>>().map_err(Failure::new)?;
    Ok(JudgedSeries { series, patches, has_faults: arguments.faults })
}
