//! Whether an interface's failed joins matter, and whose fault they are.

use std::collections::BTreeMap;

use mgm_hw_model::Gid;

use super::sa;
use crate::log::diagnosis::{Advice, Diagnoses, Diagnosis, Evidence, Layer};
use crate::log::mgid::{Mgid, Role};
use crate::log::phrases::{
    Explained, FIND_MEMBERS, FIND_MEMORY, FIND_SM, Groups, IPOIB_DEBUG, Numbered, join_errno, label,
};
use crate::log::replay::{
    Failures, GroupHistory, Interface, Membership, Recovery, SaLog, Standing,
};
use crate::report::Severity::{Error, Note, Warning};
use crate::report::rules::log as rules;
use crate::text::{Counted, Errno};

const ASK_SA: &str =
    "list the SA's groups: saquery -g; and find its reason: grep 'ERR 1B' /var/log/opensm.log";
const SEE_JOINS: &str = "see whether it has joined since: cat /sys/kernel/debug/ipoib/*_mcg";

/// The note that some failures are over, which takes the proof of it.
pub fn recovered(
    recovery: Recovery,
    layer: Layer,
    evidence: Evidence,
    what: &str,
    found: &Diagnoses,
) -> Diagnosis {
    let message = format!(
        "{what}. A later join succeeded, in {}, so it has recovered",
        found.cite(recovery.line())
    );
    Diagnosis::new(&rules::RECOVERED, layer, evidence, message)
}

/// Whose fault the latest of some failures is, and how to find out more.
fn at_fault(failures: &Failures) -> (Layer, &'static str) {
    match failures.errnos.last().copied() {
        _ if failures.is_local => (Layer::Ipoib, FIND_MEMORY),
        Some(Errno::EINVAL) => (Layer::Sa, ASK_SA),
        // No answer of the SA's becomes this errno.
        Some(Errno::ENOMEM) => (Layer::Ipoib, FIND_MEMORY),
        _ => (Layer::Sa, FIND_SM),
    }
}

/// What failures that still stand come to. `creates_groups` says whether the kernel's send-only
/// join creates its group.
#[rustfmt::skip]
fn advice_on(group: Gid, failures: &Failures, creates_groups: Option<bool>) -> Advice {
    let is_refused = failures.errnos.last() == Some(&Errno::EINVAL);
    let is_interrupted = failures.errnos.iter().all(|it| [Errno::ENETRESET, Errno::EINTR].contains(it));
    // IPoIB often tries once before the port has heard from a subnet manager.
    let grave = if failures.errnos == [Errno::EAGAIN] && failures.evidence.count == 1 { Warning } else { Error };
    let (layer, next) = at_fault(failures);
    let failed = |severity, text| Advice::new(&rules::JOIN_FAILED, layer, text).severity(severity).next(next);
    let unheard = |text| Advice::new(&rules::SEND_ONLY_REFUSED, layer, text);
    match (Mgid(group).role(), failures.membership, creates_groups) {
        _ if failures.is_local =>
            Advice::new(&rules::JOIN_FAILED, Layer::Driver, "The SA had granted the join, so the failure is local")
                .next("compare the group's rate and SL with what the port supports: saquery -g; ibv_devinfo -v"),
        (Role::Invalid, ..) =>
            Advice::new(&rules::INVALID_MGID, Layer::Ipoib, "No group can have such a GID, so the SA is right: the host has built a wrong link address")
                .next("look at the addresses that IPoIB was given: ip maddr show; ip link show"),
        (_, Membership::SendOnly, _) if is_interrupted =>
            failed(Note, "This is harmless: these joins are send-only, so the next packet to a group joins it again").next(""),
        _ if is_interrupted =>
            Advice { layer: Layer::Ipoib, ..failed(Warning, "IPoIB should join again, and the log cannot tell whether it has").next(SEE_JOINS) },
        (Role::Broadcast, ..) =>
            Advice { rule: &rules::BROADCAST_JOIN_FAILED, ..failed(grave, "The log shows no later success, and without this group the interface carries no traffic") },
        (_, Membership::Full, _) =>
            failed(grave, "The log shows no later success, so the interface gets none of these packets"),
        (Role::Routers, Membership::SendOnly, _) if is_refused =>
            unheard("This is harmless: these joins are send-only, and only a router would listen"),
        (Role::Routers, ..) if is_refused =>
            unheard("This is harmless unless this host is a router: others only send to such a group. The log does not say which kind of join it was"),
        (_, Membership::SendOnly, Some(true)) if is_refused =>
            failed(Warning, "This kernel's send-only join creates its group, so the refusal loses the packets that are sent to it"),
        (_, Membership::SendOnly, Some(false)) if is_refused =>
            unheard("These joins are send-only, so on a kernel as old as this it means that nobody listens. It matters only if somebody should")
                .next("see whether a receiver has created the group: saquery -g"),
        (_, Membership::SendOnly, None) if is_refused =>
            unheard("These joins are send-only. Since Linux 4.3 such a join creates its group, so a refusal loses packets; \
                on older kernels it means that nobody listens. The log does not tell which this is")
                .severity(Warning).next("see the kernel's version: uname -r; and the SA's reason: grep 'ERR 1B' /var/log/opensm.log"),
        (_, Membership::SendOnly, _) =>
            failed(Warning, "These joins are send-only, so packets to the group are dropped until one works"),
        (.., Some(true)) =>
            failed(Warning, "The banner shows a kernel since 4.3, on which packets are lost for either kind of join: \
                those that this host sends to the group, or those that it listens for"),
        _ =>
            failed(Warning, "If this host listens to the group, it gets nothing. If it only sends, packets are lost too, \
                unless the kernel is older than 4.3 and nobody listens. The log does not say which").next(IPOIB_DEBUG),
    }
}

/// As in `3 times, with -22 (EINVAL): the SA refused`.
fn describe(failures: &Failures) -> String {
    let why = |errno| {
        if failures.is_local { "no address handle could be made" } else { join_errno(errno) }
    };
    let errnos =
        failures.errnos.iter().map(|&errno| format!("{}: {}", Numbered(errno), why(errno)));
    let times = match failures.evidence.count {
        1 => "once".into(),
        count => format!("{count} times"),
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

const OLD_PKEY: Advice = Advice::new(
    &rules::JOIN_FAILED,
    Layer::Sa,
    "The port's P_Key has changed since, and the log cannot tell whether the new group was joined",
)
.severity(Warning)
.next("see whether the interface has a carrier: ip link show");

pub fn diagnose(
    interface: &Interface,
    kernel: Option<[u32; 2]>,
    host: &str,
    sa: &SaLog,
    found: &mut Diagnoses,
) {
    let who = label(host, &interface.name);
    // Groups whose failures come to the same are reported together.
    let mut cases = BTreeMap::<_, (Advice, Standing, Vec<Gid>, Failures)>::new();
    for (group, history) in interface.histories() {
        for failures in [&history.repaired, &history.open].into_iter().filter(|it| !it.is_empty()) {
            let mut standing = interface.standing_in(group, &failures.latest, failures.need());
            let mut advice = advice_on(group, failures, creates_groups(interface, kernel));
            // A new P_Key makes new groups, so a carrier after it makes up for the old ones.
            let is_of_old_pkey = interface
                .standing(&failures.latest, &[&interface.pkey_changed])
                .recovery()
                .is_some();
            if is_of_old_pkey && standing.recovery().is_none() {
                (standing, advice) =
                    (interface.standing(&interface.pkey_changed, &[&interface.carrier]), OLD_PKEY);
            }
            let case = standing.recovery().is_none().then_some((advice.text, advice.severity));
            let (_, _, groups, all) =
                cases.entry(case).or_insert((advice, standing, Vec::new(), Failures::default()));
            groups.extend(Some(group).filter(|group| groups.last() != Some(group)));
            all.merge(failures);
        }
        diagnose_pace(interface, group, history, &who, found);
    }
    for (advice, standing, groups, failures) in cases.into_values() {
        let mut what = format!("{who}joining {} failed {}", Groups(&groups), describe(&failures));
        let diagnosis = match standing {
            Standing::Recovered(recovery) => {
                if failures.errnos.contains(&Errno::ENETRESET) {
                    what += ". The event voided programs' joins too, and the log cannot tell whether they have joined again";
                }
                recovered(recovery, at_fault(&failures).0, failures.evidence, &what, found)
            }
            Standing::Open { unproven } => {
                let unproven = unproven.map(|it| {
                    format!("The success in {} is not shown to be later", found.cite(it))
                });
                let is_harmless = advice.severity.unwrap_or(advice.rule.severity()) == Note;
                let reason = groups
                    .iter()
                    .find_map(|&group| sa::explain(sa, group))
                    .filter(|_| !is_harmless);
                let parts = [Some(what), Some(advice.text.into()), unproven, reason];
                advice.saying(
                    failures.evidence,
                    Vec::from_iter(parts.into_iter().flatten()).join(". "),
                )
            }
        };
        found.add(diagnosis.about(groups.first().copied(), None));
    }
    diagnose_rest(interface, &who, found);
}

/// A join that waits too long, or is retried too fast.
fn diagnose_pace(
    interface: &Interface,
    group: Gid,
    history: &GroupHistory,
    who: &str,
    found: &mut Diagnoses,
) {
    if let Some((line, _)) = history.queued.filter(|&(_, since)| since < interface.retried) {
        let text = " was queued and never joined, while another group's join was retried. The \
            interface gets none of its packets until then";
        let advice = Advice::new(&rules::JOIN_STARVED, Layer::Ipoib, text).next(SEE_JOINS);
        found.add(
            advice.on(line, format_args!("{who}{}", Explained(group))).about(Some(group), None),
        );
    }
    if let Some(storm) = history.storm {
        let (tries, failures) = (storm.tries, Counted(storm.failures, "failure"));
        let length = (storm.length.as_secs_f64() * 1000.).round();
        let what = format!(
            "{who}{tries} tries to join {} and {failures} in {length} ms",
            Explained(group)
        );
        let advice = Advice::new(&rules::RETRY_STORM, Layer::Ipoib, ": there is no back-off");
        found.add(
            advice
                .next("note the kernel, and try a later one: uname -r")
                .on(storm.line, what)
                .about(Some(group), None),
        );
    }
}

/// The failures that name no group.
fn diagnose_rest(interface: &Interface, who: &str, found: &mut Diagnoses) {
    let Interface { unsent_joins, abandoned_leaves, missing_handles, carrier, active, .. } =
        interface;
    let warning =
        |rule, layer, text, next| Advice::new(rule, layer, text).severity(Warning).next(next);
    if let Some(&errno) = unsent_joins.errnos.last() {
        let (what, evidence) = (
            format!("{who}a join could not be started, {}", Numbered(errno)),
            unsent_joins.evidence.clone(),
        );
        found.add(match interface.standing(&unsent_joins.latest, &[carrier]).recovery() {
            Some(recovery) => recovered(recovery, Layer::Ipoib, evidence, &what, found),
            None => warning(
                &rules::JOIN_FAILED,
                Layer::Ipoib,
                ". The log does not say for which group",
                IPOIB_DEBUG,
            )
            .on(evidence, what),
        });
    }
    if !abandoned_leaves.is_empty() {
        let text = ". The port may still be joined at the SA; the log does not say to which group";
        let what = format!("{who}leaving a group was given up {}", describe(abandoned_leaves));
        found.add(
            warning(&rules::LEAVE_GIVEN_UP, Layer::Sa, text, FIND_MEMBERS)
                .on(abandoned_leaves.evidence.clone(), what),
        );
    }
    if missing_handles.count > 0 {
        let text = "no address handle could be made for a group that the SA had granted, so nothing \
            can be sent to it. The line does not say which group";
        found.add(
            warning(&rules::JOIN_FAILED, Layer::Ipoib, text, FIND_MEMORY)
                .on(missing_handles.clone(), who),
        );
    }
    let no_carrier = "the interface is up and has no carrier: its port is not active, or it has not joined its broadcast group";
    let suspended = "joins are suspended because the port is not active";
    for (failures, successes, rule, text) in [
        (&interface.no_carrier, &[carrier][..], &rules::BROADCAST_JOIN_FAILED, no_carrier),
        (&interface.inactive_port, &[carrier, active], &rules::JOIN_FAILED, suspended),
    ] {
        if !failures.is_empty()
            && interface.standing(&failures.latest, successes).recovery().is_none()
        {
            found.add(warning(rule, Layer::Sa, text, FIND_SM).on(failures.evidence.clone(), who));
        }
    }
}
