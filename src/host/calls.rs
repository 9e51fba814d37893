//! Attach and detach: the verbs checks, the driver, then the judge.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use mgm_hw_model::{Gid, Lid, Qpn, Transport};

use super::Host;
use crate::driver::{Bus, Call, Driver, Verb};
use crate::judge::Outcome;
use crate::report::Finding;
use crate::report::rules::{conduct, scenario};
use crate::text::Errno;

/// Why an attach or a detach did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The verbs layer or the driver returned this.
    #[error(transparent)]
    Errno(#[from] Errno),
    /// The driver crashed or ran away, in this call or an earlier one. A finding says how.
    #[error("the driver was stopped")]
    Stopped,
}

impl<D: Driver> Host<D> {
    /// The kernel's `ib_attach_mcast`, with the first multicast LID.
    #[inline]
    pub fn attach(&mut self, qpn: Qpn, group: Gid) -> Result<(), CallError> {
        self.call(Call::new(Verb::Attach, qpn, group))
    }

    /// The kernel's `ib_detach_mcast`, with the first multicast LID.
    #[inline]
    pub fn detach(&mut self, qpn: Qpn, group: Gid) -> Result<(), CallError> {
        self.call(Call::new(Verb::Detach, qpn, group))
    }

    /// As [`Host::attach`], with a LID of your own.
    pub fn attach_with_lid(&mut self, qpn: Qpn, group: Gid, lid: Lid) -> Result<(), CallError> {
        self.call(Call { verb: Verb::Attach, qpn, group, lid })
    }

    /// As [`Host::detach`], with a LID of your own.
    pub fn detach_with_lid(&mut self, qpn: Qpn, group: Gid, lid: Lid) -> Result<(), CallError> {
        self.call(Call { verb: Verb::Detach, qpn, group, lid })
    }

    #[inline(always)]
    pub(crate) fn call(&mut self, call: Call) -> Result<(), CallError> {
        self.bus.begin_call();
        let result = self.verify_and_call(call);
        self.lapse_faults();
        result
    }

    #[inline(always)]
    fn verify_and_call(&mut self, call: Call) -> Result<(), CallError> {
        let Call { verb, qpn, group, lid } = call;
        if self.is_stopped() {
            return Err(CallError::Stopped);
        }
        let is_datagram = self.qp(qpn).transport == Transport::Ud;
        if !(is_datagram && group.is_multicast() && lid.is_multicast()) {
            return Err(Errno::EINVAL.into());
        }
        let result = self.enter_driver(|driver, bus| match verb {
            Verb::Attach => driver.attach(bus, qpn, group, lid),
            Verb::Detach => driver.detach(bus, qpn, group, lid),
        });
        if self.bus.watched {
            self.judge_call(call, result);
        }
        result.ok_or(CallError::Stopped)??;
        self.queues.count_call(verb, qpn);
        Ok(())
    }

    /// Runs driver code. There is no result if it was stopped on the way.
    #[inline(always)]
    pub(super) fn enter_driver<T>(
        &mut self,
        work: impl FnOnce(&mut D, &mut Bus) -> T,
    ) -> Option<T> {
        match catch_unwind(AssertUnwindSafe(|| work(&mut self.driver, &mut self.bus))) {
            Ok(result) => (!self.bus.is_stopped()).then_some(result),
            Err(panic) => {
                let message = format_args!("the driver panicked: {}", panic_message(&*panic));
                self.bus.stop(&conduct::DRIVER_CRASH, message);
                None
            }
        }
    }

    fn judge_call(&mut self, call: Call, result: Option<Result<(), Errno>>) {
        let faulted = self.bus.faults.has_struck();
        let is_unknown = faulted && self.bus.is_outcome_unknown();
        let limits = self.limits;
        let outcome = result.map(|result| Outcome { call, result, faulted, is_unknown, limits });
        let Bus { card, caller, findings, .. } = &mut self.bus;
        self.judge.judge(card.table(), card.hash(), &caller.journal, outcome.as_ref(), findings);
    }

    /// Drops the faults that have not struck, with a note.
    #[inline(always)]
    pub(crate) fn lapse_faults(&mut self) {
        if self.bus.faults.end_call() {
            let message = "a fault was not reached, and has lapsed";
            self.bus.findings.push_separately(Finding::new(&scenario::FAULT_NOT_REACHED, message));
        }
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
