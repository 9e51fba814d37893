//! The commands, allocations and waits of a call, described by what they are for. Two drivers
//! number theirs differently, so a fault is carried from one to the other by this description.

use mgm_hw_model::layout::Opcode;
use mgm_hw_model::{Entries, Fault, Index};

use crate::driver::{Activity, Attempt, Driver, Effect, Record, Request};
use crate::host::Host;

/// Only a long walk or a retry loop has more, and its later steps repeat the earlier ones.
pub const MAX_STEPS: usize = 64;

/// What an entry was to the call, when that began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It held the call's own group.
    Own,
    /// It held another group.
    Neighbour,
    /// It was in no chain.
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// The number of the call's statement, or 0 for init.
    pub position: usize,
    pub attempt: Attempt,
    /// For a command, which one, and on what.
    pub opcode: Option<Opcode>,
    pub role: Option<Role>,
    /// Whether a write of the call had landed before.
    pub follows_write: bool,
    pub is_write: bool,
}

impl Step {
    /// Whether a fault in another driver's step puts its call in the same plight. Once a write has
    /// landed, any failure leaves the call half done. A write that times out may do so by itself.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_same_job = (self.opcode, self.role) == (other.opcode, other.role);
        (self.position, self.attempt.activity) == (other.position, other.attempt.activity)
            && match (self.follows_write, other.follows_write) {
                (true, true) => true,
                (false, false) => is_same_job,
                _ => is_same_job && self.is_write,
            }
    }
}

/// Adds the steps of the host's last call, if it noted its attempts.
#[inline]
pub fn note(
    host: &Host<impl Driver>,
    position: usize,
    call: Option<&Request>,
    steps: &mut Vec<Step>,
) {
    let mut follows_write = false;
    for &attempt in host.attempts().iter().take(MAX_STEPS) {
        let record = host.journal().records().get(attempt.nth as usize - 1);
        let record = record.filter(|_| attempt.activity == Activity::Command);
        let role = call.zip(record).and_then(|(call, record)| role(host, call, record));
        let (opcode, is_write) = (record.map(|it| it.opcode), record.is_some_and(Record::is_write));
        steps.push(Step { position, attempt, opcode, role, follows_write, is_write });
        follows_write |=
            is_write && attempt.struck.is_none_or(|it| it == Effect::Command(Fault::Late));
    }
}

/// The last write of the host's last call, and the command before it. One line often makes the
/// writes of several paths, which the command before tells apart.
pub fn ending(host: &Host<impl Driver>) -> [Option<&Record>; 2] {
    let records = host.journal().records();
    let last = records.iter().rposition(Record::is_write);
    [last.and_then(|at| at.checked_sub(1)), last].map(|at| at.map(|at| &records[at]))
}

fn role(host: &Host<impl Driver>, call: &Request, record: &Record) -> Option<Role> {
    let index: Index = record.index.filter(|_| record.opcode != Opcode::MGID_HASH)?;
    let (card, before) = (host.card(), host.journal().rewound(host.card().table(), 0));
    let key = before.entry(index)?.key();
    let head = card.hash().bucket(key, before.geometry());
    Some(match before.find(head, key) {
        Ok((found, _)) if found == index && Some(key) == call.key() => Role::Own,
        Ok((found, _)) if found == index => Role::Neighbour,
        _ => Role::Free,
    })
}
