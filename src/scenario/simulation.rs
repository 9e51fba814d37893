//! Running a scenario on a subnet.

use std::convert::Infallible;
use std::sync::Arc;

use mgm_hw_model::{BucketHash, Card, Key, Protocol, Qpn, Reception};

use super::definition::Scenario;
use super::interpret::{self, Step, Target};
use super::statement::Statement;
use super::subnet::{self, Action};
use crate::driver::Request;
use crate::host::{CallError, Datagram, Host};
use crate::report::{Finding, Findings};
use crate::subnet::{AnyDriver, Event, HostId, Received, Subnet, Topology};

/// An audit leaves this many bytes of table behind for each step that it is charged.
const AUDIT_BYTES_PER_STEP: usize = 8;

/// What a run tells its caller as it goes.
pub enum Progress<'a> {
    /// A statement has been run. The events that it causes follow.
    Step(&'a Statement, Step),
    Event(&'a Event),
}

/// A subnet that a scenario drives.
pub struct SubnetRunner<'a> {
    pub subnet: Subnet<'a>,
}

impl<'a> SubnetRunner<'a> {
    /// `drivers` has one for each host, in the order of their declarations.
    pub fn new(
        scenario: &Scenario,
        topology: &'a Topology,
        drivers: impl IntoIterator<Item = AnyDriver<'a>>,
        findings: Findings,
        keeps_log: bool,
    ) -> Self {
        // The cards share one set of pins, so that many pins on many hosts cost their sum.
        let (mut pinned, geometry) = (BucketHash::default(), scenario.geometry);
        scenario.pins.apply_to(&mut pinned);
        let pinned = Arc::new(pinned);
        let hardware = drivers.into_iter().map(|driver| {
            let mut card = Card::new(scenario.model);
            let [general, ethernet] = [Protocol::InfiniBand, Protocol::Ethernet].map(|protocol| {
                let hash = Arc::clone(&pinned);
                move |gid| hash.bucket_of(Key::new(gid, protocol), geometry).get() as u16
            });
            *card.hash_mut() = BucketHash::from_fn(general).with_ethernet_fn(ethernet);
            (card, driver)
        });
        Self { subnet: Subnet::new(topology, hardware, geometry, findings, keeps_log) }
    }

    /// Runs a whole scenario, and gives its findings.
    pub fn run(&mut self, scenario: &Scenario) -> &[Finding] {
        let Ok(findings) = self.follow(scenario, |_, _, _| Ok::<(), Infallible>(()));
        findings
    }

    /// As [`SubnetRunner::run`], and tells `show` of each step and event, with the scenario's line.
    pub fn follow<E>(
        &mut self,
        scenario: &Scenario,
        mut show: impl FnMut(&Self, u32, Progress<'_>) -> Result<(), E>,
    ) -> Result<&[Finding], E> {
        let (mut statements, mut line) = (scenario.statements.iter(), 0);
        loop {
            while let Some(event) = self.subnet.next_event() {
                show(self, line, Progress::Event(&event))?;
            }
            let Some((number, statement)) = statements.next().filter(|_| !self.subnet.is_stopped())
            else {
                return Ok(self.subnet.finish());
            };
            line = *number;
            let step = interpret::execute(self, line, statement);
            show(self, line, Progress::Step(statement, step))?;
        }
    }

    /// What a host's card made of the latest packet. It is empty if that never got there.
    pub fn reception(&self, host: HostId) -> Reception {
        self.subnet.arrival(host).and_then(Result::ok).unwrap_or_default()
    }
}

impl<'a> Target for SubnetRunner<'a> {
    type Driver = AnyDriver<'a>;

    fn findings_mut(&mut self) -> &mut Findings {
        self.subnet.findings_mut()
    }

    fn with_host<T>(&mut self, host: HostId, work: impl FnOnce(&mut Host<Self::Driver>) -> T) -> T {
        self.subnet.with_host(host, work)
    }

    fn call(&mut self, host: HostId, call: Request) -> Result<(), CallError> {
        self.subnet.call(host, call)
    }

    fn send(&mut self, host: HostId, datagram: Datagram<'_>) {
        self.subnet.send(host, datagram);
    }

    fn result(&self, host: HostId) -> Option<Result<(), CallError>> {
        self.subnet.result(host)
    }

    fn set_result(&mut self, host: HostId, result: Result<(), CallError>) {
        self.subnet.set_result(host, result);
    }

    fn unexpected_receivers(&self, host: HostId, expected: &[Qpn]) -> Option<String> {
        if self.reception(host).received() == expected {
            return None;
        }
        Some(match self.subnet.arrival(host)? {
            Ok(reception) => format!("the packet was {}", Received(&reception)),
            Err(loss) => format!("it did not arrive: {}", self.subnet.topology().explain(loss)),
        })
    }

    fn act(&mut self, host: HostId, action: &Action) -> Option<String> {
        subnet::act(&mut self.subnet, host, action)
    }

    fn audited(&mut self, bytes: usize) {
        self.subnet.spend(bytes / AUDIT_BYTES_PER_STEP);
    }

    fn advice(&self, expect: &Statement) -> String {
        let mut advice = String::new();
        if self.subnet.is_about_to_change() {
            advice += "; work is queued, and only `wait` lets it happen";
        }
        if let [first, _, ..] = &self.subnet.topology().hosts[..]
            && matches!(expect, Statement::ExpectResult(_) | Statement::ExpectReceived(_))
        {
            advice += &format!("; without `on`, this is about the first host, {}", first.name);
        }
        advice
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::Mthca;
    use crate::subnet::MAX_STEPS;

    #[test]
    fn a_run_that_passes_its_limit_stops_within_the_wait_and_says_so() {
        let text = "switch sw\nhost a at sw\nsa silent 24h\nipoib up\nwait 24h\nexpect agreement";
        let scenario: Scenario = text.parse().unwrap();
        let topology = scenario.topology.as_ref().unwrap();
        let drivers = [Box::new(Mthca::default()) as AnyDriver<'_>];
        let mut runner =
            SubnetRunner::new(&scenario, topology, drivers, Findings::default(), false);
        runner.subnet.spend(MAX_STEPS - 1000);

        let found: Vec<_> = runner.run(&scenario).iter().map(|it| (it.rule(), it.line())).collect();
        assert_eq!(found, [("simulation-stopped", Some(5))]);
        assert!(runner.subnet.now().as_secs() < 3600);
    }
}
