//! Running one case on a driver, and on its baseline, and comparing what the judge says.

use std::hash::{Hash, Hasher};

use mgm_hw_model::{Entries, Geometry, Model, Table};
use rustc_hash::FxHasher;

use super::Standing;
use crate::driver::Driver;
use crate::host::Host;
use crate::report::rules::{conduct, scenario};
use crate::report::{Findings, Rule};
use crate::scenario::{Runner, Scenario, Statement};

/// No call on a tiny table has this many commands or allocations, unless it has run away.
pub const MAX_FAULT_POSITION: u32 = 48;

/// A rule that a case broke, and where first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    pub rule: &'static str,
    pub is_error: bool,
    /// How many statements it takes. What shows only at cleanup takes one more than there are.
    pub length: usize,
}

/// What one driver made of one case.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    pub hits: Vec<Hit>,
    /// How many statements had run when the driver was stopped.
    pub stopped_at: Option<usize>,
    /// Whether a fault was not reached.
    pub lapsed: bool,
}

impl Trial {
    pub fn first_error(&self) -> Option<Hit> {
        self.hits.iter().copied().find(|hit| hit.is_error)
    }

    fn has(&self, rule: &str) -> bool {
        self.hits.iter().any(|hit| hit.rule == rule)
    }
}

/// A driver in its host.
pub struct Subject<'a> {
    pub runner: Runner<&'a mut dyn Driver>,
    entry_size: u32,
    allowed: Vec<&'static Rule>,
    /// Statements run so far, which measures work without a clock.
    pub statements: u64,
    /// Runs that hung, each of which may have cost half a second.
    pub hangs: u32,
}

impl<'a> Subject<'a> {
    pub fn new(driver: &'a mut dyn Driver, entry_size: u32, allowed: &[&'static Rule]) -> Self {
        let runner = Runner::new(Model::Tavor, driver, Findings::default());
        Self { runner, entry_size, allowed: allowed.to_vec(), statements: 0, hangs: 0 }
    }

    /// A case's table, with this driver's entry size.
    pub fn table(&self, case: &Scenario) -> Geometry {
        let table = case.geometry;
        Geometry::new(table.entries(), table.heads(), self.entry_size).unwrap_or(table)
    }

    /// Runs a case, showing `watch` the host after each statement. With `halts` it ends at an
    /// error that no fault preceded, since what follows is only its consequence.
    pub fn run(
        &mut self,
        case: &Scenario,
        halts: bool,
        mut watch: impl FnMut(usize, &Host<&'a mut dyn Driver>),
    ) -> Trial {
        let (mut trial, mut seen, mut halts) = (Trial::default(), 0, halts);
        self.runner.start(self.table(case), case.pins.iter());
        self.collect(0, &mut seen, &mut trial);
        let mut length = 0;
        for statement in case.statements() {
            if trial.stopped_at.is_some() || halts && trial.first_error().is_some() {
                break;
            }
            length += 1;
            halts &= !is_fault(statement);
            self.runner.execute(length as u32, statement);
            watch(length, &self.runner.host);
            self.collect(length, &mut seen, &mut trial);
        }
        self.statements += length as u64 + 1;
        let stopped_at = trial.stopped_at;
        self.runner.finish();
        self.collect(length + 1, &mut seen, &mut trial);
        Trial { stopped_at, ..trial }
    }

    fn collect(&mut self, length: usize, seen: &mut usize, trial: &mut Trial) {
        let host = &self.runner.host;
        trial.stopped_at = trial.stopped_at.or(host.is_stopped().then_some(length));
        for finding in &host.findings()[*seen..] {
            let rule = finding.rule();
            self.hangs += u32::from(rule == conduct::DRIVER_HANG.id());
            if rule == scenario::FAULT_NOT_REACHED.id() {
                trial.lapsed = true;
            } else if !trial.has(rule) && !self.allowed.iter().any(|it| it.id() == rule) {
                trial.hits.push(Hit { rule, is_error: finding.is_error(), length });
            }
        }
        *seen = host.findings().len();
    }

    /// A digest of the commands that the case gives without its faults.
    fn commands_without_faults(&mut self, case: &Scenario) -> u64 {
        let mut calm = case.clone();
        calm.statements.retain(|(_, statement)| !is_fault(statement));
        let mut digest = FxHasher::default();
        self.run(&calm, false, |_, host| {
            host.journal().records().iter().for_each(|it| (it.opcode, it.index).hash(&mut digest));
        });
        digest.finish()
    }

    /// Whether the case's fault breaks the rule when it is aimed at any command of its call.
    fn breaks_at_any_position(&mut self, case: &Scenario, rule: &str) -> bool {
        let mut moved = case.clone();
        for position in 1..=MAX_FAULT_POSITION {
            for (_, statement) in &mut moved.statements {
                if let Statement::Fail(fault) = statement {
                    fault.nth = position;
                }
            }
            match self.run(&moved, false, |_, _| {}) {
                trial if trial.has(rule) => return true,
                trial if trial.lapsed => break,
                _ => {}
            }
        }
        false
    }
}

pub fn is_fault(statement: &Statement) -> bool {
    matches!(statement, Statement::Fail(_))
}

/// What both drivers made of one case.
#[derive(Clone, Debug, Default)]
pub struct Trials {
    pub candidate: Trial,
    pub baseline: Option<Trial>,
    /// A digest of both tables after each of the last two statements.
    pub ending: u64,
}

impl Trials {
    /// Each broken rule, with the standing that it has unless [`Bench::confirms`] says otherwise.
    pub fn claims(&self) -> impl Iterator<Item = (Hit, Standing)> {
        let shared = |hit: &Hit| self.baseline.as_ref().is_some_and(|trial| trial.has(hit.rule));
        let standing = move |hit| if shared(&hit) { Standing::Unchanged } else { Standing::New };
        let own = self.candidate.hits.iter().map(move |&hit| (hit, standing(hit)));
        let gone = self.baseline.iter().flat_map(|trial| &trial.hits);
        let gone = gone.filter(|hit| !self.candidate.has(hit.rule));
        own.chain(gone.map(|&hit| (hit, Standing::Fixed)))
    }

    /// The trial of the driver that shows a finding, and the other driver's.
    fn sides(&self, standing: Standing) -> (&Trial, Option<&Trial>) {
        match (standing, &self.baseline) {
            (Standing::Fixed, Some(baseline)) => (baseline, Some(&self.candidate)),
            (Standing::New, baseline) => (&self.candidate, baseline.as_ref()),
            _ => (&self.candidate, None),
        }
    }

    /// Whether the driver that does not show the finding has an error of its own by then.
    pub fn other_side_fails(&self, hit: Hit, standing: Standing) -> bool {
        let error = self.sides(standing).1.and_then(Trial::first_error);
        error.is_some_and(|error| error.length <= hit.length)
    }
}

/// The driver under test, and perhaps the one that it is compared with.
pub struct Bench<'a> {
    pub candidate: Subject<'a>,
    pub baseline: Option<Subject<'a>>,
}

impl<'a> Bench<'a> {
    pub fn new(candidate: Subject<'a>, baseline: Option<Subject<'a>>) -> Self {
        Self { candidate, baseline }
    }

    pub fn run(&mut self, case: &Scenario) -> Trials {
        let mut digest = FxHasher::default();
        let mut watch = |length: usize, host: &Host<&mut dyn Driver>| {
            if length + 1 >= case.statements.len() {
                hash_table(host.card().table(), &mut digest);
            }
        };
        let candidate = self.candidate.run(case, self.baseline.is_none(), &mut watch);
        let baseline = self.baseline.as_mut().map(|subject| subject.run(case, false, &mut watch));
        Trials { candidate, baseline, ending: digest.finish() }
    }

    /// Whether a claim that only one driver breaks a rule is fair to the other.
    ///
    /// `fail 5` means the same to both only if they issue the same commands. Otherwise the other
    /// gets its chance to break the rule at each command of that call, and only the first error
    /// counts, since different policies carry the same damage on in different ways.
    pub fn confirms(
        &mut self,
        case: &Scenario,
        trials: &Trials,
        hit: Hit,
        standing: Standing,
    ) -> bool {
        let ((own, Some(other)), Some(baseline)) = (trials.sides(standing), &mut self.baseline)
        else {
            return true;
        };
        if other.stopped_at.is_some_and(|length| length <= hit.length) {
            return false;
        }
        if !case.statements().any(is_fault)
            || self.candidate.commands_without_faults(case)
                == baseline.commands_without_faults(case)
        {
            return true;
        }
        let other = if standing == Standing::New { baseline } else { &mut self.candidate };
        own.first_error().is_none_or(|first| first.length >= hit.length)
            && !other.breaks_at_any_position(case, hit.rule)
    }

    /// The driver on which a finding of this standing shows.
    pub fn showing(&mut self, standing: Standing) -> &mut Subject<'a> {
        match (standing, &mut self.baseline) {
            (Standing::Fixed, Some(baseline)) => baseline,
            _ => &mut self.candidate,
        }
    }

    pub fn hangs(&self) -> u32 {
        self.candidate.hangs + self.baseline.as_ref().map_or(0, |baseline| baseline.hangs)
    }
}

/// Stale bytes count, since a wrong driver can bring them back. The order of first writes does not.
fn hash_table(table: &Table, digest: &mut FxHasher) {
    let entries = table.written().iter().filter_map(|&index| Some((index, table.entry(index)?)));
    let sum = entries.fold(0u64, |sum, (index, entry)| {
        let mut hasher = FxHasher::default();
        (index, entry.bytes()).hash(&mut hasher);
        let hash = hasher.finish();
        sum.wrapping_add((hash ^ hash >> 32).wrapping_mul(hash | 1))
    });
    digest.write_u64(sum);
}
