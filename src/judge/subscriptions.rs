//! Who has attached to each Ethernet address, and who is promiscuous. An entry holds both kinds of
//! QP, so the table alone does not tell.

use std::collections::{BTreeMap, BTreeSet};

use mgm_hw_model::{FrameClass, Key, Qpn};

use crate::driver::Request;

static NOBODY: BTreeSet<Qpn> = BTreeSet::new();

#[derive(Clone, Debug, Default, Hash)]
pub struct Subscriptions {
    /// It holds no empty set.
    attached: BTreeMap<Key, BTreeSet<Qpn>>,
    promiscuous: [BTreeSet<Qpn>; FrameClass::ALL.len()],
}

impl Subscriptions {
    pub fn attached(&self, key: Key) -> &BTreeSet<Qpn> {
        self.attached.get(&key).unwrap_or(&NOBODY)
    }

    pub fn promiscuous(&self, class: FrameClass) -> &BTreeSet<Qpn> {
        &self.promiscuous[class.position()]
    }

    /// The QPs that get a group's frames without attaching.
    pub fn promiscuous_for(&self, key: Key) -> &BTreeSet<Qpn> {
        key.frame_class().map_or(&NOBODY, |class| self.promiscuous(class))
    }

    /// The QPs that a group's entry should hold, if it has one.
    pub fn receivers(&self, key: Key) -> impl Iterator<Item = Qpn> {
        self.attached(key).union(self.promiscuous_for(key)).copied()
    }

    pub fn groups_of(&self, class: FrameClass) -> impl Iterator<Item = Key> {
        self.attached.keys().copied().filter(move |key| key.frame_class() == Some(class))
    }

    pub fn set_attached(&mut self, key: Key, qpn: Qpn, is_attached: bool) {
        let qps = self.attached.entry(key).or_default();
        set(qps, qpn, is_attached);
        if qps.is_empty() {
            self.attached.remove(&key);
        }
    }

    /// Makes a request take effect.
    pub fn apply(&mut self, request: Request) {
        match request {
            Request::Attach { qpn, key, .. } => self.set_attached(key, qpn, true),
            Request::Detach { qpn, key, .. } => self.set_attached(key, qpn, false),
            Request::Promisc { qpn, class, on } => {
                set(&mut self.promiscuous[class.position()], qpn, on);
            }
        }
    }

    /// Whether an entry of `slots` slots has room for the group's receivers and this QP.
    pub fn has_room(&self, key: Key, qpn: Qpn, slots: usize) -> bool {
        self.receivers(key).filter(|&other| other != qpn).count() < slots
    }

    /// Whether a change of promiscuous mode has no excuse to fail, short of a fault.
    pub fn must_grant(&self, qpn: Qpn, class: FrameClass, on: bool, slots: usize) -> bool {
        let fits = || {
            self.promiscuous(class).len() < slots
                && self.groups_of(class).all(|key| self.has_room(key, qpn, slots))
        };
        self.promiscuous(class).contains(&qpn) || on && fits()
    }
}

fn set(qps: &mut BTreeSet<Qpn>, qpn: Qpn, is_in: bool) {
    if is_in {
        qps.insert(qpn);
    } else {
        qps.remove(&qpn);
    }
}
