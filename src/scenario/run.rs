//! Running statements on a host, one at a time, so that steps stream to whoever wants them.

use mgm_hw_model::{Card, Geometry, Gid, Index, Model, Qpn, Reception};

use super::{QpChange, Scenario, Send, Statement};
use crate::driver::Driver;
use crate::host::{CallError, Datagram, Host};
use crate::report::rules::scenario as rules;
use crate::report::{Finding, Findings};
use crate::text::Listed;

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
                let Send { group, sender, lid, qkey, pkey, port } = **send;
                let datagram = Datagram { sender, lid, qkey, pkey, port, ..Datagram::to(group) };
                self.host.send_into(&datagram, &mut self.reception);
                return Step::Sent;
            }
            Statement::Audit => return Step::Audited(self.host.audit()),
            Statement::Qp(qpn, ref change) => self.change_qp(qpn, change),
            Statement::FailCommand(nth, fault) => self.host.fail_command(nth, fault),
            Statement::FailAllocation(nth) => self.host.fail_allocation(nth),
            Statement::Show(_) => {}
            Statement::ExpectResult(expected) => match self.last_result {
                result if result == expected.map_err(CallError::from) => {}
                Ok(()) => self.missed(statement, "the call succeeded"),
                Err(CallError::Errno(errno)) => {
                    self.missed(statement, format!("it returned {errno}"))
                }
                Err(stopped) => self.missed(statement, stopped),
            },
            Statement::ExpectReceived(ref expected) => {
                let received = self.reception.received();
                if received != *expected {
                    self.missed(statement, format!("the packet reached {}", Listed(&received)));
                }
            }
        }
        Step::Done
    }

    fn change_qp(&mut self, qpn: Qpn, change: &QpChange) {
        let mut qp = self.host.qp(qpn);
        qp.transport = change.transport.unwrap_or(qp.transport);
        qp.state = change.state.unwrap_or(qp.state);
        qp.port = change.port.unwrap_or(qp.port);
        qp.pkey = change.pkey.unwrap_or(qp.pkey);
        qp.qkey = change.qkey.unwrap_or(qp.qkey);
        self.host.set_qp(qpn, qp);

        let receives = self.host.receives_mut(qpn);
        *receives = change.receives.map_or(*receives, |count| receives.with_count(count));
        *receives = change.buffer_size.map_or(*receives, |size| receives.with_buffer_size(size));
    }

    fn missed(&mut self, statement: &Statement, instead: impl std::fmt::Display) {
        let finding = Finding::new(&rules::EXPECT_FAILED, format!("`{statement}`, but {instead}"));
        self.host.findings_mut().push_separately(finding);
    }
}
