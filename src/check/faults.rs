//! Which faults to aim at a call, given what it does without them.

use std::hash::{Hash, Hasher};

use mgm_hw_model::Fault;
use rustc_hash::FxHasher;

use super::steps::Step;
use crate::driver::{Activity, Effect, PlannedFault};
use crate::scenario::{HostScenario, Statement};

/// Each way in which one of these steps can go wrong.
pub fn single_faults(steps: &[Step]) -> impl Iterator<Item = PlannedFault> {
    const COMMAND: [Effect; 3] =
        [Effect::Command(Fault::Fail), Effect::Command(Fault::Late), Effect::Command(Fault::Lost)];
    steps.iter().flat_map(|step| {
        let effects: &[Effect] = match step.attempt.activity {
            Activity::Command if step.is_write => &COMMAND,
            // A driver cannot tell whether a read that timed out has landed.
            Activity::Command => &COMMAND[..2],
            Activity::Allocation => &[Effect::NoMemory],
            Activity::Wait => &[Effect::Interrupted],
        };
        effects.iter().map(|&effect| PlannedFault { nth: step.attempt.nth, effect, onward: false })
    })
}

/// The faults to add to those that struck these steps: a card that fails from each later command
/// on and, in recovery code, each single fault.
pub fn further_faults(steps: &[Step]) -> Vec<PlannedFault> {
    let struck = steps.iter().rposition(|step| step.attempt.struck.is_some());
    let later = &steps[struck.map_or(0, |position| position + 1)..];
    let commands = later.iter().filter(|step| step.attempt.activity == Activity::Command);
    let onward = commands.flat_map(|step| {
        [Fault::Fail, Fault::Lost]
            .map(|it| PlannedFault { onward: true, ..PlannedFault::command(step.attempt.nth, it) })
    });
    single_faults(later).filter(|_| struck.is_some()).chain(onward).collect()
}

/// A digest of a call's way through the driver. Calls that agree in it get the same further
/// faults, so one of them stands for all.
pub fn path_of(steps: &[Step]) -> u64 {
    let mut digest = FxHasher::default();
    steps.iter().for_each(|step| Step { position: 0, ..*step }.hash(&mut digest));
    digest.finish()
}

/// The case with faults aimed at its statement number `position`, or at init for 0, and the number
/// that the statement then has.
pub fn with_faults(
    mut case: HostScenario,
    position: usize,
    faults: &[PlannedFault],
) -> (HostScenario, usize) {
    let Some(at) = position.checked_sub(1) else {
        case.init_faults.extend(faults);
        return (case, 0);
    };
    case.statements.splice(at..at, faults.iter().map(|&fault| (0, Statement::Fail(fault))));
    (case, position + faults.len())
}

pub fn faults_of(case: &HostScenario) -> impl Iterator<Item = &PlannedFault> {
    case.init_faults.iter().chain(case.statements().filter_map(|statement| match statement {
        Statement::Fail(fault) => Some(fault),
        _ => None,
    }))
}

/// Each fault, with the number of the statement that it is aimed at.
pub fn faults_mut(case: &mut HostScenario) -> Vec<(usize, &mut PlannedFault)> {
    let (mut aimed, mut position) = (Vec::new(), case.statements.len() + 1);
    for (at, (_, statement)) in case.statements.iter_mut().enumerate().rev() {
        match statement {
            Statement::Fail(fault) => aimed.push((position, fault)),
            Statement::Call(_) | Statement::Together(_) | Statement::Audit => position = at + 1,
            _ => {}
        }
    }
    aimed.extend(case.init_faults.iter_mut().rev().map(|fault| (0, fault)));
    aimed.reverse();
    aimed
}
