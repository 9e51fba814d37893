//! A log's calls, and the scenario that repeats them.

use std::collections::BTreeSet;

use mgm_hw_model::{Card, Entries, Fault, Geometry, Index};
use rustc_hash::FxHashSet;

use crate::driver::{PlannedFault, Request, Verb, own_driver};
use crate::host::CallError;
use crate::report::Findings;
use crate::scenario::{HostScenario, Runner, Statement, Step};
use crate::text::{Errno, Pins};

/// What went wrong in a call.
#[derive(Clone, Copy, Debug)]
pub enum CallFault {
    Allocation,
    /// The nth command.
    Command(u32, Fault),
    /// The nth command after the walk.
    AfterWalk(u32, Fault),
}

/// One call as it was logged.
#[derive(Clone, Copy, Debug)]
pub struct LoggedCall {
    pub call: Request,
    pub result: Option<Result<(), Errno>>,
    pub fault: Option<CallFault>,
}

/// The calls since a table's last reset, if anyone wants them.
#[derive(Debug, Default)]
pub struct Calls(Option<Vec<LoggedCall>>);

impl Calls {
    pub fn new(keep: bool) -> Self {
        Self(keep.then(Vec::new))
    }

    pub fn record(&mut self, logged: LoggedCall) {
        if let Some(calls) = &mut self.0 {
            calls.push(logged);
        }
    }

    /// The calls on an empty table, and then a packet to each group. It expects what the reference
    /// driver does, leaving out any result on which that and the log differ.
    pub fn scenario(&self, geometry: Geometry, pins: Pins) -> HostScenario {
        let calls = self.0.as_deref().unwrap_or_default();
        let mut runner = Runner::new(
            geometry.family().default_model(),
            own_driver(geometry.family()),
            Findings::default(),
        );
        runner.start(geometry, pins.keyed());
        let mut statements = Vec::new();
        let mut run = |runner: &mut Runner<_>, statement: Statement| {
            let step = runner.execute(0, &statement);
            statements.push(statement);
            step
        };

        // A QP whose first call is a detach that works was attached before the log began.
        let mut seen = FxHashSet::default();
        for LoggedCall { call, result, .. } in calls {
            if seen.insert((call.qpn(), call.key()))
                && let Request::Detach { qpn, key, lid } = *call
                && *result == Some(Ok(()))
            {
                run(&mut runner, Statement::Call(Request::with_lid(Verb::Attach, qpn, key, lid)));
            }
        }
        for &LoggedCall { call, result, fault } in calls {
            if let Some(fault) = fault {
                let statement = fault.statement(call, runner.host.card());
                run(&mut runner, statement);
            }
            let step = run(&mut runner, Statement::Call(call));
            if let Some(result) =
                result.filter(|&it| step == Step::Returned(it.map_err(CallError::from)))
            {
                run(&mut runner, Statement::ExpectResult(result));
            }
        }
        for key in calls.iter().filter_map(|logged| logged.call.key()).collect::<BTreeSet<_>>() {
            run(&mut runner, Statement::send_to(key));
            let received = runner.reception().received();
            run(&mut runner, Statement::ExpectReceived(received));
        }
        HostScenario::new(geometry, pins, statements)
    }
}

impl CallFault {
    fn statement(self, call: Request, card: &Card) -> Statement {
        match self {
            Self::Allocation => Statement::Fail(PlannedFault::allocation(1)),
            Self::Command(nth, fault) => Statement::Fail(PlannedFault::command(nth, fault)),
            Self::AfterWalk(nth, fault) => {
                let (table, head) =
                    (card.table(), call.key().map_or(Index::new(0), |key| card.bucket(key)));
                let found = table.walk(head).position(|(_, entry)| Some(entry.key()) == call.key());
                let reads = found.map_or_else(|| table.chain(head).0.len().max(1), |at| at + 1);
                Statement::Fail(PlannedFault::command(1 + reads as u32 + nth, fault))
            }
        }
    }
}
