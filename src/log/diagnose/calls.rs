//! Why attaches and detaches failed, and whose fault that is.

use mgm_hw_model::Gid;
use mgm_hw_model::layout::Opcode;

use super::joins::recovered;
use crate::driver::Verb;
use crate::log::diagnosis::{Advice, Diagnoses, Diagnosis, Layer};
use crate::log::parse::{Cause, Failure};
use crate::log::phrases::{CHECK_CARD, CHECK_LIMITS, Groups, Numbered, label};
use crate::log::replay::{Boot, FailureSeries, Interface, Recovery};
use crate::report::Severity;
use crate::report::rules::{log as rules, table};
use crate::text::Errno;

pub fn diagnose(boot: &Boot, host: &str, found: &mut Diagnoses) {
    for series in boot.incidents.series() {
        let interface = series.first.interface.map(|position| &boot.interfaces[position]);
        found.add(diagnosis(series, host, interface, boot.is_card_stuck, found));
    }
}

/// Only IPoIB tries again by itself, and each of the groups has to have been attached since.
fn recovery(series: &FailureSeries, interface: &Interface) -> Option<Recovery> {
    let each = series
        .groups
        .iter()
        .map(|(&group, latest)| interface.standing_of_attach(group?, latest).recovery());
    each.collect::<Option<Vec<_>>>()?
        .pop()
        .filter(|_| series.first.failure.verb == Some(Verb::Attach))
}

/// The meaning of a failure, and its cause in words.
fn explain(failure: &Failure, is_ipoibs: bool) -> (Advice, String) {
    let failed = if failure.verb == Some(Verb::Detach) {
        &rules::DETACH_FAILED
    } else {
        &rules::ATTACH_FAILED
    };
    let advice = match (failure.cause, failure.errno) {
        (Some(Cause::Command(opcode, how, _)), _) => {
            let why = match opcode {
                Opcode::WRITE_MGM if how.may_have_landed() => format!("{opcode} ended with {how}, and may still have run"),
                _ if opcode.is_table_command() => format!("{opcode} ended with {how}"),
                _ => format!("the firmware refused a steering rule, with {how}"),
            };
            return (Advice::new(&rules::COMMAND_FAILED, Layer::Firmware, "").next(CHECK_CARD), why);
        }
        (Some(Cause::Stated(&advice)), _) => advice,
        (_, Some(Errno::ENXIO)) if is_ipoibs => {
            Advice::new(failed, Layer::Ipoib, "the port lacks the interface's P_Key, so the driver was never called").next(
                "compare the interface's P_Key with the port's: grep . /sys/class/net/*/pkey \
                 /sys/class/infiniband/*/ports/*/pkeys/*; the subnet manager sets those, from partitions.conf",
            )
        }
        (_, Some(Errno::EBUSY)) => Advice::new(failed, Layer::Firmware, "a firmware command timed out").next(CHECK_CARD),
        _ => Advice::new(failed, Layer::Driver, "the driver refused it, and the log does not say why").next(CHECK_LIMITS),
    };
    let entry = failure.entry.map_or("the group's entry".into(), |index| format!("entry {index}"));
    (advice, advice.text.replace("{entry}", &entry))
}

/// `is_stuck` says that commands that have nothing to do with multicast fail too.
fn diagnosis(
    series: &FailureSeries,
    host: &str,
    interface: Option<&Interface>,
    is_stuck: bool,
    found: &Diagnoses,
) -> Diagnosis {
    let failure @ Failure { verb, cause, errno, .. } = &series.first.failure;
    let mut groups: Vec<Gid> = series.groups.keys().flatten().copied().collect();
    groups.sort_unstable();
    let qpn = failure.qpn.filter(|_| series.qpns.len() == 1);
    let (mut advice, why) = explain(failure, interface.is_some());
    if is_stuck && cause.is_none() {
        advice.layer = Layer::Firmware;
    }
    let parts = [
        Some(label(host, interface.map_or(&series.first.card, |it| &it.name))),
        Some(verb.map_or("an attach or a detach".into(), |verb| format!("the local {}", verb.name()))),
        qpn.map(|qpn| format!(" of QP {qpn}")),
        (!groups.is_empty()).then(|| format!(" for {}", Groups(&groups))),
        Some(" failed".into()),
        (series.evidence.count > 1).then(|| format!(" {} times", series.evidence.count)),
        errno.filter(|_| !failure.is_errno_inferred).map(|it| format!(" with {}", Numbered(it))),
        Some(format!(": {why}")),
        (*verb == Some(Verb::Attach) && interface.is_some())
            .then(|| ". The SA did not refuse anything: IPoIB attaches only after its join has succeeded".into()),
        (is_stuck && advice.layer == Layer::Firmware)
            .then(|| ". Other firmware commands fail too, so the card is stuck; this is no fault of the table".into()),
    ];
    let (message, evidence) =
        (String::from_iter(parts.into_iter().flatten()), series.evidence.clone());
    let is_corrupt =
        failure.breaks(&table::ZERO_GID_IN_CHAIN) || failure.breaks(&table::LINK_INTO_HEADS);
    let diagnosis = match interface.and_then(|it| recovery(series, it)).filter(|_| !is_corrupt) {
        Some(recovery) => recovered(recovery, advice.layer, evidence, &message, found),
        // The trace shows what such a call left behind, and that is judged instead.
        None if series.first.traced.is_some() && interface.is_none() && !is_corrupt => {
            advice.severity(Severity::Warning).saying(evidence, message)
        }
        None => advice.saying(evidence, message),
    };
    diagnosis.about(groups.first().copied(), qpn)
}
