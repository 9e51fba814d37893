//! Running statements on a host, one at a time, so that steps stream to whoever wants them.

use std::fmt::Display;

use mgm_hw_model::{Card, Geometry, Gid, Index, Model, Qpn, Reception};

use super::{QpChange, Scenario, Send, Statement};
use crate::driver::Driver;
use crate::host::{CallError, Datagram, Host};
use crate::report::rules::{scenario, subnet};
use crate::report::{Finding, Findings};
use crate::text::{Errno, Listed};

/// What a statement came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It has no result.
    Done,
    /// An attach, a detach or a destroy returned this.
    Returned(Result<(), CallError>),
    /// A packet was sent; [`Runner::reception`] says where it went.
    Sent,
    /// An audit attached this many groups.
    Audited(u32),
}

/// A host, and what `expect` needs to remember. It can run any number of scenarios in turn.
pub struct Runner<D> {
    pub host: Host<D>,
    last_result: Result<(), CallError>,
    reception: Reception,
}

impl<D: Driver> Runner<D> {
    pub fn new(model: Model, driver: D, findings: Findings) -> Self {
        let host = Host::unstarted(Card::new(model), driver, findings);
        Self { host, last_result: Ok(()), reception: Reception::default() }
    }

    /// Runs a whole scenario, and gives its findings.
    pub fn run(&mut self, scenario: &Scenario) -> &[Finding] {
        self.start(scenario.geometry, scenario.pins.iter());
        for (line, statement) in &scenario.statements {
            self.execute(*line, statement);
        }
        self.finish()
    }

    /// Resets the host, and starts the driver afresh.
    pub fn start(&mut self, geometry: Geometry, pins: impl Iterator<Item = (Gid, Index)>) {
        let hash = self.host.card_mut().hash_mut();
        hash.clear_pins();
        pins.for_each(|(group, bucket)| hash.pin(group, bucket));
        self.host.reset(geometry);
    }

    /// Ends the run, which is when leaks show, and gives all its findings.
    pub fn finish(&mut self) -> &[Finding] {
        self.host.lapse_faults();
        self.host.shut_down();
        self.host.findings()
    }

    /// What became of the last packet.
    pub fn reception(&self) -> &Reception {
        &self.reception
    }

    pub fn execute(&mut self, line: u32, statement: &Statement) -> Step {
        self.host.findings_mut().set_line(Some(line.into()));
        match *statement {
            Statement::Call(call) => {
                self.last_result = self.host.call(call);
                return Step::Returned(self.last_result);
            }
            Statement::Destroy(qpn) => {
                self.last_result = self.host.destroy_qp(qpn).map_err(CallError::from);
                return Step::Returned(self.last_result);
            }
            Statement::Send(ref send) => {
                self.host.send_into(&send.datagram(), &mut self.reception);
                return Step::Sent;
            }
            Statement::Audit => return Step::Audited(self.host.audit()),
            Statement::Qp(qpn, ref change) => change.apply(&mut self.host, qpn),
            Statement::FailCommand(nth, fault) => self.host.fail_command(nth, fault),
            Statement::FailAllocation(nth) => self.host.fail_allocation(nth),
            Statement::Show(_) => {}
            Statement::ExpectResult(expected) => {
                if let Some(instead) = unexpected_result(expected, self.last_result) {
                    self.host.findings_mut().push_separately(missed(statement, instead));
                }
            }
            Statement::ExpectReceived(ref expected) => {
                let received = self.reception.received();
                if received != *expected {
                    let instead = format_args!("the packet reached {}", Listed(&received));
                    self.host.findings_mut().push_separately(missed(statement, instead));
                }
            }
            Statement::On(..) | Statement::Subnet(_) => {
                let message = "the scenario needs a subnet, and this run has only one card";
                self.host.findings_mut().push(Finding::new(&subnet::SIMULATION_STOPPED, message));
            }
        }
        Step::Done
    }
}

impl Send {
    pub(super) fn datagram(&self) -> Datagram<'static> {
        let Self { group, sender, lid, qkey, pkey, port } = *self;
        Datagram { sender, lid, qkey, pkey, port, ..Datagram::to(group) }
    }
}

impl QpChange {
    pub(super) fn apply(&self, host: &mut Host<impl Driver>, qpn: Qpn) {
        let mut qp = host.qp(qpn);
        qp.transport = self.transport.unwrap_or(qp.transport);
        qp.state = self.state.unwrap_or(qp.state);
        qp.port = self.port.unwrap_or(qp.port);
        qp.pkey = self.pkey.unwrap_or(qp.pkey);
        qp.qkey = self.qkey.unwrap_or(qp.qkey);
        host.set_qp(qpn, qp);

        let receives = host.receives_mut(qpn);
        *receives = self.receives.map_or(*receives, |count| receives.with_count(count));
        *receives = self.buffer_size.map_or(*receives, |size| receives.with_buffer_size(size));
    }
}

/// What a call did, if that is not what was expected.
pub(super) fn unexpected_result(
    expected: Result<(), Errno>,
    result: Result<(), CallError>,
) -> Option<String> {
    (result != expected.map_err(CallError::from)).then(|| match result {
        Ok(()) => "the call succeeded".into(),
        Err(CallError::Errno(errno)) => format!("it returned {errno}"),
        Err(stopped) => stopped.to_string(),
    })
}

pub(super) fn missed(expect: &Statement, instead: impl Display) -> Finding {
    Finding::new(&scenario::EXPECT_FAILED, format_args!("`{expect}`, but {instead}"))
}
