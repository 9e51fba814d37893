//! Making a failing case as short and as plain as it will go.

use mgm_hw_model::{Geometry, Index, Key, Model};

use super::comparison::Comparison;
use super::execution::{Execution, Mode, Violation};
use super::faults::{faults_mut, faults_of};
use super::rename::{RENAMINGS, calls_mut, with_own_pins};
use super::schedules::{self, MAX_PREEMPTIONS, has_pair};
use super::sides::{Ruling, Sides};
use super::steps::Step;
use crate::driver::{Activity, Machine, PlannedFault, Request, Verb};
use crate::host::{AUDIT_QP, audit_group};
use crate::scenario::{HostScenario, Statement};

/// Bounds on the work for one finding. They count statements and hangs, so results repeat exactly.
const MAX_STATEMENTS: u64 = 500_000;
const MAX_HANGS: u64 = 4;
/// Trying each pair of statements is affordable up to this length.
const MAX_LENGTH_FOR_PAIRS: usize = 40;

const MAX_ENTRIES_TO_SPELL_OUT: u32 = 16;

/// What a shorter case must still show.
#[derive(Clone, Copy, Debug)]
pub struct Goal<'a> {
    pub rule: &'static str,
    /// How it must stand against the other driver, if that matters.
    pub ruling: Option<Ruling>,
    /// If set, it must fail with this violation's signature, after only this execution's faults.
    pub like: Option<(Violation, &'a Execution)>,
}

impl Goal<'_> {
    /// The rule is broken, whatever the other driver does.
    pub fn any(rule: &'static str) -> Self {
        Self { rule, ruling: None, like: None }
    }

    fn is_met_by(&self, violation: Violation, execution: &Execution) -> bool {
        let fault = |step: &Step| (step.attempt.origin, step.attempt.struck, step.role);
        let is_like = |(model, its_trial): (Violation, &Execution)| {
            let is_its_own = |step| its_trial.strikes().any(|it| fault(it) == fault(step));
            // An audit's violation has no signature, until its calls are spelled out.
            [0, violation.signature].contains(&model.signature)
                && execution.strikes().all(is_its_own)
        };
        violation.rule == self.rule && self.like.is_none_or(is_like)
    }
}

pub fn shrink(sides: &mut Sides<'_>, case: HostScenario, goal: Goal<'_>) -> HostScenario {
    let (statements, hangs) = work_done(sides);
    let limits = (statements + MAX_STATEMENTS, hangs + MAX_HANGS);
    let mut shrinker = Shrinker { sides, case: with_own_pins(case), goal, limits };
    // Each new way to fail would cost a process.
    if shrinker.sides.stops_are_costly {
        shrinker.spell_out_audits();
        return shrinker.case;
    }
    shrinker.attempt(|_| {});
    loop {
        let size = (shrinker.case.statements.len(), shrinker.case.geometry.entries());
        shrinker.simplify_machine();
        shrinker.shrink_table();
        shrinker.spell_out_audits();
        shrinker.remove_runs();
        shrinker.remove_pairs();
        if size == (shrinker.case.statements.len(), shrinker.case.geometry.entries()) {
            break;
        }
    }
    shrinker.case = with_own_pins(shrinker.case);
    if matches!(shrinker.case.model, Model::Arbel | Model::Sinai) {
        shrinker.attempt(|case| case.model = Model::Tavor);
    }
    RENAMINGS.into_iter().for_each(|rename| _ = shrinker.attempt(rename));
    shrinker.case
}

fn work_done(sides: &Sides<'_>) -> (u64, u64) {
    (sides.total(|it| it.statements), sides.total(|it| it.hangs.into()))
}

struct Shrinker<'a, 'd> {
    sides: &'a mut Sides<'d>,
    case: HostScenario,
    goal: Goal<'a>,
    /// The counts of statements and hangs at which to give up.
    limits: (u64, u64),
}

impl Shrinker<'_, '_> {
    fn is_spent(&self) -> bool {
        let (statements, hangs) = work_done(self.sides);
        statements >= self.limits.0 || hangs >= self.limits.1
    }

    /// Keeps an edit if the case still meets the goal, cut off where it does. An edit moves the
    /// points at which two callers can switch, so their schedule is searched for anew.
    fn attempt(&mut self, edit: impl FnOnce(&mut HostScenario)) -> bool {
        let mut case = self.case.clone();
        edit(&mut case);
        if !calls_mut(&mut case).all(|call| self.case.machine.takes(*call)) {
            return false;
        }
        let mut is_met = false;
        let preemptions = if has_pair(&case) { MAX_PREEMPTIONS } else { 0 };
        schedules::for_each(&case, preemptions, |case| {
            if self.is_spent() {
                return None;
            }
            let execution = self.sides.current().run(case, Mode::default());
            let mut comparison = Comparison::new(case, &execution);
            let Goal { ruling, .. } = self.goal;
            let mut violations = execution
                .violations
                .iter()
                .filter(|&&violation| self.goal.is_met_by(violation, &execution));
            let violation = violations.find(|&&violation| {
                ruling.is_none_or(|ruling| self.sides.rule_on(&mut comparison, violation) == ruling)
            });
            let Some(violation) = violation else { return Some(execution.choices) };
            self.case = case.clone();
            self.case.statements.truncate(violation.position);
            is_met = true;
            None
        });
        is_met
    }

    /// Fewer calls can mean a shorter walk, so the faults may have to strike one command sooner.
    fn attempt_removal(&mut self, remove: impl Fn(&mut HostScenario)) -> bool {
        let can_move =
            |fault: &PlannedFault| fault.effect.activity() == Activity::Command && fault.nth > 1;
        self.attempt(&remove)
            || faults_of(&self.case).any(can_move)
                && self.attempt(|case| {
                    remove(case);
                    for (position, fault) in faults_mut(case) {
                        fault.nth -= u32::from(position > 0 && can_move(fault));
                    }
                })
    }

    /// A case that needs no odd machine gets the plainest.
    fn simplify_machine(&mut self) {
        if self.case.machine != Machine::PLAIN {
            self.attempt(|case| {
                case.machine = Machine::PLAIN;
                case.statements.retain(|it| !matches!(it.1, Statement::Card(_)));
            });
        }
    }

    fn shrink_table(&mut self) {
        let table = self.case.geometry;
        for entries in (1..table.entries().ilog2()).map(|bits| 1 << bits) {
            let Ok(smaller) = Geometry::for_family(
                table.family(),
                Some(entries),
                None,
                Some(table.entry_size() as u32),
            ) else {
                return;
            };
            let fold =
                |(group, bucket): (Key, Index)| (group, Index::new(bucket.get() % smaller.heads()));
            if self.attempt(|case| {
                (case.geometry, case.pins) = (smaller, case.pins.keyed().map(fold).collect())
            }) {
                return;
            }
        }
    }

    /// An audit hides its calls, and most of them are not needed.
    fn spell_out_audits(&mut self) {
        let table = self.case.geometry;
        while let Some(at) = self.case.statements.iter().position(|it| it.1 == Statement::Audit) {
            let groups = (0..table.entries()).map(|number| audit_group(number, table));
            let spell_out = |case: &mut HostScenario| {
                for (group, bucket) in groups.clone() {
                    case.pins.insert(group.into(), bucket);
                }
                let call = |verb| move |(group, _)| Request::new(verb, AUDIT_QP, group);
                let detaches = groups.clone().rev().map(call(Verb::Detach));
                let calls = groups.map(call(Verb::Attach)).chain(detaches);
                let calls = calls.map(|call| (0, Statement::Call(call)));
                case.statements.splice(at..=at, calls);
            };
            let is_gone = self.attempt(|case| drop(case.statements.remove(at)))
                || table.entries() <= MAX_ENTRIES_TO_SPELL_OUT && self.attempt(spell_out);
            if !is_gone {
                return;
            }
        }
    }

    /// Removes runs of statements, halving their length down to one.
    fn remove_runs(&mut self) {
        let mut run = self.case.statements.len();
        while run > 0 && !self.is_spent() {
            let mut start = 0;
            while start < self.case.statements.len() {
                let end = self.case.statements.len().min(start + run);
                if !self.attempt_removal(|case| drop(case.statements.drain(start..end))) {
                    start = end;
                }
            }
            run /= 2;
        }
    }

    /// An attach and its detach can often go only together.
    fn remove_pairs(&mut self) {
        let length = self.case.statements.len();
        if length <= MAX_LENGTH_FOR_PAIRS {
            let mut pairs =
                (0..length).flat_map(|later| (0..later).map(move |earlier| [later, earlier]));
            pairs.any(|pair| {
                self.attempt_removal(|case| {
                    pair.iter().for_each(|&at| drop(case.statements.remove(at)))
                })
            });
        }
    }
}
