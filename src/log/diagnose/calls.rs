//! Why attaches and detaches failed, and whose fault that is.

use mgm_hw_model::Gid;
use mgm_hw_model::layout::Opcode;

use super::diagnosis::{Diagnoses, Diagnosis, Layer};
use super::phrases::{Groups, Numbered, driver_lines, label};
use crate::driver::Verb;
use crate::log::parse::Module;
use crate::log::replay::{Boot, Cause, FailureReport, FailureSeries};
use crate::report::Severity;
use crate::report::rules::{log as rules, table};
use crate::text::Errno;

pub fn diagnose(boot: &Boot, host: &str, found: &mut Diagnoses) {
    for series in boot.incidents.series() {
        let interface = series.first.interface.as_ref().and_then(|name| boot.interface(name));
        let is_repaired = interface.is_some_and(|interface| {
            series.first.verb == Some(Verb::Attach)
                && !series.groups.is_empty()
                && series
                    .groups
                    .iter()
                    .all(|(&group, &time)| interface.has_joined_after(group, time))
        });
        found.add(diagnosis(series, host, boot.is_card_stuck, is_repaired));
    }
}

/// `is_stuck` says that commands that have nothing to do with multicast fail too.
fn diagnosis(series: &FailureSeries, host: &str, is_stuck: bool, is_repaired: bool) -> Diagnosis {
    let FailureReport { verb, cause, errno, module, ref card, ref interface, .. } = series.first;
    let mut groups: Vec<Gid> = series.groups.keys().copied().collect();
    groups.sort_unstable();
    let qpn = series.first.qpn.filter(|_| series.qpns.len() == 1);

    let mut message = label(host, interface.as_ref().unwrap_or(card));
    message += verb.map_or("an attach or a detach", |verb| {
        if verb == Verb::Attach { "the local attach" } else { "the local detach" }
    });
    message += &qpn.map(|qpn| format!(" of QP {qpn}")).unwrap_or_default();
    if !groups.is_empty() {
        message += &format!(" for {}", Groups(&groups));
    }
    message += " failed";
    if series.evidence.count > 1 {
        message += &format!(" {} times", series.evidence.count);
    }
    let shown = errno.filter(|_| !series.first.is_errno_inferred);
    message += &shown.map(|errno| format!(" with {}", Numbered(errno))).unwrap_or_default();

    let failed =
        if verb == Some(Verb::Detach) { &rules::DETACH_FAILED } else { &rules::ATTACH_FAILED };
    let own_lines = driver_lines(module);
    let firmware = &*format!(
        "look for the card's first error: {own_lines}; then ibv_devinfo, and reload the driver"
    );
    let limits = &*format!(
        "look for the driver's own line: {own_lines}; and check the limits: ibv_devinfo -v | grep mcast"
    );
    let entry =
        series.first.entry.map_or("the group's entry".into(), |index| format!("entry {index}"));
    let (rule, layer, why, next) = match (cause, errno) {
        (Some(Cause::Command(opcode, failure)), _) if !opcode.is_table_command() => (
            &rules::COMMAND_FAILED,
            Layer::Firmware,
            format!("the firmware refused a steering rule, with {failure}"),
            firmware,
        ),
        (Some(Cause::RuleRefused), _) => (
            &rules::COMMAND_FAILED,
            Layer::Firmware,
            "the firmware refused a steering rule".into(),
            firmware,
        ),
        (Some(Cause::NoRoomForRule), _) => (
            &rules::TABLE_FULL,
            Layer::Firmware,
            "the firmware refused a steering rule, for lack of room".into(),
            "use fewer groups and rules, or try another steering mode: mlx4_core's log_num_mgm_entry_size",
        ),
        (Some(Cause::Mlx5Refused), _) => (
            failed,
            Layer::Firmware,
            "mlx5, whose firmware keeps the table, reports that its command failed".into(),
            limits,
        ),
        (Some(Cause::QkeyNotSet), _) => (
            failed,
            Layer::Driver,
            "the QP could not be given the group's Q_Key, so no attach was tried".into(),
            firmware,
        ),
        (None, Some(Errno::ENXIO)) if interface.is_some() => (
            failed,
            Layer::Ipoib,
            "the port lacks the interface's P_Key, so the driver was never called".into(),
            "compare the interface's P_Key with the port's: cat /sys/class/net/*/pkey /sys/class/infiniband/*/ports/*/pkeys/*; the subnet manager sets those, from partitions.conf",
        ),
        (Some(Cause::Command(opcode, failure)), _) => {
            let late = if failure.may_have_landed() && opcode == Opcode::WRITE_MGM {
                ", and may still have run"
            } else {
                ""
            };
            (
                &rules::COMMAND_FAILED,
                Layer::Firmware,
                format!("{opcode} ended with {failure}{late}"),
                firmware,
            )
        }
        (Some(Cause::GroupFull), _) => (
            &rules::GROUP_FULL,
            Layer::Application,
            format!("{entry} is full: it takes no more QPs"),
            match module {
                Module::Mlx4 => {
                    "attach fewer QPs to one group, or make entries larger with mlx4_core's log_num_mgm_entry_size"
                }
                _ => {
                    "see the limit, and attach fewer QPs to one group: ibv_devinfo -v | grep max_mcast_qp_attach"
                }
            },
        ),
        (Some(Cause::TableFull), _) => (
            &rules::TABLE_FULL,
            Layer::Application,
            "no overflow (AMGM) entry is left for a new group".into(),
            match module {
                Module::Mthca => {
                    "use fewer groups, or a larger table (num_mcg for ib_mthca): ibv_devinfo -v | grep max_mcast_grp"
                }
                _ => "see the limit, and use fewer groups: ibv_devinfo -v | grep max_mcast_grp",
            },
        ),
        (Some(Cause::NotAMember), _) => (
            &rules::NOT_A_MEMBER,
            Layer::Application,
            "the table does not hold that QP in that group".into(),
            "look for an earlier detach, or an earlier failure: dmesg | grep -E 'MGM|MGID'",
        ),
        (Some(Cause::ZeroGidInChain), _) => (
            &table::ZERO_GID_IN_CHAIN,
            Layer::Driver,
            "a chain leads to an unused entry, so the table is corrupt".into(),
            "reload the driver; to find the write that does it, trace it (docs/trace-format.md)",
        ),
        (Some(Cause::HeadInChain), _) => (
            &table::LINK_INTO_HEADS,
            Layer::Driver,
            "a chain leads into the hash area, so the table is corrupt".into(),
            "reload the driver, and look for an earlier failure: dmesg | grep mlx4",
        ),
        (None, Some(Errno::EBUSY)) => {
            (failed, Layer::Firmware, "a firmware command timed out".into(), firmware)
        }
        (None, _) => (
            failed,
            Layer::Driver,
            "the driver refused it, and the log does not say why".into(),
            limits,
        ),
    };
    message += &format!(": {why}");
    if verb == Some(Verb::Attach) && interface.is_some() {
        message +=
            ". The SA did not refuse anything: IPoIB attaches only after its join has succeeded";
    }
    let layer = if is_stuck && cause.is_none() { Layer::Firmware } else { layer };
    if is_stuck && layer == Layer::Firmware {
        message += ". Other firmware commands fail too, so the card is stuck; this is no fault of the table";
    }

    let is_corrupt = matches!(cause, Some(Cause::ZeroGidInChain | Cause::HeadInChain));
    let diagnosis = match is_repaired && !is_corrupt {
        true => Diagnosis::new(
            &rules::RECOVERED,
            layer,
            series.evidence.clone(),
            message + ". A later join succeeded",
        ),
        false => Diagnosis::new(rule, layer, series.evidence.clone(), message).next(next),
    };
    // The trace shows what such a call left behind, and that is judged instead.
    let is_judged = series.first.traced.is_some() && interface.is_none() && !is_corrupt;
    let diagnosis = diagnosis.about(groups.first().copied(), qpn);
    if is_judged { diagnosis.severity(Severity::Warning) } else { diagnosis }
}
