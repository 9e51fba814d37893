//! What another driver makes of the calls with which one driver breaks a rule.
//!
//! Two drivers number their steps differently. So the other runs the case's *counterparts*: the
//! same calls, with each fault on every like step of its own or on none, under every schedule.

use super::execution::{Execution, Mode, Violation};
use super::executor::Executor;
use super::faults::faults_mut;
use super::impact::Impact;
use super::schedules::{self, MAX_PREEMPTIONS, has_pair};
use super::steps::Step;
use crate::scenario::HostScenario;

/// The number of a step that no call reaches.
const NEVER: u32 = u32::MAX;

/// The first two hold the counterpart that shows it.
#[derive(Clone, Debug)]
pub enum Other {
    /// It breaks the rule at the same statement.
    BreaksItToo(HostScenario),
    /// It does not, but has by then gone at least as wrong in another way.
    IsAlreadyWrong(HostScenario),
    KeepsIt,
}

/// One case on both drivers. The other driver runs only as much as the questions need.
pub struct Comparison<'a> {
    pub case: &'a HostScenario,
    pub execution: &'a Execution,
    /// The case as it is, if its faults strike the other driver in the same way.
    same_case: Option<Option<Execution>>,
    counterparts: Option<Vec<(HostScenario, Execution)>>,
}

fn run(other: &mut Executor<'_>, case: &HostScenario, focus: Option<usize>) -> Execution {
    other.run(case, Mode { focus, persists: true, ..Mode::default() })
}

impl<'a> Comparison<'a> {
    pub fn new(case: &'a HostScenario, execution: &'a Execution) -> Self {
        Self { case, execution, same_case: None, counterparts: None }
    }

    pub fn judge(&mut self, other: &mut Executor<'_>, violation: Violation) -> Other {
        let (case, ours) = (self.case, self.execution);
        // This counterpart settles nearly every question, and takes one run to find.
        let same_case = self.same_case.get_or_insert_with(|| {
            let is_like = |(theirs, ours): (&Step, &Step)| theirs.is_like(ours);
            Some(run(other, case, None)).filter(|it| it.strikes().zip(ours.strikes()).all(is_like))
        });
        if same_case.as_ref().is_some_and(|theirs| theirs.has(violation.rule, violation.position)) {
            return Other::BreaksItToo(case.clone());
        }
        let counterparts = self.counterparts.get_or_insert_with(|| counterparts(other, case, ours));
        let find = |is_wanted: &dyn Fn(&Execution) -> bool| {
            counterparts.iter().find(|(_, theirs)| is_wanted(theirs)).map(|it| it.0.clone())
        };
        if let Some(case) = find(&|theirs| theirs.has(violation.rule, violation.position)) {
            return Other::BreaksItToo(case);
        }
        let hidden = || {
            let last_struck =
                ours.strikes().map(|it| it.position).filter(|&it| it < violation.position).max();
            let last_struck =
                last_struck.filter(|_| Impact::of(violation.rule) != Impact::Conduct)?;
            counterparts.iter().find_map(|(case, _)| hidden_corruption(other, case, last_struck))
        };
        let wrong = find(&|theirs| is_as_wrong(theirs, ours, violation)).or_else(hidden);
        wrong.map_or(Other::KeepsIt, Other::IsAlreadyWrong)
    }
}

/// The counterpart that is most like a case, which is the case itself if its faults strike alike.
pub fn likest_counterpart(
    other: &mut Executor<'_>,
    case: &HostScenario,
    ours: &Execution,
) -> (HostScenario, Execution) {
    let theirs = run(other, case, None);
    let is_alike = theirs.strikes().count() == ours.strikes().count()
        && theirs.strikes().zip(ours.strikes()).all(|(theirs, ours)| theirs.is_like(ours));
    if is_alike {
        return (case.clone(), theirs);
    }
    let moved = with_moved_faults(other, case, ours).swap_remove(0);
    let theirs = run(other, &moved, None);
    (moved, theirs)
}

/// Whether `theirs` has gone wrong by the time of `violation`, so badly that `violation` is no worse.
fn is_as_wrong(theirs: &Execution, ours: &Execution, violation: Violation) -> bool {
    let impact = Impact::of(violation.rule);
    let is_struck = |position| ours.strikes().any(|strike| strike.position == position);
    let is_as_bad = |error: &Violation| match Impact::of(error.rule) {
        // Only a driver that was stopped never had the chance to misbehave.
        _ if impact == Impact::Conduct => theirs.stopped_at == Some(error.position),
        _ if ours.has(error.rule, error.position) && Impact::of(error.rule) == Impact::Local => {
            false
        }
        their_impact if error.position == violation.position => their_impact >= impact,
        Impact::Local => impact == Impact::Local && is_struck(error.position),
        their_impact => their_impact.may_lead_to(violation.rule),
    };
    let last = if impact == Impact::Conduct {
        violation.position.saturating_sub(1)
    } else {
        violation.position
    };
    // A driver that never started has shown nothing, and so excuses nothing.
    !theirs.never_started() && theirs.errors().filter(|it| it.position <= last).any(is_as_bad)
}

/// An allocator that takes a linked index for free is corrupt already, though it depends on its
/// policy when that shows. Gives the case if its first statements leave it so.
fn hidden_corruption(
    other: &mut Executor<'_>,
    case: &HostScenario,
    position: usize,
) -> Option<HostScenario> {
    let mut start = case.clone();
    start.statements.truncate(position);
    let theirs = other.run(&start, Mode { persists: true, overfills: true, ..Mode::default() });
    let is_corrupt = theirs.errors().any(|error| Impact::of(error.rule) == Impact::Corruption);
    (is_corrupt && !theirs.never_started()).then_some(start)
}

fn counterparts(
    other: &mut Executor<'_>,
    case: &HostScenario,
    ours: &Execution,
) -> Vec<(HostScenario, Execution)> {
    let (mut tried, preemptions) = (Vec::new(), if has_pair(case) { MAX_PREEMPTIONS } else { 0 });
    for case in with_moved_faults(other, case, ours) {
        let _ = schedules::for_each(&case, preemptions, |case| {
            let mut execution = run(other, case, None);
            let choices = std::mem::take(&mut execution.choices);
            tried.push((case.clone(), execution));
            Some(choices)
        });
    }
    tried
}

/// Moves one fault after another, since each changes the steps that the next can strike.
fn with_moved_faults(
    other: &mut Executor<'_>,
    case: &HostScenario,
    ours: &Execution,
) -> Vec<HostScenario> {
    let mut calm = case.clone();
    let aims: Vec<_> = faults_mut(&mut calm)
        .into_iter()
        .map(|(position, fault)| (position, fault.effect, std::mem::replace(&mut fault.nth, NEVER)))
        .collect();
    let mut cases = vec![calm];
    for (number, (position, effect, nth)) in aims.into_iter().enumerate() {
        let is_aim = |it: &&Step| {
            (it.position, it.attempt.activity, it.attempt.nth) == (position, effect.activity(), nth)
        };
        let Some(struck) = ours.strikes().find(is_aim) else { continue };
        for case in cases.clone() {
            let theirs = run(other, &case, Some(position));
            let steps: Vec<_> =
                theirs.steps.iter().filter(|step| step.position == position).collect();
            let unstruck = steps.rsplit(|step| step.attempt.struck.is_some()).next();
            for step in unstruck.into_iter().flatten().filter(|step| step.is_like(struck)) {
                let mut moved = case.clone();
                faults_mut(&mut moved)[number].1.nth = step.attempt.nth;
                cases.push(moved);
            }
        }
    }
    // Those in which the most faults strike are the most like the case.
    cases.reverse();
    cases
}
