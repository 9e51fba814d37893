//! The things that happened, one for each, however many lines tell of it.

use mgm_hw_model::{Gid, Qpn};

use crate::driver::Verb;
use crate::log::diagnosis::Line;
use crate::text::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Attach,
    Detach,
    AttachFailed,
    DetachFailed,
    Join,
    JoinOk,
    JoinFailed,
    Leave,
    SaRefused,
    PortEvent,
    Promisc,
}

impl EventKind {
    /// In the order of the variants.
    #[rustfmt::skip]
    const NAMES: [&str; 11] = [
        "attach", "detach", "attach-failed", "detach-failed", "join", "join-ok", "join-failed",
        "leave", "sa-refused", "port-event", "promisc",
    ];

    pub fn of_call(verb: Verb, succeeded: bool) -> Self {
        match (verb, succeeded) {
            (Verb::Attach, true) => Self::Attach,
            (Verb::Attach, false) => Self::AttachFailed,
            (Verb::Detach, true) => Self::Detach,
            (Verb::Detach, false) => Self::DetachFailed,
        }
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogEvent {
    pub line: Line,
    pub kind: EventKind,
    pub group: Option<Gid>,
    pub qpn: Option<Qpn>,
    pub result: Option<Result<(), Errno>>,
}

impl LogEvent {
    pub fn new(line: Line, kind: EventKind, group: Option<Gid>) -> Self {
        Self { line, kind, group, qpn: None, result: None }
    }

    pub fn with_result(self, result: Result<(), Errno>) -> Self {
        Self { result: Some(result), ..self }
    }
}

/// Names an event that later lines may say more about.
#[derive(Clone, Copy, Debug)]
pub struct EventId(usize, EventKind);

impl PartialEq for EventId {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// A count of each kind and, if asked for, the events themselves.
#[derive(Debug, Default)]
pub struct Events {
    kept: Option<Vec<LogEvent>>,
    counts: [u64; EventKind::NAMES.len()],
}

impl Events {
    pub fn new(keep: bool) -> Self {
        Self { kept: keep.then(Vec::new), ..Self::default() }
    }

    pub fn push(&mut self, event: LogEvent) -> EventId {
        let id = EventId(self.counts.iter().sum::<u64>() as usize, event.kind);
        self.counts[event.kind as usize] += 1;
        if let Some(kept) = &mut self.kept {
            kept.push(event);
        }
        id
    }

    /// Changes an event's kind, and whatever else `amend` does.
    pub fn amend(&mut self, id: &mut EventId, kind: EventKind, amend: impl FnOnce(&mut LogEvent)) {
        self.counts[id.1 as usize] -= 1;
        self.counts[kind as usize] += 1;
        id.1 = kind;
        if let Some(kept) = &mut self.kept {
            kept[id.0].kind = kind;
            amend(&mut kept[id.0]);
        }
    }

    pub fn kept(&self) -> &[LogEvent] {
        self.kept.as_deref().unwrap_or_default()
    }

    /// The name of each kind that has happened, and how often it has.
    pub fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        EventKind::NAMES.into_iter().zip(self.counts).filter(|&(_, count)| count > 0)
    }
}
