//! What a call did to the table, once all its lines are in.

use mgm_hw_model::Fault;
use mgm_hw_model::layout::Opcode;

use super::chain::Place;
use super::{OpenCall, PrintkModel};
use crate::driver::Verb;
use crate::log::card::Bench;
use crate::log::event::Kind;
use crate::log::message::{Complaint, Site};
use crate::log::notebook::{Diagnosis, Layer};
use crate::log::script::{Mishap, Take};
use crate::report::rules::log as rules;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Effect {
    None,
    Whole,
    /// The last member is gone, and its entry is still in the chain.
    Stranded,
    /// The slot may or may not have been written.
    UnsureOfSlot,
    /// The same, and the chain may have changed.
    UnsureOfChain,
    /// A new entry may have been linked, and was freed.
    UnsureOfTable,
}

impl OpenCall {
    fn empties_entry(&self) -> bool {
        self.compared.call.verb == Verb::Detach
            && self.write.is_some_and(|(slot, word)| slot == 0 && word.value.word() == 0)
    }

    fn effect(&self) -> Effect {
        let is_new_entry = self.found.is_some_and(|(_, place)| place == Place::Absent);
        let is_attach = self.compared.call.verb == Verb::Attach;
        match self.complaint {
            _ if self.write.is_none() => Effect::None,
            Some(Complaint::CommandFailed(Opcode::WRITE_MGM, failure, site)) => {
                match (failure.may_have_landed(), is_attach, self.write.is_some_and(|it| it.0 == 0))
                {
                    // Both writes of a last detach fail in the same words.
                    (false, ..) if self.empties_entry() => Effect::UnsureOfSlot,
                    (false, ..) => Effect::None,
                    (true, true, _) if is_new_entry && site == Site::AttachWrite => Effect::None,
                    (true, true, _) if is_new_entry => Effect::UnsureOfTable,
                    (true, true, true) => Effect::UnsureOfChain,
                    (true, ..) if self.empties_entry() => Effect::UnsureOfChain,
                    (true, ..) => Effect::UnsureOfSlot,
                }
            }
            Some(_) if self.empties_entry() => Effect::Stranded,
            Some(_) => Effect::None,
            None => Effect::Whole,
        }
    }

    /// The fault that makes the reference driver print the same.
    fn mishap(&self) -> Option<Mishap> {
        let Complaint::CommandFailed(opcode, failure, site) = self.complaint? else { return None };
        let fault = if failure.may_have_landed() { Fault::Late } else { Fault::Fail };
        let is_new_entry = self.found.is_some_and(|(_, place)| place == Place::Absent);
        let after_walk = match (opcode, site) {
            (Opcode::MGID_HASH, _) => return Some(Mishap::Command(1, fault)),
            _ if self.found.is_none() => return Some(Mishap::Command(2, fault)),
            (Opcode::READ_MGM, _) if self.write.is_none() => 1,
            (Opcode::READ_MGM, _) => 2 + u32::from(is_new_entry),
            (_, Site::LaterWrite) if is_new_entry => 4,
            _ => 1 + u32::from(is_new_entry),
        };
        Some(Mishap::AfterWalk(after_walk, fault))
    }
}

impl PrintkModel {
    /// Applies the open call. `is_whole` says that the next call's line is what ends it.
    pub(super) fn close(&mut self, bench: &mut Bench<'_>, is_whole: bool) {
        let Some(mut open) = self.open.take() else { return };
        let (call, line) = (open.compared.call, open.compared.lines[0]);
        bench.book.transcript.add(&open.compared, open.diverges);
        let (mut effect, mut mishap) = (open.effect(), open.mishap());
        let mut result = open.complaint.map(|complaint| complaint.errno().map_or(Ok(()), Err));

        let node = open.found.and_then(|(bucket, place)| match place {
            Place::At(at) => self.chains.get_mut(&bucket)?.nodes.get_mut(at),
            _ => None,
        });
        // `already a member` is a debug message, so a repeated attach can end without a word.
        let may_repeat = node.as_ref().is_some_and(|node| {
            let members = &node.members;
            members.find(call.qpn).is_some() || (is_whole && members.excludes(call.qpn).is_none())
        });
        if result.is_none() && (open.write.is_some() || (open.has_gid && may_repeat)) {
            result = Some(Ok(()));
            bench.book.events.amend(&mut open.event, Kind::of_call(call.verb, true), |event| {
                event.result = result
            });
        }
        if let Some(node) = node.filter(|_| open.write.is_none() && !open.diverges) {
            let was_absent =
                matches!(open.complaint, Some(Complaint::QpNotFound(_) | Complaint::GroupFull(_)));
            if result == Some(Ok(())) || was_absent {
                node.members.settle(open.known(call.qpn), !was_absent);
            }
        }
        if result.is_none() && !open.diverges {
            let message = match (is_whole, open.found) {
                (false, _) => "a call's last lines are missing, so its outcome is unknown",
                (true, None) => {
                    mishap = Some(Mishap::Allocation);
                    bench.book.events.amend(
                        &mut open.event,
                        Kind::of_call(call.verb, false),
                        |_| {},
                    );
                    "a call ends before its walk, as it does when no mailbox can be allocated"
                }
                (true, Some(_)) => {
                    effect = Effect::UnsureOfChain;
                    "a call's last lines are missing, so its outcome is unknown"
                }
            };
            bench.book.note(Diagnosis::new(&rules::LINES_LOST, Layer::Log, line, message));
        }
        bench.script.record(Take { call, result, mishap });
        self.may_have_empty_entries |= effect != Effect::None && effect != Effect::Whole;
        self.apply(&open, effect, bench);
    }

    fn apply(&mut self, open: &OpenCall, effect: Effect, bench: &mut Bench<'_>) {
        let call = open.compared.call;
        if effect == Effect::UnsureOfTable && !std::mem::replace(&mut self.may_be_damaged, true) {
            let message = "a link that timed out may have been written, and the driver has freed \
                           its entry, so the chains are unknown until the next reset";
            bench.book.note(
                Diagnosis::new(
                    &rules::UNSEEN_STATE,
                    Layer::Driver,
                    open.compared.lines[1],
                    message,
                )
                .next("reload the driver, before that entry is handed out again"),
            );
        }
        if self.may_be_damaged {
            (self.reset, self.overflow) = Default::default();
            return self.chains.clear();
        }
        let Some((bucket, place)) = open.found else { return };
        let Some(chain) = self.chains.get_mut(&bucket) else { return };
        let at = match place {
            Place::At(at) => at,
            _ if effect == Effect::None || call.verb == Verb::Detach => return,
            _ => {
                chain.append(open.known(call.group), &mut self.overflow, bench.hardware.geometry())
            }
        };

        let is_alone = chain.nodes.len() == 1;
        let members = &mut chain.nodes[at].members;
        match (effect, open.write) {
            (Effect::Whole, Some((slot, word))) if open.diverges => members.overwrite(slot, word),
            (Effect::Whole, Some((slot, word))) if call.verb == Verb::Attach => {
                members.add(super::Known { value: call.qpn, since: word.since }, slot);
                // A first member in a head: nothing can be behind what was unused.
                if slot == 0 && is_alone && !self.may_have_empty_entries {
                    chain.complete = Some(word.since);
                }
            }
            (Effect::Whole | Effect::Stranded, Some((slot, word))) => {
                members.remove(call.qpn, slot, word);
                if effect == Effect::Whole && open.empties_entry() {
                    chain.remove(at, &mut self.overflow, word.since);
                }
            }
            (Effect::UnsureOfSlot, _) => members.doubt(call.qpn),
            (Effect::UnsureOfChain, _) => {
                members.doubt(call.qpn);
                chain.loosen(&mut self.overflow);
            }
            // A walk that ends at a head does not tell whether the head is the group's or unused.
            _ if at == 0
                && members.at_least() == 0
                && members.complete.is_none()
                && chain.complete.is_none() =>
            {
                chain.loosen(&mut self.overflow);
            }
            _ => {}
        }
    }
}
