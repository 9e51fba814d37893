//! Running a scenario on a subnet.

use std::convert::Infallible;
use std::sync::Arc;

use mgm_hw_model::{BucketHash, Card, Key, Protocol, Qpn, Reception};

use super::act::act;
use super::definition::{Deed, Scenario, SubnetScenario, SubnetStatement};
use crate::driver::{Driver, Request, own_driver};
use crate::host::{CallError, Datagram, Host};
use crate::report::{Finding, Findings};
use crate::scenario::{HostScenario, Statement, Step, Target, execute, report_unmet};
use crate::subnet::{AnyDriver, Event, HostId, Received, Subnet};

/// An audit leaves this many bytes of table behind for each step that it is charged.
const AUDIT_BYTES_PER_STEP: usize = 8;

impl Scenario {
    /// Runs it on a driver, and gives what the judge and its `expect` statements found.
    ///
    /// With a topology, the first host gets this driver and every other host our own for the card.
    pub fn run(&self, driver: impl Driver) -> Vec<Finding> {
        let Some(plan) = &self.subnet else { return self.host.run(driver) };
        let others =
            std::iter::repeat_with(|| own_driver(self.host.model.family()) as AnyDriver<'_>);
        let drivers = [Box::new(driver) as AnyDriver<'_>].into_iter().chain(others);
        SubnetRunner::new(&self.host, plan, drivers, Findings::default(), false).run().to_vec()
    }
}

/// What a run tells its caller as it goes.
pub enum Progress<'a> {
    /// A statement has been run. The events that it causes follow.
    Step(&'a SubnetStatement, Step),
    Event(&'a Event),
}

/// A subnet that a scenario drives.
pub struct SubnetRunner<'a> {
    pub subnet: Subnet<'a>,
    plan: &'a SubnetScenario,
}

impl<'a> SubnetRunner<'a> {
    /// `drivers` has one for each host, in the order of their declarations.
    pub fn new(
        scenario: &HostScenario,
        plan: &'a SubnetScenario,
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
                move |gid| hash.bucket(Key::new(gid, protocol), geometry).get() as u16
            });
            *card.hash_mut() = BucketHash::from_fn(general).with_ethernet_fn(ethernet);
            (card, driver)
        });
        Self { subnet: Subnet::new(&plan.topology, hardware, geometry, findings, keeps_log), plan }
    }

    /// Runs a whole scenario, and gives its findings.
    pub fn run(&mut self) -> &[Finding] {
        let Ok(findings) = self.follow(|_, _, _| Ok::<(), Infallible>(()));
        findings
    }

    /// As [`SubnetRunner::run`], and tells `show` of each step and event, with the scenario's line.
    pub fn follow<E>(
        &mut self,
        mut show: impl FnMut(&Self, u32, Progress<'_>) -> Result<(), E>,
    ) -> Result<&[Finding], E> {
        let (mut statements, mut line) = (self.plan.statements.iter(), 0);
        loop {
            while let Some(event) = self.subnet.next_event() {
                show(self, line, Progress::Event(&event))?;
            }
            let Some((number, statement)) = statements.next().filter(|_| !self.subnet.is_stopped())
            else {
                return Ok(self.subnet.finish());
            };
            line = *number;
            let step = self.execute(line, statement);
            show(self, line, Progress::Step(statement, step))?;
        }
    }

    fn execute(&mut self, line: u32, statement: &SubnetStatement) -> Step {
        let (subnet, host) = (&mut self.subnet, statement.host());
        subnet.findings_mut().set_line(Some(line.into()));
        let done = match &statement.deed {
            Deed::Host(statement) => execute(&mut OnSubnet { subnet, host }, statement),
            Deed::Subnet(action) => act(subnet, host, action).map_or(Ok(Step::Done), Err),
        };
        done.unwrap_or_else(|instead| {
            let instead = instead + &self.advice(statement);
            report_unmet(statement, &instead, self.subnet.findings_mut())
        })
    }

    /// What may help the reader of this `expect`, which has failed.
    fn advice(&self, expect: &SubnetStatement) -> String {
        let mut advice = String::new();
        if self.subnet.is_about_to_change() {
            advice += "; work is queued, and only `wait` lets it happen";
        }
        if let [first, _, ..] = &self.subnet.topology().hosts[..]
            && expect.on.is_none()
            && matches!(
                expect.deed,
                Deed::Host(Statement::ExpectResult(_) | Statement::ExpectReceived(_))
            )
        {
            advice += &format!("; without `on`, this is about the first host, {}", first.name);
        }
        advice
    }

    /// What a host's card made of the latest packet. It is empty if that never got there.
    pub fn reception(&self, host: HostId) -> Reception {
        self.subnet.arrival(host).and_then(Result::ok).unwrap_or_default()
    }
}

/// One host of a subnet.
struct OnSubnet<'s, 'a> {
    subnet: &'s mut Subnet<'a>,
    host: HostId,
}

impl<'a> Target for OnSubnet<'_, 'a> {
    type Driver = AnyDriver<'a>;

    fn with_host<T>(&mut self, work: impl FnOnce(&mut Host<Self::Driver>) -> T) -> T {
        self.subnet.with_host(self.host, work)
    }

    fn call(&mut self, call: Request) -> Result<(), CallError> {
        self.subnet.call(self.host, call)
    }

    fn send(&mut self, datagram: Datagram<'_>) {
        self.subnet.send(self.host, datagram);
    }

    fn result(&self) -> Option<Result<(), CallError>> {
        self.subnet.result(self.host)
    }

    fn set_result(&mut self, result: Result<(), CallError>) {
        self.subnet.set_result(self.host, result);
    }

    fn unexpected_receivers(&self, expected: &[Qpn]) -> Option<String> {
        match self.subnet.arrival(self.host)? {
            Ok(reception) if reception.received() == expected => None,
            Ok(reception) => Some(format!("the packet was {}", Received(&reception))),
            Err(_) if expected.is_empty() => None,
            Err(loss) => {
                Some(format!("it did not arrive: {}", self.subnet.topology().explain(loss)))
            }
        }
    }

    fn audited(&mut self, bytes: usize) {
        self.subnet.spend(bytes / AUDIT_BYTES_PER_STEP);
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
        let plan = scenario.subnet.as_ref().unwrap();
        let drivers = [Box::new(Mthca::default()) as AnyDriver<'_>];
        let mut runner =
            SubnetRunner::new(&scenario.host, plan, drivers, Findings::default(), false);
        runner.subnet.spend(MAX_STEPS - 1000);

        let found: Vec<_> = runner.run().iter().map(|it| (it.rule(), it.line())).collect();
        assert_eq!(found, [("simulation-stopped", Some(5))]);
        assert!(runner.subnet.now().as_secs() < 3600);
    }
}
