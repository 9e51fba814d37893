//! AddressSanitizer ends the process at a bad access, so its finding has to be told from inside.

use std::cell::RefCell;
use std::path::PathBuf;

use mgm_emu::unstable::{AfterReport, Input, on_sanitizer_report};

use crate::shelf::Shelf;

thread_local! {
    static BYTES: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static FINDINGS: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
}

/// With a folder of findings, one input is saved there for each place that a report names.
pub fn listen(findings: Option<PathBuf>) {
    FINDINGS.set(findings);
    on_sanitizer_report(tell);
}

/// Notes the input that is about to run.
pub fn remember(bytes: &[u8]) {
    BYTES.with_borrow_mut(|kept| bytes.clone_into(kept));
}

fn tell(report: &str) -> AfterReport {
    let (bytes, mut input) = (BYTES.take(), Input::default());
    input.decode(&bytes);
    eprintln!("\nThe input, not shrunk, as a file for `mgm run`:\n\n{}", input.to_scenario());

    let summary = report.lines().find(|line| line.starts_with("SUMMARY: "));
    let saved = FINDINGS
        .take()
        .zip(summary)
        .map(|(folder, summary)| Shelf::open(folder)?.keep("sanitizer", summary, &bytes));
    if matches!(saved, Some(Ok(()))) { AfterReport::Exit } else { AfterReport::Die }
}
