//! Passing logs through the stages.

use std::io;

use super::diagnose::Reading;
use super::diagnosis::{Diagnoses, Diagnosis, Layer, Line};
use super::input::{Source, Time};
use super::parse::Parser;
use super::replay::{Replay, ReplayOptions};
use crate::report::Rule;
use crate::report::rules::log::UNPARSED_LINE;

/// Reads logs in turn, and makes one [`Reading`] of them.
#[derive(Debug)]
pub struct LogReader {
    parser: Parser,
    replay: Replay,
}

/// The positions of some logs, oldest first by the dates at their starts. A log with no date stays
/// behind the one that it follows.
pub fn reading_order(starts: &[Option<Time>]) -> Vec<usize> {
    let first = starts.iter().flatten().next();
    let mut latest = None;
    let mut keyed = Vec::from_iter(starts.iter().enumerate().map(|(file, start)| {
        latest = start.zip(first).map(|(start, &first)| start.guess_since(first)).or(latest);
        (latest, file)
    }));
    keyed.sort_unstable();
    keyed.into_iter().map(|(_, file)| file).collect()
}

impl LogReader {
    /// `files` names the logs, for messages. The `allowed` rules are not reported.
    pub fn new(files: Vec<String>, options: ReplayOptions, allowed: &[&'static Rule]) -> Self {
        Self {
            parser: Parser::default(),
            replay: Replay::new(options, Diagnoses::new(files, allowed)),
        }
    }

    /// Reads the log whose name is at position `file`. `start` is what [`Source::start`] gave.
    pub fn read(&mut self, file: usize, source: Source<'_>, start: Option<Time>) -> io::Result<()> {
        self.replay.begin_file(file, start);
        let binary = self
            .parser
            .read(file, source, |message, context| self.replay.apply(message, context))?;
        let Some(number) = binary else { return Ok(()) };
        if self.replay.recognised[file] == 0 {
            return Err(io::Error::other(format!("it is no text, as line {number} shows")));
        }
        let message = "this line is no text, so whatever it holds was not read";
        self.replay.out.found.add(Diagnosis::new(
            &UNPARSED_LINE,
            Layer::Log,
            Line { file, number },
            message,
        ));
        Ok(())
    }

    pub fn finish(self) -> Reading {
        Reading::of(self.replay.finish())
    }
}
