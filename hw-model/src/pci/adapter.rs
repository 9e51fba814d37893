//! What any such card has behind its registers, and the events that follow from its ports.

use rustc_hash::FxHashMap;

use super::config::{ConfigSpace, Identity};
use super::layout::Event;
use super::ports::{PortType, Ports};
use super::queues::Queues;
use super::surroundings::Surroundings;
use crate::{Card, Port, Qpn};

#[derive(Clone, Debug)]
pub struct Adapter {
    pub card: Card,
    pub config: ConfigSpace,
    pub queues: Queues,
    pub ports: Ports,
    /// By its offset, the first word of each doorbell that still waits for the second.
    pub half_rung: FxHashMap<u64, u32>,
}

impl Adapter {
    pub fn new(identity: &'static Identity, types: [PortType; 2], place: Option<u16>) -> Self {
        let (queues, half_rung) = Default::default();
        let (card, config) = (Card::new(identity.model), ConfigSpace::new(identity));
        Self { card, config, queues, ports: Ports::new(identity, types, place), half_rung }
    }

    /// CLOSE_HCA.
    pub fn close(&mut self) {
        self.card.initialised = false;
        self.card.qps.clear();
        self.queues.replace_with(Queues::default());
        self.ports.reset();
    }

    pub fn reset(&mut self) {
        self.close();
        self.queues = Queues::default();
        self.card.abandon_command();
        self.half_rung.clear();
    }

    /// Changes the ports, and tells the driver of each that has become active or has ceased to be.
    /// The driver makes the events for a new LID, new P_Keys and client reregister itself.
    pub fn change_ports(&mut self, host: &mut Surroundings<'_>, change: impl FnOnce(&mut Ports)) {
        let state =
            |ports: &mut Ports, it| (ports.is_active(it), ports.get_mut(it).pkey_table(None));
        let before = Ports::BOTH.map(|port| state(&mut self.ports, port));
        change(&mut self.ports);
        for (port, (was_active, old_pkeys)) in Ports::BOTH.into_iter().zip(before) {
            let (is_active, pkeys) = state(&mut self.ports, port);
            if pkeys != old_pkeys {
                self.follow_pkeys(port);
            }
            if is_active != was_active {
                self.queues.announce(Event::port_changed(port, is_active), host);
            }
        }
    }

    fn follow_pkeys(&mut self, port: Port) {
        for (number, pair) in self.queues.qps.iter() {
            let qp = self.card.qps.get_mut(&Qpn::from_word(number));
            if let Some(qp) = qp.filter(|qp| qp.port == port) {
                qp.pkey = self.ports.get(port).pkey(pair.pkey_index());
            }
        }
    }
}
