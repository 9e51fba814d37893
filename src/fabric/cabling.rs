//! What is plugged into each port of each switch, and each switch's multicast forwarding table.

use mgm_hw_model::Lid;
use rustc_hash::FxHashMap;

use super::ids::{HostId, SwitchId, SwitchPort, TrunkId};

/// What a switch's port leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    Host(HostId),
    /// A port of another switch.
    Switch(TrunkId, SwitchId, SwitchPort),
}

#[derive(Clone, Default)]
struct Switch {
    /// From port 1.
    peers: Vec<Peer>,
    /// For each multicast LID (MLID), the ports that get a copy, sorted.
    multicast: FxHashMap<Lid, Vec<SwitchPort>>,
}

impl Switch {
    fn next_port(&self) -> SwitchPort {
        SwitchPort(self.peers.len() as u16 + 1)
    }
}

/// Switches and their cables. A switch's hosts take its first ports, and its trunks the next.
#[derive(Clone)]
pub struct Fabric {
    switches: Vec<Switch>,
    hosts: Vec<(SwitchId, SwitchPort)>,
    is_cut: Vec<bool>,
}

impl Fabric {
    /// Takes the switch of each host, and the two ends of each trunk. The tables start empty.
    pub fn new(
        switches: usize,
        hosts: impl Iterator<Item = SwitchId>,
        trunks: &[[SwitchId; 2]],
    ) -> Self {
        let mut switches = vec![Switch::default(); switches];
        let plug_in = |(host, switch): (u16, SwitchId)| {
            let port = switches[switch].next_port();
            switches[switch].peers.push(Peer::Host(HostId(host)));
            (switch, port)
        };
        let hosts = (0..).zip(hosts).map(plug_in).collect();
        for (trunk, &[near, far]) in (0..).map(TrunkId).zip(trunks) {
            let [near_port, far_port] = [near, far].map(|switch| switches[switch].next_port());
            switches[near].peers.push(Peer::Switch(trunk, far, far_port));
            switches[far].peers.push(Peer::Switch(trunk, near, near_port));
        }
        Self { switches, hosts, is_cut: vec![false; trunks.len()] }
    }

    pub fn switch_count(&self) -> usize {
        self.switches.len()
    }

    /// The port that a host is plugged into.
    pub fn place_of(&self, host: HostId) -> (SwitchId, SwitchPort) {
        self.hosts[host]
    }

    /// A switch's ports that have cables, in order.
    pub fn ports(&self, switch: SwitchId) -> impl Iterator<Item = (SwitchPort, Peer)> {
        (1..).map(SwitchPort).zip(self.switches[switch].peers.iter().copied())
    }

    pub fn peer(&self, switch: SwitchId, port: SwitchPort) -> Option<Peer> {
        self.switches[switch].peers.get(usize::from(port.0.checked_sub(1)?)).copied()
    }

    pub fn is_cut(&self, trunk: TrunkId) -> bool {
        self.is_cut[trunk]
    }

    /// Cuts or restores a trunk. The tables stay as they are.
    pub fn set_cut(&mut self, trunk: TrunkId, is_cut: bool) {
        self.is_cut[trunk] = is_cut;
    }

    /// The ports to which a switch copies an MLID's packets, sorted.
    pub fn multicast_ports(&self, switch: SwitchId, mlid: Lid) -> &[SwitchPort] {
        self.switches[switch].multicast.get(&mlid).map_or(&[], Vec::as_slice)
    }

    /// Replaces a switch's entry for an MLID. With no ports, it removes the entry.
    pub fn set_multicast_ports(&mut self, switch: SwitchId, mlid: Lid, mut ports: Vec<SwitchPort>) {
        let table = &mut self.switches[switch].multicast;
        ports.sort_unstable();
        if ports.is_empty() {
            table.remove(&mlid);
        } else {
            table.insert(mlid, ports);
        }
    }
}
