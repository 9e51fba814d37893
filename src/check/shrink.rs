//! Making a failing case as short and as plain as it will go.

use std::collections::BTreeMap;

use mgm_hw_model::{BucketHash, Geometry, Gid, Index, Lid};

use super::bench::Bench;
use super::{Standing, nth_group, nth_qp};
use crate::driver::{Call, PlannedFault, Verb};
use crate::host::audit_attach;
use crate::scenario::{Scenario, Statement};
use crate::text::Pins;

/// Bounds on the work for one finding. They count statements and hangs, so results repeat exactly.
const MAX_STATEMENTS: u64 = 1_000_000;
const MAX_HANGS: u32 = 4;
/// Trying each pair of statements is affordable up to this length.
const MAX_LENGTH_FOR_PAIRS: usize = 40;

const MAX_ENTRIES_TO_SPELL_OUT: u32 = 16;

/// What a shorter case must still show.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub rule: &'static str,
    pub standing: Standing,
    pub other_side_may_fail: bool,
    /// False when each new way to fail costs a process. Then the calls are only spelled out.
    pub may_vary_calls: bool,
}

pub fn shrink(bench: &mut Bench<'_>, case: Scenario, goal: Goal) -> Scenario {
    let limits = (bench.candidate.statements + MAX_STATEMENTS, bench.hangs() + MAX_HANGS);
    let mut shrinker = Shrinker { bench, case: with_own_pins(case), goal, limits };
    if !goal.may_vary_calls {
        shrinker.spell_out_audits();
        return shrinker.case;
    }
    loop {
        let size = (shrinker.case.statements.len(), shrinker.case.geometry.entries());
        shrinker.shrink_table();
        shrinker.spell_out_audits();
        shrinker.remove_runs();
        shrinker.remove_pairs();
        if size == (shrinker.case.statements.len(), shrinker.case.geometry.entries()) {
            break;
        }
    }
    shrinker.case = with_own_pins(shrinker.case);
    shrinker.rename();
    shrinker.case
}

struct Shrinker<'a, 'd> {
    bench: &'a mut Bench<'d>,
    case: Scenario,
    goal: Goal,
    /// The counts of statements and hangs at which to give up.
    limits: (u64, u32),
}

impl Shrinker<'_, '_> {
    fn is_spent(&self) -> bool {
        self.bench.candidate.statements >= self.limits.0 || self.bench.hangs() >= self.limits.1
    }

    /// Keeps an edit if the case still meets the goal, cut off where it does.
    fn attempt(&mut self, edit: impl FnOnce(&mut Scenario)) -> bool {
        if self.is_spent() {
            return false;
        }
        let mut case = self.case.clone();
        edit(&mut case);
        let Goal { rule, standing, other_side_may_fail, .. } = self.goal;
        let trials = self.bench.run(&case);
        let claim = trials.claims().find(|(hit, claimed)| hit.rule == rule && *claimed == standing);
        let Some((hit, _)) = claim else { return false };
        let is_met = (other_side_may_fail || !trials.other_side_fails(hit, standing))
            && self.bench.confirms(&case, &trials, hit, standing);
        if is_met {
            case.statements.truncate(hit.length);
            self.case = case;
        }
        is_met
    }

    /// Fewer calls can mean a shorter walk, so the fault may have to strike one command sooner.
    fn attempt_removal(&mut self, remove: impl Fn(&mut Scenario)) -> bool {
        let can_move = |statement: &Statement| {
            matches!(statement, Statement::Fail(PlannedFault { nth: 2.., .. }))
        };
        self.attempt(&remove)
            || self.case.statements().any(can_move)
                && self.attempt(|case| {
                    remove(case);
                    for (_, statement) in &mut case.statements {
                        if let Statement::Fail(PlannedFault { nth: nth @ 2.., .. }) = statement {
                            *nth -= 1;
                        }
                    }
                })
    }

    fn shrink_table(&mut self) {
        let table = self.case.geometry;
        for entries in (1..table.entries().ilog2()).map(|bits| 1 << bits) {
            let Ok(smaller) =
                Geometry::with_defaults(Some(entries), None, Some(table.entry_size() as u32))
            else {
                return;
            };
            let fold =
                |(group, bucket): (Gid, Index)| (group, Index::new(bucket.get() % smaller.heads()));
            if self.attempt(|case| {
                (case.geometry, case.pins) = (smaller, case.pins.iter().map(fold).collect())
            }) {
                return;
            }
        }
    }

    /// An audit hides its calls, and most of them are not needed.
    fn spell_out_audits(&mut self) {
        let table = self.case.geometry;
        while let Some(at) = self.case.statements.iter().position(|it| it.1 == Statement::Audit) {
            let attaches = (0..table.entries()).map(|number| audit_attach(number, table));
            let spell_out = |case: &mut Scenario| {
                for (call, bucket) in attaches.clone() {
                    case.pins.insert(call.group, bucket);
                }
                let attaches = attaches.map(|(call, _)| call);
                let detaches =
                    attaches.clone().rev().map(|call| Call { verb: Verb::Detach, ..call });
                let calls = attaches.chain(detaches).map(|call| (0, Statement::Call(call)));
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

    /// Gives values the plain names of their order of appearance, so that equal cases read alike.
    fn rename(&mut self) {
        self.attempt(|case| calls_mut(case).for_each(|call| call.lid = Lid::FIRST_MULTICAST));
        self.attempt(|case| {
            let mut names = BTreeMap::new();
            calls_mut(case).for_each(|call| call.qpn = nth_qp(rank(&mut names, call.qpn)));
        });
        self.attempt(|case| {
            let mut names = BTreeMap::new();
            calls_mut(case).for_each(|call| call.group = nth_group(rank(&mut names, call.group)));
            let renamed = |(group, bucket)| Some((nth_group(*names.get(&group)?), bucket));
            case.pins = case.pins.iter().filter_map(renamed).collect();
        });
        self.attempt(|case| {
            let mut names = BTreeMap::new();
            let renamed = |(group, bucket)| (group, Index::new(rank(&mut names, bucket) as u32));
            case.pins = case.pins.iter().map(renamed).collect();
        });
    }
}

fn rank<T: Ord>(ranks: &mut BTreeMap<T, usize>, value: T) -> usize {
    let next = ranks.len();
    *ranks.entry(value).or_insert(next)
}

fn calls_mut(case: &mut Scenario) -> impl Iterator<Item = &mut Call> {
    case.statements.iter_mut().filter_map(|(_, statement)| match statement {
        Statement::Call(call) => Some(call),
        _ => None,
    })
}

/// Pins every group that the case calls on, and no other.
pub fn with_own_pins(mut case: Scenario) -> Scenario {
    let (mut hash, table) = (BucketHash::default(), case.geometry);
    case.pins.apply_to(&mut hash);
    case.pins = calls_mut(&mut case)
        .map(|call| (call.group, hash.bucket(call.group, table)))
        .collect::<Pins>();
    case
}
