//! Whether an interface's failed joins matter, and whose fault they are.

use mgm_hw_model::Gid;
use rustc_hash::FxHashMap;

use super::{Failures, Interface, Membership};
use crate::log::machine::label;
use crate::log::meaning::{Explained, Groups, Mgid, Numbered, Role, join_errno};
use crate::log::message::Mishap;
use crate::log::notebook::{Diagnosis, Layer, Notebook};
use crate::log::sa::SaLog;
use crate::report::Severity;
use crate::report::rules::log as rules;
use crate::text::{Counted, Errno};

const DEBUG: &str =
    "see each join and its kind: echo 1 > /sys/module/ib_ipoib/parameters/mcast_debug_level";
const FIND_SM: &str = "check that the port is active and a subnet manager runs: ibstat; sminfo";
const ASK_SA: &str =
    "list the SA's groups: saquery -g; and find its reason: grep 'ERR 1B' /var/log/opensm.log";
const FIND_MEMORY: &str =
    "see whether the host ran short: dmesg | grep -i 'allocation failure'; free -m";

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

impl Failures {
    /// As in `3 times with -22 (EINVAL): the SA refused`.
    fn describe(&self) -> String {
        let errnos =
            self.errnos.iter().map(|&errno| format!("{}: {}", Numbered(errno), join_errno(errno)));
        let times = if self.evidence.count == 1 {
            "once".into()
        } else {
            format!("{} times", self.evidence.count)
        };
        format!("{times}, with {}", errnos.collect::<Vec<_>>().join("; and "))
    }
}

impl Interface {
    pub(in crate::log) fn diagnose(&self, host: &str, sa: &SaLog, book: &mut Notebook) {
        let who = label(host, &self.name);
        let mut cases: FxHashMap<Case, (Vec<Gid>, Failures)> = FxHashMap::default();
        for (group, story) in self.stories() {
            let is_repaired = self.has_joined_after(group, story.open.last);
            let open = if is_repaired { Case::Recovered } else { case_of(group, &story.open) };
            for (case, failures) in [(Case::Recovered, &story.repaired), (open, &story.open)] {
                if failures.evidence.count > 0 {
                    let (groups, all) = cases.entry(case).or_default();
                    groups.extend(Some(group).filter(|group| groups.last() != Some(group)));
                    all.merge(failures);
                }
            }
            if let Some(storm) = story.storm {
                let message = format!(
                    "{who}{} tries to join {} and {} in {} ms: there is no back-off",
                    storm.tries,
                    Explained(group),
                    Counted(storm.failures, "failure"),
                    (storm.length.as_secs_f64() * 1000.).round(),
                );
                let diagnosis =
                    Diagnosis::new(&rules::RETRY_STORM, Layer::Ipoib, storm.line, message);
                book.note(
                    diagnosis
                        .about(Some(group), None)
                        .next("note the kernel, and try a later one: uname -r"),
                );
            }
        }
        for (case, (groups, failures)) in cases {
            book.note(
                diagnose(case, &who, &groups, failures, sa).about(groups.first().copied(), None),
            );
        }
        self.diagnose_rest(&who, book);
    }

    /// The failures that name no group.
    fn diagnose_rest(&self, who: &str, book: &mut Notebook) {
        if let Failures { evidence, errnos, last, .. } = self.unsent_joins.clone()
            && let Some(&errno) = errnos.last()
        {
            let message = format!("{who}a join could not be started, {}", Numbered(errno));
            let diagnosis = match self.carrier > last {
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
                .next(DEBUG),
            };
            book.note(diagnosis);
        }
        if self.abandoned_leaves.evidence.count > 0 {
            let message = format!(
                "{who}leaving a group was given up {}. The port may still be joined at the SA; the log does not say to which group",
                self.abandoned_leaves.describe(),
            );
            let diagnosis = Diagnosis::new(
                &rules::LEAVE_GIVEN_UP,
                Layer::Sa,
                self.abandoned_leaves.evidence.clone(),
                message,
            );
            book.note(diagnosis.next("look for this port among the members: saquery -m"));
        }
        for (mishap, evidence) in &self.mishaps {
            let (what, next) = match mishap {
                Mishap::NoAddressHandle => (
                    "no address handle could be made for a group that the SA had granted, so nothing can be sent to it",
                    FIND_MEMORY,
                ),
                Mishap::NoMemory => {
                    ("there was no memory for a group, so its join was not tried", FIND_MEMORY)
                }
                Mishap::LeaveDuringJoin => ("a group was left while its join was under way", DEBUG),
            };
            let message = format!("{who}{what}. The line does not say which group");
            let diagnosis =
                Diagnosis::new(&rules::JOIN_FAILED, Layer::Ipoib, evidence.clone(), message);
            book.note(diagnosis.severity(Severity::Warning).next(next));
        }
        if self.inactive_port.count > 0 {
            let message = format!("{who}joins are suspended because the port is not active");
            let diagnosis =
                Diagnosis::new(&rules::JOIN_FAILED, Layer::Sa, self.inactive_port.clone(), message);
            book.note(diagnosis.severity(Severity::Warning).next(FIND_SM));
        }
    }
}

fn diagnose(case: Case, who: &str, groups: &[Gid], failures: Failures, sa: &SaLog) -> Diagnosis {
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
            (&rules::RECOVERED, at_fault, Note, "A later join succeeded, so it has recovered", None)
        }
        Case::Invalid => (
            &rules::INVALID_MGID,
            Layer::Ipoib,
            Error,
            "No group can have such a GID, so the SA is right: the host has built a wrong link address",
            Some("look at the addresses that IPoIB was given: ip maddr show; ip link show"),
        ),
        Case::Broadcast => (
            &rules::BROADCAST_JOIN_FAILED,
            at_fault,
            grave,
            "The log shows no later success, and without this group the interface carries no traffic",
            Some(next),
        ),
        Case::RouterGroup(true) => (
            &rules::SEND_ONLY_REFUSED,
            at_fault,
            Note,
            "This is harmless: these joins are send-only, and only a router would listen",
            None,
        ),
        Case::RouterGroup(false) => (
            &rules::SEND_ONLY_REFUSED,
            at_fault,
            Note,
            "This is harmless unless this host is a router: others only send to such a group. The log does not say which kind of join it was",
            None,
        ),
        Case::NoListener => (
            &rules::SEND_ONLY_REFUSED,
            at_fault,
            Note,
            "These joins are send-only, so this means that nobody listens. It matters only if somebody should",
            Some("see whether a receiver has created the group: saquery -g"),
        ),
        Case::SenderUnanswered => (
            &rules::JOIN_FAILED,
            at_fault,
            Warning,
            "These joins are send-only, so packets to the group are dropped until one works",
            Some(next),
        ),
        Case::Full => (
            &rules::JOIN_FAILED,
            at_fault,
            grave,
            "The log shows no later success, so the interface gets none of these packets",
            Some(next),
        ),
        Case::Unclear => (
            &rules::JOIN_FAILED,
            at_fault,
            Warning,
            "The log cannot tell whether this host only sends to the group, which would be harmless, or listens",
            Some(DEBUG),
        ),
        Case::Interrupted => (
            &rules::JOIN_FAILED,
            Layer::Ipoib,
            Warning,
            "IPoIB should join again, and the log cannot tell whether it has",
            Some("see whether it has: cat /sys/kernel/debug/ipoib/*_mcg"),
        ),
    };
    let mut message =
        format!("{who}joining {} failed {}. {verdict}", Groups(groups), failures.describe());
    if severity > Note
        && let Some(reason) = groups.iter().find_map(|&group| sa.explains(group))
    {
        message += &format!(". {reason}");
    }
    Diagnosis {
        next: next.map(Into::into),
        ..Diagnosis::new(rule, layer, failures.evidence, message).severity(severity)
    }
}
