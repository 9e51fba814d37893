//! The switches: the tree that the SM last routed, and how a multicast spreads over it.

use rustc_hash::FxHashMap;

use super::{SwitchId, Topology, TrunkId};

/// A switch's port: the link, and the switch at its other end.
type Exit = (TrunkId, SwitchId);

pub struct Fabric {
    root: SwitchId,
    exits: Vec<Vec<Exit>>,
    is_cut: Vec<bool>,
    /// The switches of the tree, each after its parent.
    tree: Vec<SwitchId>,
    /// For each switch of the tree but the root, its way to the SM.
    uplinks: Vec<Option<Exit>>,
    /// For each switch, whether that way is whole now.
    is_connected: Vec<bool>,
}

impl Fabric {
    pub fn new(topology: &Topology) -> Self {
        let switches = topology.switches.len();
        let mut exits = vec![Vec::new(); switches];
        for (trunk, &[near, far]) in (0..).map(TrunkId).zip(&topology.trunks) {
            exits[near].push((trunk, far));
            exits[far].push((trunk, near));
        }
        let mut fabric = Self {
            root: topology.manager,
            exits,
            is_cut: vec![false; topology.trunks.len()],
            tree: Vec::new(),
            uplinks: vec![None; switches],
            is_connected: vec![false; switches],
        };
        fabric.reroute();
        fabric
    }

    /// Whether the present routes carry a request from this switch to the SM.
    pub fn is_connected(&self, switch: SwitchId) -> bool {
        self.is_connected[switch]
    }

    /// Cuts or restores a link. The routes stay as they are until [`Fabric::reroute`].
    pub fn set_cut(&mut self, trunk: TrunkId, is_cut: bool) {
        self.is_cut[trunk] = is_cut;
        for &switch in &self.tree {
            if let Some((uplink, parent)) = self.uplinks[switch] {
                self.is_connected[switch] = !self.is_cut[uplink] && self.is_connected[parent];
            }
        }
    }

    /// Spans what the SM can reach with a tree of shortest paths.
    pub fn reroute(&mut self) {
        self.uplinks.fill(None);
        self.is_connected.fill(false);
        self.is_connected[self.root] = true;
        self.tree = vec![self.root];
        let mut visited = 0;
        while let Some(&switch) = self.tree.get(visited) {
            visited += 1;
            for &(trunk, next) in &self.exits[switch] {
                if !self.is_cut[trunk] && !self.is_connected[next] {
                    self.is_connected[next] = true;
                    self.uplinks[next] = Some((trunk, switch));
                    self.tree.push(next);
                }
            }
        }
    }

    /// Spreads a packet from `ingress` for a group with members on these switches. Gives each
    /// switch that it was meant to reach, with the cut link that stopped it on the way, if any.
    /// That is none at all if `ingress` has no entry for the group.
    pub fn spread(
        &self,
        ingress: SwitchId,
        members: impl Iterator<Item = SwitchId>,
    ) -> FxHashMap<SwitchId, Result<(), TrunkId>> {
        let entries = self.forwarding_entries(members);
        let mut reached = FxHashMap::default();
        let mut copies = vec![(ingress, None, Ok(()))];
        while let Some((switch, came_by, fate)) = copies.pop() {
            let Some(exits) = entries.get(&switch) else { continue };
            let earlier = reached.insert(switch, fate);
            assert!(earlier.is_none(), "the routes are a tree, so no switch gets two copies");
            for &(trunk, next) in exits.iter().filter(|(trunk, _)| Some(*trunk) != came_by) {
                let crossing = if self.is_cut[trunk] { Err(trunk) } else { Ok(()) };
                copies.push((next, Some(trunk), fate.and(crossing)));
            }
        }
        reached
    }

    /// A group's entry in each switch: the part of the tree between its members and the root.
    fn forwarding_entries(
        &self,
        members: impl Iterator<Item = SwitchId>,
    ) -> FxHashMap<SwitchId, Vec<Exit>> {
        let mut entries = FxHashMap::<_, Vec<_>>::default();
        for mut switch in members {
            let mut is_new = !entries.contains_key(&switch);
            entries.entry(switch).or_default();
            while is_new && let Some((trunk, parent)) = self.uplinks[switch] {
                is_new = !entries.contains_key(&parent);
                entries.entry(switch).or_default().push((trunk, parent));
                entries.entry(parent).or_default().push((trunk, switch));
                switch = parent;
            }
        }
        entries
    }
}
