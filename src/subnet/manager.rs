//! The subnet manager (SM): links going and coming, sweeps, and the port events that follow.

use std::time::Duration;

use super::{HostId, Link, Stack, Subnet, Task, What};

/// The time between two of the SM's Sets to one port.
const SET_INTERVAL: Duration = Duration::from_millis(10);

/// An asynchronous event of a port, with its number in Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortEvent {
    PortActive = 9,
    PortError = 10,
    LidChange = 11,
    PkeyChange = 12,
    SmChange = 13,
    ClientReregister = 17,
}

impl PortEvent {
    pub const NAMES: [(&str, Self); 6] = [
        ("port-active", Self::PortActive),
        ("port-error", Self::PortError),
        ("lid-change", Self::LidChange),
        ("pkey-change", Self::PkeyChange),
        ("sm-change", Self::SmChange),
        ("client-reregister", Self::ClientReregister),
    ];

    /// Whether the multicast core takes every membership as lost. No P_Key ever moves here, so a
    /// P_Key change is never such an event.
    fn voids_memberships(self, stack: Stack) -> bool {
        match self {
            Self::PortError | Self::LidChange | Self::ClientReregister => true,
            Self::SmChange => stack == Stack::Linux2_6_24,
            Self::PortActive | Self::PkeyChange => false,
        }
    }

    pub(super) fn flushes_ipoib(self, stack: Stack) -> bool {
        self == Self::PortActive || self.voids_memberships(stack)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum PortState {
    Down,
    /// The link is up, and waits for the SM.
    Init,
    #[default]
    Active,
}

/// A host's port, as the card and the SM see it.
#[derive(Default)]
pub struct Port {
    state: PortState,
    is_dropped: bool,
    /// The SM's Sets that are still to come.
    sets_due: u32,
}

impl Port {
    pub fn is_active(&self) -> bool {
        self.state == PortState::Active
    }

    /// Whether the SM has it, and has said all that it will.
    pub fn is_settled(&self) -> bool {
        self.is_active() && !self.is_dropped && self.sets_due == 0
    }
}

/// What the SM writes to a port that it has found again, after the first PortInfo.
#[derive(Clone, Copy, Debug)]
pub enum Attribute {
    PortInfo,
    PkeyTable,
}

pub struct Manager {
    pub reregisters: bool,
    pub sweep_period: Duration,
    pub port_sets: u16,
    pub sets_pkeys: bool,
    is_sweep_due: bool,
}

impl Default for Manager {
    fn default() -> Self {
        Self {
            reregisters: true,
            sweep_period: Duration::from_secs(10),
            port_sets: 1,
            sets_pkeys: false,
            is_sweep_due: false,
        }
    }
}

impl Subnet<'_> {
    /// Cuts or restores a link. Only a host's own link raises an event there.
    pub fn set_cut(&mut self, link: Link, is_cut: bool) {
        match link {
            Link::Trunk(trunk) => {
                self.spend(self.topology.switches.len() / 16);
                self.fabric.set_cut(trunk, is_cut);
            }
            Link::Host(host) => {
                let port = &mut self.nodes[host].port;
                let was_active = port.is_active();
                if is_cut || !was_active {
                    port.state = if is_cut { PortState::Down } else { PortState::Init };
                }
                if is_cut && was_active {
                    self.raise(host, PortEvent::PortError);
                }
            }
        }
        // A sweep of an unchanged subnet does nothing, so only the next one is simulated.
        if !std::mem::replace(&mut self.manager.is_sweep_due, true) {
            let period = self.manager.sweep_period;
            let elapsed = (self.now().as_nanos() % period.as_nanos()) as u64;
            self.agenda.after(period - Duration::from_nanos(elapsed), Task::Sweep);
        }
    }

    /// Gives a host's multicast core and its IPoIB an event.
    pub fn raise(&mut self, host: HostId, event: PortEvent) {
        self.tell(host, What::PortEvent(event));
        if event.voids_memberships(self.nodes[host].settings.stack) {
            self.void_memberships(host);
        }
        self.ipoib_event(host, event);
    }

    /// Whether packets pass between a host and the SM.
    pub(super) fn is_routed(&self, host: HostId) -> bool {
        let port = &self.nodes[host].port;
        let is_connected = self.fabric.is_connected(self.topology.hosts[host].switch);
        port.is_active() && !port.is_dropped && is_connected
    }

    pub(super) fn sweep(&mut self) {
        self.manager.is_sweep_due = false;
        self.spend((self.topology.hosts.len() + self.topology.trunks.len()) / 16);
        self.fabric.reroute();
        self.announce(What::Swept);
        for host in self.topology.host_ids() {
            // That includes a port whose own link came back, which starts from nothing.
            if !self.is_routed(host) && !self.nodes[host].port.is_dropped {
                self.nodes[host].port.is_dropped = true;
                let groups = self.sa.drop_port(host);
                self.tell(host, What::PortDropped { groups });
                self.follow_sa_changes();
            }
            let port = &self.nodes[host].port;
            let is_connected = self.fabric.is_connected(self.topology.hosts[host].switch);
            if port.is_dropped && port.state != PortState::Down && is_connected {
                self.rediscover(host);
            }
        }
    }

    fn rediscover(&mut self, host: HostId) {
        let Manager { reregisters, port_sets, sets_pkeys, .. } = self.manager;
        self.tell(host, What::PortFound { reregisters });
        let port = &mut self.nodes[host].port;
        let was_active = port.is_active();
        (port.state, port.is_dropped) = (PortState::Active, false);
        let later = (1..port_sets).map(|_| Attribute::PortInfo);
        for (nth, attribute) in (1..).zip(later.chain(sets_pkeys.then_some(Attribute::PkeyTable))) {
            port.sets_due += 1;
            self.agenda.after(SET_INTERVAL * nth, Task::Configure(host, attribute));
        }
        self.spend(port_sets.into());

        self.snoop_port_info(host, reregisters);
        if !was_active {
            self.raise(host, PortEvent::PortActive);
        }
        self.touch_all(host);
    }

    pub(super) fn configure(&mut self, host: HostId, attribute: Attribute) {
        self.nodes[host].port.sets_due -= 1;
        match attribute {
            _ if !self.is_routed(host) => {}
            Attribute::PortInfo => self.snoop_port_info(host, false),
            Attribute::PkeyTable => self.raise(host, PortEvent::PkeyChange),
        }
        self.touch_all(host);
    }

    /// mthca makes events of the SM's Sets. In 2.6.24 it does so even if the LID stays the same.
    fn snoop_port_info(&mut self, host: HostId, reregisters: bool) {
        if reregisters {
            self.raise(host, PortEvent::ClientReregister);
        } else if self.nodes[host].settings.stack == Stack::Linux2_6_24 {
            self.raise(host, PortEvent::LidChange);
        }
    }
}
