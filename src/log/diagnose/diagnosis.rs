//! A finding about a log, and the list of them.

use std::fmt::{self, Display};

use mgm_hw_model::{Gid, Qpn};

use crate::log::input::Excerpt;
use crate::log::parse::Line;
use crate::log::replay::Evidence;
use crate::report::{Deduplicator, Destination, Finding, Rule, Severity};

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

    /// An empty text means that there is nothing to try.
    pub fn next(self, next: &str) -> Self {
        Self { next: (!next.is_empty()).then(|| next.into()), ..self }
    }

    pub fn showing(self, excerpt: Excerpt) -> Self {
        Self { finding: self.finding.with_line(excerpt.line), excerpt: Some(excerpt), ..self }
    }
}

#[derive(Debug)]
pub struct Diagnoses {
    /// The names of the logs.
    pub files: Vec<String>,
    pub list: Vec<Diagnosis>,
    deduplicator: Deduplicator,
}

impl Diagnoses {
    pub fn new(files: Vec<String>, allowed: &[&'static Rule]) -> Self {
        Self { files, list: Vec::new(), deduplicator: Deduplicator::allowing(allowed) }
    }

    /// Adds a diagnosis, or its evidence to one that says the same.
    pub(super) fn add(&mut self, diagnosis: Diagnosis) {
        match self.deduplicator.destination(&diagnosis.finding, true) {
            Destination::Dropped => {}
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
