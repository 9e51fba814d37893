//! Running a reproducer once more, to tell what each call did and what the table became.

use std::fmt::Write;

use mgm_hw_model::{Entries, Fault, Index, Model, Table};

use super::counterexample::{Counterexample, Standing};
use super::executor::Executor;
use super::names::is_undoing;
use super::rename::with_own_pins;
use super::schedules::has_pair;
use super::sides::Ruling;
use super::steps::{self, Step};
use super::work::Side;
use crate::driver::{Driver, Effect, Origin, Record, Request};
use crate::host::{CallError, Host};
use crate::report::rules::conduct;
use crate::report::{ChainPicture, DefaultEntries, Finding, Severity, chain_heads};
use crate::scenario::{self as language, HostScenario, Statement};
use crate::text::{Counted, Printable};

/// How many statements, commands of a call and lines of a table are shown at each end.
const SHOWN_AT_EACH_END: usize = 6;

/// One statement as it ran.
struct Told<'a> {
    line: u32,
    statement: &'a Statement,
    result: String,
    commands: Vec<String>,
    was_struck: bool,
}

pub fn explain(
    executor: &mut Executor<'_>,
    case: HostScenario,
    rule: &str,
    (side, ruling): (Side, Ruling),
) -> Counterexample {
    let mut case = with_own_pins(case);
    case.geometry = executor.table(&case);
    let setup = HostScenario { statements: Vec::new(), ..case.clone() }.to_string();
    let (mut told, mut steps, mut last_command) = (Vec::new(), Vec::new(), None);

    let mut undoings = Vec::new();
    executor.start(&case);
    let runner = &mut executor.runner;
    steps::note(&runner.host, 0, None, &mut steps);
    let mut before = runner.host.card().table().clone();
    // The reproducer's first line is a comment.
    for (line, statement) in (2 + setup.lines().count() as u32..).zip(case.statements()) {
        if told.len() + 1 == case.statements.len() {
            before = runner.host.card().table().clone();
        }
        let step = runner.execute(line, statement);
        let (host, struck_before) = (&runner.host, steps.len());
        if let Statement::Call(_) | Statement::Together(_) = statement {
            steps::note(host, line as usize, None, &mut steps);
            let records = host.journal().records();
            let last_write = records.iter().rfind(|it| it.is_write());
            if is_undoing(statement)
                && steps.len() == struck_before
                && told.len() + 1 < case.statements.len()
            {
                let words = undoing_in_words(statement, steps::ending(host));
                undoings.extend(last_write.map(|write| (words, write.origin)));
            }
            last_command = last_write.or(records.last()).map(|it| it.origin);
        }
        let (result, commands) = tell(host, statement, step);
        told.push(Told {
            line,
            statement,
            result,
            commands,
            was_struck: steps.len() > struck_before,
        });
    }
    let after = runner.host.card().table().clone();
    let found = runner.finish().iter().rfind(|finding| finding.rule() == rule).cloned();
    let mut finding = found.unwrap_or_else(|| {
        let message = format!(
            "this case broke `{rule}` once and not again, so the driver is not deterministic"
        );
        Finding::new(&conduct::DRIVER_CRASH, message)
    });
    steps.retain(|step| step.attempt.struck.is_some());
    let blamed: Option<Origin> = steps.first().map(|step| step.attempt.origin).or(last_command);
    // A shortest case undoes one of its own calls only for the sake of what that leaves behind.
    let undoing = undoings.first().filter(|_| steps.is_empty() && !has_pair(&case));
    let origin = finding.origin.or(undoing.map(|it| it.1)).or(blamed);
    let circumstances = circumstances(&case, &steps, undoing.map(|it| it.0.clone()));
    let is_error = finding.is_error();
    let standing = match (side, ruling) {
        (Side::Baseline, _) => Standing::Fixed,
        (_, Ruling::Differs) => Standing::New,
        _ => Standing::Unchanged,
    };
    finding = finding.at(origin);
    if standing != Standing::New {
        finding = finding.with_severity(Severity::Note);
    }

    let mut text = format!("# {}: {}\n{setup}", finding.rule(), Printable(finding.message()));
    for Told { statement, result, commands, .. } in &told {
        let _ = match (result.as_str(), commands.join(", ")) {
            ("", _) => writeln!(text, "{statement}"),
            (_, commands) if commands.is_empty() => writeln!(text, "{statement}  # {result}"),
            (_, commands) => writeln!(text, "{statement}  # {result}: {commands}"),
        };
    }
    Counterexample {
        finding,
        standing,
        ruling,
        is_error,
        baseline_cause: None,
        circumstances,
        undoings: undoings.into_iter().map(|it| it.0).collect(),
        story: story(&setup, &told, [&before, &after]),
        scenario: case,
        text,
        others: Vec::new(),
        before_and_after: None,
    }
}

/// In words, what the last call of a case returns, as in "`detach 0x406 ff12::1` returns 0".
pub fn last_result(executor: &mut Executor<'_>, case: &HostScenario) -> Option<String> {
    executor.start(case);
    let mut last = None;
    for (line, statement) in (1..).zip(case.statements()) {
        let result = match executor.runner.execute(line, statement) {
            language::Step::Returned(Ok(())) => Some("0".to_owned()),
            language::Step::Returned(Err(CallError::Errno(errno))) => Some(errno.to_string()),
            _ => None,
        };
        if matches!(statement, Statement::Call(_) | Statement::Together(_)) {
            let result = result.filter(|_| matches!(statement, Statement::Call(_)));
            last = result.map(|result| format!("`{statement}` returns {result}"));
        }
    }
    executor.runner.finish();
    last
}

/// A statement's result, and its commands.
fn tell(
    host: &Host<impl Driver>,
    statement: &Statement,
    step: language::Step,
) -> (String, Vec<String>) {
    let records = host.journal().records();
    let result = match step {
        _ if matches!(statement, Statement::Together(_)) => {
            let interleaving = host.interleaving();
            return (interleaving.results_in_words(), interleaving.turns_in_words(records));
        }
        language::Step::Returned(Ok(())) => "ok".to_owned(),
        language::Step::Returned(Err(CallError::Errno(errno))) => errno.to_string(),
        language::Step::Returned(Err(_)) => "never returns".to_owned(),
        language::Step::Audited(groups) => {
            return (format!("{} fit", Counted(groups, "more group")), Vec::new());
        }
        _ => return Default::default(),
    };
    (result, abridged(records, |record: &Record| format!("{record} at {}", record.origin)))
}

fn undoing_in_words(statement: &Statement, ending: [Option<&Record>; 2]) -> String {
    let is_detach = matches!(statement, Statement::Call(Request::Detach { .. }));
    let call = if is_detach { "a detach" } else { "a `promisc off`" };
    let commands = ending.iter().flatten().map(|it| format!("{} at {}", it.name(), it.origin));
    format!("{call} has ended with {}", commands.collect::<Vec<_>>().join(" and "))
}

/// What the case needs besides its calls, as in "when READ_MGM at mcg.c:12 fails".
fn circumstances(case: &HostScenario, strikes: &[Step], undoing: Option<String>) -> Option<String> {
    let in_words = |step: &Step| {
        let what = step.opcode.map_or("the allocation".to_owned(), |opcode| opcode.to_string());
        let (origin, place) =
            (step.attempt.origin, if step.position == 0 { " in init" } else { "" });
        match step.attempt.struck {
            Some(Effect::Interrupted) => format!("the wait at {origin}{place} is interrupted"),
            Some(Effect::Command(Fault::Late)) => {
                format!("{what} at {origin}{place} times out and lands")
            }
            Some(Effect::Command(Fault::Lost)) => {
                format!("{what} at {origin}{place} times out and never lands")
            }
            _ => format!("{what} at {origin}{place} fails"),
        }
    };
    let mut parts: Vec<_> = strikes.iter().take(2).map(in_words).collect();
    parts.dedup();
    parts.extend((strikes.len() > 2).then(|| "later commands fail too".to_owned()));
    parts.extend(undoing);
    parts.extend(has_pair(case).then(|| "two calls run together".to_owned()));
    let is_memory_free = matches!(case.model, Model::Arbel | Model::Sinai);
    parts.extend(is_memory_free.then(|| "the card is memory-free".to_owned()));
    parts.extend(case.machine.differences().map(|(_, words)| words.to_owned()));
    (!parts.is_empty()).then(|| format!("when {}", parts.join(", and ")))
}

/// Commands are shown only for the calls that matter most: those that a fault struck, and the last.
fn story(setup: &str, told: &[Told<'_>], [before, after]: [&Table; 2]) -> String {
    let mut story = abridged(&setup.lines().collect::<Vec<_>>(), |line| (*line).to_owned());
    story.iter_mut().for_each(|line| line.insert_str(0, "      "));
    let last = told.last().map_or(0, |it| it.line);
    story.extend(abridged(told, |Told { line, statement, result, commands, was_struck }| {
        let arrow = if result.is_empty() { "" } else { " -> " };
        let is_shown = *was_struck || *line == last || matches!(statement, Statement::Together(_));
        let commands = commands.iter().filter(|_| is_shown).map(|it| format!("\n          {it}"));
        format!("{line:>4}  {statement}{arrow}{result}{}", commands.collect::<String>())
    }));
    if !after.written().is_empty() || after.geometry().description().has_ethernet {
        let pictures = [before, after].map(|table| picture(table, after, before));
        story.extend(match pictures {
            [before, after] if before == after => vec!["  the table:".to_owned(), after],
            [before, after] => {
                vec![
                    format!("  the table before line {last}:"),
                    before,
                    "  and after:".to_owned(),
                    after,
                ]
            }
        });
    }
    story.join("\n")
}

/// The chains of `table`: all of them if they are few, or else those that differ between the two.
fn picture(table: &Table, after: &Table, before: &Table) -> String {
    let mut heads = chain_heads(table);
    if heads.len() > SHOWN_AT_EACH_END {
        let differs = |index: Index| before.entry(index) != after.entry(index);
        heads.retain(|&head| table.walk(head).any(|(index, _)| differs(index)));
    }
    let chains = heads.into_iter().map(|head| ChainPicture { table, head, indent: 6 }.to_string());
    let chains: String = chains.chain([DefaultEntries { table, indent: 6 }.to_string()]).collect();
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
            let gap = format!("      ... {left_out} more ...");
            first.iter().map(&show).chain([gap]).chain(last.iter().map(&show)).collect()
        }
        _ => items.iter().map(show).collect(),
    }
}
