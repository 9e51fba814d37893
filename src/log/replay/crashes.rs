//! The kernel's reports of its own trouble, where they pass through InfiniBand code.

use std::collections::BTreeMap;

use crate::log::diagnosis::{Evidence, Line};
use crate::log::parse::{Crash, Frame};

const MAX_TASKS_NAMED: usize = 8;

#[derive(Debug, Default)]
pub struct Crashes {
    open: Option<Report>,
    /// By the innermost frame that is ours, with the first tasks that were there.
    pub found: BTreeMap<(Crash, String), (Evidence, Vec<String>)>,
}

/// A report lasts until the next one starts.
#[derive(Debug)]
struct Report {
    crash: Crash,
    line: Line,
    task: Option<String>,
    has_trace: bool,
    has_our_frame: bool,
}

impl Crashes {
    pub fn begin(&mut self, crash: Crash, task: Option<String>, line: Line) {
        match (self.open.as_mut().filter(|open| !open.has_trace), crash) {
            (Some(open), Crash::Trace) => open.has_trace = true,
            // A report has several lines that could start one, such as `BUG:` and then `Oops:`.
            (Some(open), Crash::Oops) if open.crash == crash && !open.has_our_frame => {}
            (Some(open), Crash::HungTask) if open.crash == crash && is_same(&open.task, &task) => {}
            _ => {
                let has_trace = crash == Crash::Trace;
                self.open = Some(Report { crash, line, task, has_trace, has_our_frame: false });
            }
        }
    }

    /// Says whether the frame is ours, and in a report.
    pub fn add_frame(&mut self, Frame { ours, shows, is_first }: Frame, line: Line) -> bool {
        if is_first || self.open.is_none() && shows.is_some() {
            self.begin(Crash::Trace, None, line);
        }
        let Some(open) = &mut self.open else { return false };
        if let Some(crash) = shows.filter(|_| open.crash >= Crash::Task) {
            open.crash = crash;
        }
        let Some(frame) = ours else { return false };
        if !std::mem::replace(&mut open.has_our_frame, true) {
            let (evidence, tasks) =
                self.found.entry((open.crash.min(Crash::Task), frame)).or_default();
            evidence.add(open.line);
            evidence.add_line(line);
            let is_new = |task: &String| tasks.len() < MAX_TASKS_NAMED && !tasks.contains(task);
            let task = open.task.take().filter(is_new);
            tasks.extend(task);
        }
        true
    }
}

/// One line names a task with its process, and the next without.
fn is_same(first: &Option<String>, second: &Option<String>) -> bool {
    first.as_ref().zip(second.as_ref()).is_some_and(|(first, second)| first.starts_with(second))
}
