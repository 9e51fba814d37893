//! `mgm run`.

mod arguments;
mod outputs;
mod subnet;

use std::io::{self, Write};
use std::time::Duration;

pub use self::arguments::Arguments;
use self::outputs::{Files, MARGIN, end_json, end_text};
use super::files;
use super::json::Report;
use super::output::{self, Output};
use super::steps::{self, CallWriter, JsonStep};
use super::{Failure, Verdict};
use crate::driver::Driver;
use crate::report::Finding;
use crate::report::rules::conduct::UNMODELLED;
use crate::scenario::{HostScenario, Runner, Statement, Step};
use crate::simulation::Scenario;
use crate::text::Counted;

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    let Arguments { scenario: path, dmesg, pins, .. } = &arguments;
    let Scenario { host: mut scenario, subnet } = files::read_scenario(path)?;
    let pins = pins.read(Some(scenario.geometry.heads()))?;
    for (group, bucket) in pins.keyed() {
        if let Some(own) = scenario.pins.insert(group, bucket).filter(|&own| own != bucket) {
            let message = format!("this pins {group} to {bucket}, and the scenario to {own}");
            return Err(Failure::in_flag("--pins", message).hint("remove one of the two pins"));
        }
    }
    scenario.pins.take_function_of(pins);
    arguments.driver.with_driver(
        scenario.geometry,
        dmesg.is_some(),
        arguments.reporting.json,
        |make_driver| match &subnet {
            Some(plan) => subnet::run(&arguments, &scenario, plan, make_driver),
            None => run(&arguments, &scenario, make_driver()?),
        },
    )
}

fn run(
    arguments: &Arguments,
    scenario: &HostScenario,
    driver: impl Driver,
) -> Result<Verdict, Failure> {
    let mut files = Files::create(arguments)?;
    let mut runner = Runner::new(scenario.model, driver, arguments.reporting.findings());
    if arguments.dmesg.is_some() {
        runner.host.keep_log();
    }
    scenario.pins.apply_to(runner.host.card_mut().hash_mut());
    runner.start_for(scenario);
    files.log(runner.host.log())?;

    let mut view = View::begin(arguments.reporting.json)?;
    for (line, statement) in &scenario.statements {
        let step = runner.execute(*line, statement);
        view.step(*line, statement, step, &runner)?;
        match statement {
            Statement::Call(_) | Statement::Together(_) => files.log(runner.host.log())?,
            Statement::Send(_) => files.capture(Duration::ZERO, runner.host.last_sent())?,
            _ => {}
        }
    }
    runner.finish();

    files.commit(runner.host.card().table())?;
    view.end(runner.host.findings())?;
    match runner.host.stopped_for().filter(|stop| stop.rule() == UNMODELLED.id()) {
        Some(stop) => {
            Err(Failure::new(format!("the scenario did not run to its end: {}", stop.message())))
        }
        None => Ok(Verdict::of(runner.host.findings())),
    }
}

/// Where the steps stream to.
enum View {
    Text { out: Output, calls: CallWriter, steps: u64 },
    Json(Report<Output>),
}

impl View {
    fn begin(json: bool) -> io::Result<Self> {
        if !json {
            return Ok(Self::Text {
                out: output::raw_stdout(),
                calls: CallWriter::new(),
                steps: 0,
            });
        }
        let mut report = Report::begin(output::raw_stdout())?;
        report.list("steps")?;
        Ok(Self::Json(report))
    }

    fn step(
        &mut self,
        line: u32,
        statement: &Statement,
        step: Step,
        runner: &Runner<impl Driver>,
    ) -> io::Result<()> {
        let is_pair = matches!(statement, Statement::Together(_));
        let is_call = is_pair || matches!(statement, Statement::Call(_));
        let commands = if is_call { runner.host.journal().records() } else { &[] };
        let (out, calls, steps) = match (self, step) {
            (Self::Text { out, calls, steps }, _) => (out, calls, steps),
            (Self::Json(report), Step::Returned(result)) if is_call => {
                let step = JsonStep::of_call(line, result, commands);
                return report
                    .item(&step.with_results(is_pair.then(|| runner.host.interleaving())));
            }
            (Self::Json(report), Step::Sent) => {
                return report.item(&JsonStep::of_send(line, runner.reception()));
            }
            (Self::Json(_), _) => return Ok(()),
        };
        if step == Step::Done && !matches!(statement, Statement::Show(_)) {
            return Ok(());
        }
        *steps += u64::from(step != Step::Done);
        calls.statement(out, line, statement)?;
        match (step, statement) {
            _ if is_pair => calls.pair(out, runner.host.interleaving(), commands, MARGIN + 2),
            (Step::Returned(result), _) => calls.call(out, result, commands),
            (Step::Sent, _) => steps::write_reception(out, runner.reception(), MARGIN + 2),
            (Step::Audited(groups), _) => {
                writeln!(out, " -> {} fit", Counted(groups, "more group"))
            }
            (Step::Done, &Statement::Show(group)) => {
                writeln!(out)?;
                steps::write_chains(out, runner.host.card(), group, MARGIN + 2)
            }
            (Step::Done, _) => Ok(()),
        }
    }

    fn end(self, findings: &[Finding]) -> io::Result<()> {
        match self {
            Self::Json(report) => end_json(report, findings),
            Self::Text { mut out, steps, .. } => {
                out.flush()?;
                end_text(output::stdout(), Counted(steps, "step"), findings)
            }
        }
    }
}
