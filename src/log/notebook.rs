//! Where every part of a replay writes down what it finds.

use std::fmt::{self, Display};

use mgm_hw_model::{Gid, Qpn};

use super::Line;
use super::carrier::Excerpt;
use super::event::Events;
use super::printk::Transcript;
use crate::report::{Finding, Place, Rule, Severity, Sieve};

const MAX_LINES_KEPT: usize = 20;

/// Where a fault lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Application,
    Ipoib,
    Sa,
    Driver,
    Firmware,
    /// The remark is about the log itself.
    Log,
}

impl Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Application => "application",
            Self::Ipoib => "IPoIB",
            Self::Sa => "SA",
            Self::Driver => "driver",
            Self::Firmware => "firmware",
            Self::Log => "log",
        })
    }
}

/// How often something was seen, and the first lines that show it.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub lines: Vec<Line>,
    pub count: u64,
}

impl Evidence {
    pub fn add(&mut self, line: Line) {
        self.count += 1;
        self.add_line(line);
    }

    /// Adds a line that tells of a time already counted.
    pub fn add_line(&mut self, line: Line) {
        if self.lines.len() < MAX_LINES_KEPT && self.lines.last() != Some(&line) {
            self.lines.push(line);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.lines.extend(&other.lines);
        self.lines.sort_unstable();
        self.lines.dedup();
        self.lines.truncate(MAX_LINES_KEPT);
    }
}

impl From<Line> for Evidence {
    fn from(line: Line) -> Self {
        Self { lines: vec![line], count: 1 }
    }
}

/// A finding, with its layer, its lines and the next thing to try.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub finding: Finding,
    pub layer: Layer,
    pub evidence: Evidence,
    pub next: Option<String>,
    /// The value at fault.
    pub excerpt: Option<Excerpt>,
}

impl Diagnosis {
    pub fn new(
        rule: &'static Rule,
        layer: Layer,
        evidence: impl Into<Evidence>,
        message: impl ToString,
    ) -> Self {
        Self::of(Finding::new(rule, message), layer, evidence)
    }

    pub fn of(finding: Finding, layer: Layer, evidence: impl Into<Evidence>) -> Self {
        let evidence = evidence.into();
        let finding = match evidence.lines.first() {
            Some(line) => finding.with_line(line.number),
            None => finding,
        };
        Self { finding, layer, evidence, next: None, excerpt: None }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { finding: self.finding.with_severity(severity), ..self }
    }

    pub fn about(self, group: Option<Gid>, qpn: Option<Qpn>) -> Self {
        let finding = group.into_iter().fold(self.finding, Finding::with_gid);
        Self { finding: qpn.into_iter().fold(finding, Finding::with_qpn), ..self }
    }

    pub fn next(self, next: impl ToString) -> Self {
        Self { next: Some(next.to_string()), ..self }
    }

    pub fn showing(self, excerpt: Excerpt) -> Self {
        Self { finding: self.finding.with_line(excerpt.line), excerpt: Some(excerpt), ..self }
    }
}

/// Orders messages, which their lines cannot once the line ends are lost.
pub type Tick = u64;

#[derive(Debug, Default)]
pub struct Notebook {
    pub files: Vec<String>,
    pub events: Events,
    pub transcript: Transcript,
    pub diagnoses: Vec<Diagnosis>,
    pub(super) now: Tick,
    sieve: Sieve,
}

impl Notebook {
    pub(super) fn new(files: Vec<String>, keep_events: bool, allowed: &[&'static Rule]) -> Self {
        Self {
            files,
            events: Events::new(keep_events),
            sieve: Sieve::allowing(allowed),
            ..Self::default()
        }
    }

    /// Adds a diagnosis, or its evidence to one that says the same.
    pub(super) fn note(&mut self, diagnosis: Diagnosis) {
        match self.sieve.place(&diagnosis.finding, true) {
            Place::Dropped => {}
            Place::RepeatOf(position) => {
                self.diagnoses[position].evidence.merge(&diagnosis.evidence)
            }
            Place::New => self.diagnoses.push(diagnosis),
        }
    }

    /// A line as a sentence names it.
    pub fn cite(&self, line: Line) -> String {
        match line.number {
            0 => "the command line".to_owned(),
            number if self.files.len() > 1 => format!("line {number} of {}", self.files[line.file]),
            number => format!("line {number}"),
        }
    }
}
