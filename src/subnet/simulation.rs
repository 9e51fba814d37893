//! The clock, and the carrying of messages between the hosts, the SM and the SA.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use mgm_hw_model::{Card, Geometry, Gid, Port, Reception};

use super::administrator::{Administrator, Change};
use super::agenda::Agenda;
use super::manager::Manager;
use super::node::views::{self, Lapse, Views};
use super::node::{AnyDriver, Input, Machine, Node, Operation, Output};
use super::overload::{Extent, Overload, Overloaded};
use super::packet::{Arrival, Departure, Fate, Miss, Packet};
use super::port::{PortSet, PortState};
use super::query::{ONE_WAY, Query, Silence};
use super::record::{JoinState, Refusal};
use super::settings::Setting;
use super::timeline::{Event, What};
use super::topology::Topology;
use super::traffic::Traffic;
use crate::driver::Request;
use crate::fabric::{Fabric, HostId, Link, Loss};
use crate::host::{CallError, Datagram, Host};
use crate::report::rules::subnet as rules;
use crate::report::{Finding, Findings};

/// The work after which a run is stopped: messages, events, commands and the like, one step each.
pub const MAX_STEPS: usize = 50_000_000;

/// A message that is on its way.
enum Message {
    /// The SM's timer.
    Sweep,
    /// From the SM, which has yet to send it.
    Set(HostId, PortSet),
    ToAdministrator(HostId, Box<Query>),
    ToHost(HostId, Input),
}

/// Hosts, switches and the SM. After each call, take [`Subnet::next_event`] until it has no more.
pub struct Subnet<'a> {
    topology: &'a Topology,
    fabric: Fabric,
    manager: Manager,
    sa: Administrator,
    overloaded: Option<Overloaded>,
    nodes: Vec<Node<'a>>,
    /// Lent to whichever host runs, so that no host keeps a buffer of its own.
    outbox: Vec<Output>,
    traffic: Traffic,
    agenda: Agenda<Message>,
    /// The end of the wait that is under way.
    deadline: Option<Duration>,
    events: VecDeque<Event>,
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
        let nodes = topology.host_ids().zip(hardware).map(|(id, (card, driver))| {
            let host = Host::unstarted(card, driver, Findings::default());
            Node::new(Machine::new(id, &topology.hosts[id], host, keeps_log))
        });
        let fabric = topology.fabric();
        let mut subnet = Self {
            topology,
            manager: Manager::new(topology, &fabric),
            fabric,
            sa: Administrator::default(),
            overloaded: None,
            nodes: nodes.collect(),
            outbox: Vec::new(),
            traffic: Traffic::default(),
            agenda: Agenda::new(),
            deadline: None,
            events: VecDeque::new(),
            changed: Vec::new(),
            findings,
            steps: 0,
        };
        for id in topology.host_ids() {
            subnet.with_host(id, |host| host.reset(geometry));
            subnet.run_node(id, |node| node.machine.copy_driver_log());
        }
        subnet
    }

    pub fn topology(&self) -> &'a Topology {
        self.topology
    }

    pub fn now(&self) -> Duration {
        self.agenda.now()
    }

    pub fn host(&self, host: HostId) -> &Host<AnyDriver<'a>> {
        &self.nodes[host].machine.host
    }

    /// The result of the scenario's latest call on a host, or `None` while that is under way.
    pub fn result(&self, host: HostId) -> Option<Result<(), CallError>> {
        self.nodes[host].machine.result
    }

    pub fn set_result(&mut self, host: HostId, result: Result<(), CallError>) {
        self.nodes[host].machine.returned(result);
    }

    /// What its host did with the latest packet.
    pub fn fate(&self) -> Option<Fate> {
        self.traffic.fate()
    }

    /// What a host got of the latest packet, if there is one.
    pub fn arrival(&self, host: HostId) -> Option<Arrival> {
        self.traffic.arrival(host)
    }

    pub fn views(&self, host: HostId, group: Gid) -> Views {
        views::views(&self.nodes[host], group, self.state_at_sa(host, group))
    }

    /// Every group that a host has had to do with.
    pub fn groups(&self, host: HostId) -> impl Iterator<Item = Gid> {
        self.nodes[host].machine.watched.keys().copied()
    }

    /// Whether a worker is queued, or a request or its answer is on its way.
    pub fn is_about_to_change(&self) -> bool {
        self.agenda.has_task_within(ONE_WAY)
    }

    pub fn findings_mut(&mut self) -> &mut Findings {
        &mut self.findings
    }

    /// Does something to a host's card and driver directly.
    pub fn with_host<T>(
        &mut self,
        host: HostId,
        work: impl FnOnce(&mut Host<AnyDriver<'a>>) -> T,
    ) -> T {
        self.run_node(host, |node| node.machine.with_host(work))
    }

    /// An attach or a detach of the scenario's own, of which the SA hears nothing.
    pub fn call(&mut self, host: HostId, call: Request) -> Result<(), CallError> {
        self.run_node(host, |node| node.machine.call_driver(call))
    }

    pub fn operate(&mut self, host: HostId, operation: Operation) {
        self.deliver(host, Input::Operation(operation));
    }

    /// Sends a datagram from a host, at once and whether or not that has joined. Unless it names
    /// a LID it takes the one that the host knows for the group, or else the SA's.
    pub fn send(&mut self, host: HostId, datagram: Datagram<'_>) {
        let group = datagram.group;
        let record = self.nodes[host].core.cached(group).or_else(|| self.sa.record(host, group));
        let lid = datagram.lid.or(record.map(|record| record.mlid));
        let packet = self.traffic.new_packet(host, group);
        self.run_node(host, |node| node.machine.transmit(packet, Datagram { lid, ..datagram }));
    }

    pub fn ipoib_send(&mut self, host: HostId, group: Gid) {
        let packet = self.traffic.new_packet(host, group);
        self.deliver(host, Input::IpoibSend(packet));
    }

    /// Changes a setting of this host, of the SM or of the SA.
    pub fn set(&mut self, host: HostId, setting: Setting) {
        self.nodes[host].machine.settings.set(setting);
        self.manager.set(setting);
        if let Setting::Mlids(count) = setting {
            self.sa.limit_mlids(count);
        }
    }

    /// Replaces any earlier overload.
    pub fn overload(&mut self, overload: Overload, extent: Extent) {
        self.overloaded = Some(Overloaded { overload, extent, since: self.now() });
    }

    /// Replaces the SM and its SA by new ones, which sweep at once.
    pub fn restart_manager(&mut self) {
        self.overloaded = None;
        self.sa.restart();
        self.manager.restart();
        self.announce(What::Restarted);
        self.sweep();
    }

    /// Cuts or restores a link. Only a host's own link raises an event there.
    pub fn set_cut(&mut self, link: Link, is_cut: bool) {
        match link {
            Link::Trunk(trunk) => {
                self.spend(self.topology.switches.len() / 16);
                self.fabric.set_cut(trunk, is_cut);
                self.manager.follow_cuts(&self.fabric);
            }
            Link::Host(host) => self.deliver(host, Input::Cut(is_cut)),
        }
        if let Some(delay) = self.manager.plan_sweep(self.now()) {
            self.agenda.after(delay, Message::Sweep);
        }
    }

    /// Lets time pass, as the events are taken. Nothing else moves the clock.
    pub fn wait(&mut self, length: Duration) {
        self.deadline = Some(self.now() + length);
    }

    /// The next thing that happens. A long wait runs only as far as that, so it holds no history.
    pub fn next_event(&mut self) -> Option<Event> {
        while self.events.is_empty() && !self.is_stopped() {
            match self.agenda.advance(self.deadline?) {
                Some(message) => self.carry(message),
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

    /// The first thing, anywhere in the subnet, that keeps the views from agreeing.
    pub fn first_disagreement(&mut self) -> Option<String> {
        for host in self.topology.host_ids() {
            let name = &self.topology.hosts[host].name;
            self.spend(1);
            for group in self.groups(host).collect::<Vec<_>>() {
                if !self.manager.has_settled(host, self.port(host)) {
                    return Some(format!("the SM has yet to bring up {name}'s port"));
                }
                match self.compare(host, group).as_deref() {
                    None => return Some(format!("{name} is still joining or leaving {group}")),
                    Some([(_, finding), ..]) => return Some(finding.message().to_owned()),
                    Some([]) => {}
                }
            }
        }
        None
    }

    /// Ends the run where the clock stands, and gives all its findings.
    pub fn finish(&mut self) -> &[Finding] {
        self.findings.set_line(None);
        if !self.is_stopped() {
            // A faulty driver can change any group's entry, so this time nothing is left out.
            self.topology.host_ids().for_each(|host| self.mark_all_changed(host));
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

    fn carry(&mut self, message: Message) {
        self.spend(1);
        match message {
            Message::Sweep => self.sweep(),
            Message::Set(host, set) => {
                self.manager.sent_set(host);
                self.set_port(host, set);
            }
            Message::ToAdministrator(host, query) => self.serve(host, query),
            Message::ToHost(host, input) => self.deliver(host, input),
        }
    }

    fn deliver(&mut self, host: HostId, input: Input) {
        self.run_node(host, |node| node.handle(input));
    }

    /// Lets a host run, and then passes on each message that it has left, in order.
    fn run_node<T>(&mut self, host: HostId, work: impl FnOnce(&mut Node<'a>) -> T) -> T {
        let node = &mut self.nodes[host];
        node.machine.now = self.agenda.now();
        node.machine.outbox = std::mem::take(&mut self.outbox);
        let result = work(node);
        let mut outbox = std::mem::take(&mut node.machine.outbox);
        let steps = std::mem::take(&mut node.machine.steps);
        self.spend(steps);
        outbox.drain(..).for_each(|output| self.pass_on(host, output));
        self.outbox = outbox;
        result
    }

    fn pass_on(&mut self, host: HostId, output: Output) {
        match output {
            Output::Happened(what) => self.tell(host, what),
            Output::Found(finding) => self.findings.push(*finding),
            Output::Ask(query) => self.agenda.after(ONE_WAY, Message::ToAdministrator(host, query)),
            Output::Wake(delay, timer) => {
                self.agenda.after(delay, Message::ToHost(host, Input::Timer(timer)));
            }
            Output::Changed(group) => self.changed.push((host, group)),
            Output::Listening(group, is_on) => self.traffic.set_listening(host, group, is_on),
            Output::Kept(packet, fate) => self.tell_fate(packet, fate),
            Output::Sent(departure) => self.forward(*departure),
        }
    }

    /// The request is at the SA, if it got there. An answer, once given, is never lost.
    fn serve(&mut self, host: HostId, query: Box<Query>) {
        let (now, is_routed) = (self.now(), self.manager.reaches(host, self.port(host)));
        let answer = match is_routed.then(|| self.overloaded.as_mut()?.strike(now)) {
            None => Err(Silence::NoRoute),
            Some(Some(Overload::Silent)) => Err(Silence::Dropped),
            Some(Some(Overload::Busy)) if self.nodes[host].ignores_busy(&query) => {
                Err(Silence::BusyIgnored)
            }
            Some(Some(Overload::Busy)) => Ok(Err(Refusal::Busy)),
            Some(None) => Ok(self.sa.handle(host, query.request)),
        };
        self.follow_sa_changes();
        let (delay, input) = match answer {
            Ok(answer) => (ONE_WAY, Input::Answer(query, answer)),
            Err(silence) => {
                self.tell(host, What::Unanswered(query.request, silence));
                (query.timeouts.timeout - ONE_WAY, Input::Expired(query))
            }
        };
        self.agenda.after(delay, Message::ToHost(host, input));
    }

    fn follow_sa_changes(&mut self) {
        for change in self.sa.take_changes() {
            match change {
                Change::Created(group, mlid) => self.announce(What::GroupCreated(group, mlid)),
                Change::Deleted(group, mlid) => self.announce(What::GroupDeleted(group, mlid)),
                Change::Evicted(host, group) => {
                    self.run_node(host, |node| node.machine.mark_changed(group));
                }
            }
        }
    }

    fn sweep(&mut self) {
        self.spend((self.topology.hosts.len() + self.topology.trunks.len()) / 16);
        self.manager.reroute(&self.fabric);
        self.announce(What::Swept);
        for host in self.topology.host_ids() {
            if self.manager.drop_if_lost(host, self.port(host)) {
                let groups = self.sa.drop_port(host);
                self.tell(host, What::PortDropped { groups });
                self.follow_sa_changes();
            }
            let Some(later) = self.manager.find_again(host, self.port(host)) else { continue };
            let reregisters = self.manager.reregisters;
            self.tell(host, What::PortFound { reregisters });
            self.spend(1 + later.len());
            for (delay, set) in later {
                self.agenda.after(delay, Message::Set(host, set));
            }
            self.set_port(host, PortSet::Activate { reregisters });
        }
    }

    fn set_port(&mut self, host: HostId, set: PortSet) {
        if matches!(set, PortSet::Activate { .. }) || self.manager.reaches(host, self.port(host)) {
            self.deliver(host, Input::Set(set));
        }
        self.mark_all_changed(host);
    }

    /// Takes a packet to each other host that is to get it or waits for it.
    fn forward(&mut self, departure: Departure) {
        let Departure { packet, port, lid, wire, looped_back } = departure;
        self.tell_fate(packet, Fate::Sent(lid));
        self.tell_arrival(packet, packet.sender, Ok(looped_back));

        // Only a packet can tell what the tables hold, so they are written now and not at each join.
        let members = self.sa.members(lid);
        self.manager.program(&mut self.fabric, lid, members.clone());
        let spread = self.fabric.spread(packet.sender, lid, |trunk| !self.fabric.is_cut(trunk));
        let is_up = |host| match self.port(host) {
            PortState::Active => Ok(()),
            _ => Err(Loss::PortDown(host)),
        };
        let left =
            if port == Port::FIRST { is_up(packet.sender) } else { Err(Loss::Uncabled(port)) };
        let receivers = members.clone().filter(|(_, state)| state.receives()).map(|(host, _)| host);
        let hosts: BTreeSet<_> = receivers.chain(self.traffic.listeners(packet.group)).collect();
        let others = hosts.into_iter().filter(|&host| host != packet.sender);
        let routes: Vec<_> =
            others.map(|host| (host, left.and(spread.reaches(host)).and(is_up(host)))).collect();
        self.spend(spread.switch_count() + members.count());

        for (host, route) in routes {
            let arrival = route.map_err(Miss::Lost).map(|()| {
                let mut reception = Reception::default();
                self.nodes[host].machine.host.receive(Port::FIRST, &wire, &mut reception);
                reception
            });
            self.tell_arrival(packet, host, arrival);
        }
        self.tell(packet.sender, What::Wire(wire));
    }

    fn tell_fate(&mut self, packet: Packet, fate: Fate) {
        self.traffic.note_fate(packet, fate);
        self.tell(packet.sender, What::Packet(packet, fate));
        if matches!(fate, Fate::Refused | Fate::Dropped(_)) {
            let (name, group) = (&self.topology.hosts[packet.sender].name, packet.group);
            let message = format_args!("on {name}, a packet for {group} {fate}");
            self.findings.push(Finding::new(&rules::PACKET_LOST, message).with_gid(group));
        }
    }

    fn tell_arrival(&mut self, packet: Packet, host: HostId, arrival: Arrival) {
        let group = packet.group;
        match &arrival {
            // A sender that is no member has nothing to tell of its own packet.
            Ok(reception) if host == packet.sender && reception.copies().is_empty() => {}
            Ok(reception) => {
                self.spend(reception.copies().len());
                self.tell(host, What::Arrived(packet, reception.clone()));
            }
            &Err(miss) => {
                self.tell(host, What::Lost(packet, miss));
                let [from, to] = [packet.sender, host].map(|it| &self.topology.hosts[it].name);
                let why = self.topology.explain(miss);
                let message = format_args!("a packet from {from} for {group} misses {to}: {why}");
                self.findings.push(Finding::new(&rules::PACKET_LOST, message).with_gid(group));
            }
        }
        self.traffic.note_arrival(packet, host, arrival);
    }

    /// Compares the views that have changed, so that the cost does not follow the subnet's size.
    fn judge_views(&mut self) {
        let mut changed = std::mem::take(&mut self.changed);
        changed.sort_unstable();
        for (host, group) in changed {
            let lapses = self.compare(host, group);
            let watched = self.nodes[host].machine.watched.entry(group).or_default();
            watched.has_changed = false;
            let Some(lapses) = lapses else { continue };
            let broken = lapses.iter().map(|&(rule, _)| rule).collect();
            let known = std::mem::replace(&mut watched.broken, broken);
            for (_, finding) in lapses.into_iter().filter(|(rule, _)| !known.contains(rule)) {
                self.findings.push(finding);
            }
        }
    }

    /// How the views differ, or `None` while they are still changing.
    fn compare(&mut self, host: HostId, group: Gid) -> Option<Vec<Lapse>> {
        let node = &self.nodes[host];
        self.spend(1 + node.ibal.handle_count(group) + node.applications.count(group));
        if !self.manager.has_settled(host, self.port(host)) {
            return None;
        }
        views::compare(&self.nodes[host], group, self.state_at_sa(host, group))
    }

    fn mark_all_changed(&mut self, host: HostId) {
        self.run_node(host, |node| node.machine.mark_all_changed());
    }

    fn port(&self, host: HostId) -> PortState {
        self.nodes[host].machine.port
    }

    fn state_at_sa(&self, host: HostId, group: Gid) -> JoinState {
        self.sa.record(host, group).map(|record| record.state).unwrap_or_default()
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
