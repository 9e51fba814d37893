//! A traced table as the log leaves it.

use mgm_hw_model::{Gid, Index, Loopback, Qpn, Table};

/// Stands in a valid slot whose QP the log has not shown. No QP has this number.
pub const UNSEEN_QP: Qpn = Qpn::MULTICAST;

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

/// Who of an entry's members is known to get a packet, in order.
pub fn receivers(members: impl Iterator<Item = Qpn>) -> Vec<Qpn> {
    let mut receivers: Vec<_> = members.filter(|&qpn| qpn != UNSEEN_QP).collect();
    receivers.sort_unstable();
    receivers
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
        entry.push_member(UNSEEN_QP, Loopback::On);
    }
}
