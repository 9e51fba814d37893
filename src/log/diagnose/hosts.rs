//! The findings about a host as a whole, its programs, and the lines that were not understood.

use crate::log::diagnosis::{Advice, Diagnoses, Diagnosis, Evidence, Layer};
use crate::log::parse::{Crash, Tone};
use crate::log::phrases::{CHECK_CARD, Explained, Groups, label};
use crate::log::replay::{Boot, Programs, UnreadLines};
use crate::report::rules::log as rules;

pub fn diagnose(boot: &Boot, host: &str, found: &mut Diagnoses) {
    for ((source, text), (advice, group, evidence)) in &boot.notices {
        let of = group.map(|it| format!(". Its group was {}", Explained(it))).unwrap_or_default();
        let message = format!("{}{text}{of}", label(host, source));
        found.add(advice.saying(evidence.clone(), message).about(*group, None));
    }
    let who = label(host, "");
    if let Some((failure, evidence)) = boot.other_failures.clone() {
        let message = format!(
            "{who}firmware commands that are not about multicast fail, the first with {failure}"
        );
        found.add(
            Diagnosis::new(&rules::CARD_FAILED, Layer::Firmware, evidence, message)
                .next(CHECK_CARD),
        );
    }
    for ((crash, frame), (evidence, tasks)) in &boot.crashes.found {
        let what = match crash {
            Crash::Oops => "the kernel crashed in",
            Crash::Warning => "the kernel printed a warning with a stack trace through",
            Crash::HungTask => "a task is blocked in",
            Crash::Task | Crash::Trace => "a stack trace passes through",
        };
        let tasks =
            if tasks.is_empty() { String::new() } else { format!(" ({})", tasks.join(", ")) };
        let layer = if frame.contains("ipoib") { Layer::Ipoib } else { Layer::Driver };
        let advice = Advice::new(
            &rules::KERNEL_TRACE,
            layer,
            ". That need not be a multicast fault, but the host is not healthy",
        );
        let next = "report the whole trace, with the kernel's version, to the linux-rdma list";
        found.add(
            advice.next(next).on(evidence.clone(), format_args!("{who}{what} {frame}{tasks}")),
        );
    }
    let ignored = Advice::new(
        &rules::INVALID_MGID,
        Layer::Ipoib,
        ". IPoIB ignores such an address, and never joins the group",
    );
    for (name, addresses) in boot.listings.addresses() {
        let lead = format!("{}the link addresses include", label(host, name));
        if let (groups @ [first, ..], evidence) = (&addresses.invalid.0[..], &addresses.invalid.1) {
            let next =
                "check that the IPoIB module was built for this kernel: modinfo ib_ipoib; uname -r";
            let diagnosis =
                ignored.next(next).on(evidence.clone(), format_args!("{lead} {}", Groups(groups)));
            found.add(diagnosis.about(Some(*first), None));
        }
        if let ([first, ..], evidence) = (&addresses.foreign.0[..], &addresses.foreign.1) {
            let next =
                "find what takes the interface for Ethernet, such as a bond, a bridge or a program";
            found.add(ignored.next(next).on(
                evidence.clone(),
                format_args!("{lead} {first}, which is not an IPoIB address"),
            ));
        }
    }
}

pub fn diagnose_programs(programs: &Programs, found: &mut Diagnoses) {
    let Programs { receivers, senders, failed, .. } = programs;
    if failed.count > 0 {
        let message = "mckey ended with a failure, and no line that is known here says why";
        let diagnosis =
            Diagnosis::new(&rules::PROGRAM_FAILED, Layer::Application, failed.clone(), message);
        found.add(diagnosis.next("read the line before `test complete`"));
    }
    // Either side alone is no mistake: the other's output may just not have been given.
    let receiver = receivers.iter().find(|it| !senders.contains_key(it.0));
    let sender =
        senders.iter().find(|it| !receivers.contains_key(it.0)).or(senders.first_key_value());
    if let Some(((&listened, &first), (&sent, &second))) = receiver.zip(sender) {
        let message = format!(
            "mckey's receiver joined {}, and its sender {}, so none of those packets arrive",
            Explained(listened),
            Explained(sent)
        );
        let evidence = Evidence { lines: vec![first.min(second), first.max(second)], count: 1 };
        let diagnosis =
            Diagnosis::new(&rules::DIFFERENT_GROUPS, Layer::Application, evidence, message);
        found.add(
            diagnosis
                .about(Some(listened), None)
                .next("give both the same group (-m) and port space (-p)"),
        );
    }
}

/// A line that is not known, if it reads like a failure.
pub fn diagnose_unread(
    UnreadLines { host, text, tone, evidence }: &UnreadLines,
) -> Option<Diagnosis> {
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
        diagnosis
            .next("find its words in the source of whatever printed it, to see what leads to it"),
    )
}
