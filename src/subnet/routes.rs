//! The routes that the SM chooses: one tree of shortest paths, rooted at its own switch.

use rustc_hash::FxHashMap;

use crate::fabric::{Fabric, Peer, SwitchId, SwitchPort, TrunkId};

/// A switch's first hop towards the root.
#[derive(Clone, Copy)]
struct Uplink {
    trunk: TrunkId,
    port: SwitchPort,
    parent: SwitchId,
    parents_port: SwitchPort,
}

pub struct Routes {
    /// The switches of the tree, each after its parent.
    tree: Vec<SwitchId>,
    uplinks: Vec<Option<Uplink>>,
    /// For each switch, whether its way to the root is whole now.
    is_connected: Vec<bool>,
}

impl Routes {
    /// Spans all that can be reached from `root` without crossing a cut.
    pub fn new(fabric: &Fabric, root: SwitchId) -> Self {
        let mut uplinks = vec![None; fabric.switch_count()];
        let mut is_connected = vec![false; fabric.switch_count()];
        is_connected[root] = true;
        let (mut tree, mut visited) = (vec![root], 0);
        while let Some(&parent) = tree.get(visited) {
            visited += 1;
            for (parents_port, peer) in fabric.ports(parent) {
                let Peer::Switch(trunk, next, port) = peer else { continue };
                if !fabric.is_cut(trunk) && !is_connected[next] {
                    is_connected[next] = true;
                    uplinks[next] = Some(Uplink { trunk, port, parent, parents_port });
                    tree.push(next);
                }
            }
        }
        Self { tree, uplinks, is_connected }
    }

    /// Whether these routes carry a request from a switch to the SM.
    pub fn is_connected(&self, switch: SwitchId) -> bool {
        self.is_connected[switch]
    }

    /// Takes note of the trunks that are cut now, without routing round them.
    pub fn follow_cuts(&mut self, fabric: &Fabric) {
        for &switch in &self.tree {
            if let Some(Uplink { trunk, parent, .. }) = self.uplinks[switch] {
                self.is_connected[switch] = !fabric.is_cut(trunk) && self.is_connected[parent];
            }
        }
    }

    /// Each switch's entry for one group: the part of the tree between its members and the root.
    /// A member is its switch and, if it receives, its port.
    pub fn entries(
        &self,
        members: impl Iterator<Item = (SwitchId, Option<SwitchPort>)>,
    ) -> FxHashMap<SwitchId, Vec<SwitchPort>> {
        let mut entries = FxHashMap::<_, Vec<_>>::default();
        for (mut switch, port) in members {
            let mut is_new = !entries.contains_key(&switch);
            entries.entry(switch).or_default().extend(port);
            while is_new && let Some(uplink) = self.uplinks[switch] {
                is_new = !entries.contains_key(&uplink.parent);
                entries.entry(switch).or_default().push(uplink.port);
                entries.entry(uplink.parent).or_default().push(uplink.parents_port);
                switch = uplink.parent;
            }
        }
        entries
    }
}
