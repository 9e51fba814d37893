//! What a replay gives out as it goes: events, findings, and how each traced call compared.

use std::fmt;

use mgm_hw_model::{Gid, Index, Lid, Qpn};

use super::event::Events;
use super::mckey::Programs;
use super::options::ReplayOptions;
use crate::driver::{Request, Verb};
use crate::log::diagnosis::{Diagnoses, Diagnosis, Layer, Line};
use crate::report::rules::log as rules;

/// How many calls are kept in full, besides the first that diverges.
const CALLS_KEPT: usize = 6;

/// What all hosts and cards share.
#[derive(Debug, Default)]
pub struct Output {
    pub options: ReplayOptions,
    pub programs: Programs,
    pub events: Events,
    pub comparisons: Comparisons,
    pub found: Diagnoses,
}

impl Output {
    pub(super) fn lost(&mut self, line: Line, message: &str) {
        self.found.add(Diagnosis::new(&rules::LINES_LOST, Layer::Log, line, message));
    }

    pub(super) fn unseen(&mut self, line: Line, message: &str, next: &'static str) {
        self.found.add(Diagnosis::new(&rules::UNSEEN_STATE, Layer::Log, line, message).next(next));
    }

    pub(super) fn unfinished(&mut self, call: Request, line: Line) {
        let (qpn, group) = (call.qpn(), call.key().map(|key| key.gid()));
        let what = match call.on_group() {
            Some((verb, key)) => format!("the {} of QP {qpn} for {key}", verb.name()),
            None => format!("the change of promiscuous mode for QP {qpn}"),
        };
        let message = format!("{what} never ends: the driver hangs in it, or the log is cut short");
        let next =
            "see whether a task is blocked in the driver: echo w > /proc/sysrq-trigger; dmesg";
        let diagnosis = Diagnosis::new(&rules::CALL_UNFINISHED, Layer::Driver, line, message);
        self.found.add(diagnosis.about(group, Some(qpn)).next(next));
    }
}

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
        ["hash", "prev", "index", "gid", "slot", "word", "QP", "outcome"][self as usize]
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

impl From<&'static str> for TraceValue {
    fn from(words: &'static str) -> Self {
        Self::Words(words)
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

/// The values of the printk with which a call starts.
#[derive(Clone, Copy, Debug)]
pub struct PrintedCall {
    pub verb: Verb,
    pub qpn: Qpn,
    pub group: Gid,
    pub lid: Lid,
}

impl PrintedCall {
    pub fn request(self) -> Request {
        Request::with_lid(self.verb, self.qpn, self.group, self.lid)
    }
}

/// One call's printks, beside the model's values.
#[derive(Clone, Debug)]
pub struct ComparedCall {
    pub call: PrintedCall,
    pub lines: [Line; 2],
    pub comparisons: Vec<Comparison>,
}

#[derive(Debug, Default)]
pub struct Comparisons {
    /// How many traced calls began, and how many of them ended and were held to the model in full.
    pub begun: u64,
    pub verified: u64,
    /// The first calls of a printk trace in full, and totals for all of them.
    pub kept: Vec<ComparedCall>,
    pub calls: u64,
    pub checked: u64,
    pub taken: u64,
    has_diverged: bool,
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
