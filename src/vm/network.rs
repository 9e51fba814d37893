//! The fabric that the guests share, and the tracing of each missed packet to its hop.
//!
//! Nothing here waits or touches a guest's memory, so no guest can hold its lock for long.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use mgm_hw_model::layout::Packet;
use mgm_hw_model::{DropReason, Gid, Qpn};
use rustc_hash::{FxHashMap, FxHashSet};

use super::events::{Event, Outlets};
use crate::fabric::{Delivery, HostId, Link, Loss, ManagedFabric};
use crate::report::rules::subnet::PACKET_LOST;
use crate::report::{Finding, Findings, Medium};
use crate::subnet::Topology;

/// How many packets can wait for one card.
const QUEUE_LENGTH: usize = 4096;
/// How many combinations of sender, group and receiver are remembered as failing.
const MAX_FAILING: usize = 1 << 16;

/// What a card's second thread is woken with. It looks at its link each time.
pub enum Incoming {
    LinkChanged,
    Unicast(Vec<u8>),
    Multicast(HostId, Arc<[u8]>),
}

/// Why a member missed a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Hop(Loss),
    QueueFull,
    Table(DropReason),
    Qp(Qpn, DropReason),
}

/// A host's link, and how often that has been cut, so that a brief cut is not overlooked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkStatus {
    pub is_up: bool,
    pub cuts: u64,
}

struct Endpoint {
    queue: SyncSender<Incoming>,
    cuts: u64,
    /// The groups for which its table has members.
    groups: FxHashSet<Gid>,
}

pub struct Network {
    topology: Arc<Topology>,
    fabric: ManagedFabric,
    endpoints: Vec<Endpoint>,
    /// By sender, group and receiver, why the last packet was missed.
    failing: FxHashMap<(HostId, Gid, HostId), Reason>,
    findings: Findings,
    /// They go at the end, which tells their readers so.
    outlets: Option<Outlets>,
}

impl Network {
    /// Also gives each host's queue.
    pub fn new(
        topology: Arc<Topology>,
        findings: Findings,
        outlets: Outlets,
    ) -> (Self, Vec<Receiver<Incoming>>) {
        let (endpoints, queues) = (topology.hosts.iter())
            .map(|_| mpsc::sync_channel(QUEUE_LENGTH))
            .map(|(queue, end)| (Endpoint { queue, cuts: 0, groups: FxHashSet::default() }, end))
            .unzip();
        let fabric = ManagedFabric::new(topology.fabric(), &topology.switches);
        let (failing, outlets) = (FxHashMap::default(), Some(outlets));
        (Self { topology, fabric, endpoints, failing, findings, outlets }, queues)
    }

    /// Gives the findings about packets. Nothing is reported after this.
    pub fn end(&mut self) -> Findings {
        self.outlets = None;
        std::mem::take(&mut self.findings)
    }

    pub fn link(&self, host: HostId) -> LinkStatus {
        LinkStatus { is_up: self.fabric.has_link(host), cuts: self.endpoints[host].cuts }
    }

    pub fn set_port_on(&mut self, host: HostId, is_on: bool) {
        for trap in self.fabric.set_port_on(host, is_on) {
            self.deliver(trap);
        }
    }

    pub fn set_cut(&mut self, link: Link, is_cut: bool) {
        self.tell(None, Event::Cut(link, is_cut));
        let traps = self.fabric.set_cut(link, is_cut);
        if let Link::Host(host) = link {
            self.endpoints[host].cuts += u64::from(is_cut);
            // If the queue is full, the thread has other reasons to wake.
            let _ = self.endpoints[host].queue.try_send(Incoming::LinkChanged);
        }
        traps.into_iter().for_each(|trap| self.deliver(trap));
    }

    pub fn set_member(&mut self, host: HostId, group: Gid, is_member: bool) {
        let groups = &mut self.endpoints[host].groups;
        if is_member {
            groups.insert(group);
        } else {
            groups.remove(&group);
        }
    }

    pub fn forget_groups(&mut self, host: HostId) {
        self.endpoints[host].groups.clear();
    }

    /// Takes a packet that has left a card.
    pub fn transmit(&mut self, sender: HostId, wire: &[u8]) {
        let Ok(&to) = Packet::parse(wire).as_ref().map(Packet::addressing) else { return };
        if !to.dlid.is_multicast() {
            return self.fabric.unicast(sender, wire).into_iter().for_each(|it| self.deliver(it));
        }
        let wire = Arc::<[u8]>::from(wire);
        let fates = self.topology.host_ids().zip(self.fabric.multicast(sender, to.dlid));
        for (host, fate) in fates.filter(|&(host, _)| host != sender) {
            let queued = fate.map_err(Reason::Hop).and_then(|()| {
                let packet = Incoming::Multicast(sender, Arc::clone(&wire));
                self.endpoints[host].queue.try_send(packet).or(Err(Reason::QueueFull))
            });
            if let (Err(reason), Some(group)) = (queued, to.dgid) {
                self.note_if_member(sender, group, host, reason);
            }
        }
    }

    /// A multicast has not left its card, whose port is not active.
    pub fn note_unsent(&mut self, sender: HostId, group: Gid) {
        for host in self.topology.host_ids() {
            self.note_if_member(sender, group, host, Reason::Hop(Loss::PortDown(sender)));
        }
    }

    /// Counts a member's miss. Only a change from the last packet's outcome is an event.
    pub fn note(&mut self, sender: HostId, group: Gid, host: HostId, missed: Option<Reason>) {
        if self.failing.len() >= MAX_FAILING {
            self.failing.clear();
        }
        let earlier = match missed {
            Some(reason) => self.failing.insert((sender, group, host), reason),
            None => self.failing.remove(&(sender, group, host)),
        };
        let reason = missed.map(|reason| self.explain(reason));
        if let Some(why) = &reason {
            let [from, to] = [sender, host].map(|it| &self.topology.hosts[it].name);
            let message = format_args!("a packet from {from} for {group} misses {to}: {why}");
            self.findings.push(Finding::new(&PACKET_LOST, message).with_gid(group));
        }
        if earlier != missed {
            self.tell(Some(host), Event::Misses { sender, group, reason });
        }
    }

    fn note_if_member(&mut self, sender: HostId, group: Gid, host: HostId, reason: Reason) {
        if self.endpoints[host].groups.contains(&group) {
            self.note(sender, group, host, Some(reason));
        }
    }

    fn explain(&self, reason: Reason) -> String {
        match reason {
            Reason::Hop(loss) => self.topology.name_hop(loss),
            Reason::QueueFull => format!("{QUEUE_LENGTH} packets already wait for its card"),
            Reason::Table(reason) => format!("its card drops it: {reason}"),
            Reason::Qp(qpn, reason) => format!("it is dropped for QP {qpn}: {reason}"),
        }
    }

    fn deliver(&mut self, Delivery { host, wire, is_from_switch }: Delivery) {
        if let Some(outlets) = self.outlets.as_ref().filter(|_| is_from_switch) {
            outlets.capture(Medium::InfiniBand, &wire);
        }
        // A datagram may be lost, and whoever manages a subnet asks again.
        let _ = self.endpoints[host].queue.try_send(Incoming::Unicast(wire));
    }

    fn tell(&self, host: Option<HostId>, event: Event) {
        if let Some(outlets) = &self.outlets {
            outlets.tell(host, event);
        }
    }
}
