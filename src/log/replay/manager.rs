//! What OpenSM's log shows of the moments at which its SA loses joins.

use std::collections::BTreeMap;

use super::evidence::Evidence;
use crate::log::parse::{Line, ManagerStep};

#[derive(Debug, Default)]
pub struct ManagerLog {
    has_run: bool,
    /// Where an SM became the master after another had run.
    pub restarts: Evidence,
    /// Where the last one exited, unless another has followed.
    pub exit: Option<Line>,
    pub drops: Evidence,
    /// By GUID, each port that was dropped, and whether it has been found since.
    pub dropped: BTreeMap<u64, bool>,
}

impl ManagerLog {
    pub(super) fn apply(&mut self, step: ManagerStep, line: Line) {
        match step {
            ManagerStep::BecameMaster => {
                if self.has_run {
                    self.restarts.add(line);
                }
                self.exit = None;
            }
            ManagerStep::Running => {}
            ManagerStep::Exited => self.exit = Some(line),
            ManagerStep::Dropped(port) => {
                self.drops.add(line);
                self.dropped.insert(port, false);
            }
            ManagerStep::Found(port) => {
                self.dropped.entry(port).and_modify(|is_back| *is_back = true);
            }
        }
        self.has_run = true;
    }
}
