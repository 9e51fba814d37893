//! One broken rule.

use std::fmt;

use mgm_hw_model::{Gid, Qpn};

use super::origin::Origin;
use super::rules::{Rule, Severity};

/// A rule that was broken, or a remark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    rule: &'static Rule,
    severity: Severity,
    message: String,
    pub(super) line: Option<u64>,
    gid: Option<Gid>,
    qpn: Option<Qpn>,
    pub(crate) origin: Option<Origin>,
    pub(super) count: u64,
}

impl Finding {
    pub(crate) fn new(rule: &'static Rule, message: impl ToString) -> Self {
        let (severity, message) = (rule.severity(), message.to_string());
        Self { rule, severity, message, line: None, gid: None, qpn: None, origin: None, count: 1 }
    }

    pub(crate) fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub(crate) fn with_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    pub(crate) fn with_gid(self, gid: Gid) -> Self {
        Self { gid: Some(gid), ..self }
    }

    pub(crate) fn with_qpn(self, qpn: Qpn) -> Self {
        Self { qpn: Some(qpn), ..self }
    }

    /// Names the line of the driver that is at fault.
    pub(crate) fn at(self, origin: impl Into<Option<Origin>>) -> Self {
        Self { origin: origin.into().filter(|origin| origin.line != 0), ..self }
    }

    /// The rule's id, such as `member-lost`.
    pub fn rule(&self) -> &'static str {
        self.rule.id()
    }

    /// How much it matters.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// Whether it makes a command exit with 1.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// What happened, in a sentence.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line of the scenario or log at which it first showed.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    /// The file and line of the driver's source, where one is known.
    pub fn location(&self) -> Option<(&str, u32)> {
        self.origin.map(|origin| (origin.file, origin.line))
    }

    /// The group concerned.
    pub fn gid(&self) -> Option<Gid> {
        self.gid
    }

    /// The QP concerned.
    pub fn qpn(&self) -> Option<Qpn> {
        self.qpn
    }

    /// How many times it was seen.
    pub fn count(&self) -> u64 {
        self.count
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]: {}", self.severity, self.rule(), self.message)
    }
}
