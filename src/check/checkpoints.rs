//! Snapshots along the latest case, so that the next need not replay the start that they share.
//!
//! One is taken wherever a case parts from the one before it. Cases come in the order of a search,
//! so those that follow mostly part at the same place.

use super::execution::Execution;
use crate::host::Snapshot;
use crate::scenario::{HostScenario, Statement};

pub struct Checkpoint {
    /// How many statements had run.
    pub position: usize,
    pub host: Snapshot,
    pub execution: Execution,
}

#[derive(Default)]
pub struct Checkpoints {
    latest: Option<HostScenario>,
    /// The shortest first.
    saved: Vec<Checkpoint>,
}

impl Checkpoints {
    /// Turns to a case, whose statements must all run from number `first_to_run` on. Gives where a
    /// new checkpoint belongs, and the last that the case can start from.
    pub fn turn_to(
        &mut self,
        case: &HostScenario,
        first_to_run: usize,
    ) -> (Option<usize>, Option<&Checkpoint>) {
        let Some(latest) = self.latest.as_mut().filter(|it| it.starts_like(case)) else {
            self.latest = Some(case.clone());
            self.saved.clear();
            return (None, None);
        };
        let shared = latest.statements().zip(case.statements()).take_while(|(a, b)| a == b).count();
        latest.statements.truncate(shared);
        latest.statements.extend_from_slice(&case.statements[shared..]);
        self.saved.truncate(self.saved.partition_point(|it| it.position <= shared));

        let Some(skippable) = first_to_run.checked_sub(1) else { return (None, None) };
        // A snapshot holds no planned fault.
        let start = &case.statements[..shared.min(skippable)];
        let position = start.iter().rposition(|it| !matches!(it.1, Statement::Fail(_)));
        let position = position.map_or(0, |index| index + 1);
        self.saved.truncate(self.saved.partition_point(|it| it.position <= position));
        let last = self.saved.last();
        (Some(position).filter(|&position| last.is_none_or(|it| it.position < position)), last)
    }

    pub fn push(&mut self, checkpoint: Checkpoint) {
        self.saved.push(checkpoint);
    }
}
