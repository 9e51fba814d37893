//! Fault injection for one call of a case: the call is run again with a fault at each of its
//! commands, allocations and waits, and then with a second fault at each step of the recovery.

use crate::check::collector::Collector;
use crate::check::execution::Mode;
use crate::check::faults::{further_faults, single_faults, with_faults};
use crate::check::steps::Step;
use crate::driver::PlannedFault;
use crate::scenario::HostScenario;

/// Sweeps the statement with this number, or init for 0.
pub fn sweep(collector: &mut Collector<'_, '_>, case: &HostScenario, position: usize) {
    let mut steps_with = |faults: &[PlannedFault]| -> Vec<Step> {
        let (case, position) = with_faults(case.clone(), position, faults);
        let Some(execution) = collector.try_case(&case, Mode::focused_on(position)) else {
            return Vec::new();
        };
        collector.found.explored.faults += u64::from(!faults.is_empty());
        let is_wrong_anyway =
            faults.is_empty() && execution.errors().any(|it| it.position <= position);
        if is_wrong_anyway { Vec::new() } else { execution.steps }
    };
    let calm = steps_with(&[]);
    for fault in further_faults(&calm) {
        steps_with(&[fault]);
    }
    for first in single_faults(&calm) {
        for second in further_faults(&steps_with(&[first])) {
            steps_with(&[first, second]);
        }
    }
}
