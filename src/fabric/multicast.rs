//! How far the forwarding tables take a multicast packet, and why it misses a host.

use mgm_hw_model::{Lid, Port};
use rustc_hash::FxHashMap;

use super::cabling::{Fabric, Peer};
use super::ids::{HostId, Link, SwitchId, TrunkId};

/// The hop, between two cards, at which a packet for one host ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// It left its card by a port that has no cable.
    Uncabled(Port),
    /// This host's port, the sender's or the receiver's, is not active.
    PortDown(HostId),
    /// The sender's switch has no entry for the MLID.
    NoEntry(SwitchId, Lid),
    /// The entries for the MLID do not lead from the first switch to the second.
    NoRoute([SwitchId; 2], Lid),
    Cut(Link),
    /// The trunk is whole, and waits for the SM.
    TrunkInactive(TrunkId),
    /// The host's own switch does not copy the MLID to its port.
    NotForwarded(HostId, Lid),
}

/// The switches that one multicast packet was forwarded towards.
pub struct Spread<'a> {
    fabric: &'a Fabric,
    mlid: Lid,
    ingress: SwitchId,
    /// Each with the first trunk on the way that did not let the packet pass, if any.
    switches: FxHashMap<SwitchId, Result<(), TrunkId>>,
}

impl Fabric {
    /// Follows a packet from a host's switch. No switch gets two copies, even if the tables loop.
    pub fn spread(&self, from: HostId, mlid: Lid, passes: impl Fn(TrunkId) -> bool) -> Spread<'_> {
        let (ingress, _) = self.place_of(from);
        let mut switches = FxHashMap::from_iter([(ingress, Ok(()))]);
        let mut pending = vec![(ingress, Ok(()))];
        while let Some((switch, fate)) = pending.pop() {
            for &port in self.multicast_ports(switch, mlid) {
                let Some(Peer::Switch(trunk, next, _)) = self.peer(switch, port) else { continue };
                let fate = fate.and(if passes(trunk) { Ok(()) } else { Err(trunk) });
                if switches.get(&next).is_none_or(|known| known.is_err() && fate.is_ok()) {
                    switches.insert(next, fate);
                    pending.push((next, fate));
                }
            }
        }
        Spread { fabric: self, mlid, ingress, switches }
    }
}

impl Spread<'_> {
    pub fn switch_count(&self) -> usize {
        self.switches.len()
    }

    /// Whether the packet leaves a host's switch by that host's port.
    pub fn reaches(&self, host: HostId) -> Result<(), Loss> {
        let Self { fabric, mlid, ingress, .. } = *self;
        let (switch, port) = fabric.place_of(host);
        if fabric.multicast_ports(switch, mlid).binary_search(&port).is_err() {
            return Err(Loss::NotForwarded(host, mlid));
        }
        match self.switches.get(&switch) {
            Some(&Err(trunk)) if fabric.is_cut(trunk) => Err(Loss::Cut(Link::Trunk(trunk))),
            Some(fate) => fate.map_err(Loss::TrunkInactive),
            None if fabric.multicast_ports(ingress, mlid).is_empty() => {
                Err(Loss::NoEntry(ingress, mlid))
            }
            None => Err(Loss::NoRoute([ingress, switch], mlid)),
        }
    }
}
