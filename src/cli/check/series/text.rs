//! The report on a series for people: a row for each patch, the counterexamples of what the
//! patches introduce, a before and after of what they fix, and the verdict.

use std::io::{self, Write};
use std::path::Path;

use clap::builder::styling::Style;

use super::super::scope;
use super::super::text::{Row, cause_row, write_cause, write_rows};
use super::judged::{Judged, JudgedSeries, PatchOutcome};
use crate::check::{CauseStanding, Standing, rules_of};
use crate::cli::coverage::missed_ranges;
use crate::cli::output::{self, GOOD, STRONG, style_of};
use crate::report::Severity;
use crate::text::{Counted, Printable};

/// The labels under a patch end in this column.
const LABEL_WIDTH: usize = 16;
/// A merge can touch thousands. The JSON has them all.
const MAX_NAMED_FILES: usize = 8;

pub fn write(series: &JudgedSeries<'_>, saved_in: Option<&Path>) -> io::Result<()> {
    let mut out = output::stdout();
    for judged in &series.patches {
        let (number, outcome) = (judged.patch.number, judged.outcome());
        let (style, title) = (style_of_outcome(outcome), judged.patch.title());
        writeln!(out, "{number:<4} {style}{outcome:>11}{style:#}  {}", Printable(&title))?;
        write_rows(&mut out, rows_of_patch(series, judged), LABEL_WIDTH)?;
        writeln!(out)?;
    }
    for judged in &series.patches {
        write_causes(&mut out, judged)?;
    }
    let mut rows = rows_of_series(series);
    rows.extend(saved_in.map(|folder| {
        ("saved".into(), format!("what each patch introduces or fixes, in {}", folder.display()))
    }));
    write_rows(&mut out, rows, 0)?;
    write_verdict(&mut out, series)?;
    out.flush()
}

fn style_of_outcome(outcome: PatchOutcome) -> Style {
    match outcome {
        PatchOutcome::Passed(_) => GOOD,
        PatchOutcome::NotChecked | PatchOutcome::Incomplete => style_of(Severity::Warning),
        PatchOutcome::Failed => style_of(Severity::Error),
    }
}

fn rows_of_patch(series: &JudgedSeries<'_>, judged: &Judged<'_>) -> Vec<Row> {
    let mut rows: Vec<_> = judged.changed_causes().iter().map(cause_row).collect();
    let mut add = |label: &str, text: String| rows.push((label.to_owned(), text));
    let (lines, ran) = (judged.lines().count(), judged.lines().filter(|&ran| ran).count());
    let no_coverage = judged.checks.iter().find_map(|it| it.compiled.candidate.coverage().err());
    add(
        "coverage",
        match no_coverage {
            Some(reason) => format!("none: {reason}"),
            None if lines > 0 => {
                format!("{ran} of {} ran", Counted(lines, "changed line"))
            }
            None if judged.patch.touched.is_empty() => "it changes no file".into(),
            None if judged.outcome() == PatchOutcome::NotChecked => String::new(),
            None => "no changed line has code of its own".into(),
        },
    );
    for file in &judged.files {
        let name = file.path.file_name().unwrap_or_default().display();
        for (lines, which) in [(&file.added, ""), (&file.removed, ", which it removes")] {
            let missed = Some(missed_ranges(lines)).filter(|it| !it.is_empty());
            add("never ran", missed.map(|it| format!("{name}: {it}{which}")).unwrap_or_default());
        }
    }
    let mut files: Vec<_> = judged.files_not_run().map(|path| series.shown(path)).collect();
    let others = files.split_off(files.len().min(MAX_NAMED_FILES)).len();
    files.extend((others > 0).then(|| format!("and {others} more")));
    add("not run", files.join(", "));
    if judged.uncompared() > 0 {
        let cases = Counted(judged.uncompared(), "failing case");
        add(
            "not compared",
            format!("{cases}, in which the driver had already gone wrong before it"),
        );
    }
    judged.missing().for_each(|line| add("missing", line));
    rows
}

fn write_causes(out: &mut impl Write, judged: &Judged<'_>) -> io::Result<()> {
    let name = judged.patch.name();
    for cause in judged.changed_causes() {
        let verb = match cause.standing {
            CauseStanding::Introduced => "introduces",
            CauseStanding::Fixed => "fixes",
            CauseStanding::PartlyFixed => "partly fixes",
            CauseStanding::Uncovered | CauseStanding::Unchanged => continue,
        };
        writeln!(out, "{STRONG}{} {verb}:{STRONG:#}", Printable(&name))?;
        match &cause.first.before_and_after {
            Some(text) => writeln!(out, "\n{text}\n")?,
            None => write_cause(out, &cause)?,
        }
    }
    Ok(())
}

/// They are of the last revision of each driver.
fn rows_of_series(series: &JudgedSeries<'_>) -> Vec<Row> {
    let mut rows = Vec::new();
    for checked in series.last_checks() {
        let ((yours, ours), report) = (checked.compiled.candidate.provenance(), &checked.report);
        rows.extend([("your code", yours.join(", ")), ("our shim", ours.join(", "))]);
        rows.extend(report.declared_limits().map(|it| ("limits", format!("{it}, as it declares"))));
        rows.extend(report.explored.bounds().into_iter().map(|line| ("depth", line)));
        rows.extend(scope::bounds(checked).into_iter().map(|line| ("bound", line)));
        rows.push(("callers", report.two_callers()));
        let left = report.counterexamples().iter().filter(|it| it.standing() != Standing::Fixed);
        rows.push(("remaining", rules_of(left).join(", ")));
    }
    rows.extend(series.not_run().into_iter().map(|line| ("not run", line)));
    rows.into_iter().map(|(label, text)| (label.to_owned(), text)).collect()
}

fn write_verdict(out: &mut impl Write, series: &JudgedSeries<'_>) -> io::Result<()> {
    let (outcome, all) = (series.outcome(), Counted(series.patches.len(), "patch"));
    let with = |outcome| series.patches.iter().filter(move |it| it.outcome() == outcome);
    let numbers = |outcome| {
        let numbers: Vec<_> = with(outcome).map(|it| it.patch.number.to_string()).collect();
        format!("{} {}", if numbers.len() > 1 { "patches" } else { "patch" }, numbers.join(", "))
    };
    let what = match outcome {
        PatchOutcome::Failed => {
            let new = with(outcome).flat_map(Judged::new_counterexamples);
            format!("{} in {}", output::tally(new.map(|it| it.finding())), numbers(outcome))
        }
        PatchOutcome::Incomplete => numbers(outcome),
        PatchOutcome::Passed(_) => {
            let new = series.patches.iter().flat_map(Judged::new_counterexamples);
            let new = output::tally(new.map(|it| it.finding()));
            format!("{} of {all}, with {new}", with(outcome).count())
        }
        PatchOutcome::NotChecked => format!("{all}, of whose changes nothing ran"),
    };
    let checked = || series.patches.iter().filter(|it| it.outcome() != PatchOutcome::NotChecked);
    let mut caveats = Vec::new();
    for lesser in [PatchOutcome::Incomplete, PatchOutcome::NotChecked] {
        let applies = lesser < outcome && with(lesser).next().is_some();
        caveats.extend(applies.then(|| format!("{} {lesser}", numbers(lesser))));
    }
    let counts = [
        (checked().flat_map(Judged::files_not_run).count(), "changed file", "not run"),
        (checked().flat_map(Judged::lines).filter(|ran| !ran).count(), "changed line", "never ran"),
    ];
    let counts = counts.into_iter().filter(|it| it.0 > 0);
    caveats.extend(counts.map(|(count, noun, what)| format!("{} {what}", Counted(count, noun))));
    caveats.extend(
        (!series.series.left_out.is_empty()).then(|| "some mails left out or missing".into()),
    );
    let lacks_faults = !series.has_faults && series.last_checks().next().is_some();
    caveats.extend(lacks_faults.then(|| "error paths need --faults".into()));

    let style = style_of_outcome(outcome);
    write!(out, "{style}{outcome}{style:#}: {what}")?;
    if !caveats.is_empty() {
        write!(out, " ({})", caveats.join("; "))?;
    }
    writeln!(out, ", by mgm {}", env!("CARGO_PKG_VERSION"))
}
