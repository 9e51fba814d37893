//! Telling an uncovered defect from an introduced one. When a counterexample of one driver passes
//! on the other, the other is also run on its shortest part and on reorderings of that. If one of
//! those breaks the same rule, both drivers have the defect.

use rustc_hash::FxHashSet;

use super::comparison::{Comparison, Other};
use super::execution::{Execution, Mode, Violation};
use super::names::is_undoing;
use super::shrink::{Goal, shrink};
use super::sides::Sides;
use crate::scenario::{HostScenario, Statement};

/// The moves grow with the square of the calls. A longer case is only reversed, so it more often
/// counts against the driver.
const MAX_CALLS_TO_MOVE: usize = 80;

/// Whether the other driver, which keeps the rule of `violation` in this case, does so only by luck.
///
/// Two defects can cancel out, and a defect can depend on the order of a list. Then the other
/// driver has a failing case of its own among these calls.
pub fn is_luck(
    sides: &mut Sides<'_>,
    case: &HostScenario,
    execution: &Execution,
    violation: Violation,
) -> bool {
    if !sides.has_baseline() || !sides.may_vary_calls() {
        return false;
    }
    let violation = execution.root_of(violation);
    let case = without_spare_calls(sides, case, execution, violation);
    let key = (sides.side, violation.rule, case.to_string());
    let known = sides.is_luck.get(&key).copied();
    let is_luck = known.unwrap_or_else(|| own_case(sides, &case, violation.rule).is_some());
    sides.is_luck.insert(key, is_luck);
    is_luck
}

/// The shortest part of a case that still fails in the same way: by the same lines of the driver,
/// after faults at the same lines.
pub fn without_spare_calls(
    sides: &mut Sides<'_>,
    case: &HostScenario,
    execution: &Execution,
    violation: Violation,
) -> HostScenario {
    let mut case = case.clone();
    case.statements.truncate(violation.position);
    shrink(sides, case, Goal { like: Some((violation, execution)), ..Goal::any(violation.rule) })
}

/// A case in which the other driver breaks the rule that this one breaks at the end of `case`,
/// which has no call to spare.
pub fn own_case(sides: &mut Sides<'_>, case: &HostScenario, rule: &str) -> Option<HostScenario> {
    let (executor, other) = sides.both()?;
    let execution = executor.run(case, Mode::default());
    let violation =
        execution.root_of(*execution.violations.iter().rfind(|violation| violation.rule == rule)?);
    let breaks_it = |driver: &mut _, case: &HostScenario| match Comparison::new(case, &execution)
        .judge(driver, violation)
    {
        Other::BreaksItToo(counterpart) => Some(counterpart),
        _ => None,
    };
    // If this driver fails in the other order too, then it fails more often, and that is no luck.
    breaks_it(other, case).or_else(|| {
        reorderings(case).find_map(|case| {
            breaks_it(other, &case).filter(|_| breaks_it(executor, &case).is_none())
        })
    })
}

/// The case with its opening calls reversed, and with each of them moved to each other place. The
/// failing call and the faults stay where they are.
fn reorderings(case: &HostScenario) -> impl Iterator<Item = HostScenario> {
    let calls = case.statements().take_while(|it| matches!(it, Statement::Call(_))).count();
    let opening = calls.min(case.statements.len().saturating_sub(1));
    let mut reversed = case.clone();
    reversed.statements[..opening].reverse();
    let movable = if opening <= MAX_CALLS_TO_MOVE { opening } else { 0 };
    let moves = (0..movable).flat_map(move |from| (0..movable).map(move |to| (from, to)));
    let moved = moves.filter(|&(from, to)| from != to && from != to + 1).map(|(from, to)| {
        let mut moved = case.clone();
        let call = moved.statements.remove(from);
        moved.statements.insert(to, call);
        moved
    });
    // Most of a full entry's members are named once, and their order among themselves is no matter.
    let part = move |statement: &Statement| match statement {
        Statement::Call(call) => {
            let has_qp =
                |it: &&Statement| matches!(it, Statement::Call(it) if it.qpn() == call.qpn());
            let qpn = Some(call.qpn()).filter(|_| case.statements().filter(has_qp).count() > 1);
            Some((call.name(), call.key(), is_undoing(statement), qpn))
        }
        _ => None,
    };
    let mut seen = FxHashSet::default();
    let all = [case.clone(), reversed].into_iter().chain(moved);
    all.filter(move |case| seen.insert(Vec::from_iter(case.statements().map(part)))).skip(1)
}
