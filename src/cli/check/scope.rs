//! What a check did not run, and the bounds of what it did. The text and the JSON both say it so.

use std::path::PathBuf;

use super::choice::Checked;
use crate::check::{MAX_STEPS, SPARE_STATES};
use crate::cli::paths::shortened;
use crate::text::Counted;

/// The driver of a tree that was not checked.
pub fn other_driver((name, main): &(&str, PathBuf)) -> String {
    format!("the tree's {name}; for that, give {}", main.display())
}

/// What no check of this driver with these flags runs. Work that was owed and not done is `missing`.
pub fn not_run(Checked { compiled, report }: &Checked<'_>) -> Vec<String> {
    let (target, mut lines) = (report.target, Vec::new());
    let mut add = |applies: bool, what: &str| lines.extend(applies.then(|| what.to_owned()));
    add(!report.has_faults, "error paths, which need --faults");
    add(
        !target.has_two_callers,
        "two callers and other machines, which need a driver in the kernel's style",
    );
    let (in_kernel, card) = (target.has_two_callers, target.card());
    add(
        in_kernel && card.has_managed_steering,
        "device-managed and A0 steering, as the card is in B0 mode",
    );
    add(in_kernel && card.has_sriov, "SR-IOV's guests, and the resource tracker's wrappers");
    add(
        in_kernel && card.is_reset_after_timeout && report.has_faults,
        "timeouts that do not reset the card (internal_err_reset=0)",
    );
    let unread = compiled.changed_and_unread.iter().map(|it| shortened(it).display().to_string());
    lines.extend(unread.map(|path| format!("{path}, though it differs from the baseline's")));
    let ended_early = report.explored.counts.ended_early;
    let ended = format!("the rest of {}, which an error ended", Counted(ended_early, "case"));
    lines.extend((ended_early > 0).then_some(ended));
    lines
}

/// The bounds besides each table's depth and those of two callers.
pub fn bounds(Checked { report, .. }: &Checked<'_>) -> Vec<String> {
    let (explored, mut lines) = (&report.explored, Vec::new());
    if let Some(largest) = report.target.table_of_largest(2) {
        let [least, most] = [report.target.table(2), largest].map(|it| it.entry_size());
        lines.push(format!(
            "most cases have entries of {least} bytes, and the largest are of {most}"
        ));
    }
    if report.has_faults {
        lines.push(format!(
            "one call of a case has faults, on its first {MAX_STEPS} steps; a second fault is \
             tried once for each way through the driver"
        ));
    }
    let (spare, for_each_table) = SPARE_STATES;
    let budget = format!("{spare} states, and {for_each_table} more for each new table");
    if explored.has_unread_memory {
        lines.push(format!(
            "the driver's memory cannot be read, so past {budget}, equal tables count as equal states"
        ));
    } else if explored.tables.iter().any(|table| table.depth < table.depth_by_table) {
        lines.push(format!(
            "the driver's memory seldom repeats, so past {budget}, equal tables count as equal states"
        ));
    }
    lines
}
