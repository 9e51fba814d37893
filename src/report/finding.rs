//! One broken rule, and the collection that counts repeats.

use std::fmt;

use mgm_hw_model::{Gid, Qpn};
use rustc_hash::FxHashMap;

use super::{Rule, Severity};

/// Past this many different findings of one rule, the last one counts the rest.
const MAX_KEPT_PER_RULE: usize = 1000;

/// A rule that was broken, or a remark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    rule: &'static Rule,
    severity: Severity,
    message: String,
    line: Option<u64>,
    gid: Option<Gid>,
    qpn: Option<Qpn>,
    count: u64,
}

impl Finding {
    pub(crate) fn new(rule: &'static Rule, message: impl ToString) -> Self {
        let (severity, message) = (rule.severity(), message.to_string());
        Self { rule, severity, message, line: None, gid: None, qpn: None, count: 1 }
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

/// Findings in the order of their first showing. Repeats are counted, so memory stays bounded.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    kept: Vec<Finding>,
    by_message: FxHashMap<(&'static str, String), usize>,
    /// For each rule, how many are kept and where the last one is.
    by_rule: FxHashMap<&'static str, (usize, usize)>,
    allowed: Vec<&'static Rule>,
    line: Option<u64>,
    offered: u64,
}

impl Findings {
    /// A collection that drops the findings of some rules.
    pub fn allowing(allowed: &[&'static Rule]) -> Self {
        Self { allowed: allowed.to_vec(), ..Self::default() }
    }

    /// Sets the line for later findings that bring none of their own.
    pub fn set_line(&mut self, line: Option<u64>) {
        self.line = line;
    }

    /// Adds a finding, or counts it if its rule has said the same before.
    pub fn push(&mut self, finding: Finding) {
        self.offered += 1;
        let key = (finding.rule(), finding.message.clone());
        match self.by_message.get(&key) {
            Some(&position) => self.kept[position].count += finding.count,
            None => {
                if let Some(position) = self.keep(finding) {
                    self.by_message.insert(key, position);
                }
            }
        }
    }

    /// Adds a finding that belongs to its line, even if another line's reads the same.
    pub fn push_separately(&mut self, finding: Finding) {
        self.offered += 1;
        self.keep(finding);
    }

    /// How many findings have ever been added, repeats and allowed ones included.
    pub fn offered(&self) -> u64 {
        self.offered
    }

    fn keep(&mut self, mut finding: Finding) -> Option<usize> {
        if self.allowed.contains(&finding.rule) {
            return None;
        }
        let (kept, last) = self.by_rule.entry(finding.rule()).or_default();
        if *kept >= MAX_KEPT_PER_RULE && finding.severity <= self.kept[*last].severity {
            self.kept[*last].count += finding.count;
            return None;
        }
        (*kept, *last) = (*kept + 1, self.kept.len());
        finding.line = finding.line.or(self.line);
        self.kept.push(finding);
        Some(*last)
    }

    pub fn as_slice(&self) -> &[Finding] {
        &self.kept
    }

    /// Forgets the findings, but not which rules are allowed.
    pub fn clear(&mut self) {
        self.kept.clear();
        self.by_message.clear();
        self.by_rule.clear();
        self.line = None;
    }
}
