//! What a guest's card does, on its way to the judges, the network and whoever watches.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mgm_hw_model::layout::{Command, Opcode, Packet, Status};
use mgm_hw_model::{
    Completion, DropReason, Entries, Gid, Index, Mac, Observer, PciObserver, Port, Protocol, Qpn,
    Reception, Table,
};

use super::events::{Event, Outlets};
use super::interrupts::Interrupts;
use super::joins::Joins;
use super::judges::Judges;
use super::network::{Network, Reason};
use crate::fabric::{HostId, Loss};
use crate::report::Medium;

/// A panic in one guest's thread must not stop the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Watch {
    pub interrupts: Interrupts,
    pub judges: Judges,
    host: HostId,
    outlets: Outlets,
    network: Option<Arc<Mutex<Network>>>,
    joins: Joins,
    /// The group of the entry that the command under way names.
    replaced: Option<Gid>,
}

impl Watch {
    pub fn new(
        host: HostId,
        judges: Judges,
        outlets: Outlets,
        network: Option<Arc<Mutex<Network>>>,
    ) -> Self {
        let (interrupts, joins, replaced) = Default::default();
        Self { interrupts, judges, host, outlets, network, joins, replaced }
    }

    pub fn tell(&self, event: Event) {
        self.outlets.tell(Some(self.host), event);
    }

    /// Tells of something that is of no interest for a card that is alone.
    pub fn tell_of_subnet(&self, event: Event) {
        if self.network.is_some() {
            self.tell(event);
        }
    }

    pub fn with_network<T>(&self, work: impl FnOnce(&mut Network, HostId) -> T) -> Option<T> {
        self.network.as_ref().map(|network| work(&mut lock(network), self.host))
    }

    /// The card has no table any more.
    pub fn forget_groups(&mut self) {
        self.joins = Joins::default();
        self.with_network(Network::forget_groups);
    }

    /// The card has made this of a packet. A multicast comes with the host that sent it.
    pub fn arrived(&mut self, sender: Option<HostId>, wire: &[u8], reception: &Reception) {
        let Ok(packet) = Packet::parse(wire) else { return };
        if reception.dropped().is_none()
            && let Some(exchange) = self.joins.note_received(&packet)
        {
            self.tell_of_subnet(Event::Asked(exchange));
        }
        let (Some(sender), Some(group)) = (sender, packet.addressing().dgid) else { return };
        let refused = |&(qpn, fate): &(_, Result<(), _>)| {
            Some(Reason::Qp(qpn, fate.err().filter(|&it| it != DropReason::LoopbackOff)?))
        };
        let missed = match reception.dropped() {
            None => reception.copies().iter().find_map(refused),
            // Switches also forward a group to ports that only send to it.
            Some(_) if !self.joins.receives(group) => return,
            Some(DropReason::PortDown) => Some(Reason::Hop(Loss::PortDown(self.host))),
            Some(reason) => Some(Reason::Table(reason)),
        };
        self.with_network(|network, host| network.note(sender, group, host, missed));
    }

    fn tell_findings(&mut self) {
        self.judges.news().into_iter().for_each(|finding| self.tell(Event::Found(finding)));
    }

    /// Tells the network whether the table still has the groups that a write has touched.
    fn share_groups(&self, written: Option<Gid>, table: &Table) {
        self.with_network(|network, host| {
            for group in self.replaced.into_iter().chain(written) {
                let found = table.find(self.judges.hash.bucket(group, table.geometry()), group);
                let is_member = found.is_ok_and(|(_, entry)| entry.members().next().is_some());
                network.set_member(host, group, is_member);
            }
        });
    }
}

impl Observer for Watch {
    fn before(&mut self, command: &Command, table: &Table) {
        self.judges.before(command, table);
        self.tell_findings();
        self.replaced = group_at(command, table);
    }

    fn after(&mut self, command: &Command, completion: &Completion, table: &Table) {
        let succeeded = completion.status() == Status::OK;
        match command.opcode {
            Opcode::WRITE_MGM => self.share_groups(group_at(command, table), table),
            Opcode::CLOSE_HCA | Opcode::INIT_HCA if succeeded => self.forget_groups(),
            _ => {}
        }
        if command.opcode == Opcode::INIT_HCA && succeeded {
            self.tell(Event::Initialised(table.geometry()));
        }
        if let Some(shown) = self.judges.after(command, completion, table) {
            self.tell(Event::Command(shown));
        }
        self.tell_findings();
    }
}

/// The InfiniBand group in the entry that a command names.
fn group_at(command: &Command, table: &Table) -> Option<Gid> {
    let key = table.entry(Index::new(command.in_modifier))?.key();
    (key.protocol() == Protocol::InfiniBand).then(|| key.gid())
}

impl PciObserver for Watch {
    fn msi_x(&mut self, vector: u16) {
        self.interrupts.signal_vector(vector);
    }

    fn sent(&mut self, wire: &[u8], reception: &Reception) {
        self.outlets.capture(Medium::InfiniBand, wire);
        let Ok(packet) = Packet::parse(wire) else { return };
        let to = packet.addressing();
        if self.outlets.shows_packets && (self.network.is_none() || to.dlid.is_multicast()) {
            self.tell(Event::Sent(wire.to_vec(), reception.clone()));
        }
        self.joins.note_sent(&packet);
        match to.dgid.filter(|_| to.dlid.is_multicast()) {
            Some(group) if reception.dropped() == Some(DropReason::PortDown) => {
                self.with_network(|network, host| network.note_unsent(host, group));
            }
            group => self.arrived(group.map(|_| self.host), wire, reception),
        }
    }

    fn transmitted(&mut self, wire: &[u8]) {
        self.with_network(|network, host| network.transmit(host, wire));
    }

    fn frame_sent(&mut self, from: Port, frame: &[u8], reception: Option<&Reception>) {
        self.outlets.capture(Medium::Ethernet, frame);
        let shown = frame.first_chunk().zip(reception).filter(|_| self.outlets.shows_packets);
        if let Some((&address, reception)) = shown {
            self.tell(Event::Frame(from, Mac::from_bytes(address), reception.clone()));
        }
    }

    fn qp_opened(&mut self, qpn: Qpn, table: &Table) {
        self.judges.with_stack(table, |judge, _, _| judge.qp_opened(qpn));
    }

    fn qp_reset(&mut self, qpn: Qpn, cq: u32, table: &Table) {
        self.judges
            .with_stack(table, |judge, chains, found| judge.qp_reset(chains, qpn, cq, found));
    }

    fn cq_closed(&mut self, cq: u32, table: &Table) {
        self.judges.with_stack(table, |judge, chains, found| judge.cq_closed(chains, cq, found));
    }

    fn refused(&mut self, explanation: fmt::Arguments<'_>) {
        self.tell(Event::Refused(explanation.to_string()));
    }
}
