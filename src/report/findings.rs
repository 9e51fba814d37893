//! Collecting findings in bounded memory.

use rustc_hash::FxHashMap;

use super::{Finding, Rule, Severity};

/// Past this many different findings of one rule, the last one counts the rest.
const MAX_KEPT_PER_RULE: usize = 1000;

/// Where a finding goes in a list.
pub enum Destination {
    /// Nowhere, since its rule is allowed.
    Dropped,
    /// It counts towards the one at this position.
    RepeatOf(usize),
    /// At the end.
    New,
}

#[derive(Clone, Copy, Debug)]
struct Kept {
    position: usize,
    severity: Severity,
}

/// Decides which findings a list keeps. A graver finding is never counted towards a milder one.
#[derive(Clone, Debug, Default)]
pub struct Deduplicator {
    allowed: Vec<&'static Rule>,
    length: usize,
    by_message: FxHashMap<(&'static str, String), Kept>,
    /// For each rule, how many are kept, and the last of them.
    by_rule: FxHashMap<&'static str, (usize, Kept)>,
}

impl Deduplicator {
    pub fn allowing(allowed: &[&'static Rule]) -> Self {
        Self { allowed: allowed.to_vec(), ..Self::default() }
    }

    /// With `merges`, a finding is a repeat if its rule has said the same before.
    pub fn destination(&mut self, finding: &Finding, merges: bool) -> Destination {
        let (rule, severity) = (finding.rule(), finding.severity());
        if self.allowed.iter().any(|allowed| allowed.id() == rule) {
            return Destination::Dropped;
        }
        let new = Kept { position: self.length, severity };
        let key = merges.then(|| (rule, finding.message().to_owned()));
        let (count, last) = self.by_rule.entry(rule).or_insert((0, new));
        let same = key.as_ref().and_then(|key| self.by_message.get(key));
        match same.or((*count >= MAX_KEPT_PER_RULE).then_some(last)) {
            Some(kept) if kept.severity >= severity => Destination::RepeatOf(kept.position),
            _ => {
                (*count, *last) = (*count + 1, new);
                self.by_message.extend(key.map(|key| (key, new)));
                self.length += 1;
                Destination::New
            }
        }
    }

    fn clear(&mut self) {
        self.length = 0;
        self.by_message.clear();
        self.by_rule.clear();
    }
}

/// Findings in the order of their first showing. Repeats are counted.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    kept: Vec<Finding>,
    deduplicator: Deduplicator,
    line: Option<u64>,
    offered: u64,
    allowed_errors: u64,
}

impl Findings {
    /// A collection that drops the findings of some rules.
    pub fn allowing(allowed: &[&'static Rule]) -> Self {
        Self { deduplicator: Deduplicator::allowing(allowed), ..Self::default() }
    }

    /// Sets the line for later findings that bring none of their own.
    pub fn set_line(&mut self, line: Option<u64>) {
        self.line = line;
    }

    /// Adds a finding, or counts it if its rule has said the same before.
    pub fn push(&mut self, finding: Finding) {
        self.add(finding, true);
    }

    /// Adds a finding that belongs to its line, even if another line's reads the same.
    pub fn push_separately(&mut self, finding: Finding) {
        self.add(finding, false);
    }

    fn add(&mut self, mut finding: Finding, merges: bool) {
        self.offered += 1;
        match self.deduplicator.destination(&finding, merges) {
            Destination::Dropped => self.allowed_errors += u64::from(finding.is_error()),
            Destination::RepeatOf(position) => self.kept[position].count += finding.count,
            Destination::New => {
                finding.line = finding.line.or(self.line);
                self.kept.push(finding);
            }
        }
    }

    /// How many findings have ever been added, repeats and allowed ones included.
    pub fn offered(&self) -> u64 {
        self.offered
    }

    /// How many errors have ever been dropped, since their rules are allowed.
    pub fn allowed_errors(&self) -> u64 {
        self.allowed_errors
    }

    pub fn as_slice(&self) -> &[Finding] {
        &self.kept
    }

    /// Forgets the findings, but not which rules are allowed.
    pub fn clear(&mut self) {
        self.kept.clear();
        self.deduplicator.clear();
        self.line = None;
    }
}
