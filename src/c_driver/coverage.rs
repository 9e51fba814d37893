//! Which lines of the user's C have run, in any instance of a driver. `traps.rs` does the marking.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::dwarf::DebugInfo;
use crate::report::Origin;

/// An address at which some code of a line starts. A line can have several.
#[derive(Debug)]
pub struct Site {
    pub offset: usize,
    pub origin: Origin,
    has_run: AtomicBool,
}

impl Site {
    pub fn mark(&self) {
        self.has_run.store(true, Relaxed);
    }

    pub fn has_run(&self) -> bool {
        self.has_run.load(Relaxed)
    }
}

/// A part of a driver that no check runs, and that coverage therefore does not count.
#[derive(Debug)]
pub struct LeftOut {
    pub what: &'static str,
    /// Its functions have one of these in their names.
    pub parts_of_names: &'static [&'static str],
}

impl LeftOut {
    fn has(&self, function: &str) -> bool {
        self.parts_of_names.iter().any(|part| function.contains(part))
    }
}

/// The sites of a library, by address. Inlined code counts for its own line and for its call's.
pub fn sites(info: &DebugInfo, left_out: Option<&LeftOut>) -> Vec<Site> {
    let is_left_out = |name: &str| left_out.is_some_and(|it| it.has(name));
    let skipped: Vec<_> = info.functions.iter().filter(|it| is_left_out(&it.name)).collect();
    let spans = info.statements.iter().chain(&info.inlined_calls);
    let mut sites: Vec<_> = spans
        .filter(|span| !span.addresses.is_empty())
        .filter(|span| !skipped.iter().any(|it| it.addresses.contains(&span.addresses.start)))
        .map(|span| Site {
            offset: span.addresses.start,
            origin: span.origin,
            has_run: false.into(),
        })
        .collect();
    sites.sort_by_key(|site| site.offset);
    sites
}

/// What has run so far.
#[derive(Clone, Debug)]
pub struct Coverage {
    /// Each line that has code, and whether any of it ran.
    pub lines: BTreeMap<Origin, bool>,
    /// The functions that are left out, since no entry point of the driver leads to them.
    pub unreachable: Vec<String>,
    /// What else is left out, in words.
    pub left_out: Option<&'static str>,
}

impl Coverage {
    pub(super) fn of(sites: &[Site], info: &DebugInfo, left_out: Option<&LeftOut>) -> Self {
        let mut lines = BTreeMap::new();
        for site in sites {
            *lines.entry(site.origin).or_default() |= site.has_run();
        }
        let unreachable =
            info.unreachable.iter().filter(|name| !left_out.is_some_and(|it| it.has(name)));
        Self {
            lines,
            unreachable: unreachable.cloned().collect(),
            left_out: left_out.map(|it| it.what),
        }
    }

    pub fn missed(&self) -> impl Iterator<Item = Origin> {
        self.lines.iter().filter(|(_, has_run)| !**has_run).map(|(&origin, _)| origin)
    }

    pub fn covered(&self) -> usize {
        self.lines.values().filter(|&&has_run| has_run).count()
    }
}

/// Why a driver has no coverage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoCoverage {
    #[error("it is measured for drivers in C")]
    BuiltIn,
    #[error("the driver is a prebuilt library; give its source instead")]
    Prebuilt,
    #[error("the compiler left no line table")]
    NoLineTable,
    #[error("this system does not let a program change its own code")]
    CodeIsSealed,
    #[error("it is measured on x86-64, 64-bit Arm and POWER only")]
    Processor,
}
