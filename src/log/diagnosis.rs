//! A finding about a log, the lines that it rests on, and the list of findings.

use std::fmt::{self, Display};

use mgm_hw_model::{Gid, Qpn};

use super::input::Excerpt;
use crate::report::{Deduplicator, Destination, Finding, Rule, Severity};

const MAX_LINES_KEPT: usize = 20;

/// A line of one of the logs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    /// The position of the log among those given.
    pub file: usize,
    /// From 1. Line 0 stands for what the command line states.
    pub number: u64,
}

/// A fact, and the line that showed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known<T> {
    pub value: T,
    pub since: Line,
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

/// What a kind of trouble means, and what to try next.
#[derive(Clone, Copy, Debug)]
pub struct Advice {
    pub rule: &'static Rule,
    pub layer: Layer,
    /// If it is not the rule's own.
    pub severity: Option<Severity>,
    pub text: &'static str,
    /// Empty if there is nothing to try.
    pub next: &'static str,
}

impl Advice {
    pub const fn new(rule: &'static Rule, layer: Layer, text: &'static str) -> Self {
        Self { rule, layer, severity: None, text, next: "" }
    }

    pub const fn severity(self, severity: Severity) -> Self {
        Self { severity: Some(severity), ..self }
    }

    pub const fn next(self, next: &'static str) -> Self {
        Self { next, ..self }
    }

    /// The finding, whose message is `lead` and then the text.
    pub fn on(self, evidence: impl Into<Evidence>, lead: impl Display) -> Diagnosis {
        self.saying(evidence, format_args!("{lead}{}", self.text))
    }

    pub fn saying(self, evidence: impl Into<Evidence>, message: impl Display) -> Diagnosis {
        let diagnosis = Diagnosis::new(self.rule, self.layer, evidence, message).next(self.next);
        self.severity.into_iter().fold(diagnosis, Diagnosis::severity)
    }
}

/// A finding, with its layer, its lines and the next thing to try.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub finding: Finding,
    pub layer: Layer,
    pub evidence: Evidence,
    pub next: Option<&'static str>,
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

    /// An empty text means that there is nothing to try.
    pub fn next(self, next: &'static str) -> Self {
        Self { next: (!next.is_empty()).then_some(next), ..self }
    }

    pub fn showing(self, excerpt: Excerpt) -> Self {
        Self { finding: self.finding.with_line(excerpt.line), excerpt: Some(excerpt), ..self }
    }
}

#[derive(Debug, Default)]
pub struct Diagnoses {
    /// The names of the logs.
    pub files: Vec<String>,
    pub list: Vec<Diagnosis>,
    /// How many were left out, since their rules are allowed.
    pub allowed: u64,
    deduplicator: Deduplicator,
}

impl Diagnoses {
    pub fn new(files: Vec<String>, allowed: &[&'static Rule]) -> Self {
        Self { files, list: Vec::new(), allowed: 0, deduplicator: Deduplicator::allowing(allowed) }
    }

    /// Adds a diagnosis, or its evidence to one that says the same.
    pub(super) fn add(&mut self, diagnosis: Diagnosis) {
        match self.deduplicator.destination(&diagnosis.finding, true) {
            Destination::Dropped => self.allowed += 1,
            Destination::RepeatOf(position) => {
                self.list[position].evidence.merge(&diagnosis.evidence)
            }
            Destination::New => self.list.push(diagnosis),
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
