//! What every layer of a host's software can reach: its card and driver, its settings, its port,
//! and the messages by which it affects the rest of the subnet.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use mgm_hw_model::unstable::PortIdentity;
use mgm_hw_model::{Entries, Gid, Key, Lid, Qpn, Reception};

use crate::driver::{Driver, Request};
use crate::fabric::HostId;
use crate::host::{CallError, Datagram, Host};
use crate::report::{Finding, Rule};
use crate::subnet::packet::{Departure, Fate, Packet, Unsent};
use crate::subnet::port::PortState;
use crate::subnet::query::{HandleId, Query};
use crate::subnet::settings::{HostSettings, Stack};
use crate::subnet::timeline::What;
use crate::subnet::topology::{HostPlan, Name};

/// Hosts of one subnet may have different drivers.
pub type AnyDriver<'a> = Box<dyn Driver + 'a>;

/// A call whose result comes later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Join(Gid, Qpn),
    IbalJoin(HandleId),
    IbalClose,
}

/// Work that a host puts off.
#[derive(Clone, Copy, Debug)]
pub enum Timer {
    CoreWorker(Gid),
    Rejoin(Qpn, Gid),
    IpoibJoin(Gid),
    IpoibFlush,
    IpoibIdle(Gid),
    IbalTimeout,
}

/// A message from a host to the subnet.
pub enum Output {
    /// For the timeline.
    Happened(What),
    Found(Box<Finding>),
    /// For the SA.
    Ask(Box<Query>),
    /// For the host itself, after this delay.
    Wake(Duration, Timer),
    /// The views of this group are to be compared.
    Changed(Gid),
    /// Whether the card's table has members for this group.
    Listening(Gid, bool),
    /// The packet has not left the host.
    Kept(Packet, Fate),
    Sent(Box<Departure>),
}

/// What the rules remember of one group.
#[derive(Default)]
pub struct Watched {
    pub has_changed: bool,
    /// The rules that it broke when last compared, so that each lapse is reported once.
    pub broken: Vec<&'static Rule>,
}

pub struct Machine<'a> {
    pub name: Name,
    pub host: Host<AnyDriver<'a>>,
    pub settings: HostSettings,
    pub port: PortState,
    /// Every group that it has had to do with.
    pub watched: BTreeMap<Gid, Watched>,
    /// The result of the scenario's latest call, or `None` while that is under way.
    pub result: Option<Result<(), CallError>>,
    /// The subnet sets the time before the host runs, and takes the messages and steps after.
    pub now: Duration,
    pub outbox: Vec<Output>,
    pub steps: usize,
    identity: PortIdentity,
    awaited: Option<Awaited>,
    keeps_log: bool,
}

impl<'a> Machine<'a> {
    pub fn new(
        id: HostId,
        plan: &HostPlan,
        mut host: Host<AnyDriver<'a>>,
        keeps_log: bool,
    ) -> Self {
        if keeps_log {
            host.keep_log();
        }
        // LIDs follow the order of declaration, and each GUID is Mellanox's and ends with the LID.
        let lid = id.0 + 1;
        Self {
            name: plan.name.clone(),
            host,
            settings: HostSettings::of(plan.stack),
            port: PortState::default(),
            watched: BTreeMap::new(),
            result: None,
            now: Duration::ZERO,
            outbox: Vec::new(),
            steps: 0,
            identity: PortIdentity::new(Lid::new(lid), 0x0002_c902 << 32 | u64::from(lid)),
            awaited: None,
            keeps_log,
        }
    }

    /// The scenario's latest call has returned.
    pub fn returned(&mut self, result: Result<(), CallError>) {
        (self.awaited, self.result) = (None, Some(result));
    }

    /// The scenario's latest call is under way.
    pub fn begin(&mut self, call: Awaited) {
        (self.awaited, self.result) = (Some(call), None);
    }

    /// Gives a call its result, or a later one, if it is still the latest.
    pub fn conclude(&mut self, call: Awaited, result: Result<(), CallError>) {
        if self.awaited == Some(call) {
            self.result = Some(result);
        }
    }

    /// The QPs that the card's table has for a group.
    pub fn table_members(&self, group: Gid) -> impl Iterator<Item = Qpn> {
        let card = self.host.card();
        let found = card.table().find(card.bucket(group), group);
        found.into_iter().flat_map(|(_, entry)| entry.members())
    }

    /// Does something to the card and driver, and passes on what their judge finds.
    pub fn with_host<T>(&mut self, work: impl FnOnce(&mut Host<AnyDriver<'a>>) -> T) -> T {
        let result = work(&mut self.host);
        if !self.host.findings().is_empty() {
            let named = self.host.findings().iter().filter_map(|it| on_host(&self.name, it));
            self.outbox.extend(named.map(Box::new).map(Output::Found));
            self.host.findings_mut().clear();
        }
        result
    }

    /// Calls the driver. The SA hears nothing of it.
    pub fn call_driver(&mut self, call: Request) -> Result<(), CallError> {
        let result = self.with_host(|host| host.call(call));
        self.steps += self.host.journal().records().len();
        self.copy_driver_log();
        if let Some(group) = call.key().filter(|key| key.frame_class().is_none()).map(Key::gid) {
            self.mark_changed(group);
            let is_listening = self.table_members(group).next().is_some();
            self.outbox.push(Output::Listening(group, is_listening));
        }
        result
    }

    /// Calls the driver, and shows that on the timeline.
    pub fn consumer_call(&mut self, call: Request) -> Result<(), CallError> {
        let result = self.call_driver(call);
        self.tell(What::Called(call, result));
        result
    }

    /// Has the card check the sending QP, loop the packet back to its own members, and send it.
    pub fn transmit(&mut self, packet: Packet, datagram: Datagram<'_>) {
        let payload = format!("mgm packet {}\n", packet.number);
        let datagram = datagram.with_payload(payload.as_bytes());
        let mut looped_back = Reception::default();
        match self.host.send_from(self.identity, &datagram, &mut looped_back) {
            Ok(port) => {
                let lid = datagram.lid.unwrap_or(Lid::FIRST_MULTICAST);
                let wire = self.host.last_sent().to_vec();
                let departure = Departure { packet, port, lid, wire, looped_back };
                self.outbox.push(Output::Sent(Box::new(departure)));
            }
            Err(reason) => self.drop_packet(packet, Unsent::Card(reason)),
        }
    }

    pub fn drop_packet(&mut self, packet: Packet, reason: Unsent) {
        self.outbox.push(Output::Kept(packet, Fate::Dropped(reason)));
    }

    pub fn ask(&mut self, query: Box<Query>) {
        self.tell(What::Asked(query.request));
        self.outbox.push(Output::Ask(query));
    }

    pub fn after(&mut self, delay: Duration, timer: Timer) {
        self.outbox.push(Output::Wake(delay, timer));
    }

    /// At this instant, behind what is due already, as on a kernel's work queue.
    pub fn soon(&mut self, timer: Timer) {
        self.after(Duration::ZERO, timer);
    }

    /// Adds to the timeline.
    pub fn tell(&mut self, what: What) {
        self.outbox.push(Output::Happened(what));
    }

    /// Adds a line to the kernel's log. Windows has none.
    pub fn log(&mut self, line: impl Display) {
        if self.keeps_log && self.settings.stack != Stack::Windows {
            self.tell(What::Logged(syslog_line(self.now, &self.name, line)));
        }
    }

    pub fn copy_driver_log(&mut self) {
        for line in self.host.log().to_owned().lines() {
            self.log(line);
        }
    }

    /// Notes that a view of a group may have changed, or that a change has ended.
    pub fn mark_changed(&mut self, group: Gid) {
        self.steps += 1;
        if !std::mem::replace(&mut self.watched.entry(group).or_default().has_changed, true) {
            self.outbox.push(Output::Changed(group));
        }
    }

    pub fn mark_all_changed(&mut self) {
        self.steps += self.watched.len();
        for (&group, watched) in &mut self.watched {
            if !std::mem::replace(&mut watched.has_changed, true) {
                self.outbox.push(Output::Changed(group));
            }
        }
    }
}

/// The same finding, saying whose it is.
fn on_host(name: &str, finding: &Finding) -> Option<Finding> {
    let message = format_args!("on {name}, {}", finding.message());
    let named = Finding::new(Rule::find(finding.rule())?, message);
    let named = finding.gid().into_iter().fold(named, Finding::with_gid);
    let named = finding.qpn().into_iter().fold(named, Finding::with_qpn);
    Some(named.with_severity(finding.severity()))
}

/// A kernel line as syslog keeps it, on a clock that starts with the year.
fn syslog_line(time: Duration, host: &str, text: impl Display) -> String {
    let (total, micros) = (time.as_secs(), time.subsec_micros());
    let (day, hour, minute, second) =
        (1 + total / 86400, total / 3600 % 24, total / 60 % 60, total % 60);
    let date = format!("Jan {day:2} {hour:02}:{minute:02}:{second:02}");
    format!("{date} {host} kernel: [{total:5}.{micros:06}] {text}\n")
}
