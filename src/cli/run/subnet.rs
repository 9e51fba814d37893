//! `mgm run` with a topology: the timeline, and the files that are made from it.

use std::io::{self, Write};
use std::time::Duration;

use mgm_hw_model::Gid;
use serde::Serialize;

use super::arguments::Arguments;
use super::outputs::{Files, MARGIN, end_json, end_text};
use crate::cli::driver_choice::MakeDriver;
use crate::cli::json::{self, AsText, Report};
use crate::cli::output::{self, FAINT, Output};
use crate::cli::steps::{self, JsonStep};
use crate::cli::{Failure, Verdict};
use crate::report::Finding;
use crate::scenario::{HostScenario, Statement, Step};
use crate::simulation::{Action, Deed, Progress, SubnetRunner, SubnetScenario, SubnetStatement};
use crate::subnet::{AnyDriver, Event, HostId, Topology, What};
use crate::text::Counted;

/// Stands in the timeline where a host's name would. No name has capitals.
const MANAGER: &str = "SM";

pub fn run(
    arguments: &Arguments,
    scenario: &HostScenario,
    plan: &SubnetScenario,
    make_driver: &mut MakeDriver<'_>,
) -> Result<Verdict, Failure> {
    let topology = &plan.topology;
    let drivers = topology.hosts.iter().map(|_| Ok(make_driver()? as AnyDriver<'_>));
    let drivers = drivers.collect::<Result<Vec<_>, Failure>>()?;
    let mut files = Files::create(arguments)?;
    let (findings, keeps_log) = (arguments.reporting.findings(), arguments.dmesg.is_some());
    let mut runner = SubnetRunner::new(scenario, plan, drivers, findings, keeps_log);

    let mut view = View::begin(arguments.reporting.json, topology)?;
    let findings = runner.follow(|runner, line, progress| match progress {
        Progress::Step(statement, step) => view.step(line, statement, step, runner),
        Progress::Event(event) => match &event.what {
            What::Wire(wire) => files.capture(event.time, wire),
            What::Logged(text) => files.log(text),
            _ => view.event(line, event, topology),
        },
    });
    let findings = findings?.to_vec();

    files.commit(runner.subnet.host(HostId::default()).card().table())?;
    view.end(runner.subnet.now(), &findings)?;
    Ok(Verdict::of(&findings))
}

#[derive(Serialize)]
struct JsonEvent<'a> {
    line: u32,
    time: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    gid: Option<AsText<Gid>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    errno: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    received: Option<Vec<u32>>,
    message: String,
}

#[derive(Serialize)]
struct HostStep<'a> {
    #[serde(flatten)]
    step: JsonStep,
    host: &'a str,
}

enum View<'a> {
    Text {
        out: Output,
        name_width: usize,
    },
    /// The timeline streams, since one `wait` can make it long. The steps follow it.
    Json {
        report: Report<Output>,
        steps: Vec<HostStep<'a>>,
    },
}

impl<'a> View<'a> {
    fn begin(json: bool, topology: &Topology) -> io::Result<Self> {
        if !json {
            let widths = topology.hosts.iter().map(|host| host.name.len());
            let name_width = widths.fold(MANAGER.len(), usize::max);
            return Ok(Self::Text { out: output::stdout(), name_width });
        }
        let mut report = Report::begin(output::stdout())?;
        report.list("timeline")?;
        Ok(Self::Json { report, steps: Vec::new() })
    }

    fn event(&mut self, line: u32, event: &Event, topology: &Topology) -> io::Result<()> {
        let Event { time, host, what } = event;
        let Some((kind, group)) = what.kind() else { return Ok(()) };
        let (host, sentence) = (host.map(|it| &*topology.hosts[it].name), topology.describe(what));
        match self {
            Self::Text { out, name_width } => {
                let (seconds, micros) = (time.as_secs(), time.subsec_micros());
                let who = host.unwrap_or(MANAGER);
                write!(out, "{FAINT}{seconds:>9}.{micros:06}{FAINT:#}")?;
                writeln!(out, "  {who:name_width$}  {sentence}")
            }
            Self::Json { report, .. } => report.item(&JsonEvent {
                line,
                time: time.as_micros() as f64 / 1e6,
                host,
                kind,
                gid: group.map(AsText),
                errno: what.errno(),
                status: what.status(),
                received: what.received().map(json::qpns),
                message: sentence.to_string(),
            }),
        }
    }

    fn step(
        &mut self,
        line: u32,
        whole: &SubnetStatement,
        step: Step,
        runner: &SubnetRunner<'a>,
    ) -> io::Result<()> {
        let (subnet, host) = (&runner.subnet, whole.host());
        let is_call = matches!(whole.deed, Deed::Host(Statement::Call(_)));
        let commands = if is_call { subnet.host(host).journal().records() } else { &[] };
        let out = match self {
            Self::Text { out, .. } => out,
            Self::Json { steps, .. } => {
                let step = match step {
                    Step::Returned(result) if is_call => JsonStep::of_call(line, result, commands),
                    Step::Sent => JsonStep::of_send(line, &runner.reception(host)),
                    _ => return Ok(()),
                };
                steps.push(HostStep { step, host: &subnet.topology().hosts[host].name });
                return Ok(());
            }
        };
        let returns_at_once = match &whole.deed {
            Deed::Host(Statement::ExpectResult(_) | Statement::ExpectReceived(_)) => return Ok(()),
            Deed::Subnet(action) if matches!(**action, Action::Expect(_)) => return Ok(()),
            Deed::Subnet(action) => action.is_call(),
            _ => false,
        };
        write!(out, "{FAINT}{line:>4}{FAINT:#}  {whole}")?;
        match (step, subnet.result(host).filter(|_| returns_at_once)) {
            (Step::Returned(result), _) | (_, Some(result)) => {
                steps::CallWriter::new().call(out, result, commands)
            }
            (Step::Audited(groups), _) => {
                writeln!(out, " -> {} fit", Counted(groups, "more group"))
            }
            _ => writeln!(out),
        }?;
        if let Deed::Host(Statement::Show(only)) = whole.deed {
            steps::write_chains(out, subnet.host(host).card(), only, MARGIN + 2)?;
            for group in only.map_or_else(|| subnet.groups(host).collect(), |key| vec![key.gid()]) {
                writeln!(out, "{:1$}{group}  {2}", "", MARGIN + 2, subnet.views(host, group))?;
            }
        }
        Ok(())
    }

    fn end(self, elapsed: Duration, findings: &[Finding]) -> io::Result<()> {
        match self {
            Self::Json { mut report, steps } => {
                report.list("steps")?;
                steps.iter().try_for_each(|step| report.item(step))?;
                end_json(report, findings)
            }
            Self::Text { out, .. } => {
                let seconds = elapsed.as_micros() as f64 / 1e6;
                end_text(out, format_args!("{seconds} s simulated"), findings)
            }
        }
    }
}
