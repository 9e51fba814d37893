//! A replayed table, put on a card so that packets can be sent at it.

use mgm_hw_model::layout::{Entry, Slot};
use mgm_hw_model::{BucketHash, Card, Entries, Geometry, Gid, Index, Lid, Qpn, Table};
use rustc_hash::FxHashSet;

use crate::driver::{Bus, Driver};
use crate::host::Host;
use crate::text::Errno;

/// Stands in a valid slot whose QP the log has not shown. No QP has this number.
const UNSEEN_QP: Qpn = Qpn::MULTICAST;

/// A group as the replay leaves it.
#[derive(Clone, Debug)]
pub struct TableGroup {
    pub group: Gid,
    /// Unknown if the log has not shown it.
    pub index: Option<Index>,
    /// Who gets a packet that is sent to it.
    pub received: Vec<Qpn>,
    /// QPs that a call of unknown outcome may have added or removed.
    pub doubtful: Vec<Qpn>,
    /// Whether the log has shown all of its members.
    pub is_exact: bool,
}

#[derive(Debug)]
pub struct Snapshot {
    pub table: Table,
    pub groups: Vec<TableGroup>,
    /// Whether every entry that the log touches is known in full.
    pub is_complete: bool,
}

/// What is known of one entry.
pub struct Sketch {
    pub group: Gid,
    pub index: Option<Index>,
    pub slots: Vec<Option<Qpn>>,
    pub is_exact: bool,
    pub doubtful: Vec<Qpn>,
}

/// A snapshot in the making.
pub struct Draft {
    pub table: Table,
    pub hash: BucketHash,
    pub groups: Vec<TableGroup>,
    pub is_complete: bool,
    reserved: FxHashSet<Index>,
    next_spare: u32,
}

/// The GID that stands in an entry whose group the log has not shown.
pub fn unseen_group(index: Index) -> Gid {
    Gid::from_bits(u128::MAX << 32 | u128::from(index.get()))
}

pub fn is_unseen(group: Gid) -> bool {
    group.to_bits() >> 32 == u128::MAX >> 32
}

/// Fills an entry that is known to be in a chain, and of which nothing else is.
pub fn fill_unseen(table: &mut Table, index: Index) {
    if let Some(mut entry) = table.entry_mut(index) {
        entry.clear();
        entry.set_gid(unseen_group(index));
        entry.set_slot(0, Slot::holding(UNSEEN_QP));
    }
}

impl Draft {
    pub fn new(geometry: Geometry) -> Self {
        Self {
            table: Table::new(geometry),
            hash: BucketHash::default(),
            groups: Vec::new(),
            is_complete: true,
            reserved: FxHashSet::default(),
            next_spare: geometry.heads(),
        }
    }

    /// Keeps these indices from being lent to entries whose own are unknown.
    pub fn reserve(&mut self, indices: impl Iterator<Item = Index>) {
        self.reserved.extend(indices);
    }

    pub fn add_chain(&mut self, bucket: Index, entries: impl Iterator<Item = Sketch>) {
        let mut previous = None;
        for Sketch { group, index, slots, is_exact, doubtful } in entries {
            let place = index.unwrap_or_else(|| self.spare_index());
            if previous.is_none() && place != bucket {
                fill_unseen(&mut self.table, bucket);
                previous = Some(bucket);
            }
            if let Some(mut before) =
                previous.replace(place).and_then(|at| self.table.entry_mut(at))
            {
                before.set_next(Some(place));
            }
            let capacity = self.table.geometry().slots();
            if let Some(mut entry) = self.table.entry_mut(place) {
                entry.set_gid(group);
                for (position, qpn) in slots.iter().take(capacity).enumerate() {
                    entry.set_slot(position, Slot::holding(qpn.unwrap_or(UNSEEN_QP)));
                }
            }
            self.hash.pin(group, bucket);
            self.is_complete &= is_exact && index.is_some();
            // With no member to show for it, the group itself is only a guess.
            if is_exact || !slots.is_empty() || !doubtful.is_empty() {
                self.groups.push(TableGroup {
                    group,
                    index,
                    received: Vec::new(),
                    doubtful,
                    is_exact,
                });
            }
        }
    }

    fn spare_index(&mut self) -> Index {
        while !self.reserved.insert(Index::new(self.next_spare)) {
            self.next_spare += 1;
        }
        Index::new(self.next_spare)
    }

    /// Sends a packet to each group.
    pub fn finish(self) -> Snapshot {
        let Self { table, hash, mut groups, is_complete, .. } = self;
        let mut card = Card::default();
        *card.hash_mut() = hash;
        let mut host = Host::with_card(card, Loader(&table), table.geometry());
        let entries = table.written().iter().filter_map(|&index| table.entry(index));
        for qpn in entries.flat_map(Entry::members).filter(|&qpn| qpn != UNSEEN_QP) {
            host.qp(qpn);
        }
        for group in &mut groups {
            group.received = host.send(group.group).received();
        }
        Snapshot { table, groups, is_complete }
    }
}

/// A driver that starts by writing a given table, and does nothing else.
struct Loader<'a>(&'a Table);

/// Writes one entry through the command register.
pub fn write_entry(bus: &mut Bus, index: Index, bytes: &[u8]) -> Result<(), Errno> {
    let mailbox = bus.alloc_mailbox()?;
    bus.mailbox_mut(&mailbox).copy_from_slice(bytes);
    let written = bus.write_mgm(index, &mailbox);
    bus.free_mailbox(mailbox);
    Ok(written?)
}

impl Driver for Loader<'_> {
    fn init(&mut self, bus: &mut Bus) -> Result<(), Errno> {
        let mut entries = self.0.written().iter().filter_map(|&at| Some((at, self.0.entry(at)?)));
        entries.try_for_each(|(index, entry)| write_entry(bus, index, entry.bytes()))
    }

    fn attach(&mut self, _: &mut Bus, _: Qpn, _: Gid, _: Lid) -> Result<(), Errno> {
        Err(Errno::EOPNOTSUPP)
    }

    fn detach(&mut self, _: &mut Bus, _: Qpn, _: Gid, _: Lid) -> Result<(), Errno> {
        Err(Errno::EOPNOTSUPP)
    }
}
