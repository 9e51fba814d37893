//! The driver under test, perhaps with a baseline, as one thread has them.

use super::comparison::{Comparison, Other};
use super::counterexample::Standing;
use super::subject::{Hit, SizedDriver, Subject};
use crate::report::Rule;

/// Whose defects are being looked for: the driver's, or the baseline's that it may have fixed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    #[default]
    Candidate,
    Baseline,
}

/// A finding's standing, and how clearly its case shows that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub standing: Standing,
    /// The baseline keeps this rule in the case, but is wrong there in another way.
    pub is_excused: bool,
}

pub struct Tester<'a> {
    candidate: Subject<'a>,
    baseline: Option<Subject<'a>>,
    pub side: Side,
}

impl<'a> Tester<'a> {
    pub fn new(
        candidate: SizedDriver<'a>,
        baseline: Option<SizedDriver<'a>>,
        allowed: &[&'static Rule],
    ) -> Self {
        let subject = |driver| Subject::new(driver, allowed);
        Self {
            candidate: subject(candidate),
            baseline: baseline.map(subject),
            side: Side::Candidate,
        }
    }

    pub fn has_baseline(&self) -> bool {
        self.baseline.is_some()
    }

    /// The driver whose defects are being looked for.
    pub fn subject(&mut self) -> &mut Subject<'a> {
        match (self.side, &mut self.baseline) {
            (Side::Baseline, Some(baseline)) => baseline,
            _ => &mut self.candidate,
        }
    }

    /// What a hit on the subject means. One of the baseline's means nothing unless it is fixed.
    pub fn rule_on(&mut self, comparison: &mut Comparison<'_>, hit: Hit) -> Option<Ruling> {
        let plainly = |standing| Some(Ruling { standing, is_excused: false });
        match (self.side, &mut self.baseline) {
            (_, None) => plainly(Standing::New),
            (Side::Candidate, Some(baseline)) => match comparison.judge(baseline, hit) {
                Other::KeepsIt => plainly(Standing::New),
                Other::BreaksItToo => plainly(Standing::Unchanged),
                Other::IsAlreadyWrong => {
                    Some(Ruling { standing: Standing::Unchanged, is_excused: true })
                }
            },
            (Side::Baseline, _) => plainly(Standing::Fixed)
                .filter(|_| comparison.judge(&mut self.candidate, hit) == Other::KeepsIt),
        }
    }

    /// A count summed over both drivers.
    pub fn total(&self, count: impl Fn(&Subject<'_>) -> u64) -> u64 {
        count(&self.candidate) + self.baseline.as_ref().map_or(0, count)
    }
}
