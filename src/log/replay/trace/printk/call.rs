//! One call of a printk trace, and what its lines say that it did to the table.

use mgm_hw_model::Index;
use mgm_hw_model::layout::{Opcode, Slot};

use super::walk::WalkEnd;
use crate::driver::Verb;
use crate::log::diagnosis::Known;
use crate::log::parse::{Cause, Failure, Printk, Reporter, Site};
use crate::log::replay::event::EventId;
use crate::log::replay::output::ComparedCall;
use crate::log::replay::trace::scenario::CallFault;
use crate::report::rules::table::ZERO_GID_IN_CHAIN;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallEffect {
    None,
    Whole,
    /// The last member is gone, and its entry is still in the chain.
    LeftEmpty,
    /// The slot may or may not have been written.
    UnsureOfSlot,
    /// The same, and the chain may have changed.
    UnsureOfChain,
    /// A new entry may have been linked, and was freed.
    UnsureOfTable,
}

/// A call whose lines are still coming. It takes effect when they end, since a write is logged
/// before it is tried.
#[derive(Debug)]
pub struct OpenCall {
    pub compared: ComparedCall,
    pub event: EventId,
    pub found: Option<(Index, WalkEnd)>,
    pub has_gid: bool,
    pub write: Option<(usize, Known<Slot>)>,
    pub error: Option<Failure>,
    pub diverges: bool,
}

impl OpenCall {
    pub fn known<T>(&self, value: T) -> Known<T> {
        Known { value, since: self.compared.lines[0] }
    }

    /// Whether such a line can come next.
    pub fn expects(&self, verb: Verb, line: Printk) -> bool {
        let is_found = self.found.is_some();
        verb == self.compared.call.verb
            && self.write.is_none()
            && self.error.is_none()
            && match line {
                Printk::Call { .. } => false,
                Printk::Found { .. } => !is_found,
                Printk::Gid(_) => is_found && !self.has_gid,
                Printk::Slot { .. } => is_found,
            }
    }

    /// Whether the driver could print this at the point that the call has reached.
    pub fn admits(&self, error: &Failure) -> bool {
        let (is_found, is_written) = (self.found.is_some() || self.diverges, self.write.is_some());
        self.error.is_none()
            && error.verb.is_none_or(|verb| verb == self.compared.call.verb)
            && match error.cause {
                _ if self.diverges || error.reporter == Reporter::Firmware => true,
                Some(Cause::Command(Opcode::READ_MGM, _, Site::Unknown)) => true,
                Some(Cause::Command(Opcode::MGID_HASH, ..)) => !is_found,
                Some(Cause::Command(..)) => is_written,
                _ if error.breaks(&ZERO_GID_IN_CHAIN) => !is_found,
                _ => is_found && !is_written,
            }
    }

    /// The entry that the walk ended at, if that is the group's.
    pub fn entry(&self) -> Option<Index> {
        if let Some((_, WalkEnd::At(at))) = self.found { Some(at) } else { None }
    }

    /// Whether the walk reached the end of a chain of other groups.
    pub fn is_absent(&self) -> bool {
        matches!(self.found, Some((_, WalkEnd::After(_))))
    }

    pub fn empties_entry(&self) -> bool {
        self.compared.call.verb == Verb::Detach
            && self.write.is_some_and(|(slot, word)| slot == 0 && word.value.word() == 0)
    }

    pub fn effect(&self) -> CallEffect {
        let is_new_entry = self.is_absent();
        let is_attach = self.compared.call.verb == Verb::Attach;
        match self.error.and_then(|error| error.cause) {
            _ if self.write.is_none() => CallEffect::None,
            Some(Cause::Command(Opcode::WRITE_MGM, failure, site)) => {
                match (failure.may_have_landed(), is_attach, self.write.is_some_and(|it| it.0 == 0))
                {
                    // Both writes of a last detach fail in the same words.
                    (false, ..) if self.empties_entry() => CallEffect::UnsureOfSlot,
                    (false, ..) => CallEffect::None,
                    (true, true, _) if is_new_entry && site == Site::AttachWrite => {
                        CallEffect::None
                    }
                    (true, true, _) if is_new_entry => CallEffect::UnsureOfTable,
                    (true, true, true) => CallEffect::UnsureOfChain,
                    (true, ..) if self.empties_entry() => CallEffect::UnsureOfChain,
                    (true, ..) => CallEffect::UnsureOfSlot,
                }
            }
            Some(_) if self.empties_entry() => CallEffect::LeftEmpty,
            Some(_) => CallEffect::None,
            None => CallEffect::Whole,
        }
    }

    /// The fault that makes the reference driver print the same.
    pub fn fault(&self) -> Option<CallFault> {
        let Cause::Command(opcode, failure, site) = self.error?.cause? else { return None };
        let fault = failure.fault();
        let is_new_entry = self.is_absent();
        let after_walk = match (opcode, site) {
            (Opcode::MGID_HASH, _) => return Some(CallFault::Command(1, fault)),
            _ if self.found.is_none() => return Some(CallFault::Command(2, fault)),
            (Opcode::READ_MGM, _) if self.write.is_none() => 1,
            (Opcode::READ_MGM, _) => 2 + u32::from(is_new_entry),
            (_, Site::LaterWrite) if is_new_entry => 4,
            _ => 1 + u32::from(is_new_entry),
        };
        Some(CallFault::AfterWalk(after_walk, fault))
    }
}
