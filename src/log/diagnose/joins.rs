//! Whether an interface's failed joins matter, and whose fault they are.

use mgm_hw_model::Gid;
use rustc_hash::FxHashMap;

use super::diagnosis::{Diagnoses, Diagnosis, Layer};
use super::phrases::{Explained, FIND_MEMORY, Groups, IPOIB_DEBUG, Numbered, join_errno, label};
use super::sa;
use crate::log::parse::{Mgid, Role};
use crate::log::replay::{Failures, Interface, Membership, SaLog};
use crate::report::Severity;
use crate::report::rules::log as rules;
use crate::text::{Counted, Errno};

const FIND_SM: &str = "check that the port is active and a subnet manager runs: ibstat; sminfo";
const ASK_SA: &str =
    "list the SA's groups: saquery -g; and find its reason: grep 'ERR 1B' /var/log/opensm.log";
/// What a group's failures come to. Groups that come to the same are reported together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Case {
    Recovered,
    Invalid,
    Broadcast,
    /// Whether the log says that the joins are send-only.
    RouterGroup(bool),
    NoListener,
    /// A send-only join that got no answer.
    SenderUnanswered,
    Full,
    Unclear,
    /// The join was cancelled or the membership voided, and the log ends there.
    Interrupted,
}

fn case_of(group: Gid, failures: &Failures) -> Case {
    let errno = failures.errnos.last().copied();
    let is_refused = errno == Some(Errno::EINVAL);
    match (Mgid(group).role(), failures.membership) {
        (Role::Invalid, _) => Case::Invalid,
        _ if matches!(errno, Some(Errno::ENETRESET | Errno::EINTR)) => Case::Interrupted,
        (Role::Broadcast, _) => Case::Broadcast,
        (_, Membership::Full) => Case::Full,
        (Role::Routers, membership) if is_refused => {
            Case::RouterGroup(membership == Membership::SendOnly)
        }
        (_, Membership::SendOnly) if is_refused => Case::NoListener,
        (_, Membership::SendOnly) => Case::SenderUnanswered,
        _ => Case::Unclear,
    }
}

/// As in `3 times with -22 (EINVAL): the SA refused`.
fn describe(failures: &Failures) -> String {
    let errnos =
        failures.errnos.iter().map(|&errno| format!("{}: {}", Numbered(errno), join_errno(errno)));
    let times = if failures.evidence.count == 1 {
        "once".into()
    } else {
        format!("{} times", failures.evidence.count)
    };
    format!("{times}, with {}", errnos.collect::<Vec<_>>().join("; and "))
}

pub fn diagnose(interface: &Interface, host: &str, sa: &SaLog, found: &mut Diagnoses) {
    let who = label(host, &interface.name);
    let mut cases: FxHashMap<Case, (Vec<Gid>, Failures)> = FxHashMap::default();
    for (group, history) in interface.histories() {
        let is_repaired = interface.has_joined_after(group, history.open.last);
        let open = if is_repaired { Case::Recovered } else { case_of(group, &history.open) };
        for (case, failures) in [(Case::Recovered, &history.repaired), (open, &history.open)] {
            if failures.evidence.count > 0 {
                let (groups, all) = cases.entry(case).or_default();
                groups.extend(Some(group).filter(|group| groups.last() != Some(group)));
                all.merge(failures);
            }
        }
        if let Some(storm) = history.storm {
            let message = format!(
                "{who}{} tries to join {} and {} in {} ms: there is no back-off",
                storm.tries,
                Explained(group),
                Counted(storm.failures, "failure"),
                (storm.length.as_secs_f64() * 1000.).round(),
            );
            let diagnosis = Diagnosis::new(&rules::RETRY_STORM, Layer::Ipoib, storm.line, message);
            found.add(
                diagnosis
                    .about(Some(group), None)
                    .next("note the kernel, and try a later one: uname -r"),
            );
        }
    }
    for (case, (groups, failures)) in cases {
        found
            .add(diagnosis(case, &who, &groups, failures, sa).about(groups.first().copied(), None));
    }
    diagnose_rest(interface, &who, found);
}

/// The failures that name no group.
fn diagnose_rest(interface: &Interface, who: &str, found: &mut Diagnoses) {
    if let Failures { evidence, errnos, last, .. } = interface.unsent_joins.clone()
        && let Some(&errno) = errnos.last()
    {
        let message = format!("{who}a join could not be started, {}", Numbered(errno));
        let diagnosis = match interface.carrier > last {
            true => Diagnosis::new(
                &rules::RECOVERED,
                Layer::Ipoib,
                evidence,
                message + ". A later join succeeded",
            ),
            false => Diagnosis::new(
                &rules::JOIN_FAILED,
                Layer::Ipoib,
                evidence,
                message + ". The log does not say for which group",
            )
            .severity(Severity::Warning)
            .next(IPOIB_DEBUG),
        };
        found.add(diagnosis);
    }
    if interface.abandoned_leaves.evidence.count > 0 {
        let message = format!(
            "{who}leaving a group was given up {}. The port may still be joined at the SA; the log does not say to which group",
            describe(&interface.abandoned_leaves),
        );
        let diagnosis = Diagnosis::new(
            &rules::LEAVE_GIVEN_UP,
            Layer::Sa,
            interface.abandoned_leaves.evidence.clone(),
            message,
        );
        found.add(diagnosis.next("look for this port among the members: saquery -m"));
    }
    if interface.inactive_port.count > 0 {
        let message = format!("{who}joins are suspended because the port is not active");
        let diagnosis = Diagnosis::new(
            &rules::JOIN_FAILED,
            Layer::Sa,
            interface.inactive_port.clone(),
            message,
        );
        found.add(diagnosis.severity(Severity::Warning).next(FIND_SM));
    }
}

fn diagnosis(case: Case, who: &str, groups: &[Gid], failures: Failures, sa: &SaLog) -> Diagnosis {
    use Severity::{Error, Note, Warning};

    let errno = failures.errnos.last().copied();
    let (at_fault, next) = match errno {
        Some(Errno::EINVAL) => (Layer::Sa, ASK_SA),
        // No answer of the SA's becomes this errno.
        Some(Errno::ENOMEM) => (Layer::Ipoib, FIND_MEMORY),
        _ => (Layer::Sa, FIND_SM),
    };
    // IPoIB often tries once before the port has heard from a subnet manager.
    let is_early = errno == Some(Errno::EAGAIN) && failures.evidence.count == 1;
    let grave = if is_early { Warning } else { Error };
    let (rule, layer, severity, verdict, next) = match case {
        Case::Recovered => {
            (&rules::RECOVERED, at_fault, Note, "A later join succeeded, so it has recovered", "")
        }
        Case::Invalid => (
            &rules::INVALID_MGID,
            Layer::Ipoib,
            Error,
            "No group can have such a GID, so the SA is right: the host has built a wrong link address",
            "look at the addresses that IPoIB was given: ip maddr show; ip link show",
        ),
        Case::Broadcast => (
            &rules::BROADCAST_JOIN_FAILED,
            at_fault,
            grave,
            "The log shows no later success, and without this group the interface carries no traffic",
            next,
        ),
        Case::RouterGroup(true) => (
            &rules::SEND_ONLY_REFUSED,
            at_fault,
            Note,
            "This is harmless: these joins are send-only, and only a router would listen",
            "",
        ),
        Case::RouterGroup(false) => (
            &rules::SEND_ONLY_REFUSED,
            at_fault,
            Note,
            "This is harmless unless this host is a router: others only send to such a group. The log does not say which kind of join it was",
            "",
        ),
        Case::NoListener => (
            &rules::SEND_ONLY_REFUSED,
            at_fault,
            Note,
            "These joins are send-only, so this means that nobody listens. It matters only if somebody should",
            "see whether a receiver has created the group: saquery -g",
        ),
        Case::SenderUnanswered => (
            &rules::JOIN_FAILED,
            at_fault,
            Warning,
            "These joins are send-only, so packets to the group are dropped until one works",
            next,
        ),
        Case::Full => (
            &rules::JOIN_FAILED,
            at_fault,
            grave,
            "The log shows no later success, so the interface gets none of these packets",
            next,
        ),
        Case::Unclear => (
            &rules::JOIN_FAILED,
            at_fault,
            Warning,
            "The log cannot tell whether this host only sends to the group, which would be harmless, or listens",
            IPOIB_DEBUG,
        ),
        Case::Interrupted => (
            &rules::JOIN_FAILED,
            Layer::Ipoib,
            Warning,
            "IPoIB should join again, and the log cannot tell whether it has",
            "see whether it has: cat /sys/kernel/debug/ipoib/*_mcg",
        ),
    };
    let mut message =
        format!("{who}joining {} failed {}. {verdict}", Groups(groups), describe(&failures));
    if severity > Note
        && let Some(reason) = groups.iter().find_map(|&group| sa::explain(sa, group))
    {
        message += &format!(". {reason}");
    }
    Diagnosis::new(rule, layer, failures.evidence, message).severity(severity).next(next)
}
