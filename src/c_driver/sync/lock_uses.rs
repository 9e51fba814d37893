//! In which contexts each lock has been taken since a call began. As in the kernel's lockdep, two
//! uses that could deadlock are a finding even if this run's timing spared them.

use super::jobs::{Job, Selection};
use super::locks::{Claim, Kind};
use super::task::Task;
use crate::report::Origin;

#[derive(Clone, Copy, Debug)]
struct Use {
    claim: Claim,
    job: Option<Job>,
    is_in_softirq: bool,
    admits_softirqs: bool,
}

impl Use {
    fn key(&self) -> impl PartialEq + use<> {
        let Self { claim, job, is_in_softirq, admits_softirqs } = *self;
        (claim.address, claim.is_shared, job.map(|it| it.address), is_in_softirq, admits_softirqs)
    }
}

#[derive(Debug, Default)]
pub struct LockUses(Vec<Use>);

impl LockUses {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Notes that a task waits for a lock. If a softirq could now interrupt a holder and spin for
    /// ever, it gives the holder's line and the softirq's.
    pub fn note(&mut self, claim: Claim, task: &Task) -> Option<[Origin; 2]> {
        let (is_in_softirq, admits_softirqs) = (task.is_in_softirq(), task.admits_softirqs());
        let new = Use { claim, job: task.job, is_in_softirq, admits_softirqs };
        if claim.kind == Kind::Semaphore || self.0.iter().any(|it| it.key() == new.key()) {
            return None;
        }
        self.0.push(new);
        let mut pairs = self.0.iter().flat_map(|&old| [[old, new], [new, old]]);
        let pair = pairs.find(|[holder, softirq]| {
            holder.admits_softirqs && softirq.is_in_softirq && holder.claim.excludes(&softirq.claim)
        });
        pair.filter(|_| claim.kind.spins()).map(|pair| pair.map(|it| it.claim.origin))
    }

    /// Where one of the jobs has waited for a lock that this hold keeps from it.
    pub fn by_jobs(&self, jobs: Selection, hold: &Claim) -> Option<Origin> {
        let mut uses = self.0.iter().filter(|it| it.job.is_some_and(|job| jobs.has(&job)));
        uses.find(|it| hold.excludes(&it.claim)).map(|it| it.claim.origin)
    }
}
