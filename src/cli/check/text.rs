//! A check's report for people: each cause with one scenario, and then a summary.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::choice::{Checked, outcome};
use super::scope;
use crate::check::{
    Cause, CauseStanding, CheckReport, Counterexample, Outcome, Standing, rules_of,
};
use crate::cli::coverage;
use crate::cli::driver_choice::Prepared;
use crate::cli::output::{self, GOOD, STRONG, style_of};
use crate::report::Severity;
use crate::text::{Counted, Printable};

pub type Row = (String, String);

/// `left_out` is the tree's driver that was not checked.
pub fn write(
    checked: &[Checked<'_>],
    left_out: Option<&(&str, PathBuf)>,
    saved_in: Option<&Path>,
) -> io::Result<()> {
    let (mut out, mut new_causes) = (output::stdout(), 0);
    for (number, one) in checked.iter().enumerate() {
        let causes = one.report.causes();
        write!(out, "{}", if number > 0 { "\n" } else { "" })?;
        for cause in causes.iter().filter(|it| it.standing == CauseStanding::Introduced) {
            write_cause(&mut out, cause)?;
            new_causes += 1;
        }
        let mut rows = rows(one, left_out);
        rows.extend(standings(&one.report, &causes));
        rows.extend(saved_in.and_then(|folder| saved(&one.report, folder)));
        rows.extend(one.report.work.missing().into_iter().map(|line| ("missing".into(), line)));
        write_rows(&mut out, rows, 0)?;
    }

    let reports = checked.iter().map(|it| &it.report);
    let (style, verdict) = match (outcome(checked), checked[0].report.has_baseline) {
        (Outcome::Passed(_), false) => (GOOD, "passed"),
        (Outcome::Passed(_), true) => (GOOD, "passed, no worse than the baseline"),
        (Outcome::Incomplete, _) => (style_of(Severity::Warning), "incomplete"),
        (Outcome::Failed, _) => (style_of(Severity::Error), "failed"),
    };
    let new =
        reports.flat_map(CheckReport::counterexamples).filter(|it| it.standing() == Standing::New);
    write!(out, "{style}{verdict}{style:#}: {}", output::tally(new.map(Counterexample::finding)))?;
    if new_causes > 0 {
        write!(out, " from {}", Counted(new_causes, "cause"))?;
    }
    let names: Vec<_> = checked.iter().filter_map(|it| it.compiled.name).collect();
    let mut caveats = Vec::from_iter(left_out.map(|(name, _)| format!("{name} was not checked")));
    caveats.extend((names.len() > 1).then(|| format!("in {}", names.join(" and "))));
    caveats.extend((!checked[0].report.has_faults).then(|| "error paths need --faults".into()));
    if !caveats.is_empty() {
        write!(out, " ({})", caveats.join("; "))?;
    }
    writeln!(out, ", by mgm {}", env!("CARGO_PKG_VERSION"))?;
    out.flush()
}

/// The labels are aligned at their right, in a column of at least `width`. An empty row is left out.
pub fn write_rows(out: &mut impl Write, mut rows: Vec<Row>, width: usize) -> io::Result<()> {
    rows.retain(|(_, text)| !text.is_empty());
    let width = rows.iter().map(|(label, _)| label.len()).fold(width, usize::max);
    rows.iter().try_for_each(|(label, text)| {
        writeln!(out, "{STRONG}{label:>width$}{STRONG:#}  {}", Printable(text))
    })
}

pub fn write_counterexample(out: &mut impl Write, first: &Counterexample) -> io::Result<()> {
    write_cause(out, &Cause::of(first))
}

pub fn write_cause(
    out: &mut impl Write,
    Cause { first, consequences, .. }: &Cause<'_>,
) -> io::Result<()> {
    output::write_finding(out, first.finding())?;
    first.circumstances().iter().try_for_each(|when| writeln!(out, "  {}", Printable(when)))?;
    writeln!(out, "{}", first.story())?;
    let mut rules = vec![first.finding().rule()];
    for finding in consequences.iter().map(|it| it.finding()) {
        if !rules.contains(&finding.rule()) {
            rules.push(finding.rule());
            writeln!(out, "  also {}", Printable(&finding.to_string()))?;
        }
    }
    writeln!(out)
}

fn rows(checked: &Checked<'_>, left_out: Option<&(&str, PathBuf)>) -> Vec<Row> {
    let Checked { compiled, report } = checked;
    let ((yours, ours), table) = (compiled.candidate.provenance(), report.target.linux_table);
    let mut rows = vec![
        ("your code", yours.join(", ")),
        (if yours.is_empty() { "driver" } else { "our shim" }, ours.join(", ")),
    ];
    let baseline = compiled.baseline.as_ref().map(Prepared::provenance);
    rows.extend(
        baseline.map(|(yours, ours)| {
            ("baseline", if yours.is_empty() { ours } else { yours }.join(", "))
        }),
    );
    rows.push(("entries", format!("{} bytes, {} QPs each", table.entry_size(), table.slots())));
    rows.extend(
        report.declared_limits().map(|limits| ("limits", format!("{limits}, as it declares"))),
    );
    rows.push(("explored", report.explored.to_string()));
    rows.extend(report.explored.bounds().into_iter().map(|line| ("depth", line)));
    rows.extend(scope::bounds(checked).into_iter().map(|line| ("bound", line)));
    rows.push(("callers", report.two_callers()));
    rows.extend(coverage::rows(&compiled.candidate.coverage()));
    let not_run = left_out.map(scope::other_driver).into_iter().chain(scope::not_run(checked));
    rows.extend(not_run.map(|line| ("not run", line)));
    rows.into_iter().map(|(label, text)| (label.to_owned(), text)).collect()
}

fn saved(report: &CheckReport, folder: &Path) -> Option<Row> {
    let count: usize = report.counterexamples().iter().map(|it| 1 + it.others().len()).sum();
    let (files, folder) = (Counted(count, "reproducer"), folder.display());
    let text = format!("{files} in {folder}; `mgm run FILE --driver PATH` repeats one");
    (count > 0).then(|| ("saved".to_owned(), text))
}

/// A row for each cause that a patch has changed, and one for all that it has not.
fn standings(report: &CheckReport, causes: &[Cause<'_>]) -> Vec<Row> {
    if !report.has_baseline {
        return vec![("found".into(), rules_of(report.counterexamples()).join(", "))];
    }
    let (unchanged, changed): (Vec<_>, Vec<_>) =
        causes.iter().partition(|cause| cause.standing == CauseStanding::Unchanged);
    let mut rows: Vec<_> = changed.into_iter().map(cause_row).collect();
    let rules = rules_of(unchanged.iter().flat_map(|cause| cause.counterexamples()));
    rows.push(("unchanged".into(), rules.join(", ")));
    let uncompared = report.explored.counts.uncompared;
    let reason = if uncompared > 0 { ": the baseline had already gone wrong in them" } else { "" };
    let cases = Counted(uncompared, "failing case");
    rows.push(("compared".into(), format!("{cases} could not be compared{reason}")));
    rows
}

pub fn cause_row(cause: &Cause<'_>) -> Row {
    let rules = rules_of(cause.counterexamples()).join(", ");
    let mut text = format!("{}: {rules}", cause.first.case_in_words());
    if !cause.remainder.is_empty() {
        text += &format!("; still {}", rules_of(cause.remainder.iter().copied()).join(", "));
    }
    (cause.standing.to_string(), text)
}
