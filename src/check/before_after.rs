//! A few lines for a commit message: the counterexample of a defect that a patch fixes, with what
//! the driver did on it before the patch and what it does after. Both are run.

use super::comparison::likest_counterpart;
use super::counterexample::Counterexample;
use super::execution::Mode;
use super::explain::last_result;
use super::sides::Sides;
use crate::scenario::{HostScenario, Statement};
use crate::text::{Counted, Printable};

/// What git's tools and `checkpatch.pl` like.
const WIDTH: usize = 72;
const INDENT: &str = "  ";
/// A longer run of like calls, as fills an entry, is shown by its ends.
const MAX_LIKE_CALLS: usize = 3;

/// `fixed` is the baseline's, and the baseline must be the present side.
pub fn before_and_after(sides: &mut Sides<'_>, fixed: &Counterexample) -> Option<String> {
    let ((baseline, patched), case) = (sides.both()?, &fixed.scenario);
    let failing = baseline.run(case, Mode::default());
    let (counterpart, passing) = likest_counterpart(patched, case, &failing);

    let mut still_broken: Vec<_> = passing.violations.iter().map(|it| it.rule).collect();
    still_broken.sort_unstable();
    still_broken.dedup();
    let mut after = match still_broken.is_empty() {
        true => "no rule is broken".to_owned(),
        false => format!("it still breaks {}", still_broken.join(", ")),
    };
    if passing.strikes().count() < failing.strikes().count() {
        after += " (the driver no longer takes the step that failed)";
    }
    if let Some(result) = last_result(patched, &counterpart) {
        after = format!("{result}, and {after}");
    }
    let before = format!("{} ({})", Printable(fixed.finding.message()), fixed.finding.rule());
    let (before, after) = (wrapped("Before:", &(before + ".")), wrapped("After: ", &(after + ".")));
    let calls = statements(case).into_iter().map(|line| format!("{INDENT}{line}\n"));
    Some(format!("{}\n{before}\n{after}", calls.collect::<String>()))
}

fn statements(case: &HostScenario) -> Vec<String> {
    let setup = HostScenario { statements: Vec::new(), ..case.clone() }.to_string();
    let mut lines: Vec<_> = setup.lines().map(str::to_owned).collect();
    let is_like = |a: &(_, Statement), b: &(_, Statement)| match (&a.1, &b.1) {
        (Statement::Call(a), Statement::Call(b)) => a.name() == b.name() && a.key() == b.key(),
        _ => false,
    };
    for run in case.statements.chunk_by(is_like) {
        match run {
            [first, between @ .., last] if run.len() > MAX_LIKE_CALLS => lines.extend([
                first.1.to_string(),
                format!("... the same for {}", Counted(between.len(), "more QP")),
                last.1.to_string(),
            ]),
            _ => lines.extend(run.iter().map(|it| it.1.to_string())),
        }
    }
    lines
}

/// The text behind its label, with later lines indented as far.
fn wrapped(label: &str, text: &str) -> String {
    let mut lines = vec![label.to_owned()];
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + 1 + word.len() <= WIDTH) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("{:width$} {word}", "", width = label.len())),
        }
    }
    lines.join("\n")
}
