//! One host of the subnet: its card and driver, and the software above them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use mgm_hw_model::{Entries, Gid, Qpn};

use super::application::Applications;
use super::ibal::{HandleId, Ibal};
use super::ipoib::Ipoib;
use super::manager::Port;
use super::multicast::Core;
use super::settings::HostSettings;
use super::views::Watch;
use super::{HostId, Stack, Subnet, What};
use crate::driver::{Call, Driver};
use crate::host::{CallError, Host};
use crate::report::{Finding, Rule};

/// Hosts of one subnet may have different drivers.
pub type AnyDriver<'a> = Box<dyn Driver + 'a>;

/// A call whose result comes later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Join(Gid, Qpn),
    IbalJoin(HandleId),
    IbalClose,
}

pub struct Node<'a> {
    pub host: Host<AnyDriver<'a>>,
    pub settings: HostSettings,
    pub port: Port,
    pub core: Core,
    pub applications: Applications,
    pub ipoib: Ipoib,
    pub ibal: Ibal,
    /// Every group that it has had to do with.
    pub watched: BTreeMap<Gid, Watch>,
    awaited: Option<Awaited>,
    result: Option<Result<(), CallError>>,
}

impl<'a> Node<'a> {
    pub fn new(host: Host<AnyDriver<'a>>, stack: Stack) -> Self {
        Self {
            host,
            settings: HostSettings::of(stack),
            port: Port::default(),
            core: Core::default(),
            applications: Applications::default(),
            ipoib: Ipoib::default(),
            ibal: Ibal::default(),
            watched: BTreeMap::new(),
            awaited: None,
            result: None,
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
}

impl<'a> Subnet<'a> {
    pub fn host(&self, host: HostId) -> &Host<AnyDriver<'a>> {
        &self.nodes[host].host
    }

    /// The result of the scenario's latest call on a host, or `None` while that is under way.
    pub fn result(&self, host: HostId) -> Option<Result<(), CallError>> {
        self.nodes[host].result
    }

    /// Does something to a host directly, and collects what its judge finds.
    pub fn with_host<T>(
        &mut self,
        host: HostId,
        work: impl FnOnce(&mut Host<AnyDriver<'a>>) -> T,
    ) -> T {
        let (name, host) = (&self.topology.hosts[host].name, &mut self.nodes[host].host);
        let result = work(host);
        if !host.findings().is_empty() {
            for finding in host.findings().iter().filter_map(|finding| on_host(name, finding)) {
                self.findings.push(finding);
            }
            host.findings_mut().clear();
        }
        result
    }

    /// An attach or a detach of the scenario's own, of which the SA hears nothing.
    pub fn call(&mut self, host: HostId, call: Call) -> Result<(), CallError> {
        self.call_driver(host, call)
    }

    pub fn set_result(&mut self, host: HostId, result: Result<(), CallError>) {
        self.nodes[host].returned(result);
    }

    pub(super) fn consumer_call(&mut self, host: HostId, call: Call) -> Result<(), CallError> {
        let result = self.call_driver(host, call);
        self.tell(host, What::Called(call, result));
        result
    }

    /// Adds a line to a host's kernel log. Windows has none.
    pub(super) fn log(&mut self, host: HostId, line: impl Display) {
        if self.keeps_log && self.nodes[host].settings.stack != Stack::Windows {
            let line = syslog_line(self.now(), &self.topology.hosts[host].name, line);
            self.tell(host, What::Logged(line));
        }
    }

    pub(super) fn copy_driver_log(&mut self, host: HostId) {
        for line in self.host(host).log().to_owned().lines() {
            self.log(host, line);
        }
    }

    fn call_driver(&mut self, host: HostId, call: Call) -> Result<(), CallError> {
        let result = self.with_host(host, |host| host.call(call));
        self.spend(self.host(host).journal().records().len());
        self.copy_driver_log(host);
        self.touch(host, call.group);
        let is_listening = self.nodes[host].table_members(call.group).next().is_some();
        self.traffic.set_listening(host, call.group, is_listening);
        result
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
