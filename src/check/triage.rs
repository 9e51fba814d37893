//! Sorting fuzz artifacts into groups that shrink to one scenario.

use std::collections::BTreeMap;

use super::counterexample::Counterexample;

/// The artifacts that shrink to one scenario.
pub struct Group {
    pub counterexample: Counterexample,
    pub artifacts: Vec<String>,
}

impl Group {
    pub fn rule(&self) -> &str {
        self.counterexample.finding().rule()
    }
}

/// What became of each artifact.
pub struct Triage {
    /// By rule, and then the shortest first.
    pub groups: Vec<Group>,
    pub passing: Vec<String>,
}

impl Triage {
    /// Takes each artifact's name, and what [`super::fuzz::triage`] made of it.
    pub fn of(artifacts: impl IntoIterator<Item = (String, Option<Counterexample>)>) -> Self {
        let (mut groups, mut passing) = (BTreeMap::new(), Vec::new());
        for (name, counterexample) in artifacts {
            let Some(counterexample) = counterexample else {
                passing.push(name);
                continue;
            };
            let group = groups.entry(counterexample.signature());
            group.or_insert(Group { counterexample, artifacts: Vec::new() }).artifacts.push(name);
        }
        Self { groups: groups.into_values().collect(), passing }
    }

    pub fn by_rule(&self) -> impl Iterator<Item = &[Group]> {
        self.groups.chunk_by(|a, b| a.rule() == b.rule())
    }

    pub fn failing(&self) -> usize {
        self.groups.iter().map(|group| group.artifacts.len()).sum()
    }
}
