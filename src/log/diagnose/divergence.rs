//! A value of a printk trace that contradicts the model: why it does, and what that does to traffic.

use super::diagnosis::{Diagnoses, Diagnosis, Layer};
use crate::driver::{Call, Verb};
use crate::log::parse::Line;
use crate::log::replay::{
    Basis, Contradiction, Divergence, EntryFacts, Known, SlotFacts, TraceField,
};
use crate::report::rules::log as rules;
use crate::text::Counted;

pub fn diagnosis(divergence: Divergence, line: Line, found: &Diagnoses) -> Diagnosis {
    let Divergence { call, ref contradiction, ref excerpt, .. } = divergence;
    let Contradiction { field, logged, model, because } = contradiction;
    let message = format!(
        "{} is {logged} at {}, column {}, where the model has {model}: {}. {}",
        field.name(),
        found.cite(Line { number: excerpt.line, ..line }),
        excerpt.column,
        basis(&divergence, line, found),
        effect(&divergence),
    );
    let layer = if *field == TraceField::Hash { Layer::Firmware } else { Layer::Driver };
    let next = match because {
        Basis::Shape
        | Basis::AfterHead(_)
        | Basis::NoFreeEntry
        | Basis::FreeEntry(_)
        | Basis::MemberCount(_)
            if divergence.is_shape_assumed =>
        {
            "that shape is assumed; if yours differs, give --entries, --heads or --entry-size"
        }
        _ if layer == Layer::Driver => "test the driver's source: mgm check mthca_mcg.c",
        _ => "check the table's shape (--heads), then the card: ibv_devinfo -v",
    };
    let diagnosis = Diagnosis::new(&rules::DIVERGENCE, layer, line, message).next(next);
    diagnosis.about(Some(call.group), Some(call.qpn)).showing(divergence.excerpt)
}

fn basis(divergence: &Divergence, line: Line, found: &Diagnoses) -> String {
    let Divergence { call: Call { qpn, group, .. }, geometry, .. } = *divergence;
    let at = |line| found.cite(line);
    let entry = |EntryFacts { index, group }| {
        let name = index.map_or("an entry".into(), |index| format!("entry {}", index.value));
        let since = index.map(|it| it.since).unwrap_or_default();
        match group {
            Some(Known { value, since }) => format!("{name} holds {value} since {}", at(since)),
            None => format!("{name} is in use, as {} shows", at(since)),
        }
    };
    let slot = |facts| match facts {
        SlotFacts::Holds(slot, qp) => {
            format!("slot {slot} holds QP {} since {}", qp.value, at(qp.since))
        }
        SlotFacts::Count(Known { value, since }) => {
            format!("the entry has {} in use since {}", Counted(value, "slot"), at(since))
        }
    };
    let hash =
        |bucket: mgm_hw_model::Index| format!("the hash in {} is {:x}", at(line), bucket.get());
    match divergence.contradiction.because {
        Basis::CallNamesGroup(line) => format!("{} names that group", at(line)),
        Basis::CallNamesQp(line) => format!("{} names that QP", at(line)),
        Basis::CallAttaches(qp) => format!("{} attaches QP {}", at(qp.since), qp.value),
        Basis::Pinned(pin) => format!("{} gives that bucket for {group}", at(pin.since)),
        Basis::Entry(facts) => entry(facts),
        Basis::OtherGroup(line, it) => format!("{} is for {group}, and {}", at(line), entry(it)),
        Basis::EmptyBucket(it) => {
            format!("bucket {} is empty, going by {}", it.value, at(it.since))
        }
        Basis::HeadHasNoPrev(bucket) => {
            hash(bucket) + ", so the index is a head, and nothing comes before a head"
        }
        Basis::WalkIsAtHead(bucket) => {
            hash(bucket) + ", and with no entry before it the walk is still at that head"
        }
        Basis::OwnPredecessor => "an entry cannot come before itself".into(),
        Basis::InUse(index, Known { value, since }) => {
            format!("{} shows entry {index} in use, in chain {value}", at(since))
        }
        Basis::WalkEndedElsewhere(line) => format!("the walk in {} ended elsewhere", at(line)),
        Basis::WalkEndedThere(line) => format!("the walk before {} ended there", at(line)),
        Basis::MemberSince(line) => format!("QP {qpn} is a member since {}", at(line)),
        Basis::NoMemberSince(line) => format!("QP {qpn} is no member, going by {}", at(line)),
        Basis::Slot(facts) => slot(facts),
        Basis::OtherQp(facts) => format!("the call is for QP {qpn}, and {}", slot(facts)),
        Basis::LastFillsGap(facts) => format!("the last member fills the gap, and {}", slot(facts)),
        Basis::Shape => format!("the table has {geometry}"),
        Basis::AfterHead(head) => {
            format!("this entry comes after head {head}, in a table of {geometry}")
        }
        Basis::NoFreeEntry => format!("every AMGM entry is in use, in a table of {geometry}"),
        Basis::FreeEntry(index) => format!("entry {index} is free, in a table of {geometry}"),
        Basis::MemberCount(Known { value, since }) => {
            let members = Counted(value, "member");
            format!("the entry has {members} since {}, in a table of {geometry}", at(since))
        }
    }
}

fn effect(divergence: &Divergence) -> String {
    let Divergence {
        call: Call { verb, qpn, group, .. },
        ref contradiction,
        word,
        replaced,
        was_member,
        ..
    } = *divergence;
    match (contradiction.field, verb, word.member(), replaced) {
        (TraceField::Hash, ..) => {
            "The card looks in one bucket only, so members in another get nothing".into()
        }
        (TraceField::Prev, ..) => {
            "A link written to the wrong entry cuts groups off their chain".into()
        }
        (TraceField::Index, ..) => {
            format!("The card does not look for {group} there, and what that entry held is at risk")
        }
        (TraceField::Gid, ..) => {
            format!("The call does not act on {group}, so QP {qpn} is not served")
        }
        (TraceField::Slot, .., Some(other)) if other != qpn => {
            format!("That slot is overwritten, so QP {other} stops receiving")
        }
        (TraceField::Slot, Verb::Attach, ..) if was_member => {
            format!("QP {qpn} is in the entry already, and a second slot means two copies")
        }
        (TraceField::Slot, Verb::Attach, ..) => {
            format!("The slot is not the first free one, so the card may never reach QP {qpn}")
        }
        (TraceField::Slot, Verb::Detach, ..) => {
            "The wrong slot is written, so the members are not those that the calls say".into()
        }
        (TraceField::Word, Verb::Attach, None, _) => {
            format!("The valid bit (80000000) is missing, so QP {qpn} gets nothing")
        }
        (TraceField::Word, Verb::Attach, Some(other), _) if other != qpn => {
            format!("QP {other} gets the packets, and QP {qpn} gets none")
        }
        (TraceField::Word, Verb::Attach, ..) => {
            "Reserved bits are set, so Linux will not find this QP to detach it".into()
        }
        (TraceField::Word, Verb::Detach, None, _) => {
            "The slot is left invalid, so the members behind it are cut off".into()
        }
        (TraceField::Word, Verb::Detach, Some(other), _) => {
            format!("QP {other} gets packets in the last member's place")
        }
        (TraceField::Qpn | TraceField::Outcome, ..) => {
            "The table does not hold what the earlier lines say".into()
        }
    }
}
