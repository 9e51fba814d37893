//! The rules for a ConnectX's Ethernet entries: each holds its attached and its promiscuous QPs.
//!
//! The table is compared with the [`Subscriptions`] before a call and after it. Only a mismatch
//! that is new is reported, so one mistake does not condemn each later call.

use std::collections::BTreeSet;

use mgm_hw_model::{Entries, FrameClass, Key, Qpn};

use super::bystanders::{Change, holds};
use super::subscriptions::Subscriptions;
use crate::driver::Request;
use crate::report::rules::{membership, steering as rules};
use crate::report::{Finding, Findings, Rule};
use crate::text::Errno;

/// The frames that one entry is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Frames {
    To(Key),
    Unmatched(FrameClass),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mismatch {
    Missing(Qpn),
    Extra(Qpn),
    /// There is an entry, and nobody is attached.
    Unattached,
}

/// How a change of promiscuous mode ended. There is no result if no driver could have known it.
pub type ModeChange = (Request, Option<Result<(), Errno>>);

/// The mismatches from before a call, in the entries that it could affect.
pub struct Earlier {
    audited: BTreeSet<Frames>,
    mismatches: BTreeSet<(Frames, Mismatch)>,
}

impl Earlier {
    /// `groups` are those whose entries changed.
    pub fn of(change: &Change<'_>, groups: &[Key], sets: &Subscriptions) -> Self {
        let own = change.requests.iter().filter_map(|request| request.key());
        let keys = groups.iter().copied().chain(own).filter(|key| key.frame_class().is_some());
        let mut audited: BTreeSet<_> = keys.map(Frames::To).collect();
        let written = change.journal.replaced_defaults(change.table.geometry());
        audited.extend(written.map(|(class, _)| Frames::Unmatched(class)));
        for request in change.requests {
            if let Request::Promisc { class, .. } = *request {
                audited.extend(sets.groups_of(class).map(Frames::To));
                audited.insert(Frames::Unmatched(class));
            }
        }
        Self { mismatches: mismatches(change, change.earlier, &audited, sets), audited }
    }

    /// Reports each rule once. `sets` are those after the call.
    pub fn judge(
        &self,
        change: &Change<'_>,
        sets: &Subscriptions,
        mode_changes: &[ModeChange],
        findings: &mut Findings,
    ) {
        let mut reported = Vec::new();
        let now = mismatches(change, change.table, &self.audited, sets);
        for &(frames, mismatch) in now.difference(&self.mismatches) {
            let finding = describe(change, frames, mismatch, sets, mode_changes);
            if let Some(finding) = finding.filter(|it| !reported.contains(&it.rule())) {
                reported.push(finding.rule());
                findings.push(finding);
            }
        }
    }
}

fn mismatches(
    change: &Change<'_>,
    table: &impl Entries,
    audited: &BTreeSet<Frames>,
    sets: &Subscriptions,
) -> BTreeSet<(Frames, Mismatch)> {
    let mut found = BTreeSet::new();
    for &frames in audited {
        let (entry, expected): (_, Vec<_>) = match frames {
            Frames::Unmatched(class) => {
                (table.default_entry(class), sets.promiscuous(class).iter().copied().collect())
            }
            Frames::To(key) => match change.entry_in(table, key) {
                None => (None, sets.attached(key).iter().copied().collect()),
                entry => {
                    found.extend(
                        sets.attached(key).is_empty().then_some((frames, Mismatch::Unattached)),
                    );
                    (entry, sets.receivers(key).collect())
                }
            },
        };
        let mut members: Vec<_> = entry.map_or(Vec::new(), |entry| entry.members().collect());
        members.sort_unstable();
        if members != expected {
            let missing = expected.iter().filter(|qpn| members.binary_search(qpn).is_err());
            found.extend(missing.map(|&qpn| (frames, Mismatch::Missing(qpn))));
            let extra = members.iter().filter(|qpn| expected.binary_search(qpn).is_err());
            found.extend(extra.map(|&qpn| (frames, Mismatch::Extra(qpn))));
        }
    }
    found
}

fn describe(
    change: &Change<'_>,
    frames: Frames,
    mismatch: Mismatch,
    sets: &Subscriptions,
    mode_changes: &[ModeChange],
) -> Option<Finding> {
    let (key, class, name) = match frames {
        Frames::To(key) => (Some(key), key.frame_class()?, key.to_string()),
        Frames::Unmatched(class) => {
            (None, class, format!("the frames of the default entry {class}"))
        }
    };
    let calls = change.in_words();
    let (qpn, is_missing) = match mismatch {
        Mismatch::Missing(qpn) => (qpn, true),
        Mismatch::Extra(qpn) => (qpn, false),
        Mismatch::Unattached => {
            let message =
                format!("after {calls}, {name} has an entry, and no QP is attached to it");
            return Some(Finding::new(&rules::UNATTACHED_ENTRY, message).with_gid(key?.gid()));
        }
    };
    let is_attached = key.is_some_and(|key| sets.attached(key).contains(&qpn));
    let own = mode_changes.iter().find(|(request, _)| {
        matches!(*request, Request::Promisc { qpn: own, class: of, .. } if (own, of) == (qpn, class))
    });
    let gets = if is_missing { "does not receive" } else { "receives" };
    let (rule, message): (&Rule, _) = match (own, is_attached) {
        (_, true) => {
            (&membership::MEMBER_LOST, format!("after {calls}, QP {qpn} no longer receives {name}"))
        }
        (Some(&(request, result)), _) => match result? {
            Ok(()) => (
                &rules::PROMISC_INEFFECTIVE,
                format!("`{request}` returned 0, but the QP {gets} {name}"),
            ),
            Err(errno) => (
                &rules::FAILED_PROMISC_TOOK_EFFECT,
                format!("`{request}` returned {errno}, but the QP now {gets} {name}"),
            ),
        },
        (None, _) if is_missing => {
            (&rules::PROMISC_LOST, format!("after {calls}, the promiscuous QP {qpn} {gets} {name}"))
        }
        (None, _) => (
            &membership::STRANGER_ADDED,
            format!("after {calls}, QP {qpn} receives {name} without an attach"),
        ),
    };
    let finding = Finding::new(rule, message).with_qpn(qpn);
    Some(key.into_iter().fold(finding, |finding, key| finding.with_gid(key.gid())))
}

/// Looks for a moment at which a new entry lacks a promiscuous QP that it has at the end.
pub fn judge_gap(change: &Change<'_>, key: Key, sets: &Subscriptions, findings: &mut Findings) {
    let (listeners, at_end) = (sets.promiscuous_for(key), change.entry_in(change.table, key));
    if listeners.is_empty() || change.entry_in(change.earlier, key).is_some() {
        return;
    }
    let missed = (1..change.journal.written().len()).find_map(|writes| {
        let moment = change.journal.rewound(change.table, writes);
        let entry = change.entry_in(&moment, key)?;
        // The other of two calls may make a QP promiscuous only later.
        let default = moment.default_entry(key.frame_class()?);
        let mut owed = listeners.iter().filter(|&&qpn| holds(default, qpn));
        let qpn = owed.find(|&&qpn| !entry.has_member(qpn) && holds(at_end, qpn))?;
        Some((writes, *qpn))
    });
    if let Some((writes, qpn)) = missed {
        let calls = change.in_words();
        let message =
            format!("during {calls}, the promiscuous QP {qpn} misses frames after write {writes}");
        findings.push(Finding::new(&rules::PROMISC_GAP, message).with_gid(key.gid()).with_qpn(qpn));
    }
}
