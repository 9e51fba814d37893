//! What a log has shown of one entry's slots.

use mgm_hw_model::Qpn;
use mgm_hw_model::layout::Slot;

use crate::log::parse::Line;
use crate::log::replay::comparison::{
    Basis, Checked, LineCheck, SlotFacts, TraceField, TraceValue,
};
use crate::log::replay::evidence::Known;

/// The largest entry has no more, so a log cannot make the lists longer.
const MAX_SLOTS: usize = 1016;

#[derive(Clone, Debug, Default)]
pub struct Members {
    /// Slots that are certainly valid, each with its QP if the log has shown it.
    pub slots: Vec<Option<Known<Qpn>>>,
    /// The line since which it is known that no other slot is valid.
    pub complete: Option<Line>,
    /// Members whose slots are unknown.
    pub unplaced: Vec<Known<Qpn>>,
    /// QPs that a call of unknown outcome may have added or removed.
    pub doubtful: Vec<Qpn>,
}

impl Members {
    pub fn none(since: Line) -> Self {
        Self { complete: Some(since), ..Self::default() }
    }

    pub fn certain(&self) -> impl Iterator<Item = Known<Qpn>> + Clone {
        self.slots.iter().flatten().chain(&self.unplaced).copied()
    }

    pub fn find(&self, qpn: Qpn) -> Option<Known<Qpn>> {
        self.certain().find(|member| member.value == qpn)
    }

    /// The fewest members that the entry can have.
    pub fn at_least(&self) -> usize {
        self.slots.len().max(self.certain().count())
    }

    /// The line since which it is known that the QP is no member.
    pub fn excludes(&self, qpn: Qpn) -> Option<Line> {
        let is_all_known = self.slots.iter().all(Option::is_some);
        self.complete.filter(|_| is_all_known && self.find(qpn).is_none())
    }

    fn position(&self, qpn: Qpn) -> Option<usize> {
        self.slots.iter().position(|slot| slot.is_some_and(|member| member.value == qpn))
    }

    fn facts(&self, slot: usize, line: Line) -> SlotFacts {
        let count = Known { value: self.slots.len(), since: self.complete.unwrap_or(line) };
        let member = self.slots.get(slot).copied().flatten();
        member.map_or(SlotFacts::Count(count), |member| SlotFacts::Holds(slot, member))
    }

    /// Checks the slot and the word that an attach writes.
    pub fn check_add(
        &self,
        qp: Known<Qpn>,
        slot: usize,
        word: u32,
        check: &mut LineCheck<'_>,
    ) -> Checked {
        let logged = TraceValue::Count(slot);
        if let Some(Known { since, .. }) = self.find(qp.value) {
            return check.refuse(TraceField::Slot, logged, "no write", Basis::MemberSince(since));
        }
        let next = self.at_least();
        if self.complete.is_some() || slot < next {
            let because = Basis::Slot(self.facts(slot.min(next.saturating_sub(1)), check.line));
            check.expect(TraceField::Slot, [logged, TraceValue::Count(next)], because)?;
        } else {
            check.take(TraceField::Slot, logged);
        }
        let words = [word, Slot::holding(qp.value).word()].map(TraceValue::Word);
        check.expect(TraceField::Word, words, Basis::CallAttaches(qp))
    }

    pub fn add(&mut self, qp: Known<Qpn>, slot: usize) {
        self.slots.resize(slot, None);
        self.slots.push(Some(qp));
        self.complete = Some(qp.since);
        self.doubtful.retain(|&doubtful| doubtful != qp.value);
    }

    /// Does what a wrong write does: the card stops at the first invalid slot.
    pub fn overwrite(&mut self, slot: usize, word: Known<Slot>) {
        if self.complete.is_none() && self.slots.len() < slot {
            self.slots.resize(slot, None);
        }
        match word.value.member().map(|value| Known { value, since: word.since }) {
            None => self.slots.truncate(slot),
            member if slot < self.slots.len() => self.slots[slot] = member,
            member if slot == self.slots.len() => self.slots.push(member),
            _ => {}
        }
        self.complete = Some(word.since);
    }

    /// Checks the slot that a detach empties, and the word that takes its place.
    pub fn check_remove(
        &self,
        qpn: Qpn,
        slot: usize,
        word: u32,
        check: &mut LineCheck<'_>,
    ) -> Checked {
        let logged = TraceValue::Count(slot);
        let is_taken = self.slots.get(slot).map_or(self.complete.is_some(), Option::is_some);
        match self.position(qpn) {
            Some(own) => {
                let because = Basis::Slot(self.facts(own, check.line));
                check.expect(TraceField::Slot, [logged, TraceValue::Count(own)], because)?;
            }
            None if is_taken => {
                let because = Basis::OtherQp(self.facts(slot, check.line));
                return check.refuse(TraceField::Slot, logged, "no write", because);
            }
            None => check.take(TraceField::Slot, logged),
        }

        let last = self.slots.len().saturating_sub(1);
        let expected = match self.slots.last() {
            _ if self.complete.is_none() => None,
            _ if slot == last => Some(Slot::EMPTY),
            filler => filler.copied().flatten().map(|filler| Slot::holding(filler.value)),
        };
        let is_possible = match Slot::from_word(word).member() {
            Some(filler) => {
                let is_last = self.position(filler).is_none_or(|at| at == last && at > slot);
                is_last && filler != qpn && word == Slot::holding(filler).word()
            }
            None => word == 0 && slot >= last,
        };
        let because = Basis::LastFillsGap(self.facts(last, check.line));
        match expected {
            Some(it) => {
                check.expect(TraceField::Word, [word, it.word()].map(TraceValue::Word), because)
            }
            None if is_possible => {
                check.take(TraceField::Word, TraceValue::Word(word));
                Ok(())
            }
            None => {
                check.refuse(TraceField::Word, TraceValue::Word(word), "the last member's", because)
            }
        }
    }

    pub fn remove(&mut self, qpn: Qpn, slot: usize, word: Known<Slot>) {
        let filler = word.value.member();
        if self.slots.len() <= slot {
            self.slots.resize(slot + 1, None);
        }
        let last = self.slots.len() - 1;
        let is_end_known =
            self.complete.is_some() || filler.is_none_or(|it| self.position(it).is_some());
        if is_end_known || (last > slot && self.slots[last].is_none()) {
            self.slots.pop();
        }
        if let Some(own) = self.slots.get_mut(slot) {
            *own = filler.map(|value| Known { value, since: word.since });
        }
        self.complete = is_end_known.then_some(word.since);
        self.unplaced.retain(|member| member.value != qpn && Some(member.value) != filler);
        self.doubtful.retain(|&doubtful| doubtful != qpn && Some(doubtful) != filler);
    }

    /// Records what the driver found when it looked for a QP.
    pub fn settle(&mut self, qp: Known<Qpn>, is_member: bool) {
        self.doubtful.retain(|&doubtful| doubtful != qp.value);
        if is_member && self.unplaced.len() < MAX_SLOTS && self.find(qp.value).is_none() {
            self.unplaced.push(qp);
        }
    }

    /// The QP may or may not be a member now, and the others may have moved.
    pub fn doubt(&mut self, qpn: Qpn) {
        self.unplaced.extend(self.slots.drain(..).flatten());
        self.unplaced.retain(|member| member.value != qpn);
        self.unplaced.truncate(MAX_SLOTS);
        self.complete = None;
        if self.doubtful.len() < MAX_SLOTS && !self.doubtful.contains(&qpn) {
            self.doubtful.push(qpn);
        }
    }
}
