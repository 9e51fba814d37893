//! The subnet administrator (SA): groups, their MLIDs and their member records, by OpenSM's rules.

use std::collections::{BTreeMap, BTreeSet};

use bitvec::vec::BitVec;
use mgm_hw_model::{Gid, Lid, PKey, QKey};
use rustc_hash::FxHashMap;

use super::mgid;
use super::record::{JoinState, Method, Mtu, Record, Refusal, Request, Terms};
use crate::fabric::HostId;

/// The signature of the MGIDs that an SA makes up itself.
const SA_SIGNATURE: u16 = 0xa01b;
const LINK_LOCAL_SCOPE: u8 = 2;

struct Group {
    parameters: Record,
    /// One record for each port. There is no count, so one leave undoes any number of joins.
    members: BTreeMap<HostId, JoinState>,
    /// How many of them keep the group alive.
    sustainers: usize,
    is_well_known: bool,
}

/// Something that a request or a sweep did besides changing the port's own record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Created(Gid, Lid),
    Deleted(Gid, Lid),
    /// The port's record went, and its host was not told.
    Evicted(HostId, Gid),
}

/// An SA with one partition, the default, and that partition's broadcast group.
pub struct Administrator {
    groups: FxHashMap<Gid, Group>,
    by_mlid: FxHashMap<Lid, Gid>,
    by_port: FxHashMap<HostId, BTreeSet<Gid>>,
    /// One bit for each multicast LID.
    taken: BitVec,
    mlid_limit: usize,
    changes: Vec<Change>,
}

impl Default for Administrator {
    fn default() -> Self {
        let mut sa = Self {
            groups: FxHashMap::default(),
            by_mlid: FxHashMap::default(),
            by_port: FxHashMap::default(),
            taken: BitVec::repeat(false, Self::MAX_MLIDS.into()),
            mlid_limit: Self::MAX_MLIDS.into(),
            changes: Vec::new(),
        };
        let broadcast = Record {
            mlid: Lid::FIRST_MULTICAST,
            qkey: QKey::DEFAULT,
            pkey: PKey::DEFAULT,
            mtu: Mtu::OF_PORTS,
            state: JoinState::NONE,
        };
        sa.insert(mgid::broadcast(PKey::DEFAULT), broadcast, true);
        sa
    }
}

impl Administrator {
    /// 0xc000 to 0xfffe.
    pub const MAX_MLIDS: u16 = 0x3fff;

    /// Gives new groups only the lowest `count` MLIDs, as small switch tables would.
    pub fn limit_mlids(&mut self, count: u16) {
        self.mlid_limit = count.min(Self::MAX_MLIDS).into();
    }

    /// Forgets every group and record. Only its settings outlast a restart.
    pub fn restart(&mut self) {
        *self = Self { mlid_limit: self.mlid_limit, ..Self::default() };
    }

    /// Answers a port's request with its record as it now is.
    pub fn handle(&mut self, port: HostId, request: Request) -> Result<Record, Refusal> {
        match request.method {
            Method::Join(terms) => self.join(port, request.group, request.state, terms),
            Method::Leave => self.leave(port, request.group, request.state),
        }
    }

    /// Takes a port out of every group, and says how many that were.
    pub fn drop_port(&mut self, port: HostId) -> usize {
        let groups = self.by_port.remove(&port).unwrap_or_default();
        for &group in &groups {
            self.changes.push(Change::Evicted(port, group));
            self.set_state(port, group, JoinState::NONE);
        }
        groups.len()
    }

    /// A group's parameters with a port's join state, which may be empty.
    pub fn record(&self, port: HostId, group: Gid) -> Option<Record> {
        let group = self.groups.get(&group)?;
        let state = group.members.get(&port).copied().unwrap_or_default();
        Some(Record { state, ..group.parameters })
    }

    /// The ports of whichever group has this MLID. Switches know groups by nothing else.
    pub(super) fn members(&self, mlid: Lid) -> impl Iterator<Item = (HostId, JoinState)> + Clone {
        let members = self.by_mlid.get(&mlid).map(|group| &self.groups[group].members);
        members.into_iter().flatten().map(|(&port, &state)| (port, state))
    }

    pub(super) fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    fn join(
        &mut self,
        port: HostId,
        group: Gid,
        state: JoinState,
        terms: Terms,
    ) -> Result<Record, Refusal> {
        if terms.pkey.get() & 0x7fff == 0 {
            return Err(Refusal::NoPartition);
        }
        let existing = self.record(port, group);
        let record = existing.map_or_else(|| self.plan(group, state, terms), Ok)?;
        let has_mtu = terms.mtu.is_none_or(|mtu| mtu == record.mtu);
        if existing.is_some() && !(has_mtu && has_keys(record, terms)) {
            return Err(Refusal::UnlikeGroup);
        }
        if record.mtu > Mtu::OF_PORTS || !PKey::DEFAULT.admits(record.pkey) {
            return Err(Refusal::PortUnfit);
        }
        if state.is_empty() {
            return Err(Refusal::NoState);
        }
        if existing.is_none() {
            self.insert(group, record, false);
            self.changes.push(Change::Created(group, record.mlid));
        }
        let state = record.state | state;
        self.set_state(port, group, state);
        Ok(Record { state, ..record })
    }

    /// The parameters that a join would give a new group.
    fn plan(&self, group: Gid, state: JoinState, terms: Terms) -> Result<Record, Refusal> {
        if !state.sustains() {
            return Err(Refusal::CannotCreate);
        }
        let qkey = terms.qkey.filter(|_| terms.has_path).ok_or(Refusal::TooFewFields)?;
        self.check_mgid(group, terms)?;
        let mtu = terms.mtu.unwrap_or(Mtu::OF_PORTS);
        let mlid = self.free_mlid(terms.mlid).ok_or(Refusal::NoMlid)?;
        Ok(Record { mlid, qkey, pkey: terms.pkey, mtu, state: JoinState::NONE })
    }

    fn check_mgid(&self, group: Gid, terms: Terms) -> Result<(), Refusal> {
        let [first, flags_and_scope, ..] = group.to_bytes();
        if first != 0xff {
            return Err(Refusal::BadMgid);
        }
        let is_link_local = flags_and_scope & 0xf == LINK_LOCAL_SCOPE;
        if let Some(partition) = mgid::ipoib_partition(group) {
            // It needs a broadcast group whose MGID has the same scope and all 16 bits of P_Key.
            let broadcast = self.groups.get(&mgid::broadcast(PKey::DEFAULT));
            let broadcast = broadcast.filter(|_| is_link_local && partition == PKey::DEFAULT);
            let is_alike = broadcast.is_some_and(|it| has_keys(it.parameters, terms));
            return is_alike.then_some(()).ok_or(Refusal::UnlikeBroadcast);
        }
        let has_known_flags = flags_and_scope >> 4 <= 1;
        let is_reserved = mgid::signature(group) == SA_SIGNATURE && is_link_local;
        (has_known_flags && !is_reserved).then_some(()).ok_or(Refusal::BadMgid)
    }

    /// The one that was asked for if it is free, or else the lowest.
    fn free_mlid(&self, wanted: Option<Lid>) -> Option<Lid> {
        let usable = &self.taken[..self.mlid_limit];
        let is_free = |mlid: &Lid| usable.get(position(*mlid)).is_some_and(|taken| !taken);
        let lowest = || Some(Lid::new(Lid::FIRST_MULTICAST.get() + usable.first_zero()? as u16));
        wanted.filter(is_free).or_else(lowest)
    }

    fn leave(&mut self, port: HostId, group: Gid, state: JoinState) -> Result<Record, Refusal> {
        let record = self.record(port, group);
        let record = record.filter(|record| !state.is_empty() && record.state.contains(state));
        let record = record.ok_or(Refusal::NotJoined)?;
        let mut rest = record.state - state;
        // Seen in OpenSM 3.3.23: a leave that no full member outlasts takes the whole record.
        // If that had send-only full too, it stays counted, and the group never ends.
        let departing = usize::from(state.contains(JoinState::FULL));
        if let Some(group) = self.groups.get_mut(&group).filter(|it| it.sustainers <= departing) {
            group.sustainers += usize::from(rest.sustains());
            rest = JoinState::NONE;
        }
        self.set_state(port, group, rest);
        Ok(Record { state: rest, ..record })
    }

    fn insert(&mut self, group: Gid, parameters: Record, is_well_known: bool) {
        self.taken.set(position(parameters.mlid), true);
        self.by_mlid.insert(parameters.mlid, group);
        let members = BTreeMap::new();
        self.groups.insert(group, Group { parameters, members, sustainers: 0, is_well_known });
    }

    fn set_state(&mut self, port: HostId, mgid: Gid, state: JoinState) {
        let Some(group) = self.groups.get_mut(&mgid) else { return };
        let groups_of_port = self.by_port.entry(port).or_default();
        let earlier = if state.is_empty() {
            groups_of_port.remove(&mgid);
            group.members.remove(&port)
        } else {
            groups_of_port.insert(mgid);
            group.members.insert(port, state)
        };
        let did_sustain = earlier.is_some_and(JoinState::sustains);
        group.sustainers += usize::from(state.sustains());
        group.sustainers -= usize::from(did_sustain);
        if did_sustain && group.sustainers == 0 {
            self.disband(mgid);
        }
    }

    /// Removes the records that are left, and the group too unless it is well known.
    fn disband(&mut self, mgid: Gid) {
        let Some(group) = self.groups.get_mut(&mgid) else { return };
        for port in std::mem::take(&mut group.members).into_keys() {
            self.by_port.entry(port).or_default().remove(&mgid);
            self.changes.push(Change::Evicted(port, mgid));
        }
        let Group { parameters, is_well_known: false, .. } = *group else { return };
        self.groups.remove(&mgid);
        self.taken.set(position(parameters.mlid), false);
        self.by_mlid.remove(&parameters.mlid);
        self.changes.push(Change::Deleted(mgid, parameters.mlid));
    }
}

fn has_keys(group: Record, terms: Terms) -> bool {
    terms.pkey.admits(group.pkey) && terms.qkey.is_none_or(|qkey| qkey == group.qkey)
}

/// A LID's place among the multicast LIDs. That of a unicast LID is past them all.
fn position(mlid: Lid) -> usize {
    mlid.get().wrapping_sub(Lid::FIRST_MULTICAST.get()).into()
}
