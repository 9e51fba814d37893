//! The kernel's reports of its own trouble, where they pass through InfiniBand code.

use std::collections::BTreeMap;

use super::evidence::Evidence;
use crate::log::parse::{Crash, Line};

/// Registers and a list of modules lie between a report's first line and its trace.
const MAX_LINES: u64 = 200;
/// A report has several lines that could start one, such as `BUG:` and then `Oops:`.
const OPENING_LINES: u64 = 60;

#[derive(Debug, Default)]
pub struct Crashes {
    /// The latest report, and whether one of its frames has been ours.
    open: Option<(Crash, Line, bool)>,
    /// By the innermost frame that is ours.
    pub found: BTreeMap<(Crash, String), Evidence>,
}

fn is_within(lines: u64, start: Line, line: Line) -> bool {
    start.file == line.file && line.number.abs_diff(start.number) <= lines
}

impl Crashes {
    pub fn begin(&mut self, crash: Crash, line: Line) {
        let goes_on = self.open.is_some_and(|(open, start, has_frame)| {
            is_within(OPENING_LINES, start, line)
                && (crash == Crash::Unknown || crash == open && !has_frame)
        });
        if !goes_on {
            self.open = Some((crash, line, false));
        }
    }

    /// Says whether the frame is in a report.
    pub fn add_frame(&mut self, frame: String, line: Line) -> bool {
        let Some((crash, start, has_frame)) =
            self.open.as_mut().filter(|it| is_within(MAX_LINES, it.1, line))
        else {
            return false;
        };
        if !std::mem::replace(has_frame, true) {
            let evidence = self.found.entry((*crash, frame)).or_default();
            evidence.add(*start);
            evidence.add_line(line);
        }
        true
    }
}
