//! Checking where a printk says that a walk ended, and learning the chain from it.

use mgm_hw_model::{Geometry, Gid, Index};

use super::chains::Chains;
use super::check::{Checked, LineCheck};
use crate::log::diagnosis::Known;
use crate::log::replay::output::TraceField::{self, Index as AtIndex, Prev};
use crate::log::replay::output::TraceValue;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WalkEnd {
    UnusedHead,
    At(Index),
    /// At this last entry of a chain of other groups.
    After(Index),
}

/// A `found mgm` line, the group of its call, and what it is checked against.
pub struct Walk<'a> {
    pub group: Known<Gid>,
    pub head: Index,
    pub prev: Option<Index>,
    pub index: Option<Index>,
    pub geometry: Geometry,
    pub chains: &'a mut Chains,
    pub check: &'a mut LineCheck,
}

impl Walk<'_> {
    pub fn locate(mut self) -> Checked<WalkEnd> {
        let Self { group, head, prev, index, .. } = self;
        let line = self.check.line;
        self.chains.open(head, line);
        let own = self.chains.of(head).find(|&at| self.chains.holds(at, group.value));
        if own == Some(head) || self.chains.holds(head, Gid::ZERO) {
            self.expect(Prev, None, head)?;
            self.expect(AtIndex, Some(head), head)?;
            return Ok(own.map_or(WalkEnd::UnusedHead, WalkEnd::At));
        }
        let is_linked = |at| self.chains.before(head, Some(at)).is_some();
        if let Some(at) = own.filter(|&at| !self.chains.is_displaced(at) || is_linked(at)) {
            self.check_prev(Some(at))?;
            return self.identify(at, AtIndex).map(WalkEnd::At);
        }
        // What is left of the group's entry, if anything, is only its members.
        let members = own.map(|at| self.chains.table.members(at));
        let at_head = prev.is_none() || index == Some(head);
        if self.chains.is_all_known(head) || index.is_none() && !at_head {
            if let Some(members) = members.filter(|it| it.at_least() > 0) {
                let refused = self.check.expect(AtIndex, index, "the group's");
                return refused.since(members.since, format_args!("{} has members", group.value));
            }
            own.into_iter().for_each(|at| self.chains.relocate(head, at, None));
            let last = self.check_prev(None)?;
            match self.chains.is_all_known(head) {
                true => self.expect(AtIndex, None, last)?,
                false => self.check.take(AtIndex, index),
            }
            return Ok(WalkEnd::After(last));
        }
        let at = if at_head { head } else { self.claim(AtIndex)? };
        if self.chains.table.group(at).is_some() {
            self.expect(if prev.is_none() { Prev } else { AtIndex }, "another", at)?;
        }
        if !at_head {
            self.check_prev(Some(at))?;
            self.check.take(AtIndex, index);
        } else if prev.is_some() {
            return self.check.expect(Prev, prev, None).since(line, "nothing comes before a head");
        } else {
            self.check.take(Prev, prev);
            let fact = format_args!("with no entry before it, the walk is still at head {head}");
            self.check.expect(AtIndex, index, Some(head)).because(line, fact)?;
        }
        own.into_iter().for_each(|old| self.chains.relocate(head, old, None));
        self.chains.table.set_group(at, group);
        members.into_iter().for_each(|members| self.chains.table.set_members(at, members));
        Ok(WalkEnd::At(at))
    }

    fn logged(&self, field: TraceField) -> Option<Index> {
        if field == Prev { self.prev } else { self.index }
    }

    /// Compares a logged index with the model's, which rests on what the entry `basis` holds.
    fn expect(&mut self, field: TraceField, model: impl Into<TraceValue>, basis: Index) -> Checked {
        let (logged, since, entry) =
            (self.logged(field), self.chains.since(basis), self.chains.named(basis));
        let fact = format_args!("the call is for {}, and {entry}", self.group.value);
        self.check.expect(field, logged, model).because(since, fact)
    }

    /// Checks that `prev` is the entry that links to `to`, and gives it.
    fn check_prev(&mut self, to: Option<Index>) -> Checked<Index> {
        let (head, prev, line) = (self.head, self.prev, self.check.line);
        if let Some(before) = self.chains.before(head, to) {
            return self.identify(before, Prev);
        }
        if prev == self.index {
            return self
                .check
                .expect(Prev, prev, "another")
                .since(line, "an entry cannot come before itself");
        }
        let before = self.claim(Prev)?;
        // If the head is the last entry, the chain has no other.
        let other = self.chains.of(head).find(|&at| at != head && !self.chains.is_displaced(at));
        if let Some(other) = other.filter(|_| (before, to) == (head, None)) {
            self.expect(Prev, "an AMGM index", other)?;
        }
        if let Some(link) = self.chains.table.link(before) {
            let fact = format_args!("entry {before} has another link");
            return self.check.expect(Prev, prev, "another").since(link.since, fact);
        }
        self.check.take(Prev, prev);
        self.chains.table.set_link(before, Some(self.check.known(to)));
        Ok(before)
    }

    /// Compares a logged index with an entry's, or learns the entry's from it. Gives that index.
    fn identify(&mut self, at: Index, field: TraceField) -> Checked<Index> {
        if !self.chains.is_displaced(at) {
            return self.expect(field, Some(at), at).map(|()| at);
        }
        let real = self.unclaimed(field)?;
        self.check.take(field, Some(real));
        if let Some(before) = self.chains.before(self.head, Some(at)) {
            self.chains.table.set_link(before, Some(self.check.known(Some(real))));
        }
        self.chains.relocate(self.head, at, Some((real, false)));
        Ok(real)
    }

    /// The entry at a logged index, which is in this chain from now on.
    fn claim(&mut self, field: TraceField) -> Checked<Index> {
        let is_it = |&at: &Index| Some(at) == self.logged(field) && !self.chains.is_displaced(at);
        if let Some(at) = self.chains.of(self.head).find(is_it) {
            return Ok(at);
        }
        self.unclaimed(field).inspect(|&at| self.chains.add_unknown(self.head, at, self.check.line))
    }

    fn unclaimed(&mut self, field: TraceField) -> Checked<Index> {
        let (logged, allowed) = (self.logged(field), "an AMGM index of its own");
        let Some(at) =
            logged.filter(|&at| self.geometry.contains(at) && !self.geometry.is_head(at))
        else {
            let fact = format_args!("this entry comes after head {}", self.head);
            return self.check.expect(field, logged, allowed).since(None, fact);
        };
        if self.chains.table.shown.contains_key(&at) {
            self.expect(field, allowed, at)?;
        }
        Ok(at)
    }
}
