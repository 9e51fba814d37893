//! Judging a guest's table commands, and passing on what it does.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mgm_hw_model::layout::{Command, Opcode, Packet, Status};
use mgm_hw_model::{
    BucketHash, Completion, DropReason, Entries, Gid, Index, Observer, PciObserver, Reception,
    Table,
};

use super::events::{Event, Outlets, TableCommand};
use super::interrupts::Interrupts;
use super::joins::Joins;
use super::network::{Network, Reason};
use crate::driver::Journal;
use crate::fabric::{HostId, Loss};
use crate::judge::Judge;
use crate::report::Findings;

/// No call writes this often, or goes on this long after its first write. A guest that never hashes
/// is judged at these bounds, which keeps the journal small.
const MAX_WRITES: usize = 64;
const MAX_COMMANDS: usize = 4096;

/// A panic in one guest's thread must not stop the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Watch {
    pub interrupts: Interrupts,
    pub findings: Findings,
    host: HostId,
    outlets: Outlets,
    network: Option<Arc<Mutex<Network>>>,
    joins: Joins,
    /// The group of the entry that the command under way names.
    replaced: Option<Gid>,
    hash: BucketHash,
    journal: Journal,
    judge: Judge,
    commands: u64,
}

impl Watch {
    pub fn new(
        host: HostId,
        hash: BucketHash,
        findings: Findings,
        outlets: Outlets,
        network: Option<Arc<Mutex<Network>>>,
    ) -> Self {
        let (interrupts, joins, replaced, journal, judge, commands) = Default::default();
        Self {
            interrupts,
            findings,
            host,
            outlets,
            network,
            joins,
            replaced,
            hash,
            journal,
            judge,
            commands,
        }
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
        let refused = |&(qpn, fate): &(_, Result<(), _>)| Some(Reason::Qp(qpn, fate.err()?));
        let missed = match reception.dropped() {
            None => reception.copies().iter().find_map(refused),
            // Switches also forward a group to ports that only send to it.
            Some(_) if !self.joins.receives(group) => return,
            Some(DropReason::PortDown) => Some(Reason::Hop(Loss::PortDown(self.host))),
            Some(reason) => Some(Reason::Table(reason)),
        };
        self.with_network(|network, host| network.note(sender, group, host, missed));
    }

    /// Applies the table rules to the commands since the last time.
    pub fn judge(&mut self, table: &Table) {
        self.judge.judge(table, &self.hash, &self.journal, None, &mut self.findings);
        self.journal.clear();
    }

    fn judge_aloud(&mut self, table: &Table) {
        let known = self.findings.as_slice().len();
        self.judge(table);
        for finding in &self.findings.as_slice()[known..] {
            self.tell(Event::Found(finding.clone()));
        }
    }

    /// Tells the network whether the table still has the groups that a write has touched.
    fn share_groups(&self, written: Option<Gid>, table: &Table) {
        self.with_network(|network, host| {
            for group in self.replaced.into_iter().chain(written) {
                let found = table.find(self.hash.bucket(group, table.geometry()), group);
                let is_member = found.is_ok_and(|(_, entry)| entry.members().next().is_some());
                network.set_member(host, group, is_member);
            }
        });
    }

    fn journal_is_full(&self) -> bool {
        let (commands, writes) = (self.journal.records().len(), self.journal.written().len());
        writes >= MAX_WRITES || commands >= MAX_COMMANDS * if writes == 0 { 1 } else { 2 }
    }
}

impl Observer for Watch {
    /// The card sees commands, not calls. Every call starts with a hash, so the one before it is
    /// over by then, and the entry that Linux leaves empty for a moment is no finding.
    fn before(&mut self, command: &Command, table: &Table) {
        let is_between_calls =
            matches!(command.opcode, Opcode::MGID_HASH | Opcode::CLOSE_HCA | Opcode::INIT_HCA);
        if is_between_calls || self.journal_is_full() {
            self.judge_aloud(table);
        }
        self.replaced = group_at(command, table);
        self.journal.before(command, table);
    }

    fn after(&mut self, command: &Command, completion: &Completion, table: &Table) {
        self.journal.after(command, completion, table);
        let succeeded = completion.status() == Status::OK;
        match command.opcode {
            Opcode::WRITE_MGM => self.share_groups(group_at(command, table), table),
            Opcode::CLOSE_HCA | Opcode::INIT_HCA if succeeded => self.forget_groups(),
            _ => {}
        }
        if command.opcode == Opcode::INIT_HCA && succeeded {
            self.judge.adopt(table);
            self.tell(Event::Initialised(table.geometry()));
        }
        let last = self.journal.records().last();
        let Some(&record) = last.filter(|_| command.opcode.is_table_command()) else { return };
        let group = completion.hashed().map(|(group, _)| group);
        let index = record.index.filter(|_| succeeded && group.is_none());
        let entry = index.and_then(|index| table.entry(index)).map(|entry| entry.bytes().to_vec());
        self.commands += 1;
        self.tell(Event::Command(TableCommand { number: self.commands, record, group, entry }));
    }
}

fn group_at(command: &Command, table: &Table) -> Option<Gid> {
    table.entry(Index::new(command.in_modifier)).map(|entry| entry.gid())
}

impl PciObserver for Watch {
    fn msi_x(&mut self, vector: u16) {
        self.interrupts.signal_vector(vector);
    }

    fn sent(&mut self, wire: &[u8], reception: &Reception) {
        self.outlets.capture(wire);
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

    fn refused(&mut self, explanation: fmt::Arguments<'_>) {
        self.tell(Event::Refused(explanation.to_string()));
    }
}
