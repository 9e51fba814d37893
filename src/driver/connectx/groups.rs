//! What the driver remembers of Ethernet groups. An entry does not tell who attached to it, since
//! it holds the promiscuous QPs too. InfiniBand groups need no record.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use mgm_hw_model::layout::EntryMut;
use mgm_hw_model::{FrameClass, Gid, Index, Key, Loopback, Protocol, Qpn};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug)]
struct Group {
    bucket: Index,
    attached: usize,
}

#[derive(Clone, Debug, Default)]
pub struct EthernetGroups {
    /// By the GID field of their keys.
    groups: FxHashMap<Gid, Group>,
    attached: FxHashSet<(Gid, Qpn)>,
    promiscuous: [Vec<Qpn>; FrameClass::ALL.len()],
}

/// `groups` follows from the rest.
impl Hash for EthernetGroups {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (BTreeSet::from_iter(&self.attached), &self.promiscuous).hash(hasher);
    }
}

impl EthernetGroups {
    pub fn clear(&mut self) {
        self.groups.clear();
        self.attached.clear();
        self.promiscuous.iter_mut().for_each(Vec::clear);
    }

    #[inline]
    pub fn set_attached(&mut self, key: Key, bucket: Index, qpn: Qpn, is_attached: bool) {
        if key.protocol() != Protocol::Ethernet {
            return;
        }
        let gid = key.gid();
        if is_attached && self.attached.insert((gid, qpn)) {
            self.groups.entry(gid).or_insert(Group { bucket, attached: 0 }).attached += 1;
        } else if !is_attached && self.attached.remove(&(gid, qpn)) {
            match self.groups.get_mut(&gid) {
                Some(group) if group.attached > 1 => group.attached -= 1,
                _ => drop(self.groups.remove(&gid)),
            }
        }
    }

    /// How many QPs are attached to a group, if this one is among them.
    #[inline]
    pub fn attached_with(&self, key: Key, qpn: Qpn) -> Option<usize> {
        let group = self.groups.get(&key.gid())?;
        self.attached.contains(&(key.gid(), qpn)).then_some(group.attached)
    }

    pub fn promiscuous(&self, class: FrameClass) -> &[Qpn] {
        &self.promiscuous[class.position()]
    }

    /// The QPs that get a group's frames without attaching.
    #[inline]
    pub fn promiscuous_for(&self, key: Key) -> &[Qpn] {
        key.frame_class().map_or(&[], |class| self.promiscuous(class))
    }

    pub fn set_promiscuous(&mut self, class: FrameClass, qpn: Qpn, on: bool) {
        let qps = &mut self.promiscuous[class.position()];
        match qps.iter().position(|&it| it == qpn) {
            None if on => qps.push(qpn),
            Some(position) if !on => drop(qps.remove(position)),
            _ => {}
        }
    }

    /// How many slots an Ethernet group needs once this QP has attached. For other groups, 0.
    #[inline]
    pub fn receivers_with(&self, key: Key, qpn: Qpn) -> usize {
        if key.protocol() != Protocol::Ethernet {
            return 0;
        }
        let is_in = self.promiscuous_for(key).contains(&qpn) || self.is_attached(key, qpn);
        self.receivers(key) + usize::from(!is_in)
    }

    /// How many slots the fullest entry of a class needs, its default entry included.
    pub fn most_receivers(&self, class: FrameClass) -> usize {
        let groups = self.groups_of(class).map(|(key, _)| self.receivers(key));
        groups.fold(self.promiscuous(class).len(), usize::max)
    }

    /// Replaces `buckets` with those that hold groups of a class, each once and in order.
    pub fn buckets_into(&self, class: FrameClass, buckets: &mut Vec<Index>) {
        buckets.clear();
        buckets.extend(self.groups_of(class).map(|(_, group)| group.bucket));
        buckets.sort_unstable();
        buckets.dedup();
    }

    /// Makes an entry's members the attached and the promiscuous QPs. Says whether it changed.
    pub fn fill(&self, entry: &mut EntryMut<'_>) -> bool {
        let key = entry.view().key();
        let promiscuous = self.promiscuous_for(key);
        let is_stale = |qpn| !promiscuous.contains(&qpn) && !self.is_attached(key, qpn);
        let mut has_changed = false;
        while let Some(slot) = { entry.view().members().position(is_stale) } {
            entry.swap_remove_member(slot);
            has_changed = true;
        }
        for &qpn in promiscuous {
            if !entry.view().has_member(qpn) {
                entry.push_member(qpn, Loopback::On);
                has_changed = true;
            }
        }
        has_changed
    }

    /// Replaces an entry with the default entry of a class.
    pub fn fill_default(&self, class: FrameClass, entry: &mut EntryMut<'_>) {
        entry.clear();
        entry.set_key(Key::new(Gid::ZERO, Protocol::Ethernet));
        self.promiscuous(class).iter().for_each(|&qpn| entry.push_member(qpn, Loopback::On));
    }

    fn is_attached(&self, key: Key, qpn: Qpn) -> bool {
        self.attached.contains(&(key.gid(), qpn))
    }

    fn receivers(&self, key: Key) -> usize {
        let listeners = self.promiscuous_for(key).iter().filter(|&&it| !self.is_attached(key, it));
        self.groups.get(&key.gid()).map_or(0, |group| group.attached) + listeners.count()
    }

    fn groups_of(&self, class: FrameClass) -> impl Iterator<Item = (Key, &Group)> {
        let groups = self.groups.iter().map(|(&gid, it)| (Key::new(gid, Protocol::Ethernet), it));
        groups.filter(move |(key, _)| key.frame_class() == Some(class))
    }
}
