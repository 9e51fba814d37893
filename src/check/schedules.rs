//! Every schedule of two callers, up to a bound on how often one is preempted.

use crate::scenario::{HostScenario, Statement};

/// Nearly all known concurrency bugs need no more.
pub const MAX_PREEMPTIONS: usize = 2;

pub fn has_pair(case: &HostScenario) -> bool {
    case.statements().any(|statement| matches!(statement, Statement::Together(_)))
}

/// Shows `run` the case under each schedule of its `together`, those with the fewest switches
/// first. `run` gives the points at which that schedule could have switched, or `None` to stop.
pub fn for_each(
    case: &HostScenario,
    preemptions: usize,
    mut run: impl FnMut(&HostScenario) -> Option<Vec<u32>>,
) -> Option<()> {
    let (mut case, mut schedules) = (case.clone(), vec![Vec::new()]);
    for switches in 0..=preemptions {
        for schedule in std::mem::take(&mut schedules) {
            for (_, statement) in &mut case.statements {
                if let Statement::Together(pair) = statement {
                    pair.switches.clone_from(&schedule);
                }
            }
            let later = run(&case)?.into_iter().filter(|point| Some(point) > schedule.last());
            if switches < preemptions {
                schedules.extend(later.map(|point| [&schedule[..], &[point]].concat()));
            }
        }
    }
    Some(())
}
