//! The runs of mckey, on whichever hosts.

use std::collections::BTreeMap;

use mgm_hw_model::Gid;

use crate::log::diagnosis::{Evidence, Line};
use crate::log::parse::Mckey;

/// A host's latest run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    is_sender: Option<bool>,
    pub group: Option<Gid>,
    /// Whether it has said why it gives up.
    has_failed: bool,
    is_waiting: bool,
}

#[derive(Debug, Default)]
pub struct Programs {
    /// The groups that were joined, by those that receive and by those that send.
    pub receivers: BTreeMap<Gid, Line>,
    pub senders: BTreeMap<Gid, Line>,
    /// Runs that ended with a failure and no word on it.
    pub failed: Evidence,
    pub joins: u64,
    /// How many runs are still waiting for a join or for packets.
    pub waiting: u64,
}

impl Programs {
    /// Says whether the line is mckey's. Its last lines could be any program's.
    pub fn apply(&mut self, run: &mut Option<Run>, step: Mckey, line: Line) -> bool {
        match step {
            Mckey::Starting { is_sender } => {
                *run = Some(Run { is_sender: Some(is_sender), ..Run::default() })
            }
            Mckey::Joining | Mckey::Joined(_) => _ = run.get_or_insert_default(),
            _ => {}
        }
        let Some(own) = run else { return false };
        self.set_waiting(own, !matches!(step, Mckey::Transferred | Mckey::Returned(_)));
        match step {
            Mckey::Joined(group) => {
                (own.group, self.joins) = (Some(group), self.joins + 1);
                let joined = own
                    .is_sender
                    .map(|it| if it { &mut self.senders } else { &mut self.receivers });
                joined.into_iter().for_each(|joined| _ = joined.entry(group).or_insert(line));
            }
            Mckey::Returned(status) => {
                if status != 0 && !own.has_failed {
                    self.failed.add(line);
                }
                *run = None;
            }
            _ => {}
        }
        true
    }

    pub fn give_up(&mut self, run: &mut Run) {
        run.has_failed = true;
        self.set_waiting(run, false);
    }

    fn set_waiting(&mut self, run: &mut Run, is_waiting: bool) {
        self.waiting -= u64::from(std::mem::replace(&mut run.is_waiting, is_waiting));
        self.waiting += u64::from(is_waiting);
    }
}
