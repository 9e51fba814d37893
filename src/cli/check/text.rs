//! A check's report for people: each cause with one scenario, and then a summary.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::check::{Cause, CheckReport, Counterexample, Standing};
use crate::cli::coverage;
use crate::cli::driver_choice::Prepared;
use crate::cli::output::{self, GOOD, STRONG, style_of};
use crate::report::Severity;
use crate::text::{Counted, Printable};

const STANDINGS: [Standing; 3] = [Standing::New, Standing::Fixed, Standing::Unchanged];

/// What a report is about.
pub struct Subject<'a> {
    pub report: &'a CheckReport,
    pub candidate: &'a Prepared,
    pub baseline: Option<&'a Prepared>,
    /// The other driver of the tree that was given.
    pub passed_over: Option<PathBuf>,
    pub saved_in: Option<&'a Path>,
    pub has_faults: bool,
}

pub fn write(subject: &Subject<'_>) -> io::Result<()> {
    let (mut out, report) = (output::stdout(), subject.report);
    let causes = report.causes();
    causes.iter().try_for_each(|cause| write_cause(&mut out, cause))?;
    for (label, text) in rows(subject).into_iter().filter(|(_, text)| !text.is_empty()) {
        writeln!(out, "{STRONG}{label:>9}{STRONG:#}  {}", Printable(&text))?;
    }

    let (style, verdict) = match (report.passed(), report.has_baseline) {
        (true, false) => (GOOD, "passed"),
        (true, true) => (GOOD, "passed, no worse than the baseline"),
        (false, _) => (style_of(Severity::Error), "failed"),
    };
    let tally = output::tally(of(report, Standing::New).map(Counterexample::finding));
    write!(out, "{style}{verdict}{style:#}: {tally}")?;
    if !causes.is_empty() {
        write!(out, " from {}", Counted(causes.len(), "cause"))?;
    }
    let without_faults = if subject.has_faults { "" } else { " (error paths need --faults)" };
    writeln!(out, "{without_faults}, by mgm {}", env!("CARGO_PKG_VERSION"))?;
    out.flush()
}

pub fn write_counterexample(out: &mut impl Write, first: &Counterexample) -> io::Result<()> {
    write_cause(out, &Cause { first, consequences: Vec::new() })
}

fn write_cause(out: &mut impl Write, Cause { first, consequences }: &Cause<'_>) -> io::Result<()> {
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

fn of(report: &CheckReport, standing: Standing) -> impl Iterator<Item = &Counterexample> + Clone {
    report.counterexamples().iter().filter(move |it| it.standing() == standing)
}

fn rows(subject: &Subject<'_>) -> Vec<(&'static str, String)> {
    let Subject { report, candidate, .. } = *subject;
    let ((yours, ours), table) = (candidate.provenance(), report.target.linux_table);
    let mut rows = vec![
        ("your code", yours.join(", ")),
        (if yours.is_empty() { "driver" } else { "our shim" }, ours.join(", ")),
    ];
    let baseline = subject.baseline.map(Prepared::provenance);
    rows.extend(
        baseline.map(|(yours, ours)| {
            ("baseline", if yours.is_empty() { ours } else { yours }.join(", "))
        }),
    );
    let other = subject.passed_over.iter().map(|it| it.display());
    rows.extend(other.map(|path| ("not run", format!("the tree's mlx4; for that, give {path}"))));
    rows.push(("entries", format!("{} bytes, {} QPs each", table.entry_size(), table.slots())));
    rows.extend(
        report.declared_limits().map(|limits| ("limits", format!("{limits}, as it declares"))),
    );
    rows.extend([("explored", report.explored.to_string()), ("callers", report.two_callers())]);
    rows.extend(coverage::rows(&candidate.coverage()));
    rows.extend(rules(report));
    let count: usize = report.counterexamples().iter().map(|it| 1 + it.others().len()).sum();
    rows.extend(subject.saved_in.filter(|_| count > 0).map(|folder| {
        let (count, folder) = (Counted(count, "reproducer"), folder.display());
        ("saved", format!("{count} in {folder}; `mgm run FILE --driver PATH` repeats one"))
    }));
    rows
}

/// The rules of each standing. One that has several standings gets a line that tells them apart.
fn rules(report: &CheckReport) -> Vec<(&'static str, String)> {
    let label = |standing| match standing {
        _ if !report.has_baseline => "found",
        Standing::New => "new",
        Standing::Fixed => "fixed",
        _ => "unchanged",
    };
    let ids = |standing| of(report, standing).map(|it| it.finding().rule()).collect::<Vec<_>>();
    let mut rows: Vec<_> =
        STANDINGS.map(|standing| (label(standing), ids(standing).join(", "))).into();
    let mut all: Vec<_> = report.counterexamples().iter().collect();
    all.sort_by_key(|it| it.finding().rule());
    for cases in
        all.chunk_by(|a, b| a.finding().rule() == b.finding().rule()).filter(|it| it.len() > 1)
    {
        let words: Vec<_> = cases.iter().map(|it| it.case_in_words()).collect();
        let describe =
            |(at, case): (usize, &&Counterexample)| match words[..at].contains(&words[at]) {
                true => format!("{} in other cases of that", case.standing()),
                false => format!("{} {}", case.standing(), words[at]),
            };
        let each: Vec<_> = cases.iter().enumerate().map(describe).collect();
        rows.push(("why", format!("{} is {}", cases[0].finding().rule(), each.join("; "))));
    }
    rows
}
