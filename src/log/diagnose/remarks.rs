//! What the replay's remarks on single lines mean.

use std::ops::Range;

use mgm_hw_model::layout::Entry;

use super::diagnosis::{Diagnoses, Diagnosis, Layer};
use super::divergence;
use super::phrases::label;
use crate::log::parse::Line;
use crate::log::replay::{Earlier, Observations, ReadDifference, Remark};
use crate::report::Severity;
use crate::report::rules::{conduct, log as rules, table};
use crate::text::Counted;

/// The offsets of an entry's reserved words.
const RESERVED: Range<usize> = 4..16;

const COMPARE: &str = "compare it with the original log; docs/logs.md lists the wordings";
const FROM_RESET: &str = "if the log does start at a reset, add --from-reset";
const CHECK_HASH: &str =
    "check that the mailbox holds the GID when the command runs, and the table's shape (--heads)";

/// Takes the remarks that have been made since the last call.
pub fn diagnose(out: &mut Observations, found: &mut Diagnoses) {
    for (line, remark) in out.remarks.drain(..) {
        found.add(diagnosis(remark, line, found));
    }
}

fn diagnosis(remark: Remark, line: Line, found: &Diagnoses) -> Diagnosis {
    let new = |rule, layer, message: &str| Diagnosis::new(rule, layer, line, message);
    let lost = |message: &str| new(&rules::LINES_LOST, Layer::Log, message);
    let unseen = |message: &str| new(&rules::UNSEEN_STATE, Layer::Log, message);
    let bad_hash = |group, bucket, objection: String| {
        let message = format!("MGID_HASH gives {bucket} for {group}, but {objection}");
        new(&rules::BAD_HASH, Layer::Firmware, &message).about(Some(group), None).next(CHECK_HASH)
    };
    match remark {
        Remark::Garbled(text) => {
            let message = format!("this looks like a multicast message, but does not parse: `{text}`");
            new(&rules::UNPARSED_LINE, Layer::Log, &message).next(COMPARE)
        }
        Remark::ClockWentBack { host } => {
            let message = "the time goes back, and lines are read as oldest first, so a recovery may be none";
            new(&rules::OUT_OF_ORDER, Layer::Log, &(label(&host, "") + message)).next("if this is from journalctl -r, reverse it: tac LOG | mgm replay -")
        }
        Remark::LinesLost { host } => lost(&(label(&host, "") + "lines were lost, so what the table holds is unknown from here")).next("capture it again with dmesg -w, and a larger log_buf_len"),
        Remark::CallLacksStart => lost("a call's first lines are missing, so the table is unknown from here"),
        Remark::CallLacksEnd => lost("a call's last lines are missing, so its outcome is unknown"),
        Remark::CallEndsBeforeWalk => lost("a call ends before its walk, as it does when no mailbox can be allocated"),
        Remark::TraceLacksLines => lost("lines of the trace are missing, so the table is unknown from here"),
        Remark::UnseenGroups => unseen("a chain held groups that the log does not show being attached").next(FROM_RESET),
        Remark::UnseenMembers => unseen("an entry held QPs that the log does not show being attached").next(FROM_RESET),
        Remark::CallsOverlap => unseen("calls overlap, so their writes are judged by the table rules alone"),
        Remark::LinkMayBeWritten => {
            let message = "a link that timed out may have been written, and the driver has freed \
                           its entry, so the chains are unknown until the next reset";
            new(&rules::UNSEEN_STATE, Layer::Driver, message).next("reload the driver, before that entry is handed out again")
        }
        Remark::EmptyGroup(group) => {
            let message = format!("{group} stays in its chain with no members");
            let diagnosis = new(&table::EMPTY_GROUP, Layer::Driver, &message);
            diagnosis.about(Some(group), None).next("attach and detach that group once more")
        }
        Remark::Divergence(it) => divergence::diagnosis(*it, line, found),
        Remark::TwoBuckets { group, bucket, earlier } => bad_hash(group, bucket, format!("{} gives {}", found.cite(earlier.since), earlier.value)),
        Remark::BucketIsNoHead { group, bucket, geometry } => bad_hash(group, bucket, format!("the table has {geometry}")),
        Remark::EntryDoesNotFit { opcode, index, geometry } => {
            let message = format!("{opcode} of entry {index} does not fit a table of {geometry}");
            new(&conduct::COMMAND_REJECTED, Layer::Driver, &message).next("if the table has another shape, give --entries, --heads or --entry-size")
        }
        Remark::ReadDiffers(difference) => read_differs(difference, line, found),
        Remark::Judged { finding, is_unsure: true } => {
            Diagnosis::of(finding, Layer::Driver, line).severity(Severity::Warning).next(
                "this holds if the write that timed out did land; the next READ_MGM of that entry tells",
            )
        }
        Remark::Judged { finding, .. } => Diagnosis::of(finding, Layer::Driver, line).next("save the calls with --emit-scenario, and repeat them with mgm run --driver"),
    }
}

fn read_differs(difference: ReadDifference, line: Line, found: &Diagnoses) -> Diagnosis {
    let ReadDifference { index, words, earlier } = difference;
    let serious = words.iter().find(|(offset, ..)| !RESERVED.contains(offset));
    let (offset, read, held) = serious.or(words.first()).copied().unwrap_or_default();
    let part = match offset {
        0 => "the link".to_owned(),
        4..16 => "reserved".to_owned(),
        16..32 => "the GID".to_owned(),
        _ => format!("slot {}", (offset - Entry::HEADER_SIZE) / 4),
    };
    let since = found.cite(earlier.since);
    let earlier = match earlier.value {
        Earlier::Reset => {
            format!("nothing has written it since the reset ({since}), which should leave")
        }
        Earlier::Write => format!("{since} wrote"),
        Earlier::Read => format!("{since} showed"),
    };
    let (place, count) = (found.cite(line), Counted(words.len(), "differing word"));
    let message = format!(
        "READ_MGM of entry {index} in {place} returns {read:08x} at offset {offset:#x} ({part}), \
         but {earlier} {held:08x}; {count} in all"
    );
    let next = "check that the log is whole, then the memory behind the table: on-card DDR, or \
                the ICM mapping";
    let severity = if serious.is_some() { Severity::Error } else { Severity::Warning };
    Diagnosis::new(&rules::READ_DIFFERS, Layer::Firmware, line, message)
        .severity(severity)
        .next(next)
}
