//! Comparing one logged value with the model's, and keeping the record of it.

use std::fmt;

use mgm_hw_model::{Gid, Index};

use crate::driver::Call;
use crate::log::Line;
use crate::log::notebook::Notebook;

/// How many calls a transcript keeps, besides those that diverge.
const CALLS_KEPT: usize = 6;

/// A fact, and the line that showed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known<T> {
    pub value: T,
    pub since: Line,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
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

impl Field {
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
pub enum Value {
    Hex(u32),
    Word(u32),
    Count(usize),
    Gid(Gid),
    /// Where the model allows a range, or the value is an outcome.
    Words(&'static str),
}

impl From<Option<Index>> for Value {
    fn from(index: Option<Index>) -> Self {
        Self::Hex(index.map_or(u32::MAX, Index::get))
    }
}

impl fmt::Display for Value {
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
    pub field: Field,
    pub logged: Value,
    /// `None` if the model could only take the value from the log.
    pub model: Option<Value>,
}

/// A logged value that cannot be right.
#[derive(Debug)]
pub struct Contradiction {
    pub field: Field,
    pub logged: Value,
    pub model: Value,
    /// What the model's value rests on.
    pub because: String,
}

pub type Checked<T = ()> = Result<T, Box<Contradiction>>;

/// The checks on one line.
pub struct Check<'a> {
    pub line: Line,
    pub book: &'a Notebook,
    pub comparisons: &'a mut Vec<Comparison>,
}

impl Check<'_> {
    pub fn known<T>(&self, value: T) -> Known<T> {
        Known { value, since: self.line }
    }

    pub fn take(&mut self, field: Field, logged: impl Into<Value>) {
        self.comparisons.push(Comparison { field, logged: logged.into(), model: None });
    }

    pub fn expect<T: Into<Value>>(
        &mut self,
        field: Field,
        [logged, model]: [T; 2],
        because: impl FnOnce(&Notebook) -> String,
    ) -> Checked {
        let (logged, model) = (logged.into(), model.into());
        self.comparisons.push(Comparison { field, logged, model: Some(model) });
        if logged == model {
            return Ok(());
        }
        Err(Box::new(Contradiction { field, logged, model, because: because(self.book) }))
    }

    /// Rejects a value, where the model has no single one of its own.
    pub fn refuse(
        &mut self,
        field: Field,
        logged: impl Into<Value>,
        allowed: &'static str,
        because: String,
    ) -> Checked {
        self.expect(field, [logged.into(), Value::Words(allowed)], |_| because)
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
pub struct Transcript {
    pub kept: Vec<ComparedCall>,
    pub calls: u64,
    pub checked: u64,
    pub taken: u64,
    pub has_diverged: bool,
    /// Calls of a portable trace to which every rule was applied.
    pub judged: u64,
}

impl Transcript {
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
