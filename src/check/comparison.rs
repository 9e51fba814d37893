//! Whether another driver has the same defect as the one that a case has exposed.
//!
//! The other driver runs the case's *counterparts*: the same calls, with each fault moved to the
//! steps of its own that do what the struck one did, and under every schedule of its own.

use super::faults::{faults_mut, faults_of};
use super::harm::{Harm, excuses};
use super::schedules::{self, MAX_PREEMPTIONS};
use super::steps::Step;
use super::subject::{Hit, Mode, Subject, Trial};
use crate::driver::Activity;
use crate::scenario::Scenario;

/// Bounds the work for a case with many faults.
const MAX_COUNTERPARTS: usize = 16;
/// The number of a step that no call reaches.
const NEVER: u32 = u32::MAX;

/// What the other driver makes of a case in which the first breaks a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Other {
    /// It breaks the rule at the same statement.
    BreaksItToo,
    /// It does not, but is by then at least as wrong in another way.
    IsAlreadyWrong,
    KeepsIt,
}

/// One case on both drivers. The other driver runs only as much as the questions need.
pub struct Comparison<'a> {
    case: &'a Scenario,
    trial: &'a Trial,
    /// The case as it is, if its faults strike the other driver in the same way.
    same_case: Option<Option<Trial>>,
    counterparts: Option<Vec<(Scenario, Trial)>>,
    hides_corruption: Option<bool>,
}

fn run(other: &mut Subject<'_>, case: &Scenario, focus: Option<usize>) -> Trial {
    other.run(case, Mode { focus, persists: true, overfills: false })
}

impl<'a> Comparison<'a> {
    pub fn new(case: &'a Scenario, trial: &'a Trial) -> Self {
        Self { case, trial, same_case: None, counterparts: None, hides_corruption: None }
    }

    pub fn judge(&mut self, other: &mut Subject<'_>, hit: Hit) -> Other {
        let (case, trial) = (self.case, self.trial);
        let strikes_alike = |theirs: &Trial| {
            let purpose = |it: &Step| (it.length, it.opcode, it.role, it.follows_write);
            trial.strikes().map(purpose).eq(theirs.strikes().map(purpose))
        };
        let same_case = self
            .same_case
            .get_or_insert_with(|| Some(run(other, case, None)).filter(strikes_alike));
        if same_case.as_ref().is_some_and(|theirs| theirs.has(hit.rule, hit.length)) {
            return Other::BreaksItToo;
        }
        let counterparts =
            self.counterparts.get_or_insert_with(|| counterparts(other, case, trial));
        let mut trials = counterparts.iter().map(|(_, trial)| trial);
        if trials.clone().any(|theirs| theirs.has(hit.rule, hit.length)) {
            return Other::BreaksItToo;
        }
        let hides_corruption = || {
            let mut cases = counterparts.iter().map(|(case, _)| case);
            cases.any(|case| is_corrupt_after_faults(other, case, trial))
        };
        let follows_fault = trial.strikes().any(|strike| strike.length < hit.length);
        let is_wrong = trials.any(|theirs| is_as_wrong(theirs, trial, hit))
            || Harm::of(hit.rule) != Harm::Conduct
                && follows_fault
                && *self.hides_corruption.get_or_insert_with(hides_corruption);
        if is_wrong { Other::IsAlreadyWrong } else { Other::KeepsIt }
    }
}

/// Whether `theirs` has gone wrong by the time of `hit`, so badly that `hit` is no worse.
fn is_as_wrong(theirs: &Trial, ours: &Trial, hit: Hit) -> bool {
    let so_far = || theirs.errors().filter(|error| error.length <= hit.length);
    let is_corrupt = || so_far().any(|error| excuses(error.rule, hit.rule));
    // One local error in place of another, in this call or in one that a fault struck.
    let is_traded = || {
        let is_struck = |length| ours.strikes().any(|strike| strike.length == length);
        so_far().any(|error| {
            Harm::of(error.rule) == Harm::Local
                && (error.length == hit.length || is_struck(error.length))
                && !ours.has(error.rule, error.length)
        })
    };
    match Harm::of(hit.rule) {
        // A driver that crashed earlier never had the chance.
        Harm::Conduct => theirs.stopped_at.is_some_and(|at| at < hit.length) && is_corrupt(),
        Harm::Local => is_corrupt() || is_traded(),
        Harm::Corruption => is_corrupt(),
    }
}

/// An allocator that takes a linked index for free is corrupt already, though it depends on its
/// policy when that shows.
fn is_corrupt_after_faults(other: &mut Subject<'_>, case: &Scenario, ours: &Trial) -> bool {
    let mut case = case.clone();
    case.statements.truncate(ours.strikes().last().map_or(0, |strike| strike.length));
    let theirs = other.run(&case, Mode { focus: None, persists: true, overfills: true });
    theirs.errors().any(|error| Harm::of(error.rule) == Harm::Corruption)
}

fn counterparts(other: &mut Subject<'_>, case: &Scenario, ours: &Trial) -> Vec<(Scenario, Trial)> {
    let mut tried = Vec::new();
    for case in with_moved_faults(other, case, ours) {
        let _ = schedules::for_each(&case, MAX_PREEMPTIONS, |case| {
            let mut trial = run(other, case, None);
            let choices = std::mem::take(&mut trial.choices);
            tried.push((case.clone(), trial));
            Some(choices)
        });
    }
    tried
}

/// Moves one fault after another, since each changes the steps that the next can strike.
fn with_moved_faults(other: &mut Subject<'_>, case: &Scenario, ours: &Trial) -> Vec<Scenario> {
    let mut calm = case.clone();
    let aims: Vec<_> = faults_mut(&mut calm)
        .into_iter()
        .map(|(length, fault)| {
            (length, fault.effect.activity(), std::mem::replace(&mut fault.nth, NEVER))
        })
        .collect();
    let mut cases = vec![calm];
    for (number, ((length, activity, nth), fault)) in
        aims.into_iter().zip(faults_of(case)).enumerate()
    {
        let is_aim = |it: &&Step| {
            (it.length, it.attempt.activity, it.attempt.nth) == (length, activity, nth)
        };
        let Some(struck) = ours.strikes().find(is_aim) else { continue };
        // A retry that fails is like a first try that does, so each fault is also tried alone.
        let is_retry = ours.strikes().any(|earlier| earlier.length == length && earlier != struck);
        if is_retry {
            let mut alone = cases[0].clone();
            let of_this_call = faults_mut(&mut alone).into_iter().filter(|it| it.0 == length);
            of_this_call.for_each(|(_, fault)| fault.nth = NEVER);
            cases.extend((!cases.contains(&alone)).then_some(alone));
        }
        for case in std::mem::take(&mut cases) {
            let steps = run(other, &case, Some(length)).steps;
            let steps: Vec<_> = steps.into_iter().filter(|step| step.length == length).collect();
            for nth in like_steps(struck, &steps, fault.onward, is_retry) {
                let mut moved = case.clone();
                faults_mut(&mut moved)[number].1.nth = nth;
                cases.push(moved);
            }
        }
        cases.truncate(MAX_COUNTERPARTS);
    }
    cases
}

/// The numbers of those steps that come nearest to the struck one. A step that the other driver
/// has no need of, such as a read-back, cannot fail there.
fn like_steps(struck: &Step, steps: &[Step], is_onward: bool, may_be_retry: bool) -> Vec<u32> {
    let earlier_strike = steps.iter().rposition(|step| step.attempt.struck.is_some());
    let later = steps[earlier_strike.map_or(0, |position| position + 1)..].iter();
    let later = later.filter(|step| step.attempt.activity == struck.attempt.activity);
    let numbers = |is_near: &dyn Fn(&Step) -> bool| -> Vec<u32> {
        later.clone().filter(|step| is_near(step)).map(|step| step.attempt.nth).collect()
    };
    let is_as_late = |step: &Step| may_be_retry || step.follows_write == struck.follows_write;
    let is_command = struck.attempt.activity == Activity::Command;
    [
        numbers(&|step| step.is_like(struck) && is_as_late(step)),
        numbers(&|step| {
            is_command && step.is_like(struck) || struck.follows_write && step.follows_write
        }),
        numbers(&|_| is_onward),
    ]
    .into_iter()
    .find(|numbers| !numbers.is_empty())
    .unwrap_or(vec![NEVER])
}
