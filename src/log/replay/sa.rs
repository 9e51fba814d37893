//! The subnet's side: what OpenSM refused, and the groups that `saquery` lists.

use std::collections::{BTreeMap, BTreeSet};

use mgm_hw_model::{Gid, Lid};
use rustc_hash::FxHashMap;

use super::event::{EventKind, Events, LogEvent};
use super::manager::ManagerLog;
use crate::log::diagnosis::{Evidence, Line};
use crate::log::mgid::{Mgid, Role};
use crate::log::parse::Sa;

const MAX_REASONS: usize = 3;

// The low bytes of OpenSM's error numbers.
pub const NOT_FULL_MEMBER: u8 = 0x10;
pub const NO_SUCH_GROUP: u8 = 0x11;
pub const INCOMPATIBLE: u8 = 0x12;

/// A group as the SA lists it.
#[derive(Clone, Debug, Default)]
pub struct SaGroup {
    pub group: Gid,
    pub mlid: Option<Lid>,
    pub mtu: Option<u8>,
    pub rate: Option<u8>,
    pub members: BTreeSet<Gid>,
}

/// Refusals of one kind.
#[derive(Debug, Default)]
pub struct Refusals {
    pub evidence: Evidence,
    pub groups: BTreeSet<Gid>,
    pub ports: BTreeSet<u64>,
    pub reasons: Vec<String>,
    pub mask: Option<u64>,
}

/// Whose fields the next lines are.
#[derive(Clone, Copy, Debug)]
enum Subject {
    /// A request that OpenSM is about to answer.
    Request(Option<Gid>),
    Listed(usize),
}

#[derive(Debug, Default)]
pub struct SaLog {
    pub groups: Vec<SaGroup>,
    by_gid: FxHashMap<Gid, usize>,
    by_mlid: FxHashMap<Lid, usize>,
    subject: Option<(Subject, Line)>,
    pub reason: Option<(String, Line)>,
    pub manager: ManagerLog,
    pub refusals: BTreeMap<(u8, Option<Role>), Refusals>,
}

impl SaLog {
    /// Says whether the message told anything about multicast.
    pub(super) fn apply(&mut self, message: Sa, line: Line, events: &mut Events) -> bool {
        let subject =
            self.subject.filter(|&(_, at)| at.file == line.file).map(|(subject, _)| subject);
        match (message, subject) {
            (Sa::Refused { code, group, port, mask }, _) => {
                let requested = match subject {
                    Some(Subject::Request(group)) => group,
                    _ => None,
                };
                self.subject = None;
                self.refuse(code, group.or(requested), port, mask, line);
                events.push(LogEvent::new(line, EventKind::SaRefused, group.or(requested)));
            }
            (Sa::Manager(step), _) => self.manager.apply(step, line),
            (Sa::Other, _) => return false,
            (Sa::Reason(reason), _) => self.reason = Some((reason, line)),
            (Sa::RequestDump, _) => self.subject = Some((Subject::Request(None), line)),
            (Sa::Group(group), Some(Subject::Request(None))) => {
                self.subject = Some((Subject::Request(Some(group)), line));
            }
            (Sa::Group(group), _) => {
                let position = *self.by_gid.entry(group).or_insert(self.groups.len());
                if position == self.groups.len() {
                    self.groups.push(SaGroup { group, ..SaGroup::default() });
                }
                self.subject = Some((Subject::Listed(position), line));
            }
            (Sa::MembersOf(mlid), _) => {
                self.subject = self.by_mlid.get(&mlid).map(|&at| (Subject::Listed(at), line));
                return false;
            }
            (field, Some(Subject::Listed(position))) => self.add_field(position, field, line),
            _ => return false,
        }
        true
    }

    pub fn listed(&self, group: Gid) -> Option<&SaGroup> {
        Some(&self.groups[*self.by_gid.get(&group)?])
    }

    fn add_field(&mut self, position: usize, field: Sa, line: Line) {
        let listed = &mut self.groups[position];
        match field {
            Sa::Mlid(mlid) => {
                listed.mlid = Some(mlid);
                self.by_mlid.insert(mlid, position);
            }
            // A path record has these too, so only the first of each counts.
            Sa::Mtu(mtu) => listed.mtu = listed.mtu.or(Some(mtu)),
            Sa::Rate(rate) => listed.rate = listed.rate.or(Some(rate)),
            // Without the SM's key, each member's GID reads as zero.
            Sa::Member(port) if port != Gid::ZERO => {
                listed.members.insert(port);
                self.subject = Some((Subject::Listed(position), line));
            }
            _ => {}
        }
    }

    fn refuse(
        &mut self,
        code: u8,
        group: Option<Gid>,
        port: Option<u64>,
        mask: Option<u64>,
        line: Line,
    ) {
        // Whether a missing group matters depends on what it is for.
        let role = group
            .filter(|_| matches!(code, NOT_FULL_MEMBER | NO_SUCH_GROUP))
            .map(|it| Mgid(it).role());
        let refusals = self.refusals.entry((code, role)).or_default();
        refusals.evidence.add(line);
        refusals.groups.extend(group);
        refusals.ports.extend(port);
        refusals.mask = refusals.mask.or(mask);
        if let Some((reason, _)) = self.reason.take().filter(|(_, at)| at.file == line.file)
            && refusals.reasons.len() < MAX_REASONS
            && !refusals.reasons.contains(&reason)
        {
            refusals.reasons.push(reason);
        }
    }
}
