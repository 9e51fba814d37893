//! Every fault, and every second fault, in one call of a case.

use crate::check::faults::{further_faults, single_faults, with_faults};
use crate::check::probe::Probe;
use crate::check::steps::Step;
use crate::check::trial::Mode;
use crate::driver::PlannedFault;
use crate::scenario::Scenario;

/// Sweeps the statement with this number, or init for 0.
pub fn sweep(probe: &mut Probe<'_, '_>, case: &Scenario, length: usize) {
    let mut steps_with = |faults: &[PlannedFault]| -> Vec<Step> {
        let (case, length) = with_faults(case.clone(), length, faults);
        let Some(trial) = probe.try_case(&case, Mode::focused_on(length)) else {
            return Vec::new();
        };
        probe.found.explored.faults += u64::from(!faults.is_empty());
        let is_wrong_anyway = faults.is_empty() && trial.errors().any(|it| it.length <= length);
        if is_wrong_anyway { Vec::new() } else { trial.steps }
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
