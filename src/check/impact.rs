//! Sorts the rules by how much a violation damages the table, to tell a cause from its consequences.

use crate::report::Rule;
use crate::report::rules::{conduct, membership, steering, table};

/// The table's three come in the order of their gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    /// The driver misbehaves in a way that owes nothing to the table's state.
    Conduct,
    /// One call has a wrong result or leaves something untidy. Other groups are served as before.
    Local,
    /// The wrong QPs are promiscuous, which makes later calls go wrong too.
    Promiscuous,
    /// The table or the driver is broken, and anything may follow.
    Corruption,
}

static CONDUCT: &[&Rule] = &[
    &conduct::MEMORY_LEAK,
    &conduct::COMMAND_WITHOUT_LOCK,
    &conduct::LOCK_HELD_ON_RETURN,
    &conduct::LOCK_MISUSE,
    &conduct::DATA_RACE,
    &conduct::DEADLOCK,
    &conduct::POSITIVE_ERRNO,
    &conduct::SINGLE_QP_GROUPS,
];

static LOCAL: &[&Rule] = &[
    &membership::ATTACH_INEFFECTIVE,
    &membership::DETACH_INEFFECTIVE,
    &membership::FAILED_ATTACH_TOOK_EFFECT,
    &membership::FAILED_DETACH_TOOK_EFFECT,
    &membership::ATTACH_REFUSED,
    &membership::DETACH_REFUSED,
    &membership::LEAKED_INDEX,
    &table::EMPTY_GROUP,
];

static PROMISCUOUS: &[&Rule] = &[
    &steering::PROMISC_INEFFECTIVE,
    &steering::FAILED_PROMISC_TOOK_EFFECT,
    &steering::PROMISC_REFUSED,
    &steering::PROMISC_LOST,
];

impl Impact {
    pub fn of(rule: &str) -> Self {
        let is_in = |rules: &[&Rule]| rules.iter().any(|it| it.id() == rule);
        match () {
            () if is_in(CONDUCT) => Self::Conduct,
            () if is_in(LOCAL) => Self::Local,
            () if is_in(PROMISCUOUS) => Self::Promiscuous,
            () => Self::Corruption,
        }
    }

    /// Whether a later call may break `rule` for no other reason than this impact.
    pub fn may_lead_to(self, rule: &str) -> bool {
        let crashes = [&conduct::DRIVER_CRASH, &conduct::MEMORY_MISUSE].map(Rule::id);
        self == Self::Corruption || self == Self::Promiscuous && !crashes.contains(&rule)
    }
}
