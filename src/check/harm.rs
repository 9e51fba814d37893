//! How far the damage of a broken rule reaches.

use crate::report::Rule;
use crate::report::rules::{conduct, membership, steering, table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    /// The driver misbehaves in a way that owes nothing to the table's state.
    Conduct,
    /// One call has a wrong result or leaves something untidy. Other groups are served as before.
    Local,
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

impl Harm {
    pub fn of(rule: &str) -> Self {
        let is_in = |rules: &[&Rule]| rules.iter().any(|it| it.id() == rule);
        match () {
            () if is_in(CONDUCT) => Self::Conduct,
            () if is_in(LOCAL) => Self::Local,
            () => Self::Corruption,
        }
    }
}

/// Whether a baseline that has broken one rule excuses a driver that goes on to break another. Wrong
/// promiscuous members lead to any other wrong membership, but are no reason to crash.
pub fn excuses(broken: &str, later: &str) -> bool {
    let is_crash = [&conduct::DRIVER_CRASH, &conduct::MEMORY_MISUSE].map(Rule::id).contains(&later);
    Harm::of(broken) == Harm::Corruption
        && !(is_crash && PROMISCUOUS.iter().any(|it| it.id() == broken))
}
