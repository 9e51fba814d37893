//! Running statements on one card, one at a time, so that steps stream to whoever wants them.

use mgm_hw_model::{Card, Geometry, Index, Key, Model, Qpn, Reception};

use super::definition::HostScenario;
use super::interpret::{self, Step, Target};
use super::statement::Statement;
use crate::driver::{Driver, PlannedFault, Request};
use crate::host::{CallError, Datagram, Host};
use crate::report::{Finding, Findings};
use crate::text::Listed;

impl HostScenario {
    /// Runs it on a driver, and gives what the judge and its `expect` statements found.
    pub fn run(&self, driver: impl Driver) -> Vec<Finding> {
        Runner::new(self.model, driver, Findings::default()).run(self).to_vec()
    }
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
    pub fn run(&mut self, scenario: &HostScenario) -> &[Finding] {
        self.start_for(scenario);
        for (line, statement) in &scenario.statements {
            self.execute(*line, statement);
        }
        self.finish()
    }

    /// Resets the host, and starts the driver afresh.
    pub fn start(&mut self, geometry: Geometry, pins: impl Iterator<Item = (Key, Index)>) {
        self.start_with_faults(geometry, pins, &[]);
    }

    /// As [`Runner::start`], as a scenario's declarations ask.
    pub fn start_for(&mut self, scenario: &HostScenario) {
        self.host.change_machine(self.host.card().model(), scenario.machine);
        self.start_with_faults(scenario.geometry, scenario.pins.keyed(), &scenario.init_faults);
    }

    pub fn start_with_faults(
        &mut self,
        geometry: Geometry,
        pins: impl Iterator<Item = (Key, Index)>,
        init_faults: &[PlannedFault],
    ) {
        let hash = self.host.card_mut().hash_mut();
        hash.clear_pins();
        pins.for_each(|(group, bucket)| hash.pin(group, bucket));
        self.host.reset_with_faults(geometry, init_faults);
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
        interpret::execute(self, statement).unwrap_or_else(|instead| {
            interpret::report_unmet(statement, &instead, self.host.findings_mut())
        })
    }
}

impl<D: Driver> Target for Runner<D> {
    type Driver = D;

    fn with_host<T>(&mut self, work: impl FnOnce(&mut Host<D>) -> T) -> T {
        work(&mut self.host)
    }

    fn call(&mut self, call: Request) -> Result<(), CallError> {
        self.host.call(call)
    }

    fn send(&mut self, datagram: Datagram<'_>) {
        self.host.send_into(&datagram, &mut self.reception);
    }

    fn sent_frame(&mut self, reception: Reception) {
        self.reception = reception;
    }

    fn result(&self) -> Option<Result<(), CallError>> {
        Some(self.last_result)
    }

    fn set_result(&mut self, result: Result<(), CallError>) {
        self.last_result = result;
    }

    fn unexpected_receivers(&self, expected: &[Qpn]) -> Option<String> {
        let received = self.reception.received();
        (received != expected).then(|| format!("the packet reached {}", Listed(&received)))
    }
}
