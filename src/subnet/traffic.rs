//! Who waits for each group's packets, and what became of the latest packet.

use std::collections::{BTreeMap, BTreeSet};

use mgm_hw_model::Gid;
use rustc_hash::FxHashMap;

use super::packet::{Arrival, Fate, Miss, Packet};
use crate::fabric::{HostId, Loss};

#[derive(Default)]
pub struct Traffic {
    /// For each group, the hosts whose tables have it.
    listeners: FxHashMap<Gid, BTreeSet<HostId>>,
    count: u32,
    /// These two are of the latest packet, which `expect` is about.
    fate: Option<Fate>,
    arrivals: BTreeMap<HostId, Arrival>,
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

    pub fn listeners(&self, group: Gid) -> impl Iterator<Item = HostId> {
        self.listeners.get(&group).into_iter().flatten().copied()
    }

    pub fn new_packet(&mut self, sender: HostId, group: Gid) -> Packet {
        self.count += 1;
        self.arrivals.clear();
        Packet { number: self.count, sender, group }
    }

    pub fn note_fate(&mut self, packet: Packet, fate: Fate) {
        if packet.number == self.count {
            self.fate = Some(fate);
        }
    }

    pub fn note_arrival(&mut self, packet: Packet, host: HostId, arrival: Arrival) {
        if packet.number == self.count {
            self.arrivals.insert(host, arrival);
        }
    }

    /// What its host did with the latest packet.
    pub fn fate(&self) -> Option<Fate> {
        self.fate
    }

    /// What a host got of the latest packet, if there is one.
    pub fn arrival(&self, host: HostId) -> Option<Arrival> {
        let unlisted = match self.fate? {
            Fate::Sent(lid) => Miss::Lost(Loss::NotForwarded(host, lid)),
            fate => Miss::Unsent(fate),
        };
        Some(self.arrivals.get(&host).cloned().unwrap_or(Err(unlisted)))
    }
}
