//! What the replay notices on its way, apart from the state that it builds.

use mgm_hw_model::layout::{Opcode, Slot};
use mgm_hw_model::{Geometry, Gid, Index, Qpn};

use super::comparison::{Comparisons, Contradiction};
use super::event::Events;
use super::evidence::{Known, Tick};
use crate::driver::Call;
use crate::log::input::Excerpt;
use crate::log::parse::Line;
use crate::report::Finding;

#[derive(Debug, Default)]
pub struct Observations {
    pub events: Events,
    pub comparisons: Comparisons,
    /// Those that have not been diagnosed yet.
    pub remarks: Vec<(Line, Remark)>,
    pub(super) now: Tick,
}

impl Observations {
    pub(super) fn remark(&mut self, line: Line, remark: Remark) {
        self.remarks.push((line, remark));
    }
}

/// Something that one line shows, and that later lines cannot change.
#[derive(Debug)]
pub enum Remark {
    Garbled(String),
    ClockWentBack {
        host: String,
    },
    LinesLost {
        host: String,
    },
    CallLacksStart,
    CallLacksEnd,
    CallEndsBeforeWalk,
    TraceLacksLines,
    UnseenGroups,
    UnseenMembers,
    CallsOverlap,
    /// The write of a link timed out, and the driver freed the entry that it leads to.
    LinkMayBeWritten,
    EmptyGroup(Gid),
    Divergence(Box<Divergence>),
    TwoBuckets {
        group: Gid,
        bucket: Index,
        earlier: Known<Index>,
    },
    BucketIsNoHead {
        group: Gid,
        bucket: Index,
        geometry: Geometry,
    },
    EntryDoesNotFit {
        opcode: Opcode,
        index: Index,
        geometry: Geometry,
    },
    ReadDiffers(ReadDifference),
    /// From the judge. With `is_unsure`, it rests on a write that timed out.
    Judged {
        finding: Finding,
        is_unsure: bool,
    },
}

/// The first value of a printk trace that cannot be right, and what it takes to tell its effect.
#[derive(Debug)]
pub struct Divergence {
    pub call: Call,
    pub contradiction: Contradiction,
    pub excerpt: Excerpt,
    pub geometry: Geometry,
    pub is_shape_assumed: bool,
    /// The word that the call wrote, and the QP that was in that slot.
    pub word: Slot,
    pub replaced: Option<Qpn>,
    pub was_member: bool,
}

#[derive(Debug)]
pub struct ReadDifference {
    pub index: Index,
    /// Each word that differs: its offset, what was read and what was expected.
    pub words: Vec<(usize, u32, u32)>,
    pub earlier: Known<Earlier>,
}

/// What gave an entry the bytes that a read should return.
#[derive(Clone, Copy, Debug)]
pub enum Earlier {
    Reset,
    Write,
    Read,
}
