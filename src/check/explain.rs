//! Running a reproducer once more, to tell what each call did and what the table became.

use std::fmt::Write;

use mgm_hw_model::{Entries, Index, Table};

use super::bench::Subject;
use super::shrink::with_own_pins;
use super::{Counterexample, Standing};
use crate::driver::Record;
use crate::host::CallError;
use crate::report::rules::conduct;
use crate::report::{ChainPicture, Finding, Severity, chain_heads};
use crate::scenario::{Scenario, Statement, Step};
use crate::text::{Counted, Printable};

/// How many statements, commands of a call and lines of a table are shown at each end.
const SHOWN_AT_EACH_END: usize = 8;

pub fn explain(
    subject: &mut Subject<'_>,
    case: Scenario,
    rule: &str,
    standing: Standing,
) -> Counterexample {
    let mut case = with_own_pins(case);
    case.geometry = subject.table(&case);
    let setup = Scenario::new(case.geometry, case.pins.clone(), []).to_string();
    let (mut text, mut steps) = (setup.clone(), Vec::new());
    let mut before = Table::new(case.geometry);

    let runner = &mut subject.runner;
    runner.start(case.geometry, case.pins.iter());
    // The reproducer's first line is a comment.
    for (line, statement) in (2 + setup.lines().count() as u32..).zip(case.statements()) {
        let is_last = steps.len() + 1 == case.statements.len();
        if is_last {
            before = runner.host.card().table().clone();
        }
        let (result, records) = match runner.execute(line, statement) {
            Step::Returned(Ok(())) => ("ok".to_owned(), runner.host.journal().records()),
            Step::Returned(Err(CallError::Errno(errno))) => {
                (errno.to_string(), runner.host.journal().records())
            }
            Step::Returned(Err(_)) => ("never returns".to_owned(), runner.host.journal().records()),
            Step::Audited(groups) => (format!("{} fit", Counted(groups, "more group")), &[][..]),
            _ => (String::new(), &[][..]),
        };
        let commands =
            abridged(records, |record: &Record| format!("{record} at {}", record.origin));
        let _ = match (result.as_str(), commands.join(", ")) {
            ("", _) => writeln!(text, "{statement}"),
            (_, commands) if commands.is_empty() => writeln!(text, "{statement}  # {result}"),
            (_, commands) => writeln!(text, "{statement}  # {result}: {commands}"),
        };
        steps.push((line, statement, result, commands));
    }
    let after = runner.host.card().table().clone();
    let found = runner.finish().iter().find(|finding| finding.rule() == rule).cloned();
    let mut finding = found.unwrap_or_else(|| {
        let message = format!(
            "this case broke `{rule}` once and not again, so the driver is not deterministic"
        );
        Finding::new(&conduct::DRIVER_CRASH, message)
    });
    if standing != Standing::New {
        finding = finding.with_severity(Severity::Note);
    }

    let mut story = abridged(&setup.lines().collect::<Vec<_>>(), |line| (*line).to_owned());
    story.iter_mut().for_each(|line| line.insert_str(0, "      "));
    story.extend(abridged(&steps, tell_step));
    if !after.written().is_empty() {
        let last = steps.last().map_or(0, |step| step.0);
        story.extend([
            format!("  the table before line {last}:"),
            picture(&before, &after, &before),
        ]);
        story.extend(["  and after:".to_owned(), picture(&after, &after, &before)]);
    }
    let text = format!("# {}: {}\n{text}", finding.rule(), Printable(finding.message()));
    Counterexample { finding, standing, scenario: case, text, story: story.join("\n") }
}

fn tell_step(
    (line, statement, result, commands): &(u32, &Statement, String, Vec<String>),
) -> String {
    let arrow = if result.is_empty() { "" } else { " -> " };
    let commands = commands.iter().map(|command| format!("\n          {command}"));
    format!("{line:>4}  {statement}{arrow}{result}{}", commands.collect::<String>())
}

/// The chains of `table`: all of them if they are few, or else those that differ between the two.
fn picture(table: &Table, after: &Table, before: &Table) -> String {
    let mut heads = chain_heads(table);
    if heads.len() > SHOWN_AT_EACH_END {
        let differs = |index: Index| before.entry(index) != after.entry(index);
        heads.retain(|&head| table.walk(head).any(|(index, _)| differs(index)));
    }
    let chains = heads.into_iter().map(|head| ChainPicture { table, head, indent: 6 }.to_string());
    let chains: String = chains.collect();
    match abridged(&chains.lines().collect::<Vec<_>>(), |line| (*line).to_owned()) {
        lines if lines.is_empty() => "      no chain".to_owned(),
        lines => lines.join("\n"),
    }
}

/// Each item as text, with the middle of a long list left out.
fn abridged<T>(items: &[T], show: impl Fn(&T) -> String) -> Vec<String> {
    match items.len().checked_sub(2 * SHOWN_AT_EACH_END) {
        Some(left_out @ 2..) => {
            let (first, last) =
                (&items[..SHOWN_AT_EACH_END], &items[SHOWN_AT_EACH_END + left_out..]);
            let gap = format!("... {left_out} more ...");
            first.iter().map(&show).chain([gap]).chain(last.iter().map(&show)).collect()
        }
        _ => items.iter().map(show).collect(),
    }
}
