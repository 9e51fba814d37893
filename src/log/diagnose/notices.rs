//! What each notice means, and the other findings about a host as a whole.

use super::diagnosis::{Diagnoses, Diagnosis, Layer};
use super::phrases::{FIND_MEMORY, Groups, IPOIB_DEBUG, Numbered, label};
use crate::log::parse::Notice;
use crate::log::replay::{Boot, Evidence};
use crate::report::Severity::{Error, Warning};
use crate::report::rules::log as rules;

const READ_BEFORE: &str =
    "read the lines before it: dmesg | grep -E 'mthca|mlx4'; and check the firmware's version";

fn diagnosis(notice: Notice, who: &str, evidence: &Evidence) -> Diagnosis {
    let new = |rule, layer, what: &str| {
        Diagnosis::new(rule, layer, evidence.clone(), format!("{who}{what}"))
    };
    let card = |what: &str| new(&rules::CARD_FAILED, Layer::Firmware, what).next(READ_BEFORE);
    let join = |what: &str| {
        let what = format!("{what}. The line does not say which group");
        new(&rules::JOIN_FAILED, Layer::Ipoib, &what).severity(Warning).next(FIND_MEMORY)
    };
    match notice {
        Notice::ProbeFailed(errno) => card(&format!(
            "the probe failed with {}, so the card is not in use. That is no multicast fault",
            Numbered(errno)
        )),
        Notice::TableInitFailed => {
            card("the driver could not set up its multicast table").severity(Error)
        }
        Notice::Catastrophe => {
            card("the card met a catastrophic error, and the driver's restart empties its table")
        }
        Notice::NoAddressHandle => join(
            "no address handle could be made for a group that the SA had granted, so nothing can \
             be sent to it",
        ),
        Notice::NoMemory => join("there was no memory for a group, so its join was not tried"),
        Notice::LeaveDuringJoin => {
            join("a group was left while its join was under way").next(IPOIB_DEBUG)
        }
    }
}

pub fn diagnose(boot: &Boot, host: &str, found: &mut Diagnoses) {
    for ((source, notice), evidence) in &boot.notices {
        found.add(diagnosis(*notice, &label(host, source), evidence));
    }
    let who = label(host, "");
    if let Some((failure, evidence)) = boot.other_failures.clone() {
        let message = format!(
            "{who}firmware commands that are not about multicast fail, the first with {failure}"
        );
        let diagnosis = Diagnosis::new(&rules::CARD_FAILED, Layer::Firmware, evidence, message);
        found.add(diagnosis.next("see whether the card answers: ibv_devinfo; if not, reload the driver or reset the card"));
    }
    let (groups, evidence) = boot.invalid_addresses.clone();
    if !groups.is_empty() {
        let message = format!(
            "{who}the link addresses include {}. IPoIB ignores such an address, and never joins the group",
            Groups(&groups)
        );
        let diagnosis = Diagnosis::new(&rules::INVALID_MGID, Layer::Ipoib, evidence, message);
        found.add(diagnosis.about(groups.first().copied(), None).next(
            "check that the IPoIB module was built for this kernel: modinfo ib_ipoib; uname -r",
        ));
    }
}
