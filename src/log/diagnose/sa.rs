//! What OpenSM's refusals mean, and its restarts and dropped ports.

use std::fmt;

use mgm_hw_model::Gid;
use mgm_hw_model::unstable::management::{Components, MtuCode};

use crate::log::diagnosis::{Diagnoses, Diagnosis, Layer};
use crate::log::mgid::Role;
use crate::log::phrases::{FIND_MEMBERS, Groups, Rate};
use crate::log::replay::{
    INCOMPATIBLE, ManagerLog, NO_SUCH_GROUP, NOT_FULL_MEMBER, Refusals, SaLog,
};
use crate::report::Severity;
use crate::report::rules::log as rules;
use crate::text::Counted;

/// What the SA's side says about a group that a host failed to join.
pub fn explain(sa: &SaLog, group: Gid) -> Option<String> {
    let refused = sa.refusals.iter().find(|(_, refusals)| refusals.groups.contains(&group));
    let refused = refused.map(|(&(code, _), _)| {
        format!("OpenSM's log has ERR 1B{code:02X} for it: {}", meaning(code))
    });
    refused.or_else(|| {
        let listed = sa.listed(group)?;
        Some(format!(
            "The SA lists the group, with MTU {} at {}, which the port has to support",
            MtuCode(listed.mtu?),
            Rate(listed.rate?)
        ))
    })
}

pub fn diagnose(sa: &SaLog, found: &mut Diagnoses) {
    for (&(code, role), refusals) in &sa.refusals {
        found.add(diagnose_refusals(refusals, code, role));
    }
    // A reason that no error follows, as in a log that was cut or filtered.
    if let Some((reason, line)) = sa.reason.clone() {
        let message = format!("OpenSM finds fault with a request: {reason}");
        found.add(
            Diagnosis::new(&rules::SA_REFUSED, Layer::Sa, line, message)
                .severity(Severity::Warning)
                .next("grep 'ERR 1B' /var/log/opensm.log"),
        );
    }
    diagnose_lost_joins(&sa.manager, found);
}

fn diagnose_lost_joins(log: &ManagerLog, found: &mut Diagnoses) {
    const REJOINING: &str = "A host whose own link stayed up learns of that only by client \
        reregister. IPoIB then joins again, but a program has to do so itself, and its QP stays \
        attached while it gets nothing";
    const FIND_REJOINED: &str = "see who is a member now, with the sa_key of opensm.conf: \
        saquery --smkey 1 -m; and whether hosts are told: grep no_clients_rereg /etc/opensm/opensm.conf";
    let mut add = |evidence, message: &str, next| {
        found.add(Diagnosis::new(&rules::SA_LOST_JOINS, Layer::Sa, evidence, message).next(next));
    };
    if log.restarts.count > 0 {
        let message = format!(
            "OpenSM started again or the master changed, so the SA knew no join. {REJOINING}"
        );
        add(log.restarts.clone(), &message, FIND_REJOINED);
    }
    if let Some(line) = log.exit {
        let message = "OpenSM has exited, and the log shows no other. No join works until one runs";
        add(line.into(), message, "see whether one runs: sminfo");
    }
    if let Some(first) = log.dropped.keys().next() {
        let back = log.dropped.values().filter(|&&is_back| is_back).count();
        let message = format!(
            "OpenSM dropped {}, and has found {back} again. A dropped port loses its joins. {REJOINING}",
            Ports(*first, log.dropped.len())
        );
        add(log.drops.clone(), &message, FIND_REJOINED);
    }
}

/// The first port's GUID, and how many ports there are.
struct Ports(u64, usize);

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(port, 1) => write!(f, "port {port:#018x}"),
            Self(port, count) => write!(f, "{count} ports ({port:#018x} and others)"),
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
        0x06 => "it could not add the port to the group",
        0x08 | 0x15 | 0x16 => "it had no memory for the group or the answer",
        0x21 => "the request's method is not one that a membership has",
        0x23 => "it could find no free MGID to give the new group",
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

fn diagnose_refusals(refusals: &Refusals, code: u8, role: Option<Role>) -> Diagnosis {
    let groups: Vec<Gid> = refusals.groups.iter().copied().collect();
    let mut message = format!("OpenSM refused {}", Counted(refusals.evidence.count, "request"));
    if let Some(&first) = refusals.ports.first() {
        message += &format!(" from {}", Ports(first, refusals.ports.len()));
    }
    if !groups.is_empty() {
        message += &format!(" for {}", Groups(&groups));
    }
    message += &format!(" with ERR 1B{code:02X}: {}", meaning(code));
    if let Some(mask) =
        refusals.mask.filter(|mask| code == NO_SUCH_GROUP && Components::TO_CREATE & !mask != 0)
    {
        message +=
            &format!(" (mask {mask:#x} has no {})", Components(Components::TO_CREATE & !mask));
    }
    refusals.reasons.iter().for_each(|reason| message += &format!(". The reason: {reason}"));

    let partitions = "check that the partition has the ipoib flag, and a rate and mtu that every port has: cat /etc/opensm/partitions.conf; saquery -g";
    let (severity, verdict, next) = match (code, role) {
        (_, Some(Role::Broadcast)) => (
            Severity::Error,
            ". The SM has no broadcast group for this partition, so IPoIB cannot come up",
            partitions,
        ),
        (_, Some(Role::Routers)) => (
            Severity::Note,
            ". This is harmless: hosts only send to such a group, and no router listens",
            "",
        ),
        (_, Some(Role::Invalid)) => (
            Severity::Error,
            ". No group can have such a GID",
            "on that port's host: ip maddr show",
        ),
        (NOT_FULL_MEMBER | NO_SUCH_GROUP, _) => (
            Severity::Warning,
            ". That is what a sender gets when nobody listens; the log cannot tell whether somebody should",
            "see whether a receiver has created the group: saquery -g",
        ),
        (INCOMPATIBLE, _) if refusals.reasons.is_empty() => (
            Severity::Error,
            ". At this log level OpenSM does not say which",
            "restart OpenSM so that it logs the reason: opensm -D 0x7; and compare ibstat with saquery -g",
        ),
        (INCOMPATIBLE, _) => (
            Severity::Error,
            "",
            "check the port's link: ibstat; iblinkinfo; or lower the group's rate or mtu in partitions.conf",
        ),
        (0x25, _) => (
            Severity::Warning,
            ". That is usual after the SM has restarted or dropped the port",
            FIND_MEMBERS,
        ),
        (0x14 | 0x1b, _) => (Severity::Error, "", partitions),
        _ => (
            Severity::Error,
            "",
            "restart OpenSM so that it logs the requests: opensm -D 0xf; and list the groups: saquery -g",
        ),
    };
    let diagnosis =
        Diagnosis::new(&rules::SA_REFUSED, Layer::Sa, refusals.evidence.clone(), message + verdict);
    diagnosis.severity(severity).about(groups.first().copied(), None).next(next)
}
