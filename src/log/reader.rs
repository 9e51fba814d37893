//! Passing logs through the stages.

use std::io::{self, Read};

use super::diagnose::{Diagnoses, Reading};
use super::parse::Parser;
use super::replay::{Replay, ReplayOptions};
use crate::report::Rule;

/// Reads logs in turn, and makes one [`Reading`] of them.
#[derive(Debug)]
pub struct LogReader {
    parser: Parser,
    replay: Replay,
    diagnoses: Diagnoses,
}

impl LogReader {
    /// `files` names the logs, for messages. The `allowed` rules are not reported.
    pub fn new(files: Vec<String>, options: ReplayOptions, allowed: &[&'static Rule]) -> Self {
        let replay = Replay::new(files.len(), options);
        Self { parser: Parser::default(), replay, diagnoses: Diagnoses::new(files, allowed) }
    }

    /// Reads the log whose name is at position `file`.
    pub fn read(&mut self, file: usize, input: impl Read) -> io::Result<()> {
        self.parser.read(file, input, |message, context| {
            self.replay.apply(message, context);
            // These are diagnosed as they come, so that repeats take no memory.
            super::diagnose::remarks(&mut self.replay.out, &mut self.diagnoses);
        })
    }

    pub fn finish(self) -> Reading {
        Reading::of(self.replay.finish(), self.diagnoses)
    }
}
