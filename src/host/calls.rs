//! Calls to the driver: the verbs checks, the driver, then the judge.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use mgm_hw_model::{Gid, Protocol, Qpn, Transport};

use super::machine::Host;
use crate::driver::{
    Activity, Actor, Bus, CallerId, Driver, Interleaving, Pair, Purpose, Record, Request, Turn,
    Verb,
};
use crate::judge::Outcome;
use crate::report::Finding;
use crate::report::rules::{conduct, scenario};
use crate::text::Errno;

/// IPoIB's groups, which no driver may decline: a check must have some to try.
const IPOIB_PREFIX: u128 = 0xff12_401b;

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
        self.call(Request::new(Verb::Attach, qpn, group))
    }

    /// The kernel's `ib_detach_mcast`, with the first multicast LID.
    #[inline]
    pub fn detach(&mut self, qpn: Qpn, group: Gid) -> Result<(), CallError> {
        self.call(Request::new(Verb::Detach, qpn, group))
    }

    /// Makes any request of the driver, after the checks of the kernel's verbs.
    #[inline(always)]
    pub fn call(&mut self, request: Request) -> Result<(), CallError> {
        self.bus.begin(if request.key().is_some() { Purpose::Call } else { Purpose::ManyEntries });
        let result = self.verify_and_call(request);
        self.lapse_faults();
        result
    }

    #[inline(always)]
    fn verify_and_call(&mut self, request: Request) -> Result<(), CallError> {
        if self.is_stopped() {
            return Err(CallError::Stopped);
        }
        self.verify(request)?;
        let result = self.enter_driver(|driver, bus| driver.call(bus, request));
        if self.bus.watched {
            self.judge_call(request, result);
            if self.other_card.is_some() {
                self.judge_other_card();
            }
        }
        result.ok_or(CallError::Stopped)??;
        self.queues.count_call(request);
        Ok(())
    }

    /// The checks of the kernel's verbs layer. Ethernet calls do not pass through it.
    #[inline(always)]
    pub(super) fn verify(&mut self, request: Request) -> Result<(), Errno> {
        let is_datagram = self.qp(request.qpn()).transport == Transport::Ud;
        let is_valid = match request {
            Request::Attach { key, lid, .. } | Request::Detach { key, lid, .. } => {
                match key.protocol() {
                    Protocol::InfiniBand => {
                        is_datagram && key.gid().is_multicast() && lid.is_multicast()
                    }
                    _ => key.frame_class().is_some(),
                }
            }
            Request::Promisc { .. } => true,
        };
        if is_valid { Ok(()) } else { Err(Errno::EINVAL) }
    }

    /// Makes two calls at once, and gives the result of the first to fail. A driver with no locks
    /// of the kernel's gets them one after the other.
    pub(crate) fn together(&mut self, pair: &Pair) -> Result<(), CallError> {
        self.bus.begin(Purpose::ManyEntries);
        self.interleaving = Interleaving::default();
        let [one, other] = self.bus.cards.called;
        if !self.is_stopped() && one != other {
            self.together_on_two_cards(pair);
        } else if !self.is_stopped() {
            let checks = pair.calls.map(|request| self.verify(request));
            let is_scheduled = self.driver.takes_two_callers() && checks.iter().all(Result::is_ok);
            let mut interleaving = Interleaving::default();
            self.enter_driver(|driver, bus| match is_scheduled {
                true => interleaving = driver.together(bus, pair),
                false => {
                    for caller in CallerId::BOTH {
                        let result =
                            checks[caller].and_then(|()| driver.call(bus, pair.calls[caller]));
                        interleaving.results[caller] = Some(result);
                        let commands = bus.caller.journal.records().len();
                        let actor = Actor::Caller(caller);
                        interleaving.turns.push(Turn { actor, commands, paused_at: None });
                    }
                }
            });
            self.interleaving = interleaving;
            self.judge_pair(pair, checks);
        }
        self.lapse_faults();
        let mut results = self.interleaving.results.into_iter();
        results.try_for_each(|result| Ok(result.ok_or(CallError::Stopped)??))
    }

    fn judge_pair(&mut self, pair: &Pair, checks: [Result<(), Errno>; 2]) {
        let outcomes = CallerId::BOTH.map(|caller| {
            let result = self.interleaving.results[caller].filter(|_| !self.bus.is_stopped())?;
            let outcome = self.outcome(pair.calls[caller], result);
            if result.is_ok() {
                self.queues.count_call(outcome.call);
            }
            Some(Outcome { faulted: outcome.faulted || checks[caller].is_err(), ..outcome })
        });
        if self.bus.cards.is_reset {
            return outcomes.iter().flatten().for_each(|it| self.judge_after_reset(it));
        }
        let Bus { card, caller, findings, .. } = &mut self.bus;
        let (table, hash, journal) = (card.table(), card.hash(), &caller.journal);
        match outcomes {
            [Some(first), Some(second)] => {
                let record = (journal, &self.interleaving);
                self.judge.judge_pair(table, hash, record, &[first, second], findings);
            }
            _ => self.judge.judge(table, hash, journal, None, findings),
        }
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

    #[inline]
    fn outcome(&mut self, call: Request, result: Result<(), Errno>) -> Outcome {
        let faulted = self.bus.faults.has_struck();
        // A change of promiscuous mode takes many writes, which a failed card lets nobody undo.
        let is_unknown = faulted
            && (self.bus.is_outcome_unknown()
                || call.key().is_none() && self.bus.faults.has_card_failed());
        let is_declined = result.is_err() && !faulted && self.is_declined(call);
        Outcome { call, result, faulted, is_unknown, is_declined, limits: self.limits }
    }

    fn is_declined(&mut self, request: Request) -> bool {
        let Request::Attach { key, .. } = request else { return false };
        key.protocol() == Protocol::InfiniBand
            && key.gid().to_bits() >> 96 != IPOIB_PREFIX
            && self.enter_driver(|driver, bus| driver.refuses(bus, key.gid())) == Some(true)
    }

    pub(super) fn judge_call(&mut self, call: Request, result: Option<Result<(), Errno>>) {
        if self.bus.cards.machine.may_ignore(call)
            && result == Some(Ok(()))
            && !self.journal().records().iter().any(Record::is_write)
        {
            return;
        }
        let outcome = result.map(|result| self.outcome(call, result));
        if self.bus.cards.is_reset {
            return outcome.iter().for_each(|it| self.judge_after_reset(it));
        }
        let Bus { card, caller, findings, .. } = &mut self.bus;
        self.judge.judge(card.table(), card.hash(), &caller.journal, outcome.as_ref(), findings);
    }

    #[cold]
    fn judge_after_reset(&mut self, outcome: &Outcome) {
        let Bus { card, caller, faults, findings, .. } = &mut self.bus;
        let mut struck = faults.attempts().iter().filter(|attempt| attempt.struck.is_some());
        let faulted = struck.any(|attempt| attempt.activity != Activity::Command);
        let outcome = Outcome { faulted, ..*outcome };
        self.judge.judge_after_reset(card.table(), &caller.journal, &outcome, findings);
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
