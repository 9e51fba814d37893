//! A fabric that a real SM brings up and programs, by the packets that it sends.

use mgm_hw_model::Lid;
use mgm_hw_model::layout::Packet;
use mgm_hw_model::unstable::LinkState;
use mgm_hw_model::unstable::management::{Header, Notice, PERMISSIVE_LID, Smp};

use super::agent::Agent;
use super::cabling::{Fabric, Peer};
use super::ids::{HostId, Link, SwitchId, SwitchPort, TrunkId};
use super::multicast::Loss;

/// The longest directed route, out and back. A packet that goes further is in a loop.
const MAX_HOPS: usize = 2 * 64;

/// A unicast packet that has reached a host.
pub struct Delivery {
    pub host: HostId,
    pub wire: Vec<u8>,
    /// It is a switch's answer or trap, and no host has sent it.
    pub is_from_switch: bool,
}

/// What a packet on its way holds.
struct InFlight {
    slid: Lid,
    dlid: Lid,
    smp: Option<Smp>,
    is_from_switch: bool,
}

#[derive(Clone, Copy, Default)]
struct HostCable {
    is_port_on: bool,
    is_cut: bool,
}

pub struct ManagedFabric {
    fabric: Fabric,
    agents: Vec<Agent>,
    hosts: Vec<HostCable>,
    /// One end of each trunk.
    trunks: Vec<(SwitchId, SwitchPort)>,
    traps: u64,
}

impl ManagedFabric {
    /// These keep a switch's ports, and a route's hops, within what an SMP can name.
    pub const MAX_HOSTS: usize = 32;
    pub const MAX_SWITCHES: usize = 32;

    /// Every host's port starts off, and every trunk waits for the SM.
    pub fn new(fabric: Fabric, switch_names: &[impl AsRef<str>]) -> Self {
        let (mut agents, mut hosts, mut trunks) = (Vec::new(), Vec::new(), Vec::new());
        for (id, name) in (0..).map(SwitchId).zip(switch_names) {
            let mut agent = Agent::new(id, name.as_ref(), fabric.ports(id).count());
            for (port, peer) in fabric.ports(id) {
                let Peer::Switch(trunk, far, _) = peer else {
                    hosts.push(HostCable::default());
                    continue;
                };
                agent.set_link(port, true);
                trunks.extend((id < far).then_some((trunk, (id, port))));
            }
            agents.push(agent);
        }
        trunks.sort_unstable();
        let trunks = trunks.into_iter().map(|(_, end)| end).collect();
        Self { fabric, agents, hosts, trunks, traps: 0 }
    }

    pub fn has_link(&self, host: HostId) -> bool {
        self.hosts[host].is_port_on && !self.hosts[host].is_cut
    }

    /// A host has switched its port on or off. Gives the trap that follows, if it arrives.
    pub fn set_port_on(&mut self, host: HostId, is_on: bool) -> Vec<Delivery> {
        self.hosts[host].is_port_on = is_on;
        self.set_links(&[self.fabric.place_of(host)], self.has_link(host))
    }

    /// Cuts or restores a link, and gives the traps that arrive.
    pub fn set_cut(&mut self, link: Link, is_cut: bool) -> Vec<Delivery> {
        match link {
            Link::Host(host) => {
                self.hosts[host].is_cut = is_cut;
                self.set_links(&[self.fabric.place_of(host)], self.has_link(host))
            }
            Link::Trunk(trunk) => {
                self.fabric.set_cut(trunk, is_cut);
                self.set_links(&self.ends(trunk), !is_cut)
            }
        }
    }

    /// For each host in order, whether a multicast from `sender` gets to its card.
    pub fn multicast(&self, sender: HostId, mlid: Lid) -> Vec<Result<(), Loss>> {
        let is_up = |host| match self.state(self.fabric.place_of(host)) {
            _ if self.hosts[host].is_cut => Err(Loss::Cut(Link::Host(host))),
            LinkState::Armed | LinkState::Active => Ok(()),
            _ => Err(Loss::PortDown(host)),
        };
        let passes =
            |trunk| self.ends(trunk).iter().all(|&end| self.state(end) >= LinkState::Armed);
        let spread = self.fabric.spread(sender, mlid, passes);
        let hosts = (0..self.hosts.len() as u16).map(HostId);
        hosts.map(|host| is_up(sender).and(is_up(host)).and(spread.reaches(host))).collect()
    }

    /// Carries any other packet. If it is for a switch, what arrives is that switch's answer.
    pub fn unicast(&mut self, sender: HostId, wire: &[u8]) -> Option<Delivery> {
        let packet = Packet::parse(wire).ok()?;
        let (to, smp) = (packet.addressing(), Smp::of_packet(&packet));
        let packet = InFlight { slid: to.slid, dlid: to.dlid, smp, is_from_switch: false };
        self.carry(self.fabric.place_of(sender), packet, wire)
    }

    /// Takes a packet in at a port, and from switch to switch. Only an SMP changes on the way.
    fn carry(
        &mut self,
        (mut switch, mut arrival): (SwitchId, SwitchPort),
        mut packet: InFlight,
        wire: &[u8],
    ) -> Option<Delivery> {
        let needed = if packet.smp.is_some() { LinkState::Init } else { LinkState::Armed };
        for _ in 0..MAX_HOPS {
            if self.state((switch, arrival)) < needed {
                return None;
            }
            let exit = self.choose_exit(switch, arrival, &mut packet)?;
            let peer = self.fabric.peer(switch, exit)?;
            match peer {
                _ if self.state((switch, exit)) < needed => return None,
                Peer::Switch(_, next, port) => (switch, arrival) = (next, port),
                Peer::Host(host) => {
                    let InFlight { slid, dlid, smp, is_from_switch } = packet;
                    let wire = smp.map_or_else(|| wire.to_vec(), |smp| smp.to_wire(slid, dlid));
                    return Some(Delivery { host, wire, is_from_switch });
                }
            }
        }
        None
    }

    /// The port by which a packet leaves. One for the switch itself becomes its answer first.
    fn choose_exit(
        &mut self,
        switch: SwitchId,
        arrival: SwitchPort,
        packet: &mut InFlight,
    ) -> Option<SwitchPort> {
        let agent = &mut self.agents[switch];
        if packet.dlid == PERMISSIVE_LID {
            let smp = packet.smp.as_mut().filter(|smp| smp.header.class == Header::DIRECTED)?;
            let exit = step_along_route(smp, arrival)?;
            if exit.is_none() {
                packet.is_from_switch =
                    agent.answer(smp, arrival, &mut self.fabric).then_some(true)?;
                smp.header.status |= Header::RETURNING;
            }
            return exit.or(Some(arrival));
        }
        if agent.own_port().has_lid(packet.dlid) {
            let smp = packet.smp.as_mut().filter(|smp| smp.header.class == Header::LID_ROUTED)?;
            packet.is_from_switch = agent.answer(smp, arrival, &mut self.fabric).then_some(true)?;
            (packet.slid, packet.dlid) = (packet.dlid, packet.slid);
        }
        agent.route(packet.dlid)
    }

    /// Each switch that sees a change sends one trap. If that is lost, the next sweep finds out.
    fn set_links(&mut self, ends: &[(SwitchId, SwitchPort)], is_up: bool) -> Vec<Delivery> {
        let changed = ends.iter().filter(|&&(at, port)| self.agents[at].set_link(port, is_up));
        let changed: Vec<_> = changed.collect();
        changed.into_iter().filter_map(|&(switch, _)| self.send_trap(switch)).collect()
    }

    fn send_trap(&mut self, switch: SwitchId) -> Option<Delivery> {
        let port = self.agents[switch].own_port();
        let (slid, dlid) = (port.lid(), port.manager_lid()?);
        self.traps += 1;
        let smp = Some(Smp::trap(&Notice::link_changed(slid), self.traps));
        self.carry((switch, SwitchPort(0)), InFlight { slid, dlid, smp, is_from_switch: true }, &[])
    }

    fn state(&self, (switch, port): (SwitchId, SwitchPort)) -> LinkState {
        self.agents[switch].ports[port].state()
    }

    fn ends(&self, trunk: TrunkId) -> [(SwitchId, SwitchPort); 2] {
        let near @ (switch, port) = self.trunks[trunk];
        match self.fabric.peer(switch, port) {
            Some(Peer::Switch(_, far, far_port)) => [near, (far, far_port)],
            _ => unreachable!("a trunk joins two switches"),
        }
    }
}

/// Moves a directed SMP on by one hop, and gives the port to leave by. That is `Some(None)` at the
/// end of its route, and `None` if the route is not legal.
fn step_along_route(smp: &mut Smp, arrival: SwitchPort) -> Option<Option<SwitchPort>> {
    let Header { hop_pointer: hop, hop_count: hops, status, .. } = smp.header;
    let (hop, hops) = (usize::from(hop), usize::from(hops));
    if hops >= smp.initial_path.len() || !(1..=hops).contains(&hop) {
        return None;
    }
    let exit = if status.get() & Header::RETURNING != 0 {
        smp.header.hop_pointer -= 1;
        Some(*smp.return_path[..hop].last().filter(|_| hop > 1)?)
    } else {
        smp.return_path[hop] = arrival.0 as u8;
        smp.header.hop_pointer += u8::from(hop < hops);
        (hop < hops).then(|| smp.initial_path[hop + 1])
    };
    Some(exit.map(|port| SwitchPort(port.into())))
}
