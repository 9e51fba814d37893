//! What a driver still owes once it has reset its card, as mlx4 does when a command times out.
//!
//! The table is gone, and the card's users are being torn down. Each must be able to detach, or
//! its QP can never be destroyed.

use std::collections::BTreeSet;

use mgm_hw_model::{Entries, Index, Key, Qpn};

use super::membership::Outcome;
use super::subscriptions::Subscriptions;
use crate::driver::Verb;
use crate::report::rules::membership::DETACH_REFUSED;
use crate::report::{Finding, Findings};

/// The attachments that have not been undone since the reset.
#[derive(Clone, Debug, Hash)]
pub struct Attachments(BTreeSet<(Key, Qpn)>);

impl Attachments {
    /// Those of a table's chains, where `heads` start them.
    pub fn of(table: &impl Entries, heads: &[Index], ethernet: &Subscriptions) -> Self {
        let entries = heads.iter().flat_map(|&head| table.walk(head)).map(|(_, entry)| entry);
        let members = entries.flat_map(|it| it.members().map(move |qpn| (it.key(), qpn)));
        let has_attached = |(key, qpn): &(Key, Qpn)| {
            key.frame_class().is_none() || ethernet.attached(*key).contains(qpn)
        };
        Self(members.filter(has_attached).collect())
    }

    /// Here the outcome is `faulted` only by a fault that the reset does not explain.
    pub fn judge(&mut self, outcome: &Outcome, findings: &mut Findings) {
        let Outcome { call, result, faulted, .. } = *outcome;
        let Some((verb, key)) = call.on_group() else { return };
        let attachment = (key, call.qpn());
        match (verb, result) {
            (Verb::Attach, Ok(())) => drop(self.0.insert(attachment)),
            (Verb::Detach, Ok(())) => drop(self.0.remove(&attachment)),
            (Verb::Detach, Err(errno)) if !faulted && self.0.contains(&attachment) => {
                let message = format!(
                    "`{call}` returned {errno}, but a timeout has reset the card, and a detach \
                     must then succeed"
                );
                let finding = Finding::new(&DETACH_REFUSED, message);
                findings.push(finding.with_gid(key.gid()).with_qpn(call.qpn()));
            }
            _ => {}
        }
    }
}
