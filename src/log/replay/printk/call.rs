//! One call of a printk trace, and what its lines say that it did to the table.

use mgm_hw_model::Index;
use mgm_hw_model::layout::{Opcode, Slot};

use super::chain::WalkEnd;
use crate::driver::Verb;
use crate::log::parse::{DriverError, Printk, Site};
use crate::log::replay::calls::CallFault;
use crate::log::replay::comparison::ComparedCall;
use crate::log::replay::event::EventId;
use crate::log::replay::evidence::Known;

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
    pub error: Option<DriverError>,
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
    pub fn admits(&self, error: DriverError) -> bool {
        let (is_found, is_written) = (self.found.is_some() || self.diverges, self.write.is_some());
        self.error.is_none()
            && error.verb().is_none_or(|verb| verb == self.compared.call.verb)
            && match error {
                _ if self.diverges => true,
                DriverError::Firmware(..) => true,
                DriverError::CommandFailed(Opcode::READ_MGM, _, Site::Unknown) => true,
                DriverError::CommandFailed(Opcode::MGID_HASH, ..) | DriverError::ZeroGidInChain => {
                    !is_found
                }
                DriverError::CommandFailed(..) => is_written,
                _ => is_found && !is_written,
            }
    }

    /// Whether the walk reached the end of a chain of other groups.
    pub fn is_absent(&self) -> bool {
        self.found.is_some_and(|(_, end)| end == WalkEnd::Absent)
    }

    pub fn empties_entry(&self) -> bool {
        self.compared.call.verb == Verb::Detach
            && self.write.is_some_and(|(slot, word)| slot == 0 && word.value.word() == 0)
    }

    pub fn effect(&self) -> CallEffect {
        let is_new_entry = self.is_absent();
        let is_attach = self.compared.call.verb == Verb::Attach;
        match self.error {
            _ if self.write.is_none() => CallEffect::None,
            Some(DriverError::CommandFailed(Opcode::WRITE_MGM, failure, site)) => {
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
        let DriverError::CommandFailed(opcode, failure, site) = self.error? else { return None };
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
