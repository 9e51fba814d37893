//! Reporting the input that AddressSanitizer has caught.
//!
//! The sanitizer ends the process at a bad access, so the run never returns to the campaign. A
//! callback of the sanitizer's prints and saves the input instead.

use std::cell::RefCell;
use std::path::PathBuf;

use mgm_emu::unstable::{AfterReport, Input, on_sanitizer_report};

use crate::findings::FindingsFolder;

thread_local! {
    static RUNNING_INPUT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static FINDINGS_FOLDER: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
}

/// With a folder of findings, one input is saved there for each source line that a report names.
pub fn install_callback(findings: Option<PathBuf>) {
    FINDINGS_FOLDER.set(findings);
    on_sanitizer_report(report_input);
}

/// Notes the input that is about to run.
pub fn note_input(bytes: &[u8]) {
    RUNNING_INPUT.with_borrow_mut(|kept| bytes.clone_into(kept));
}

fn report_input(report: &str) -> AfterReport {
    let (bytes, mut input) = (RUNNING_INPUT.take(), Input::default());
    input.decode(&bytes);
    eprintln!("\nThe input, not shrunk, as a file for `mgm run`:\n\n{}", input.to_scenario());

    let summary = report.lines().find(|line| line.starts_with("SUMMARY: "));
    let saved = FINDINGS_FOLDER
        .take()
        .zip(summary)
        .map(|(folder, summary)| FindingsFolder::open(folder)?.save("sanitizer", summary, &bytes));
    if matches!(saved, Some(Ok(()))) { AfterReport::Exit } else { AfterReport::Die }
}
