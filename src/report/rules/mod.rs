//! The one catalogue of named rules.

use std::fmt;

use crate::text::did_you_mean;

/// Defines a family's rules, and `ALL`, which lists them.
macro_rules! rules {
    ($($name:ident: $severity:ident $id:literal, $summary:literal, $explanation:literal;)*) => {
        $(pub static $name: super::Rule = super::Rule {
            id: $id,
            severity: super::Severity::$severity,
            summary: $summary,
            explanation: $explanation,
        };)*

        pub(super) static ALL: &[&super::Rule] = &[$(&$name),*];
    };
}

pub mod conduct;
pub mod hash;
pub mod log;
pub mod membership;
pub mod scenario;
pub mod stack;
pub mod steering;
pub mod subnet;
pub mod table;

/// The families of rules, each with its title.
pub static FAMILIES: &[(&str, &[&Rule])] = &[
    ("The table's bytes", table::ALL),
    ("Calls and delivery", membership::ALL),
    ("ConnectX", steering::ALL),
    ("A driver's conduct", conduct::ALL),
    ("A guest's whole stack", stack::ALL),
    ("Scenarios", scenario::ALL),
    ("The subnet", subnet::ALL),
    ("Logs", log::ALL),
    ("A card's hash", hash::ALL),
];

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing, and no fault.
    Note,
    /// A hazard, or a fault that lies outside multicast.
    Warning,
    /// A fault. Commands exit with 1.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// A named rule.
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    id: &'static str,
    severity: Severity,
    summary: &'static str,
    explanation: &'static str,
}

impl Rule {
    /// Every rule.
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        FAMILIES.iter().flat_map(|(_, rules)| rules.iter().copied())
    }

    /// The rule with this id.
    pub fn find(id: &str) -> Option<&'static Self> {
        Self::all().find(|rule| rule.id.eq_ignore_ascii_case(id))
    }

    /// As [`Rule::find`], for an id that a user typed. The error says what to try.
    pub fn parse(id: &str) -> Result<&'static Self, String> {
        Self::find(id).ok_or_else(|| match did_you_mean(id, Self::all().map(Self::id)) {
            guess if guess.ends_with('?') => format!("there is no such rule; {guess}"),
            _ => "there is no such rule; `mgm rules` lists them".to_owned(),
        })
    }

    /// The id, which never changes.
    pub fn id(&self) -> &'static str {
        self.id
    }

    /// The severity that its findings usually have.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// What it reports, in a line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// Why that matters, and what is known.
    pub fn explanation(&self) -> &'static str {
        self.explanation
    }
}
