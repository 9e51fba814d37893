//! From the best case of each defect to counterexamples that are shrunk and explained.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::before_after::before_and_after;
use super::collector::{Cost, DefectKey};
use super::comparison::{Comparison, Other};
use super::counterexample::Counterexample;
use super::execution::Mode;
use super::explain::explain;
use super::pool::Pool;
use super::shrink::{Goal, shrink};
use super::sides::{Ruling, Sides};
use super::standing::{self, own_case};
use super::work::Side;
use crate::scenario::HostScenario;

/// The most reproducers that are shrunk for one new rule, in search of its different causes. The
/// verdict needs only one.
const MAX_SIGNATURES: usize = 12;

pub fn conclude(
    pool: &mut Pool<'_>,
    best: BTreeMap<DefectKey, (Cost, HostScenario)>,
) -> Vec<Counterexample> {
    let has_fixed_some = best.keys().any(|defect| defect.side == Side::Baseline);
    // What extra time has found for the next patch is of no use to this one.
    let mut kept: Vec<_> = best.into_iter().filter(|it| it.0.side != Side::NextBaseline).collect();
    let rule_of = |defect: &DefectKey| DefectKey { signature: 0, ..*defect };
    kept.sort_by_key(|(defect, (cost, _))| (rule_of(defect), *cost));
    let jobs = kept.chunk_by(|a, b| rule_of(&a.0) == rule_of(&b.0)).flat_map(|kept| {
        let (defect, (plainest, _)) = &kept[0];
        // What a patch has fixed, and what it has left, is told for every cause.
        let is_new = (defect.side, defect.ruling) == (Side::Candidate, Ruling::Differs);
        let wants_all = has_fixed_some && !is_new;
        // A case with faults adds nothing to one that breaks the rule without them.
        let wanted =
            kept.iter().filter(move |it| wants_all || it.1.0.is_calm() == plainest.is_calm());
        // One mistake on an error path shows under every fault that leads there.
        let most = if plainest.is_calm() { MAX_SIGNATURES } else { 1 };
        wanted.take(if wants_all { usize::MAX } else { most }).cloned()
    });
    pool.map(jobs.collect(), move |sides, (defect, (_, case))| {
        let DefectKey { side, ruling, rule, .. } = *defect;
        sides.side = side;
        sides.forget_stops();
        let (case, ruling) = match ruling {
            Ruling::Differs | Ruling::Shared => (
                shrink(sides, case.clone(), Goal { ruling: Some(ruling), ..Goal::any(rule) }),
                ruling,
            ),
            _ => without_chance(sides, case, rule, ruling),
        };
        let on_baseline = (has_fixed_some && ruling != Ruling::Differs)
            .then(|| on_baseline(sides, &case, rule, ruling))
            .flatten();
        let mut found = explain(sides.current(), case, rule, (side, ruling));
        if side == Side::Baseline {
            found.before_and_after = before_and_after(sides, &found);
        }
        found.baseline_cause = on_baseline.map(|it| it.cause());
        ControlFlow::Continue(found)
    })
}

/// Leaves out the calls that only made the baseline lucky, or wrong in some other way. What is
/// left of a case that could not be compared often can be.
fn without_chance(
    sides: &mut Sides<'_>,
    case: &HostScenario,
    rule: &'static str,
    ruling: Ruling,
) -> (HostScenario, Ruling) {
    let execution = sides.current().run(case, Mode::default());
    let Some(&violation) = execution.violations.iter().rfind(|violation| violation.rule == rule)
    else {
        return (case.clone(), ruling);
    };
    let case = standing::without_spare_calls(sides, case, &execution, violation);
    let is_shared = ruling == Ruling::NotCompared && own_case(sides, &case, rule).is_some();
    (case, if is_shared { Ruling::Shared } else { ruling })
}

/// How the baseline goes wrong with the calls of a case that is not held against the driver.
fn on_baseline(
    sides: &mut Sides<'_>,
    case: &HostScenario,
    rule: &'static str,
    ruling: Ruling,
) -> Option<Counterexample> {
    let (executor, baseline) = sides.both()?;
    let execution = executor.run(case, Mode::default());
    let violation =
        execution.root_of(*execution.violations.iter().rfind(|violation| violation.rule == rule)?);
    let other = Comparison::new(case, &execution).judge(baseline, violation);
    // Without faults, a shorter case that only the baseline fails would be of another defect.
    let must_stay_shared =
        matches!(other, Other::BreaksItToo(_)) && Cost::of(case, case.statements.len()).is_calm();
    let (case, rule) = match other {
        Other::BreaksItToo(case) => (case, violation.rule),
        Other::IsAlreadyWrong(case) => {
            let mode = Mode { overfills: true, ..Mode::default() };
            let rule = baseline.run(&case, mode).first_error()?.rule;
            (case, rule)
        }
        Other::KeepsIt => (own_case(sides, case, rule)?, violation.rule),
    };
    sides.side = Side::Baseline;
    let goal = Goal { ruling: must_stay_shared.then_some(Ruling::Shared), ..Goal::any(rule) };
    let case = shrink(sides, case, goal);
    let found = explain(sides.current(), case, rule, (Side::Baseline, ruling));
    sides.side = Side::Candidate;
    Some(found)
}
