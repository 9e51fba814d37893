//! The subnet round the cards, in virtual time.
//!
//! From the bottom up: `fabric` is the switches, `manager` the SM and `administrator` the SA, and
//! `query` carries requests to it. In each `node`, `multicast` serves `application` and `ipoib`,
//! while `ibal` asks the SA itself. `traffic` moves data packets, and `views` judges it all.
//! Each part keeps its state in a type of its own, and adds its steps to [`Subnet`].

// Nothing here is public API, though `unstable` lets a test reach some of it.
#![allow(missing_docs)]

mod administrator;
mod agenda;
mod application;
mod fabric;
mod ibal;
mod ipoib;
mod manager;
pub mod mgid;
mod multicast;
mod node;
mod query;
mod record;
mod settings;
mod timeline;
mod topology;
mod traffic;
mod views;

use std::collections::VecDeque;
use std::time::Duration;

use mgm_hw_model::{Card, Geometry, Gid, Qpn};

pub use self::administrator::Administrator;
use self::agenda::Agenda;
pub use self::application::Join;
pub use self::fabric::Fabric;
pub use self::manager::PortEvent;
use self::manager::{Attribute, Manager};
pub use self::node::AnyDriver;
use self::node::Node;
pub use self::query::{Extent, Overload};
use self::query::{Overloaded, Query};
pub use self::record::{JoinState, Method, Mtu, Record, Refusal, Request, Terms};
pub use self::settings::{JoinHandle, JoinOnSend, Setting, Stack};
pub use self::timeline::{Event, Received, What};
pub use self::topology::{HostId, HostPlan, Link, Name, SwitchId, Topology, TrunkId};
pub use self::traffic::Fate;
use self::traffic::Traffic;
use crate::host::Host;
use crate::report::rules::subnet as rules;
use crate::report::{Finding, Findings};

/// For the test that compares the SA with OpenSM.
pub mod unstable {
    pub use super::{Administrator, HostId, JoinState, Method, Mtu, Record, Request, Terms};
}

/// The work after which a run is stopped: tasks, events, commands and the like, one step each.
pub const MAX_STEPS: usize = 50_000_000;

/// Something that is due at a later time.
enum Task {
    Sweep,
    Configure(HostId, Attribute),
    Serve(Box<Query>),
    Answer(Box<Query>, Result<Record, Refusal>),
    Expire(Box<Query>),
    CoreWorker(HostId, Gid),
    Rejoin(HostId, Qpn, Gid),
    IpoibJoin(HostId, Gid),
    IpoibFlush(HostId),
    IbalTimeout(HostId),
}

/// Hosts, switches and the SM. After each call, take [`Subnet::next_event`] until it has no more.
pub struct Subnet<'a> {
    topology: &'a Topology,
    fabric: Fabric,
    manager: Manager,
    sa: Administrator,
    overloaded: Option<Overloaded>,
    nodes: Vec<Node<'a>>,
    traffic: Traffic,
    agenda: Agenda<Task>,
    /// The end of the wait that is under way.
    deadline: Option<Duration>,
    events: VecDeque<Event>,
    keeps_log: bool,
    /// The hosts and groups whose views are to be compared.
    changed: Vec<(HostId, Gid)>,
    findings: Findings,
    steps: usize,
}

impl<'a> Subnet<'a> {
    /// A subnet at time 0, with every port active. It takes a card and a driver for each host.
    pub fn new(
        topology: &'a Topology,
        hardware: impl Iterator<Item = (Card, AnyDriver<'a>)>,
        geometry: Geometry,
        findings: Findings,
        keeps_log: bool,
    ) -> Self {
        let nodes = topology.hosts.iter().zip(hardware).map(|(plan, (card, driver))| {
            Node::new(Host::unstarted(card, driver, Findings::default()), plan.stack)
        });
        let mut subnet = Self {
            topology,
            fabric: Fabric::new(topology),
            manager: Manager::default(),
            sa: Administrator::default(),
            overloaded: None,
            nodes: nodes.collect(),
            traffic: Traffic::default(),
            agenda: Agenda::new(),
            deadline: None,
            events: VecDeque::new(),
            keeps_log,
            changed: Vec::new(),
            findings,
            steps: 0,
        };
        for id in topology.host_ids() {
            if keeps_log {
                subnet.nodes[id].host.keep_log();
            }
            subnet.with_host(id, |host| host.reset(geometry));
            subnet.copy_driver_log(id);
        }
        subnet
    }

    pub fn topology(&self) -> &'a Topology {
        self.topology
    }

    pub fn now(&self) -> Duration {
        self.agenda.now()
    }

    /// Lets time pass, as the events are taken. Nothing else moves the clock or runs a task.
    pub fn wait(&mut self, length: Duration) {
        self.deadline = Some(self.now() + length);
    }

    /// The next thing that happens. A long wait runs only as far as that, so it holds no history.
    pub fn next_event(&mut self) -> Option<Event> {
        while self.events.is_empty() && !self.is_stopped() {
            match self.agenda.advance(self.deadline?) {
                Some(task) => self.perform(task),
                None => {
                    self.deadline = None;
                    self.judge_views();
                }
            }
        }
        self.events.pop_front()
    }

    /// Whether the run has used up its steps. Nothing more should be asked of it.
    pub fn is_stopped(&self) -> bool {
        self.steps > MAX_STEPS
    }

    /// Counts work towards the limit of a run.
    pub fn spend(&mut self, steps: usize) {
        let was_stopped = self.is_stopped();
        self.steps += steps;
        if self.is_stopped() && !was_stopped {
            let (millions, seconds) = (MAX_STEPS / 1_000_000, self.now().as_secs());
            let message = format_args!(
                "the simulation passed {millions} million steps at {seconds} s, and the rest was \
                 not run: use fewer hosts, groups or packets, or wait less while joins fail"
            );
            self.findings.push(Finding::new(&rules::SIMULATION_STOPPED, message));
        }
    }

    pub fn findings_mut(&mut self) -> &mut Findings {
        &mut self.findings
    }

    /// Ends the run where the clock stands, and gives all its findings.
    pub fn finish(&mut self) -> &[Finding] {
        self.findings.set_line(None);
        if !self.is_stopped() {
            // A faulty driver can change any group's entry, so this time nothing is left out.
            self.topology.host_ids().for_each(|host| self.touch_all(host));
            self.judge_views();
        }
        for id in self.topology.host_ids() {
            self.with_host(id, |host| {
                host.lapse_faults();
                host.shut_down();
            });
        }
        self.findings.as_slice()
    }

    fn perform(&mut self, task: Task) {
        self.spend(1);
        match task {
            Task::Sweep => self.sweep(),
            Task::Configure(host, attribute) => self.configure(host, attribute),
            Task::Serve(query) => self.serve(query),
            Task::Answer(query, answer) => self.answer(&query, answer),
            Task::Expire(query) => self.expire(query),
            Task::CoreWorker(host, group) => self.run_worker(host, group),
            Task::Rejoin(host, qpn, group) => self.application_ask(host, qpn, group),
            Task::IpoibJoin(host, group) => self.ipoib_join_task(host, group),
            Task::IpoibFlush(host) => self.ipoib_flush(host),
            Task::IbalTimeout(host) => self.ibal_timeout(host),
        }
    }

    /// Adds to the timeline something that concerns a host.
    fn tell(&mut self, host: HostId, what: What) {
        self.spend(1);
        self.events.push_back(Event { time: self.now(), host: Some(host), what });
    }

    /// Adds to the timeline something that the SM or the SA did.
    fn announce(&mut self, what: What) {
        self.events.push_back(Event { time: self.now(), host: None, what });
    }
}
