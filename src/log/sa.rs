//! The subnet's side: what OpenSM refused, and the groups that `saquery` lists.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use mgm_hw_model::{Gid, Lid};
use rustc_hash::FxHashMap;

use super::Line;
use super::event::{Event, Kind};
use super::meaning::{Components, Groups, Mgid, Mtu, Rate, Role};
use super::message::{Reason, Sa};
use super::notebook::{Diagnosis, Evidence, Layer, Notebook};
use crate::report::Severity;
use crate::report::rules::log as rules;
use crate::text::Counted;

/// How far the fields of a record lie from its first, and a reason from its error.
const RECORD_LINES: u64 = 60;
const MAX_REASONS: usize = 3;

// The low bytes of OpenSM's error numbers.
const NOT_FULL_MEMBER: u8 = 0x10;
const NO_SUCH_GROUP: u8 = 0x11;
const INCOMPATIBLE: u8 = 0x12;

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
struct Refusals {
    evidence: Evidence,
    groups: BTreeSet<Gid>,
    ports: BTreeSet<u64>,
    reasons: Vec<Reason>,
    mask: Option<u64>,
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
    reason: Option<(Reason, Line)>,
    refusals: BTreeMap<(u8, Option<Role>), Refusals>,
}

fn is_near(earlier: Line, line: Line) -> bool {
    earlier.file == line.file && line.number.abs_diff(earlier.number) <= RECORD_LINES
}

impl SaLog {
    /// Says whether the message told anything about multicast.
    pub(super) fn hear(&mut self, message: Sa, line: Line, book: &mut Notebook) -> bool {
        let subject = self.subject.filter(|&(_, at)| is_near(at, line)).map(|(subject, _)| subject);
        match (message, subject) {
            (Sa::Refused { code, group, port, mask }, _) => {
                let requested = match subject {
                    Some(Subject::Request(group)) => group,
                    _ => None,
                };
                self.subject = None;
                self.refuse(code, group.or(requested), port, mask, line);
                book.events.push(Event::new(line, Kind::SaRefused, group.or(requested)));
            }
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
        if let Some((reason, _)) = self.reason.take().filter(|&(_, at)| is_near(at, line))
            && refusals.reasons.len() < MAX_REASONS
            && !refusals.reasons.contains(&reason)
        {
            refusals.reasons.push(reason);
        }
    }

    /// What the SA's side says about a group that a host failed to join.
    pub(super) fn explains(&self, group: Gid) -> Option<String> {
        let refused = self.refusals.iter().find(|(_, refusals)| refusals.groups.contains(&group));
        let refused = refused.map(|(&(code, _), _)| {
            format!("OpenSM's log has ERR 1B{code:02X} for it: {}", meaning(code))
        });
        refused.or_else(|| {
            let listed = &self.groups[*self.by_gid.get(&group)?];
            Some(format!(
                "The SA lists the group, with MTU {} at {}, which the port has to support",
                Mtu(listed.mtu?),
                Rate(listed.rate?)
            ))
        })
    }

    pub(super) fn diagnose(&self, book: &mut Notebook) {
        for (&(code, role), refusals) in &self.refusals {
            book.note(refusals.diagnose(code, role));
        }
        // A reason that no error follows, as in a log that was cut or filtered.
        if let Some((reason, line)) = self.reason {
            let message = format!("OpenSM finds fault with a request: {reason}");
            book.note(
                Diagnosis::new(&rules::SA_REFUSED, Layer::Sa, line, message)
                    .severity(Severity::Warning)
                    .next("grep 'ERR 1B' /var/log/opensm.log"),
            );
        }
    }
}

/// As in OpenSM 3.3.
fn meaning(code: u8) -> &'static str {
    match code {
        0x01 | 0x22 | 0x24 | 0x28 => "the MGID is not a valid one",
        0x02..=0x04 => "it does not know the port that asks",
        NOT_FULL_MEMBER => "the group does not exist, and only a full member can create it",
        NO_SUCH_GROUP => {
            "the group does not exist, and the request lacks what it takes to create it"
        }
        INCOMPATIBLE => "the port cannot meet the group's rate or MTU, or asks for others",
        0x13 => "the port may not change that membership",
        0x14 => "the port is not in the group's partition",
        0x18 | 0x20 => "the request lacks required fields",
        0x19 => "no multicast LID is left",
        0x1a | 0x1c => "the request's Q_Key, P_Key or another field differs from the group's",
        0x1b => "the partition has no broadcast group",
        0x25 => "the port asks to leave a group that it is not in",
        0x26 => "no group can have the MTU or rate that is asked for",
        0x40 | 0x41 => "the port's subnet prefix is not the subnet's",
        _ => "an error that is not known here",
    }
}

impl Refusals {
    fn diagnose(&self, code: u8, role: Option<Role>) -> Diagnosis {
        let groups: Vec<Gid> = self.groups.iter().copied().collect();
        let mut message = format!("OpenSM refused {}", Counted(self.evidence.count, "request"));
        match self.ports.first() {
            Some(port) if self.ports.len() == 1 => message += &format!(" from port {port:#018x}"),
            Some(port) => {
                message += &format!(" from {} ports ({port:#018x} and others)", self.ports.len())
            }
            None => {}
        }
        if !groups.is_empty() {
            message += &format!(" for {}", Groups(&groups));
        }
        message += &format!(" with ERR 1B{code:02X}: {}", meaning(code));
        if let Some(mask) =
            self.mask.filter(|mask| code == NO_SUCH_GROUP && Components::TO_CREATE & !mask != 0)
        {
            message +=
                &format!(" (mask {mask:#x} has no {})", Components(Components::TO_CREATE & !mask));
        }
        self.reasons.iter().for_each(|reason| message += &format!(". The reason: {reason}"));

        let partitions = "check that the partition has the ipoib flag, and a rate and mtu that every port has: cat /etc/opensm/partitions.conf; saquery -g";
        let (severity, verdict, next) = match (code, role) {
            (_, Some(Role::Broadcast)) => (
                Severity::Error,
                ". The SM has no broadcast group for this partition, so IPoIB cannot come up",
                Some(partitions),
            ),
            (_, Some(Role::Routers)) => (
                Severity::Note,
                ". This is harmless: hosts only send to such a group, and no router listens",
                None,
            ),
            (_, Some(Role::Invalid)) => (
                Severity::Error,
                ". No group can have such a GID",
                Some("on that port's host: ip maddr show"),
            ),
            (NOT_FULL_MEMBER | NO_SUCH_GROUP, _) => (
                Severity::Warning,
                ". That is what a sender gets when nobody listens; the log cannot tell whether somebody should",
                Some("see whether a receiver has created the group: saquery -g"),
            ),
            (INCOMPATIBLE, _) if self.reasons.is_empty() => (
                Severity::Error,
                ". At this log level OpenSM does not say which",
                Some("log the reason: opensm -D 0x7; and compare ibstat with saquery -g"),
            ),
            (INCOMPATIBLE, _) => (
                Severity::Error,
                "",
                Some(
                    "check the port's link: ibstat; iblinkinfo; or lower the group's rate or mtu in partitions.conf",
                ),
            ),
            (0x25, _) => (
                Severity::Warning,
                ". That is usual after the SM has restarted or dropped the port",
                Some("list the members: saquery -m"),
            ),
            (0x14 | 0x1b, _) => (Severity::Error, "", Some(partitions)),
            _ => (
                Severity::Error,
                "",
                Some("log the requests: opensm -D 0xf; and list the groups: saquery -g"),
            ),
        };
        let diagnosis =
            Diagnosis::new(&rules::SA_REFUSED, Layer::Sa, self.evidence.clone(), message + verdict);
        Diagnosis {
            next: next.map(Into::into),
            ..diagnosis.severity(severity).about(groups.first().copied(), None)
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::PortRate { port, group } => {
                write!(f, "the port runs at {} and the group needs {}", Rate(port), Rate(group))
            }
            Self::PortMtu { port, group } => {
                write!(f, "the port's MTU is {} and the group needs {}", Mtu(port), Mtu(group))
            }
            Self::AskedRate { group, asked } => {
                write!(f, "the group runs at {} and the request names {}", Rate(group), Rate(asked))
            }
            Self::AskedMtu { group, asked } => {
                write!(f, "the group's MTU is {} and the request names {}", Mtu(group), Mtu(asked))
            }
            Self::Mismatch(field) => write!(f, "the request's {field} does not fit the group's"),
        }
    }
}
