//! A guest's joins and leaves, read from the packets that pass between it and the SA.

use mgm_hw_model::layout::Packet;
use mgm_hw_model::unstable::management::{Header, MemberMad, QP1};
use mgm_hw_model::{Gid, Lid};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::subnet::JoinState;

/// The most requests, and the most groups, that are remembered of one guest.
const LIMIT: usize = 1 << 16;

/// A request that the SA has answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exchange {
    pub is_leave: bool,
    pub group: Gid,
    /// The join states that the request named.
    pub state: JoinState,
    /// The answer's MLID, or its status if that is not 0.
    pub answer: Result<Lid, u16>,
}

#[derive(Default)]
pub struct Joins {
    /// The requests that wait for an answer, by transaction.
    pending: FxHashMap<u64, (bool, Gid, JoinState)>,
    receiving: FxHashSet<Gid>,
}

impl Joins {
    /// Whether the SA's last word was that the port receives the group.
    pub fn receives(&self, group: Gid) -> bool {
        self.receiving.contains(&group)
    }

    pub fn note_sent(&mut self, packet: &Packet<'_>) {
        let Some(MemberMad { header, record, .. }) = member_mad(packet) else { return };
        if !matches!(header.method, Header::SET | Header::DELETE) {
            return;
        }
        let (group, is_leave) = (Gid::from_bytes(record.mgid), header.method == Header::DELETE);
        let state = JoinState::from_bits(record.scope_and_state);
        if is_leave && state.receives() {
            self.receiving.remove(&group);
        }
        if self.pending.len() >= LIMIT {
            self.pending.clear();
        }
        self.pending.insert(header.transaction.get(), (is_leave, group, state));
    }

    /// Gives the exchange that a packet for the guest ends, if it ends one.
    pub fn note_received(&mut self, packet: &Packet<'_>) -> Option<Exchange> {
        let mad = member_mad(packet).filter(|mad| mad.header.method & Header::RESPONSE != 0)?;
        let (is_leave, group, state) = self.pending.remove(&mad.header.transaction.get())?;
        let answer = match mad.header.status.get() {
            0 => Ok(Lid::new(mad.record.mlid.get())),
            status => Err(status),
        };
        if answer.is_ok() && !is_leave && state.receives() && self.receiving.len() < LIMIT {
            self.receiving.insert(group);
        }
        Some(Exchange { is_leave, group, state, answer })
    }
}

fn member_mad<'a>(packet: &Packet<'a>) -> Option<&'a MemberMad> {
    MemberMad::parse(packet.payload()).filter(|_| packet.addressing().destination_qp == QP1)
}
