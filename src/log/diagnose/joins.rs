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
    /// A refused send-only join, and whether the kernel's would have created the group.
    SenderRefused(Option<bool>),
    /// The SA granted the join, and this host could not make an address handle.
    Local,
    /// The P_Key has changed since, and the log does not show the new one working.
    OldPkey,
    /// A send-only join that got no answer.
    SenderUnanswered,
    Full,
    Unclear,
    /// The join was cancelled or the membership voided, and the log ends there.
    Interrupted,
    /// The same for a send-only join, which waits for the next packet.
    SenderInterrupted,
}

fn case_of(group: Gid, failures: &Failures, creates_groups: Option<bool>) -> Case {
    let errno = failures.errnos.last().copied();
    let is_refused = errno == Some(Errno::EINVAL);
    let is_interrupted = matches!(errno, Some(Errno::ENETRESET | Errno::EINTR));
    match (Mgid(group).role(), failures.membership) {
        _ if failures.is_local => Case::Local,
        (Role::Invalid, _) => Case::Invalid,
        (_, Membership::SendOnly) if is_interrupted => Case::SenderInterrupted,
        _ if is_interrupted => Case::Interrupted,
        (Role::Broadcast, _) => Case::Broadcast,
        (_, Membership::Full) => Case::Full,
        (Role::Routers, membership) if is_refused => {
            Case::RouterGroup(membership == Membership::SendOnly)
        }
        (_, Membership::SendOnly) if is_refused => Case::SenderRefused(creates_groups),
        (_, Membership::SendOnly) => Case::SenderUnanswered,
        _ => Case::Unclear,
    }
}

/// As in `3 times with -22 (EINVAL): the SA refused`.
fn describe(failures: &Failures) -> String {
    let why = |errno| {
        if failures.is_local { "no address handle could be made" } else { join_errno(errno) }
    };
    let errnos =
        failures.errnos.iter().map(|&errno| format!("{}: {}", Numbered(errno), why(errno)));
    let times = if failures.evidence.count == 1 {
        "once".into()
    } else {
        format!("{} times", failures.evidence.count)
    };
    format!("{times}, with {}", errnos.collect::<Vec<_>>().join("; and "))
}

/// Whether a send-only join creates its group, as it does since Linux 4.3. Vendors put that into
/// kernels from 3.10 on.
fn creates_groups(interface: &Interface, kernel: Option<[u32; 2]>) -> Option<bool> {
    match kernel {
        _ if interface.has_old_wording => Some(false),
        Some(version) if version >= [4, 3] => Some(true),
        Some(version) if version < [3, 10] => Some(false),
        _ => None,
    }
}

pub fn diagnose(
    interface: &Interface,
    kernel: Option<[u32; 2]>,
    host: &str,
    sa: &SaLog,
    found: &mut Diagnoses,
) {
    let who = label(host, &interface.name);
    let mut cases: FxHashMap<Case, (Vec<Gid>, Failures)> = FxHashMap::default();
    for (group, history) in interface.histories() {
        let is_repaired = interface.has_joined_after(group, history.open.last);
        let is_of_old_pkey = history.open.last < interface.pkey_changed;
        let open = match is_repaired || is_of_old_pkey && interface.carrier > interface.pkey_changed
        {
            true => Case::Recovered,
            false if is_of_old_pkey => Case::OldPkey,
            false => case_of(group, &history.open, creates_groups(interface, kernel)),
        };
        if let Some((line, _)) = history.queued.filter(|&(_, since)| since < interface.retried) {
            let message = format!(
                "{who}{} was queued and never joined, while another group's join was retried. The interface gets none of its packets until then",
                Explained(group)
            );
            let diagnosis = Diagnosis::new(&rules::JOIN_STARVED, Layer::Ipoib, line, message);
            found.add(
                diagnosis
                    .about(Some(group), None)
                    .next("see whether it has joined since: cat /sys/kernel/debug/ipoib/*_mcg"),
            );
        }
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
    if interface.missing_handles.count > 0 {
        let message = format!(
            "{who}no address handle could be made for a group that the SA had granted, so nothing can be sent to it. The line does not say which group"
        );
        let diagnosis = Diagnosis::new(
            &rules::JOIN_FAILED,
            Layer::Ipoib,
            interface.missing_handles.clone(),
            message,
        );
        found.add(diagnosis.severity(Severity::Warning).next(FIND_MEMORY));
    }
    if interface.no_carrier.count > 0 {
        let message = format!(
            "{who}the interface is up and has no carrier: its port is not active, or it has not joined its broadcast group"
        );
        let diagnosis = Diagnosis::new(
            &rules::BROADCAST_JOIN_FAILED,
            Layer::Sa,
            interface.no_carrier.clone(),
            message,
        );
        found.add(diagnosis.severity(Severity::Warning).next(FIND_SM));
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
        _ if failures.is_local => (Layer::Ipoib, FIND_MEMORY),
        Some(Errno::EINVAL) => (Layer::Sa, ASK_SA),
        // No answer of the SA's becomes this errno.
        Some(Errno::ENOMEM) => (Layer::Ipoib, FIND_MEMORY),
        _ => (Layer::Sa, FIND_SM),
    };
    // IPoIB often tries once before the port has heard from a subnet manager.
    let is_early = errno == Some(Errno::EAGAIN) && failures.evidence.count == 1;
    let grave = if is_early { Warning } else { Error };
    let (rule, layer, severity, verdict, next) = match case {
        Case::Recovered if failures.errnos.contains(&Errno::ENETRESET) => (
            &rules::RECOVERED,
            at_fault,
            Note,
            "A later join succeeded, so IPoIB has recovered. The event voided programs' joins too, and the log cannot tell whether they have joined again",
            "",
        ),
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
        Case::Local => (
            &rules::JOIN_FAILED,
            Layer::Driver,
            Error,
            "The SA had granted the join, so the failure is local",
            "compare the group's rate and SL with what the port supports: saquery -g; ibv_devinfo -v",
        ),
        Case::OldPkey => (
            &rules::JOIN_FAILED,
            Layer::Sa,
            Warning,
            "The port's P_Key has changed since, and the log cannot tell whether the new group was joined",
            "see whether the interface has a carrier: ip link show",
        ),
        Case::SenderRefused(Some(true)) => (
            &rules::JOIN_FAILED,
            at_fault,
            Warning,
            "This kernel's send-only join creates its group, so the refusal loses the packets that are sent to it",
            next,
        ),
        Case::SenderRefused(None) => (
            &rules::SEND_ONLY_REFUSED,
            at_fault,
            Warning,
            "These joins are send-only. Since Linux 4.3 such a join creates its group, so a refusal loses packets; on older kernels it means that nobody listens. The log does not tell which this is",
            "see the kernel's version: uname -r; and the SA's reason: grep 'ERR 1B' /var/log/opensm.log",
        ),
        Case::SenderRefused(Some(false)) => (
            &rules::SEND_ONLY_REFUSED,
            at_fault,
            Note,
            "These joins are send-only, so on a kernel as old as this it means that nobody listens. It matters only if somebody should",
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
        Case::SenderInterrupted => (
            &rules::JOIN_FAILED,
            at_fault,
            Note,
            "This is harmless: these joins are send-only, so the next packet to a group joins it again",
            "",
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
