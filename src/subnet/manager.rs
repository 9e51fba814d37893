//! The subnet manager (SM): its sweeps, what it knows of each port, and the switches' tables.

use std::time::Duration;

use mgm_hw_model::Lid;
use rustc_hash::FxHashMap;

use super::port::{PortSet, PortState};
use super::record::JoinState;
use super::routes::Routes;
use super::settings::Setting;
use super::topology::Topology;
use crate::fabric::{Fabric, HostId, SwitchId};

/// The time between two of the SM's Sets to one port.
const SET_INTERVAL: Duration = Duration::from_millis(10);

/// What the SM knows of a host's port.
struct KnownPort {
    switch: SwitchId,
    is_dropped: bool,
    /// The Sets to it that are still to come.
    sets_due: usize,
}

pub struct Manager {
    pub reregisters: bool,
    sweep_period: Duration,
    port_sets: u16,
    sets_pkeys: bool,
    is_sweep_due: bool,
    root: SwitchId,
    routes: Routes,
    ports: Vec<KnownPort>,
    /// For each MLID, the switches that have an entry for it.
    programmed: FxHashMap<Lid, Vec<SwitchId>>,
}

impl Manager {
    pub fn new(topology: &Topology, fabric: &Fabric) -> Self {
        let switches = topology.hosts.iter().map(|host| host.switch);
        let ports = switches.map(|switch| KnownPort { switch, is_dropped: false, sets_due: 0 });
        Self {
            reregisters: true,
            sweep_period: Duration::from_secs(10),
            port_sets: 1,
            sets_pkeys: false,
            is_sweep_due: false,
            root: topology.manager,
            routes: Routes::new(fabric, topology.manager),
            ports: ports.collect(),
            programmed: FxHashMap::default(),
        }
    }

    /// Takes a setting, if it is one of the SM's.
    pub fn set(&mut self, setting: Setting) {
        match setting {
            Setting::Reregister(is_on) => self.reregisters = is_on,
            Setting::Sweep(period) => self.sweep_period = period,
            Setting::PortSets(count) => self.port_sets = count,
            Setting::PkeySet(is_on) => self.sets_pkeys = is_on,
            _ => {}
        }
    }

    /// A new SM knows no port until its first sweep.
    pub fn restart(&mut self) {
        self.ports.iter_mut().for_each(|port| port.is_dropped = true);
    }

    /// A trunk has been cut or restored. The routes stay until the next sweep.
    pub fn follow_cuts(&mut self, fabric: &Fabric) {
        self.routes.follow_cuts(fabric);
    }

    /// The time until the next sweep, unless that is planned already. A sweep of an unchanged
    /// subnet does nothing, so only the first after each change is simulated.
    pub fn plan_sweep(&mut self, now: Duration) -> Option<Duration> {
        let elapsed = Duration::from_nanos((now.as_nanos() % self.sweep_period.as_nanos()) as u64);
        (!std::mem::replace(&mut self.is_sweep_due, true)).then(|| self.sweep_period - elapsed)
    }

    /// Begins a sweep by routing round what is cut.
    pub fn reroute(&mut self, fabric: &Fabric) {
        self.is_sweep_due = false;
        self.routes = Routes::new(fabric, self.root);
    }

    /// Whether packets pass between the SM and a host whose port is in this state.
    pub fn reaches(&self, host: HostId, state: PortState) -> bool {
        let port = &self.ports[host];
        state == PortState::Active && !port.is_dropped && self.routes.is_connected(port.switch)
    }

    /// Whether the SM has the port, and has said all that it will.
    pub fn has_settled(&self, host: HostId, state: PortState) -> bool {
        state == PortState::Active && !self.ports[host].is_dropped && self.ports[host].sets_due == 0
    }

    /// Drops a port that a sweep does not reach, and says whether it did. That includes one whose
    /// own link came back, which starts from nothing.
    pub fn drop_if_lost(&mut self, host: HostId, state: PortState) -> bool {
        !self.reaches(host, state) && !std::mem::replace(&mut self.ports[host].is_dropped, true)
    }

    /// If a sweep finds a dropped port again, gives the Sets that follow the first, with delays.
    pub fn find_again(
        &mut self,
        host: HostId,
        state: PortState,
    ) -> Option<Vec<(Duration, PortSet)>> {
        let port = &mut self.ports[host];
        if !port.is_dropped || state == PortState::Down || !self.routes.is_connected(port.switch) {
            return None;
        }
        let sets = (1..self.port_sets).map(|_| PortSet::PortInfo);
        let sets = sets.chain(self.sets_pkeys.then_some(PortSet::PkeyTable));
        let sets: Vec<_> = (1..).map(|nth| SET_INTERVAL * nth).zip(sets).collect();
        (port.is_dropped, port.sets_due) = (false, port.sets_due + sets.len());
        Some(sets)
    }

    pub fn sent_set(&mut self, host: HostId) {
        self.ports[host].sets_due -= 1;
    }

    /// Writes one MLID's entry in each switch, so that its packets reach the members that receive.
    pub fn program(
        &mut self,
        fabric: &mut Fabric,
        mlid: Lid,
        members: impl Iterator<Item = (HostId, JoinState)>,
    ) {
        let entries = self.routes.entries(members.map(|(host, state)| {
            let (switch, port) = fabric.place_of(host);
            (switch, state.receives().then_some(port))
        }));
        let earlier = self.programmed.insert(mlid, entries.keys().copied().collect());
        let cleared = earlier.into_iter().flatten().map(|switch| (switch, Vec::new()));
        for (switch, ports) in cleared.chain(entries) {
            fabric.set_multicast_ports(switch, mlid, ports);
        }
    }
}
