//! From the best case of each topic to counterexamples that are shrunk and explained.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::comparison::{Comparison, Other};
use super::counterexample::Counterexample;
use super::explain::explain;
use super::pool::Pool;
use super::probe::{Cost, Topic};
use super::shrink::{Goal, shrink};
use super::standing::{self, own_case};
use super::tester::{Ruling, Tester};
use super::trial::Mode;
use super::work::Side;
use crate::scenario::Scenario;

/// The most reproducers that are shrunk for one new rule, in search of its different causes. The
/// verdict needs only one.
const MAX_MANNERS: usize = 12;

pub fn conclude(
    pool: &mut Pool<'_>,
    best: BTreeMap<Topic, (Cost, Scenario)>,
) -> Vec<Counterexample> {
    let has_fixed_some = best.keys().any(|topic| topic.side == Side::Baseline);
    let mut kept: Vec<_> = best.into_iter().collect();
    let rule_of = |topic: &Topic| Topic { manner: 0, ..*topic };
    kept.sort_by_key(|(topic, (cost, _))| (rule_of(topic), *cost));
    let jobs = kept.chunk_by(|a, b| rule_of(&a.0) == rule_of(&b.0)).flat_map(|kept| {
        let (topic, (plainest, _)) = &kept[0];
        // What a patch has fixed, and what it has left, is told for every cause.
        let is_new = (topic.side, topic.ruling) == (Side::Candidate, Ruling::Differs);
        let wants_all = has_fixed_some && !is_new;
        // A case with faults adds nothing to one that breaks the rule without them.
        let wanted =
            kept.iter().filter(move |it| wants_all || it.1.0.is_calm() == plainest.is_calm());
        // One mistake on an error path shows under every fault that leads there.
        let most = if plainest.is_calm() { MAX_MANNERS } else { 1 };
        wanted.take(if wants_all { usize::MAX } else { most }).cloned()
    });
    pool.map(jobs.collect(), move |tester, (topic, (_, case))| {
        let Topic { side, ruling, rule, .. } = *topic;
        tester.side = side;
        tester.forget_stops();
        let (case, ruling) = match ruling {
            Ruling::Differs | Ruling::Shared => (
                shrink(tester, case.clone(), Goal { ruling: Some(ruling), ..Goal::any(rule) }),
                ruling,
            ),
            _ => without_chance(tester, case, rule, ruling),
        };
        let on_baseline = (has_fixed_some && ruling != Ruling::Differs)
            .then(|| on_baseline(tester, &case, rule, ruling))
            .flatten();
        let mut found = explain(tester.subject(), case, rule, (side, ruling));
        found.baseline_cause = on_baseline.map(|it| it.cause());
        ControlFlow::Continue(found)
    })
}

/// Leaves out the calls that only made the baseline lucky, or wrong in some other way. What is
/// left of a case that could not be compared often can be.
fn without_chance(
    tester: &mut Tester<'_>,
    case: &Scenario,
    rule: &'static str,
    ruling: Ruling,
) -> (Scenario, Ruling) {
    let trial = tester.subject().run(case, Mode::default());
    let Some(&hit) = trial.hits.iter().rfind(|hit| hit.rule == rule) else {
        return (case.clone(), ruling);
    };
    let case = standing::without_spare_calls(tester, case, &trial, hit);
    let is_shared = ruling == Ruling::NotCompared && own_case(tester, &case, rule).is_some();
    (case, if is_shared { Ruling::Shared } else { ruling })
}

/// How the baseline goes wrong with the calls of a case that is not held against the driver.
fn on_baseline(
    tester: &mut Tester<'_>,
    case: &Scenario,
    rule: &'static str,
    ruling: Ruling,
) -> Option<Counterexample> {
    let (subject, baseline) = tester.both()?;
    let trial = subject.run(case, Mode::default());
    let hit = trial.root_of(*trial.hits.iter().rfind(|hit| hit.rule == rule)?);
    let (case, rule) = match Comparison::new(case, &trial).judge(baseline, hit) {
        Other::BreaksItToo(case) => (case, hit.rule),
        Other::IsAlreadyWrong(case) => {
            let mode = Mode { overfills: true, ..Mode::default() };
            let rule = baseline.run(&case, mode).first_error()?.rule;
            (case, rule)
        }
        Other::KeepsIt => (own_case(tester, case, rule)?, hit.rule),
    };
    tester.side = Side::Baseline;
    let case = shrink(tester, case, Goal::any(rule));
    let found = explain(tester.subject(), case, rule, (Side::Baseline, ruling));
    tester.side = Side::Candidate;
    Some(found)
}
