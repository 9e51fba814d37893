//! What a printk's slot and word say of an entry's members, and what a call does to them.

use mgm_hw_model::Qpn;
use mgm_hw_model::layout::Slot;

use super::check::{Checked, LineCheck};
use crate::log::diagnosis::{Known, Line};
use crate::log::replay::output::TraceField::{Slot as AtSlot, Word as AtWord};
use crate::log::replay::output::TraceValue::{Count, Word};
use crate::log::replay::trace::table::Members;
use crate::text::Counted;

/// The largest entry has no more, so a log cannot make the lists longer.
const MAX_SLOTS: usize = 1016;

impl Members {
    pub fn none(since: Line) -> Self {
        Self { is_counted: true, since, ..Self::default() }
    }

    pub fn has(&self, qpn: Qpn) -> bool {
        self.position(qpn).is_some() || self.unplaced.contains(&qpn)
    }

    /// The fewest members that the entry can have.
    pub fn at_least(&self) -> usize {
        self.slots.len().max(self.slots.iter().flatten().count() + self.unplaced.len())
    }

    /// Whether the QP is known to be no member.
    pub fn excludes(&self, qpn: Qpn) -> bool {
        self.is_counted && self.slots.iter().all(Option::is_some) && !self.has(qpn)
    }

    fn position(&self, qpn: Qpn) -> Option<usize> {
        self.slots.iter().position(|&slot| slot == Some(qpn))
    }

    /// What is known of a slot, in words.
    fn fact(&self, slot: usize) -> String {
        match self.slots.get(slot).copied().flatten() {
            Some(qpn) => format!("slot {slot} holds QP {qpn}"),
            None => format!("the entry has {} in use", Counted(self.slots.len(), "slot")),
        }
    }

    /// Checks the slot and the word that an attach writes.
    pub fn check_add(
        &self,
        qp: Known<Qpn>,
        slot: usize,
        word: u32,
        check: &mut LineCheck,
    ) -> Checked {
        let (qpn, next) = (qp.value, self.at_least());
        if self.has(qpn) {
            let fact = format_args!("QP {qpn} is a member");
            return check.expect(AtSlot, Count(slot), "no write").since(self.since, fact);
        }
        if self.is_counted || slot < next {
            let fact = self.fact(slot.min(next.saturating_sub(1)));
            check.expect(AtSlot, Count(slot), Count(next)).because(self.since, fact)?;
        } else {
            check.take(AtSlot, Count(slot));
        }
        let words = check.expect(AtWord, Word(word), Word(Slot::holding(qpn).word()));
        words.because(qp.since, format_args!("the call attaches QP {qpn}"))
    }

    pub fn add(&mut self, qpn: Qpn, slot: usize) {
        self.slots.resize(slot, None);
        self.slots.push(Some(qpn));
        self.is_counted = true;
        self.doubtful.retain(|&doubtful| doubtful != qpn);
    }

    /// Does what a wrong write does: the card stops at the first invalid slot.
    pub fn overwrite(&mut self, slot: usize, word: Slot) {
        if !self.is_counted && self.slots.len() < slot {
            self.slots.resize(slot, None);
        }
        match word.member() {
            None => self.slots.truncate(slot),
            member if slot < self.slots.len() => self.slots[slot] = member,
            member if slot == self.slots.len() => self.slots.push(member),
            _ => {}
        }
        self.is_counted = true;
    }

    /// Checks the slot that a detach empties, and the word that takes its place.
    pub fn check_remove(&self, qpn: Qpn, slot: usize, word: u32, check: &mut LineCheck) -> Checked {
        match self.position(qpn) {
            Some(own) => {
                check.expect(AtSlot, Count(slot), Count(own)).because(self.since, self.fact(own))?
            }
            None if self.slots.get(slot).map_or(self.is_counted, Option::is_some) => {
                let fact = format!("the call is for QP {qpn}, and {}", self.fact(slot));
                return check.expect(AtSlot, Count(slot), "no write").since(self.since, fact);
            }
            None => check.take(AtSlot, Count(slot)),
        }
        let last = self.slots.len().saturating_sub(1);
        let expected = match self.slots.last() {
            _ if !self.is_counted => None,
            _ if slot == last => Some(Slot::EMPTY),
            filler => filler.copied().flatten().map(Slot::holding),
        };
        let is_possible = match Slot::from_word(word).member() {
            Some(filler) => {
                let is_last = self.position(filler).is_none_or(|at| at == last && at > slot);
                is_last && filler != qpn && word == Slot::holding(filler).word()
            }
            None => word == 0 && slot >= last,
        };
        if expected.is_none() && is_possible {
            check.take(AtWord, Word(word));
            return Ok(());
        }
        let model = expected.map_or("the last member's".into(), |it| Word(it.word()));
        let fact = format!("the last member fills the gap, and {}", self.fact(last));
        check.expect(AtWord, Word(word), model).because(self.since, fact)
    }

    pub fn remove(&mut self, qpn: Qpn, slot: usize, filler: Option<Qpn>) {
        if self.slots.len() <= slot {
            self.slots.resize(slot + 1, None);
        }
        let last = self.slots.len() - 1;
        self.is_counted |= filler.is_none_or(|it| self.position(it).is_some());
        if self.is_counted || (last > slot && self.slots[last].is_none()) {
            self.slots.pop();
        }
        if let Some(own) = self.slots.get_mut(slot) {
            *own = filler;
        }
        for list in [&mut self.unplaced, &mut self.doubtful] {
            list.retain(|&other| other != qpn && Some(other) != filler);
        }
    }

    /// Records what the driver found when it looked for a QP.
    pub fn settle(&mut self, qpn: Qpn, is_member: bool) {
        self.doubtful.retain(|&doubtful| doubtful != qpn);
        if is_member && self.unplaced.len() < MAX_SLOTS && !self.has(qpn) {
            self.unplaced.push(qpn);
        }
    }

    /// The QP may or may not be a member now, and the others may have moved.
    pub fn doubt(&mut self, qpn: Qpn) {
        self.unplaced.extend(self.slots.drain(..).flatten());
        self.unplaced.retain(|&member| member != qpn);
        self.unplaced.truncate(MAX_SLOTS);
        self.is_counted = false;
        if self.doubtful.len() < MAX_SLOTS && !self.doubtful.contains(&qpn) {
            self.doubtful.push(qpn);
        }
    }
}
