//! What a printk trace has shown of the whole table.

use std::collections::BTreeMap;

use mgm_hw_model::layout::Slot;
use mgm_hw_model::{Geometry, Index, Table};
use rustc_hash::FxHashSet;

use super::call::{CallEffect, OpenCall};
use super::chain::{KnownChain, KnownEntry, Overflow, WalkEnd};
use super::members::Members;
use crate::driver::Verb;
use crate::log::parse::Line;
use crate::log::replay::evidence::Known;
use crate::log::replay::snapshot::{Snapshot, TableGroup, UNSEEN_QP, fill_unseen, receivers};

#[derive(Debug, Default)]
pub struct KnownTable {
    pub chains: BTreeMap<Index, KnownChain>,
    pub overflow: Overflow,
    /// The line since which every change to the table has been seen.
    pub reset: Option<Line>,
    /// Whether a failed command may have left an entry with no members.
    pub may_have_empty_entries: bool,
    /// Whether an entry may be both linked and free, after which no chain can be predicted.
    pub may_be_damaged: bool,
}

impl KnownTable {
    pub fn node(&self, open: &OpenCall) -> Option<&KnownEntry> {
        let (bucket, WalkEnd::At(at)) = open.found? else { return None };
        self.chains.get(&bucket)?.nodes.get(at)
    }

    /// Runs `work` on the members of the call's entry, which are none if the group is new.
    pub fn with_members<T>(&self, open: &OpenCall, work: impl FnOnce(&Members) -> T) -> T {
        match self.node(open) {
            Some(node) => work(&node.members),
            None => {
                let since = open.found.and_then(|(bucket, _)| self.chains.get(&bucket)?.complete);
                work(&Members::none(since.unwrap_or(open.compared.lines[1])))
            }
        }
    }

    pub fn apply(&mut self, open: &OpenCall, effect: CallEffect, geometry: Geometry) {
        let call = open.compared.call;
        self.may_have_empty_entries |= effect != CallEffect::None && effect != CallEffect::Whole;
        self.may_be_damaged |= effect == CallEffect::UnsureOfTable;
        if self.may_be_damaged {
            (self.reset, self.overflow) = Default::default();
            return self.chains.clear();
        }
        let Some((bucket, place)) = open.found else { return };
        let Some(chain) = self.chains.get_mut(&bucket) else { return };
        let at = match place {
            WalkEnd::At(at) => at,
            _ if effect == CallEffect::None || call.verb == Verb::Detach => return,
            _ => chain.append(open.known(call.group), &mut self.overflow, geometry),
        };

        let is_alone = chain.nodes.len() == 1;
        let members = &mut chain.nodes[at].members;
        match (effect, open.write) {
            (CallEffect::Whole, Some((slot, word))) if open.diverges => {
                members.overwrite(slot, word)
            }
            (CallEffect::Whole, Some((slot, word))) if call.verb == Verb::Attach => {
                members.add(Known { value: call.qpn, since: word.since }, slot);
                // A first member in a head: nothing can be behind what was unused.
                if slot == 0 && is_alone && !self.may_have_empty_entries {
                    chain.complete = Some(word.since);
                }
            }
            (CallEffect::Whole | CallEffect::LeftEmpty, Some((slot, word))) => {
                members.remove(call.qpn, slot, word);
                if effect == CallEffect::Whole && open.empties_entry() {
                    chain.remove(at, &mut self.overflow, word.since);
                }
            }
            (CallEffect::UnsureOfSlot, _) => members.doubt(call.qpn),
            (CallEffect::UnsureOfChain, _) => {
                members.doubt(call.qpn);
                chain.forget_order(&mut self.overflow);
            }
            // A walk that ends at a head does not tell whether the head is the group's or unused.
            _ if at == 0
                && members.at_least() == 0
                && members.complete.is_none()
                && chain.complete.is_none() =>
            {
                chain.forget_order(&mut self.overflow);
            }
            _ => {}
        }
    }

    /// The table as far as it is known. An entry whose index is unknown borrows an unused one.
    pub fn snapshot(&self, geometry: Geometry) -> Snapshot {
        let nodes = self.chains.values().flat_map(|chain| &chain.nodes);
        let used: FxHashSet<_> = nodes.filter_map(|node| Some(node.index?.value)).collect();
        let mut unused = (geometry.heads()..).map(Index::new).filter(|index| !used.contains(index));
        let (mut table, mut groups, mut is_complete) = (Table::sparse(geometry), Vec::new(), true);
        for (&bucket, chain) in &self.chains {
            is_complete &= chain.complete.is_some();
            let mut previous = None;
            for (position, KnownEntry { index, group, members }) in chain.nodes.iter().enumerate() {
                let index = index.map(|it| it.value).or((position == 0).then_some(bucket));
                let is_exact =
                    members.complete.is_some() && members.slots.iter().all(Option::is_some);
                is_complete &= group.is_some() && index.is_some() && is_exact;
                let Some(Known { value: group, .. }) = *group else { continue };

                let place = index.or_else(|| unused.next()).expect("the indices do not run out");
                if previous.is_none() && place != bucket {
                    fill_unseen(&mut table, bucket);
                    previous = Some(bucket);
                }
                if let Some(mut before) = previous.replace(place).and_then(|at| table.entry_mut(at))
                {
                    before.set_next(Some(place));
                }
                let mut unplaced = members.unplaced.iter().copied();
                let mut slots: Vec<_> =
                    members.slots.iter().map(|it| it.or_else(|| unplaced.next())).collect();
                slots.extend(unplaced.map(Some));
                let qpns = slots
                    .iter()
                    .take(geometry.slots())
                    .map(|it| it.map_or(UNSEEN_QP, |it| it.value));
                if let Some(mut entry) = table.entry_mut(place) {
                    entry.set_gid(group);
                    qpns.clone()
                        .enumerate()
                        .for_each(|(at, it)| entry.set_slot(at, Slot::holding(it)));
                }
                // With no member to show for it, the group itself is only a guess.
                if is_exact || !slots.is_empty() || !members.doubtful.is_empty() {
                    let (received, doubtful) = (receivers(qpns), members.doubtful.clone());
                    groups.push(TableGroup { group, index, received, doubtful, is_exact });
                }
            }
        }
        Snapshot { table, groups, is_complete }
    }
}
