//! Comparing one value of a printk trace with the model's, and keeping the record of it.

use std::fmt;

use mgm_hw_model::{Gid, Index, Qpn};

use super::evidence::Known;
use crate::driver::Call;
use crate::log::parse::Line;

/// How many calls are kept in full, besides those that diverge.
const CALLS_KEPT: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceField {
    Hash,
    Prev,
    Index,
    Gid,
    Slot,
    Word,
    Qpn,
    /// What the line as a whole says that the driver did.
    Outcome,
}

impl TraceField {
    /// Those that the trace's own lines give, in their order.
    pub const TRACED: [Self; 6] =
        [Self::Hash, Self::Prev, Self::Index, Self::Gid, Self::Slot, Self::Word];

    pub fn name(self) -> &'static str {
        match self {
            Self::Hash => "hash",
            Self::Prev => "prev",
            Self::Index => "index",
            Self::Gid => "gid",
            Self::Slot => "slot",
            Self::Word => "word",
            Self::Qpn => "QP",
            Self::Outcome => "outcome",
        }
    }
}

/// A value, which prints as the trace has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceValue {
    Hex(u32),
    Word(u32),
    Count(usize),
    Gid(Gid),
    /// Where the model allows a range, or the value is an outcome.
    Words(&'static str),
}

impl From<Option<Index>> for TraceValue {
    fn from(index: Option<Index>) -> Self {
        Self::Hex(index.map_or(u32::MAX, Index::get))
    }
}

impl fmt::Display for TraceValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hex(number) => write!(f, "{number:x}"),
            Self::Word(word) => write!(f, "{word:08x}"),
            Self::Count(number) => write!(f, "{number}"),
            Self::Gid(gid) => write!(f, "{gid}"),
            Self::Words(words) => f.write_str(words),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub field: TraceField,
    pub logged: TraceValue,
    /// `None` if the model could only take the value from the log.
    pub model: Option<TraceValue>,
}

/// A logged value that cannot be right.
#[derive(Debug)]
pub struct Contradiction {
    pub field: TraceField,
    pub logged: TraceValue,
    pub model: TraceValue,
    pub because: Basis,
}

/// What the model's value rests on.
#[derive(Clone, Copy, Debug)]
pub enum Basis {
    CallNamesGroup(Line),
    CallNamesQp(Line),
    CallAttaches(Known<Qpn>),
    Pinned(Known<Index>),
    Entry(EntryFacts),
    /// The call, which is at that line, is for another group than the entry holds.
    OtherGroup(Line, EntryFacts),
    EmptyBucket(Known<Index>),
    HeadHasNoPrev(Index),
    WalkIsAtHead(Index),
    OwnPredecessor,
    /// The entry is in use, in the chain of that bucket.
    InUse(Index, Known<Index>),
    WalkEndedElsewhere(Line),
    WalkEndedThere(Line),
    MemberSince(Line),
    NoMemberSince(Line),
    Slot(SlotFacts),
    OtherQp(SlotFacts),
    LastFillsGap(SlotFacts),
    /// These rest on the table's shape, which may only be assumed.
    Shape,
    AfterHead(Index),
    NoFreeEntry,
    FreeEntry(Index),
    MemberCount(Known<usize>),
}

/// What is known of an entry.
#[derive(Clone, Copy, Debug, Default)]
pub struct EntryFacts {
    pub index: Option<Known<Index>>,
    pub group: Option<Known<Gid>>,
}

#[derive(Clone, Copy, Debug)]
pub enum SlotFacts {
    Holds(usize, Known<Qpn>),
    /// Only the number of the entry's valid slots is known.
    Count(Known<usize>),
}

pub type Checked<T = ()> = Result<T, Box<Contradiction>>;

/// The checks on one line.
pub struct LineCheck<'a> {
    pub line: Line,
    pub comparisons: &'a mut Vec<Comparison>,
}

impl LineCheck<'_> {
    pub fn known<T>(&self, value: T) -> Known<T> {
        Known { value, since: self.line }
    }

    pub fn take(&mut self, field: TraceField, logged: impl Into<TraceValue>) {
        self.comparisons.push(Comparison { field, logged: logged.into(), model: None });
    }

    pub fn expect<T: Into<TraceValue>>(
        &mut self,
        field: TraceField,
        [logged, model]: [T; 2],
        because: Basis,
    ) -> Checked {
        let (logged, model) = (logged.into(), model.into());
        self.comparisons.push(Comparison { field, logged, model: Some(model) });
        if logged == model {
            return Ok(());
        }
        Err(Box::new(Contradiction { field, logged, model, because }))
    }

    /// Rejects a value, where the model has no single one of its own.
    pub fn refuse(
        &mut self,
        field: TraceField,
        logged: impl Into<TraceValue>,
        allowed: &'static str,
        because: Basis,
    ) -> Checked {
        self.expect(field, [logged.into(), TraceValue::Words(allowed)], because)
    }
}

/// One call's values, beside the model's.
#[derive(Clone, Debug)]
pub struct ComparedCall {
    pub call: Call,
    pub lines: [Line; 2],
    pub comparisons: Vec<Comparison>,
}

/// The first calls in full, and totals for all of them.
#[derive(Debug, Default)]
pub struct Comparisons {
    pub kept: Vec<ComparedCall>,
    pub calls: u64,
    pub checked: u64,
    pub taken: u64,
    pub has_diverged: bool,
    /// Calls of a portable trace to which every rule was applied.
    pub judged: u64,
}

impl Comparisons {
    pub(super) fn add(&mut self, call: &ComparedCall, diverges: bool) {
        let checked = call.comparisons.iter().filter(|it| it.model.is_some()).count();
        self.calls += 1;
        self.checked += checked as u64;
        self.taken += (call.comparisons.len() - checked) as u64;
        if !self.has_diverged && (diverges || self.kept.len() < CALLS_KEPT) {
            self.kept.push(call.clone());
        }
        self.has_diverged |= diverges;
    }
}
