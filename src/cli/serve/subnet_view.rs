//! What the guests of a subnet do, as text and as JSON.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::SystemTime;

use mgm_hw_model::Gid;
use serde::Serialize;

use super::card_view::{
    Detail, Target, default_entries, groups, write_command, write_frame, write_packet, write_table,
};
use crate::cli::json::{self, AsText, JsonFinding};
use crate::cli::output::{self, FAINT, STRONG};
use crate::subnet::Topology;
use crate::text::Counted;
use crate::vm::{Ending, Event, Exchange, Stamped};

pub struct SubnetView {
    topology: Arc<Topology>,
    start: SystemTime,
    detail: Detail,
    target: Target,
}

/// A line of the timeline.
#[derive(Serialize)]
struct Line<'a> {
    time: f64,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gid: Option<AsText<Gid>>,
    message: String,
}

#[derive(Serialize)]
struct HostFinding<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    #[serde(flatten)]
    finding: JsonFinding<'a>,
}

impl SubnetView {
    pub fn begin(topology: Arc<Topology>, json: bool, detail: Detail) -> io::Result<Self> {
        let target = Target::begin(json, "timeline")?;
        Ok(Self { topology, start: SystemTime::now(), detail, target })
    }

    pub fn show(&mut self, Stamped { time, host, event }: &Stamped) -> io::Result<()> {
        if self.detail.hides(event) {
            return Ok(());
        }
        let (kind, group, message) = describe(event, &self.topology)?;
        let time = time.duration_since(self.start).unwrap_or_default().as_secs_f64();
        let host = host.map(|host| &*self.topology.hosts[host].name);
        match &mut self.target {
            Target::Json(report) => {
                report.item(&Line { time, kind, host, gid: group.map(AsText), message })
            }
            Target::Text(out) => {
                let names = self.topology.hosts.iter().map(|host| host.name.len());
                let (host, width) = (host.unwrap_or_default(), names.max().unwrap_or_default());
                writeln!(out, "{FAINT}{time:8.3}{FAINT:#}  {host:width$}  {message}")
            }
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.target.flush()
    }

    /// `left_out` counts the events and captured packets that found their reader too slow.
    pub fn end(self, Ending { cards, losses }: &Ending, left_out: u64) -> io::Result<()> {
        let named = || self.topology.hosts.iter().map(|host| &*host.name).zip(cards);
        let findings = named().map(|(name, card)| (Some(name), card.findings.as_slice()));
        let findings: Vec<_> = findings.chain([(None, losses.as_slice())]).collect();
        match self.target {
            Target::Json(mut report) => {
                report.list("groups")?;
                for (name, card) in named() {
                    groups(card.device.card().table(), Some(name))
                        .try_for_each(|group| report.item(&group))?;
                }
                let defaults = named().flat_map(|(name, card)| {
                    default_entries(card.device.card().table(), Some(name))
                });
                report.field("default_entries", &Vec::from_iter(defaults))?;
                report.field("left_out", &left_out)?;
                report.list("findings")?;
                for (host, findings) in findings {
                    let mut findings = json::findings(findings).into_iter();
                    findings.try_for_each(|finding| report.item(&HostFinding { host, finding }))?;
                }
                report.end()
            }
            Target::Text(mut out) => {
                for (name, card) in named() {
                    writeln!(out, "\n{STRONG}host {name}{STRONG:#}")?;
                    write_table(&mut out, card.device.card().table(), 2)?;
                    for finding in card.findings.as_slice() {
                        output::write_finding(&mut out, finding)?;
                    }
                }
                writeln!(out)?;
                losses.as_slice().iter().try_for_each(|it| output::write_finding(&mut out, it))?;
                if left_out > 0 {
                    writeln!(
                        out,
                        "{left_out} lines or captured packets were left out for a slow reader"
                    )?;
                }
                let tally = output::tally(findings.iter().flat_map(|(_, findings)| *findings));
                writeln!(out, "{}, {tally}", Counted(cards.len(), "card"))?;
                out.flush()
            }
        }
    }
}

/// An event's kind, its group, and its words.
fn describe(event: &Event, topology: &Topology) -> io::Result<(&'static str, Option<Gid>, String)> {
    let mut written = anstream::StripStream::new(Vec::new());
    let (kind, group) = match event {
        Event::Initialised(table) => write!(written, "table: {table}").map(|()| ("table", None)),
        Event::Command(command) => write_command(&mut written, command).map(|()| ("command", None)),
        Event::Sent(wire, reception) => {
            write_packet(&mut written, wire, reception).map(|()| ("packet-sent", None))
        }
        Event::Frame(port, to, reception) => {
            write_frame(&mut written, *port, *to, reception).map(|()| ("frame-sent", None))
        }
        Event::Refused(why) => write!(written, "{why}").map(|()| ("refused", None)),
        Event::Found(finding) => write!(written, "{finding}").map(|()| ("finding", None)),
        Event::Present(true) => write!(written, "the guest is here").map(|()| ("guest-came", None)),
        Event::Present(false) => {
            write!(written, "the guest has gone").map(|()| ("guest-went", None))
        }
        Event::Active(Some(lid)) => {
            write!(written, "the port is active, with LID {lid}").map(|()| ("port-active", None))
        }
        Event::Active(None) => {
            write!(written, "the port is not active").map(|()| ("port-down", None))
        }
        Event::Cut(link, is_cut) => {
            let kind = if *is_cut { "cut" } else { "restore" };
            write!(written, "{kind} {}", topology.ends(*link)).map(|()| (kind, None))
        }
        Event::Asked(exchange) => write_exchange(&mut written, exchange),
        Event::Misses { sender, group, reason } => {
            let sender = &topology.hosts[*sender].name;
            write!(written, "packets from {sender} for {group} ")?;
            match reason {
                Some(why) => {
                    write!(written, "are lost: {why}").map(|()| ("packet-lost", Some(*group)))
                }
                None => write!(written, "arrive again").map(|()| ("packet-arrived", Some(*group))),
            }
        }
    }?;
    Ok((kind, group, String::from_utf8_lossy(&written.into_inner()).trim().to_owned()))
}

fn write_exchange(
    out: &mut impl Write,
    &Exchange { is_leave, group, state, answer }: &Exchange,
) -> io::Result<(&'static str, Option<Gid>)> {
    let (verb, kind) = if is_leave { ("leave", "sa-leave") } else { ("join", "sa-join") };
    write!(out, "{verb} {group} ({state}) -> ")?;
    match answer {
        Ok(_) if is_leave => write!(out, "ok"),
        Ok(mlid) => write!(out, "MLID {mlid}"),
        Err(status) => write!(out, "refused, status {status:#06x}"),
    }?;
    Ok((kind, Some(group)))
}
