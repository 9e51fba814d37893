//! Data packets: from a host's port through the switches to each card, or to the hop that lost them.

use std::collections::{BTreeMap, BTreeSet};

use mgm_hw_model::{DropReason, Gid, Lid, Port, Reception};
use rustc_hash::FxHashMap;

use super::{HostId, Link, Subnet, SwitchId, What};
use crate::host::Datagram;
use crate::report::Finding;
use crate::report::rules::subnet as rules;
use crate::text::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet {
    /// Counted from 1 over the whole subnet.
    pub number: u32,
    pub sender: HostId,
    pub group: Gid,
}

/// What a packet's own host did with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fate {
    #[error("is sent to LID {0}")]
    Sent(Lid),
    #[error("is held until the join completes")]
    Held,
    #[error("is refused: the group was never joined, and a send does not join it")]
    Refused,
    #[error("is dropped: {0}")]
    Dropped(Unsent),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsent {
    #[error("IPoIB is not in the broadcast group")]
    NoCarrier,
    #[error("IPoIB already holds {0} packets for the group")]
    QueueFull(usize),
    #[error("the join failed with {0}")]
    JoinFailed(Errno),
    #[error("IPoIB deleted the group's entry")]
    EntryDeleted,
    #[error(transparent)]
    Card(DropReason),
}

/// The hop at which a packet for one host ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// It is still in its host, or ended there.
    Unsent(Fate),
    /// It left by a port that has no cable.
    Uncabled(Port),
    /// The port at this end is not active.
    PortDown(HostId),
    /// The sender's switch is not on the tree of this LID.
    NoEntry(SwitchId, Lid),
    Cut(Link),
    /// The SA has no record by which this LID goes to the port.
    NotForwarded(HostId, Lid),
}

/// What one host's card made of a packet, or why it saw none.
pub type Arrival = Result<Reception, Loss>;

#[derive(Default)]
pub struct Traffic {
    /// For each group, the hosts whose tables have it, and which so wait for its packets.
    listeners: FxHashMap<Gid, BTreeSet<HostId>>,
    /// The packet that `expect` is about.
    latest: Option<(Packet, Fate)>,
    arrivals: BTreeMap<HostId, Arrival>,
    count: u32,
}

impl Traffic {
    pub fn set_listening(&mut self, host: HostId, group: Gid, is_listening: bool) {
        let listeners = self.listeners.entry(group).or_default();
        if is_listening {
            listeners.insert(host);
        } else {
            listeners.remove(&host);
        }
    }
}

impl Subnet<'_> {
    /// Sends a datagram from a host, at once and whether or not that has joined. Unless it names
    /// a LID it takes the one that the host knows for the group, or else the SA's.
    pub fn send(&mut self, host: HostId, datagram: Datagram<'_>) {
        let group = datagram.group;
        let record = self.nodes[host].core.cached(group).or_else(|| self.sa.record(host, group));
        let lid = datagram.lid.or(record.map(|record| record.mlid));
        let packet = self.new_packet(host, group);
        self.transmit(packet, &Datagram { lid, ..datagram });
    }

    /// What its host did with the latest packet.
    pub fn fate(&self) -> Option<Fate> {
        self.traffic.latest.map(|(_, fate)| fate)
    }

    /// What a host got of the latest packet, if there is one.
    pub fn arrival(&self, host: HostId) -> Option<Arrival> {
        let unlisted = match self.fate()? {
            Fate::Sent(lid) => Loss::NotForwarded(host, lid),
            fate => Loss::Unsent(fate),
        };
        Some(self.traffic.arrivals.get(&host).cloned().unwrap_or(Err(unlisted)))
    }

    pub(super) fn new_packet(&mut self, sender: HostId, group: Gid) -> Packet {
        self.traffic.count += 1;
        self.traffic.arrivals.clear();
        Packet { number: self.traffic.count, sender, group }
    }

    pub(super) fn settle_fate(&mut self, packet: Packet, fate: Fate) {
        if packet.number == self.traffic.count {
            self.traffic.latest = Some((packet, fate));
        }
        self.tell(packet.sender, What::Packet(packet, fate));
        if matches!(fate, Fate::Refused | Fate::Dropped(_)) {
            let (name, group) = (&self.topology.hosts[packet.sender].name, packet.group);
            let message = format_args!("on {name}, a packet for {group} {fate}");
            self.findings.push(Finding::new(&rules::PACKET_LOST, message).with_gid(group));
        }
    }

    pub(super) fn transmit(&mut self, packet: Packet, datagram: &Datagram<'_>) {
        // The host checks the sending QP, and its card loops the packet back to its own members.
        let sender = &mut self.nodes[packet.sender].host;
        let payload = format!("mgm packet {}\n", packet.number);
        let (datagram, mut looped_back) =
            (datagram.with_payload(payload.as_bytes()), Reception::default());
        let port = match sender.send_from(packet.sender.identity(), &datagram, &mut looped_back) {
            Ok(port) => port,
            Err(reason) => return self.settle_fate(packet, Fate::Dropped(Unsent::Card(reason))),
        };
        let (wire, lid) =
            (sender.last_sent().to_vec(), datagram.lid.unwrap_or(Lid::FIRST_MULTICAST));

        self.settle_fate(packet, Fate::Sent(lid));
        self.arrive(packet, packet.sender, Ok(looped_back));
        for (host, route) in self.routes(packet, port, lid) {
            let arrival = route.map(|()| {
                let mut reception = Reception::default();
                self.nodes[host].host.receive(Port::FIRST, &wire, &mut reception);
                reception
            });
            self.arrive(packet, host, arrival);
        }
        self.tell(packet.sender, What::Wire(wire));
    }

    /// For each other host that is to get the packet or waits for it, whether it does.
    fn routes(
        &mut self,
        packet: Packet,
        port: Port,
        lid: Lid,
    ) -> BTreeMap<HostId, Result<(), Loss>> {
        let switch_of = |host: HostId| self.topology.hosts[host].switch;
        let is_up = |host: HostId| {
            self.nodes[host].port.is_active().then_some(()).ok_or(Loss::PortDown(host))
        };
        let (members, ingress) = (self.sa.members(lid), switch_of(packet.sender));
        let reached = self.fabric.spread(ingress, members.clone().map(|(host, _)| switch_of(host)));
        let departure = match port {
            Port::FIRST => is_up(packet.sender),
            other => Err(Loss::Uncabled(other)),
        };

        let listeners = self.traffic.listeners.get(&packet.group).into_iter().flatten();
        let unforwarded = |&host| (host, departure.and(Err(Loss::NotForwarded(host, lid))));
        let mut routes: BTreeMap<_, _> = listeners.map(unforwarded).collect();
        for (host, _) in members.clone().filter(|(_, state)| state.receives()) {
            let crossing = match reached.get(&switch_of(host)) {
                Some(fate) => fate.map_err(|trunk| Loss::Cut(Link::Trunk(trunk))),
                None => Err(Loss::NoEntry(ingress, lid)),
            };
            routes.insert(host, departure.and(crossing).and(is_up(host)));
        }
        routes.remove(&packet.sender);
        self.spend(reached.len() + members.count());
        routes
    }

    fn arrive(&mut self, packet: Packet, host: HostId, arrival: Arrival) {
        let group = packet.group;
        match &arrival {
            // A sender that is no member has nothing to tell of its own packet.
            Ok(reception) if host == packet.sender && reception.copies().is_empty() => {}
            Ok(reception) => {
                self.spend(reception.copies().len());
                self.tell(host, What::Arrived(packet, reception.clone()));
            }
            &Err(loss) => {
                self.tell(host, What::Lost(packet, loss));
                let [from, to] = [packet.sender, host].map(|it| &self.topology.hosts[it].name);
                let why = self.topology.explain(loss);
                let message = format_args!("a packet from {from} for {group} misses {to}: {why}");
                self.findings.push(Finding::new(&rules::PACKET_LOST, message).with_gid(group));
            }
        }
        if packet.number == self.traffic.count {
            self.traffic.arrivals.insert(host, arrival);
        }
    }
}
