//! The one sentence that the logs come to. Good news is built from evidence, here and nowhere else.

use std::fmt;

use crate::log::diagnosis::{Diagnoses, Diagnosis, Layer};
use crate::log::replay::Replay;
use crate::report::Severity;
use crate::report::rules::log::{LINES_LOST, UNSEEN_STATE};
use crate::text::Counted;

#[derive(Debug)]
pub enum Verdict {
    Error(Layer),
    Warning,
    /// Nothing is wrong in what was read, and these are why that proves nothing.
    Unproven(Vec<String>),
    TableIsRight(VerifiedCalls),
    JoinsWork(WorkingJoins),
}

/// The proof that calls were traced, and that each ended and was held to the model.
#[derive(Debug)]
pub struct VerifiedCalls {
    has_members: bool,
}

/// The proof that every interface and program in the logs ends with a join that worked.
#[derive(Debug)]
pub struct WorkingJoins {
    interfaces: usize,
    programs: u64,
}

/// Each doubt that has a count above zero, in words.
fn doubts<const N: usize>(all: [(u64, &'static str, &str); N]) -> Vec<String> {
    let held = all.into_iter().filter(|doubt| doubt.0 > 0);
    held.map(|(count, noun, rest)| format!("{} {rest}", Counted(count, noun))).collect()
}

impl VerifiedCalls {
    fn of(state: &Replay, found: &Diagnoses) -> Result<Self, Vec<String>> {
        let calls = &state.out.comparisons;
        let unseen = found.list.iter().filter(|it| it.finding.rule() == UNSEEN_STATE.id()).count();
        let doubts = doubts([
            (calls.begun - calls.verified, "traced call", "that could not be checked in full"),
            (unseen as u64, "note", "on what the log does not show of the table"),
        ]);
        let cards = state.boots.iter().flat_map(|boot| &boot.cards.all);
        let mut groups = cards.filter_map(|card| card.snapshot.as_ref()).flat_map(|it| &it.groups);
        let has_members = groups.any(|group| !group.received.is_empty());
        (calls.verified > 0 && doubts.is_empty()).then_some(Self { has_members }).ok_or(doubts)
    }
}

impl WorkingJoins {
    fn of(state: &Replay) -> Result<Self, Vec<String>> {
        let all =
            state.boots.iter().filter(|boot| boot.is_current).flat_map(|boot| &boot.interfaces);
        let (interfaces, programs) =
            (all.clone().filter(|it| it.is_shown_working()).count(), state.out.programs.joins);
        let down = state.boots.iter().filter(|it| it.listings.has_active_port == Some(false));
        let mut doubts = doubts([
            (down.count() as u64, "host", "with no active port in its listing"),
            (
                (all.count() - interfaces) as u64,
                "interface",
                "with no sign at the end that its joins have worked",
            ),
            (state.out.programs.waiting, "run", "of mckey with no end"),
            (state.understanding.unread, "line", "that mgm does not understand"),
        ]);
        if interfaces == 0 && programs == 0 && doubts.is_empty() {
            doubts.push("no sign of a join that worked".into());
        }
        doubts.is_empty().then_some(Self { interfaces, programs }).ok_or(doubts)
    }
}

impl Verdict {
    /// `found` has the gravest first.
    pub(super) fn of(state: &Replay, found: &Diagnoses) -> Self {
        match found.list.first().map(|Diagnosis { finding, layer, .. }| (finding.severity(), layer))
        {
            Some((Severity::Error, &layer)) => return Self::Error(layer),
            Some((Severity::Warning, _)) => return Self::Warning,
            _ => {}
        }
        let losses = found.list.iter().filter(|it| it.finding.rule() == LINES_LOST.id());
        let mut unread = doubts([
            (losses.map(|it| it.evidence.count).sum(), "place", "where lines are missing"),
            (found.allowed, "finding", "left out by --allow"),
        ]);
        let proof = match state.out.comparisons.begun {
            0 => WorkingJoins::of(state).map(Self::JoinsWork),
            _ => VerifiedCalls::of(state, found).map(Self::TableIsRight),
        };
        match proof {
            Ok(verdict) if unread.is_empty() => verdict,
            proof => {
                unread.extend(proof.err().into_iter().flatten());
                Self::Unproven(unread)
            }
        }
    }

    /// As JSON has it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Error(_) => "error",
            Self::Warning => "warning",
            Self::Unproven(_) => "unproven",
            Self::TableIsRight(_) => "table-right",
            Self::JoinsWork(_) => "joins-work",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Error(layer) => write!(f, "Look at the {layer} layer first."),
            Self::Warning => {
                f.write_str("No multicast error is certain from these lines, but see the warnings.")
            }
            Self::Unproven(ref doubts) => {
                write!(
                    f,
                    "No fault was found, but this is no all-clear. The logs have {}.",
                    doubts.join("; and ")
                )
            }
            Self::TableIsRight(VerifiedCalls { has_members: false }) => {
                f.write_str("The log agrees with the model.")
            }
            Self::TableIsRight(_) => f.write_str(
                "The log agrees with the model: the table is right. If a QP still gets nothing, \
                 look elsewhere: its state (RTR or RTS), Q_Key and P_Key, its posted receives, the \
                 SA join, and last the firmware.",
            ),
            Self::JoinsWork(WorkingJoins { interfaces, programs }) => {
                let shown = doubts([
                    (interfaces as u64, "interface", "of IPoIB"),
                    (programs, "run", "of mckey"),
                ]);
                write!(
                    f,
                    "The joins of {} worked, and nothing in these lines needs fixing.",
                    shown.join(" and ")
                )
            }
        }
    }
}
