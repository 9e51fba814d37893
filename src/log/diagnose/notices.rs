//! What each notice means, and the other findings about a host as a whole.

use super::diagnosis::{Diagnoses, Diagnosis, Layer};
use super::phrases::{
    Explained, FIND_MEMORY, Groups, IPOIB_DEBUG, Numbered, driver_lines, join_errno, label,
};
use crate::log::parse::{Crash, Module, Notice, Tone};
use crate::log::replay::{Boot, Evidence, UnreadLines};
use crate::report::Severity::{Error, Note, Warning};
use crate::report::rules::log as rules;
use crate::text::Errno;

const CHECK_RATE: &str =
    "check the port's link: ibstat; iblinkinfo; or change the group's rate in partitions.conf";

fn read_before(module: Module) -> String {
    format!("read the lines before it: {}; and check the firmware's version", driver_lines(module))
}

/// Some lines are only what another line of the same host rests on, and have no diagnosis.
fn diagnosis(
    notice: Notice,
    boot: &Boot,
    who: &str,
    (module, evidence): &(Module, Evidence),
) -> Option<Diagnosis> {
    let new = |rule, layer, what: &str| {
        Diagnosis::new(rule, layer, evidence.clone(), format!("{who}{what}"))
    };
    let card =
        |what: &str| new(&rules::CARD_FAILED, Layer::Firmware, what).next(&read_before(*module));
    let join = |what: &str| {
        let what = format!("{what}. The line does not say which group");
        new(&rules::JOIN_FAILED, Layer::Ipoib, &what).severity(Warning).next(FIND_MEMORY)
    };
    let gigabits = |megabits: u32| f64::from(megabits) / 1000.0;
    Some(match notice {
        Notice::ProbeFailed(errno) => card(&format!(
            "the probe failed with {}, so the card is not in use. That is no multicast fault",
            Numbered(errno)
        )),
        Notice::TableInitFailed => card("the driver could not set up its multicast table").severity(Error),
        Notice::Catastrophe => card("the card met a catastrophic error, and the driver's restart empties its table"),
        Notice::InternalError => card("the card reported an internal error"),
        Notice::Reset => card("the driver resets the card, which empties its table and ends every attach"),
        Notice::ResetFailed => card("the driver could not reset the card, so that is not in use"),
        Notice::QpNotStopped => card("the card did not stop IPoIB's QP. The line gives no errno"),
        Notice::EntryNotTracked => new(
            &rules::ENTRY_NOT_TRACKED,
            Layer::Driver,
            "mlx4's record of its Ethernet entries does not fit the table, so a promiscuous QP may miss frames",
        )
        .next("reload the driver; docs/linux-findings.md has a defect that leads to this line"),
        Notice::NeedlessPromiscRemove => new(
            &rules::NOT_A_MEMBER,
            Layer::Driver,
            "promiscuous mode was ended for a QP that was not in it, which changes nothing",
        )
        .severity(Note),
        Notice::EthernetFilterFailed => new(
            &rules::ATTACH_FAILED,
            Layer::Driver,
            "mlx4_en could not attach to an Ethernet multicast address, so it misses those frames",
        )
        .next(&read_before(Module::Mlx4)),
        Notice::NoMemory => join("there was no memory for a group, so its join was not tried"),
        Notice::LeaveDuringJoin => join("a group was left while its join was under way").next(IPOIB_DEBUG),
        Notice::SizeLimit(bytes) => {
            let limit = bytes.map_or("the groups' MTU".to_owned(), |bytes| format!("{bytes} bytes"));
            new(&rules::SIZE_LIMIT, Layer::Ipoib, &format!("only multicast packets over {limit} are dropped"))
        }
        Notice::CmJoinFailed(errno @ Errno::ENETRESET) => {
            let what = format!("a program's join through RDMA CM ended with {}: {}. Its QP stays attached, and gets nothing until the program joins again", Numbered(errno), join_errno(errno));
            new(&rules::JOIN_FAILED, Layer::Sa, &what).next("restart the program, or have it leave and join on RDMA_CM_EVENT_MULTICAST_ERROR")
        }
        Notice::CmJoinFailed(errno) => {
            let what = format!("a program's join through RDMA CM failed with {}: {}", Numbered(errno), join_errno(errno));
            new(&rules::JOIN_FAILED, Layer::Sa, &what).next("check the port and the SA: ibstat; sminfo; saquery -g")
        }
        Notice::CmAttachFailed(errno) => {
            let what = format!("RDMA CM joined a group, and its local attach failed with {}", Numbered(errno));
            new(&rules::ATTACH_FAILED, Layer::Driver, &what).next(&read_before(Module::Unknown))
        }
        Notice::MckeyJoined(_) => return None,
        Notice::MckeyLacksAddressHandle => {
            let joined = boot.notices.keys().find_map(|(_, notice)| match *notice {
                Notice::MckeyJoined(group) => Some(group),
                _ => None,
            });
            let group = joined.map_or("its group".to_owned(), |group| Explained(group).to_string());
            let what = format!("mckey's join of {group} worked, and making the address handle then failed, on this host");
            new(&rules::NO_ADDRESS_HANDLE, Layer::Driver, &what)
                .about(joined, None)
                .next("check the port's link layer and GIDs, and that the verbs library supports them: ibv_devinfo -v")
        }
        Notice::PortTooSlow(port, group) => {
            let (port, group) = (gigabits(port), gigabits(group));
            let what = format!("a port cannot join, since its rate of {port} Gb/s is below the group's {group} Gb/s");
            new(&rules::RATE_MISMATCH, Layer::Sa, &what).next(CHECK_RATE)
        }
        Notice::GroupTooSlow(port, group) => {
            let (port, group) = (gigabits(port), gigabits(group));
            let what = format!("the group runs at {group} Gb/s, though its slowest member could do {port} Gb/s");
            new(&rules::RATE_MISMATCH, Layer::Sa, &what).severity(Note)
        }
        Notice::RoutingFailed(code) => {
            let what = format!("OpenSM could not route a group, with ERR 0A{code:02X}: {}. Members may miss packets though their joins worked", routing_error(code));
            new(&rules::ROUTING_FAILED, Layer::Sa, &what).next("look for a link that is down: iblinkinfo; and at the routes: ibroute -M LID")
        }
    })
}

/// As in OpenSM 3.3.
fn routing_error(code: u8) -> &'static str {
    match code {
        0x02 | 0x1b => "it could not write to a switch",
        0x03 | 0x04 | 0x1e => "a route leads through a switch port that has no link",
        0x06 => "a member's port cannot be reached",
        0x08 => "no switch can be the root of the group's tree",
        0x09 | 0x10 | 0x15 | 0x16 => "it had no memory",
        0x14 => "a switch does not support multicast",
        0x17 => "it could not build the group's tree",
        0x21 => "the tree is too deep",
        _ => "an error that is not known here",
    }
}

pub fn diagnose(boot: &Boot, host: &str, found: &mut Diagnoses) {
    let notices = boot.notices.iter();
    let notices =
        notices.filter_map(|((source, it), seen)| diagnosis(*it, boot, &label(host, source), seen));
    notices.for_each(|diagnosis| found.add(diagnosis));
    let who = label(host, "");
    if let Some((failure, evidence)) = boot.other_failures.clone() {
        let message = format!(
            "{who}firmware commands that are not about multicast fail, the first with {failure}"
        );
        let diagnosis = Diagnosis::new(&rules::CARD_FAILED, Layer::Firmware, evidence, message);
        found.add(diagnosis.next("see whether the card answers: ibv_devinfo; if not, reload the driver or reset the card"));
    }
    for ((crash, frame), evidence) in &boot.crashes.found {
        let what = match crash {
            Crash::Oops => "the kernel crashed in",
            Crash::Warning => "the kernel printed a warning with a stack trace through",
            Crash::HungTask => "a task hangs in",
            Crash::Unknown => "the kernel printed a stack trace through",
        };
        let message = format!(
            "{who}{what} {frame}. That need not be a multicast fault, but the host is not healthy"
        );
        let layer = if frame.contains("ipoib") { Layer::Ipoib } else { Layer::Driver };
        let diagnosis = Diagnosis::new(&rules::KERNEL_TRACE, layer, evidence.clone(), message);
        found.add(
            diagnosis
                .next("report the whole trace, with the kernel's version, to the linux-rdma list"),
        );
    }
    diagnose_addresses(boot, host, found);
}

fn diagnose_addresses(boot: &Boot, host: &str, found: &mut Diagnoses) {
    const IGNORED: &str = "IPoIB ignores such an address, and never joins the group";
    for (name, addresses) in boot.listings.addresses() {
        let new = |evidence: &Evidence, what: String| {
            let message =
                format!("{}the link addresses include {what}. {IGNORED}", label(host, name));
            Diagnosis::new(&rules::INVALID_MGID, Layer::Ipoib, evidence.clone(), message)
        };
        if let (groups @ [first, ..], evidence) = (&addresses.invalid.0[..], &addresses.invalid.1) {
            let next =
                "check that the IPoIB module was built for this kernel: modinfo ib_ipoib; uname -r";
            found.add(
                new(evidence, Groups(groups).to_string()).about(Some(*first), None).next(next),
            );
        }
        if let Some(first) = addresses.foreign.0.first() {
            let what = format!("{first}, which is not an IPoIB address");
            let next =
                "find what takes the interface for Ethernet, such as a bond, a bridge or a program";
            found.add(new(&addresses.foreign.1, what).next(next));
        }
    }
}

/// A line that is not known, if it reads like a failure.
pub fn diagnose_unread(lines: &UnreadLines) -> Option<Diagnosis> {
    let UnreadLines { host, text, tone, evidence, .. } = lines;
    let (rule, layer, what) = match tone {
        Tone::Neutral => return None,
        Tone::Abort => (&rules::CARD_FAILED, Layer::Firmware, "the driver gives up on the card"),
        Tone::Failure => (
            &rules::UNKNOWN_FAILURE,
            Layer::Log,
            "this line is not known here, and reads like a failure",
        ),
    };
    let diagnosis = Diagnosis::new(
        rule,
        layer,
        evidence.clone(),
        format!("{}{what}: `{text}`", label(host, "")),
    );
    Some(
        diagnosis.next(
            "find its words in the source of the kernel or of OpenSM, to see what leads to it",
        ),
    )
}
