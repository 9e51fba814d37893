//! What OpenSM's log shows of the moments at which its SA loses joins.

use std::collections::BTreeMap;

use crate::log::diagnosis::{Evidence, Line};
use crate::log::parse::ManagerStep;

#[derive(Debug, Default)]
pub struct ManagerLog {
    role: Role,
    /// Where one master gave way to another, or to a new start of itself.
    pub restarts: Evidence,
    /// Where the last master exited, unless another SM has followed.
    pub exit: Option<Line>,
    pub drops: Evidence,
    /// By GUID, each port that was dropped, and whether it has been found since.
    pub dropped: BTreeMap<u64, bool>,
}

/// What the log last showed its SM to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Role {
    #[default]
    Unseen,
    Master,
    Standby,
}

impl ManagerLog {
    /// Another file may be another SM's, which need not be a standby too.
    pub(super) fn begin_file(&mut self) {
        if self.role == Role::Standby {
            self.role = Role::Unseen;
        }
    }

    pub(super) fn apply(&mut self, step: ManagerStep, line: Line) {
        match step {
            ManagerStep::BecameMaster => {
                if self.role != Role::Unseen {
                    self.restarts.add(line);
                }
                (self.role, self.exit) = (Role::Master, None);
            }
            ManagerStep::BecameStandby => {
                if self.role == Role::Master {
                    self.restarts.add(line);
                }
                (self.role, self.exit) = (Role::Standby, None);
            }
            ManagerStep::Running => {}
            // A standby holds no joins.
            ManagerStep::Exited if self.role == Role::Standby => {}
            ManagerStep::Exited => self.exit = Some(line),
            ManagerStep::Dropped(port) => {
                self.drops.add(line);
                self.dropped.insert(port, false);
            }
            ManagerStep::Found(port) => {
                self.dropped.entry(port).and_modify(|is_back| *is_back = true);
            }
        }
        // A log may begin in the middle of a master's run.
        if self.role == Role::Unseen {
            self.role = Role::Master;
        }
    }
}
