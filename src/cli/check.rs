//! `mgm check`.

mod arguments;
mod choice;
mod json;
mod reproducers;
mod scope;
mod search;
mod series;
mod text;

pub use self::arguments::Arguments;
use self::choice::{Checked, Choice, choose, outcome};
pub use self::json::JsonCounterexample;
pub use self::reproducers::save;
use self::search::InSeries;
pub use self::series::split;
pub use self::text::write_counterexample;
use super::driver_choice::isolated;
use super::isolation::Job;
use super::{Failure, Verdict, files, options, sarif};
use crate::check::Outcome;

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    options::geometry(None, None, arguments.entry_size)?;
    if let Some(extra) = arguments.more_patches.first().filter(|_| arguments.patch.is_empty()) {
        let failure = Failure::new(format_args!("unexpected argument '{}'", extra.display()));
        return Err(failure.hint("a check is of one driver; patches go behind `--patch`"));
    }
    if arguments.commits.is_some() || !arguments.patch.is_empty() {
        return series::main(&arguments);
    }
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
            let (sharers, alone) = (drivers.len() as u32, &mut InSeries::default());
            let report = search::check(&arguments, compiled, sharers, has_died, alone)?;
            if let Some(folder) = &arguments.out {
                let prefix = compiled.name.filter(|_| drivers.len() > 1);
                let prefix = prefix.map(|name| format!("{name}-")).unwrap_or_default();
                reproducers::save_all(report.counterexamples(), folder, &prefix)?;
            }
            checked.push(Checked { compiled, report });
        }
        let reports: Vec<_> =
            checked.iter().map(|it| (&it.report, it.compiled.candidate.source())).collect();
        exports
            .finish(drivers.iter().map(|it| &it.candidate), |out| sarif::write(out, &reports))?;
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
