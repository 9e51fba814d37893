//! A subnet as a scenario declares it: names, cables, and each host's software.

use std::fmt;
use std::sync::Arc;

use super::settings::Stack;
use crate::fabric::{Fabric, HostId, Link, Loss, SwitchId};

/// The name of a host or a switch, in lower case.
pub type Name = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPlan {
    pub name: Name,
    pub switch: SwitchId,
    pub stack: Stack,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topology {
    pub switches: Vec<Name>,
    pub hosts: Vec<HostPlan>,
    pub trunks: Vec<[SwitchId; 2]>,
    /// Where the subnet manager (SM) and its administrator (SA) sit.
    pub manager: SwitchId,
}

impl Topology {
    pub const MAX_HOSTS: usize = 20_000;
    pub const MAX_SWITCHES: usize = 4_000;
    pub const MAX_TRUNKS: usize = 60_000;

    pub fn host_ids(&self) -> impl Iterator<Item = HostId> + use<> {
        (0..self.hosts.len() as u16).map(HostId)
    }

    /// A link by its two ends, as in `n - a`.
    pub fn ends(&self, link: Link) -> impl fmt::Display {
        let [near, far] = match link {
            Link::Host(host) => [&self.hosts[host].name, &self.switches[self.hosts[host].switch]],
            Link::Trunk(trunk) => self.trunks[trunk].map(|switch| &self.switches[switch]),
        };
        format!("{near} - {far}")
    }

    /// The switches and cables, with empty forwarding tables.
    pub fn fabric(&self) -> Fabric {
        Fabric::new(self.switches.len(), self.hosts.iter().map(|host| host.switch), &self.trunks)
    }

    /// The hop that lost a packet, in words.
    pub fn name_hop(&self, loss: Loss) -> String {
        let Self { switches, hosts, .. } = self;
        match loss {
            Loss::Uncabled(port) => format!("it leaves by port {port}, which has no cable"),
            Loss::PortDown(host) => format!("{}'s port is not active", hosts[host].name),
            Loss::Cut(link) => format!("the link {} is cut", self.ends(link)),
            Loss::TrunkInactive(trunk) => {
                format!("the link {} is not active", self.ends(Link::Trunk(trunk)))
            }
            Loss::NoEntry(switch, lid) => {
                format!("switch {} has no entry for LID {lid}", switches[switch])
            }
            Loss::NoRoute([from, to], lid) => {
                format!("LID {lid} has no route from switch {} to {}", switches[from], switches[to])
            }
            Loss::NotForwarded(host, lid) => {
                let HostPlan { name, switch, .. } = &hosts[host];
                format!("switch {} does not forward LID {lid} to {name}", switches[*switch])
            }
        }
    }
}
