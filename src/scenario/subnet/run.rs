//! Running statements on a subnet, one at a time.

use std::sync::Arc;

use mgm_hw_model::{BucketHash, Card, Entries, Qpn, Reception};

use super::{Action, Expectation, Handling};
use crate::report::{Finding, Findings};
use crate::scenario::run::{missed, unexpected_result};
use crate::scenario::{Scenario, Statement, Step};
use crate::subnet::{AnyDriver, Fate, HostId, Received, Subnet, Topology};

/// An audit leaves this many bytes of table behind for each step that it is charged.
const AUDIT_BYTES_PER_STEP: usize = 8;

/// A subnet that a scenario drives. After each statement, take the subnet's events to the last.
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
            let (mut card, hash) = (Card::new(scenario.model), Arc::clone(&pinned));
            *card.hash_mut() =
                BucketHash::from_fn(move |it| hash.bucket(it, geometry).get() as u16);
            (card, driver)
        });
        Self { subnet: Subnet::new(topology, hardware, geometry, findings, keeps_log) }
    }

    /// Runs a whole scenario, and gives its findings.
    pub fn run(&mut self, scenario: &Scenario) -> &[Finding] {
        for (line, statement) in &scenario.statements {
            if self.subnet.is_stopped() {
                break;
            }
            self.execute(*line, statement);
            while self.subnet.next_event().is_some() {}
        }
        self.subnet.finish()
    }

    /// What a host's card made of the latest packet. It is empty if that never got there.
    pub fn reception(&self, host: HostId) -> Reception {
        self.subnet.arrival(host).and_then(Result::ok).unwrap_or_default()
    }

    pub fn execute(&mut self, line: u32, whole: &Statement) -> Step {
        let (subnet, (host, statement)) = (&mut self.subnet, whole.target());
        subnet.findings_mut().set_line(Some(line.into()));
        let mut instead = None;
        match *statement {
            Statement::Call(call) => return Step::Returned(subnet.call(host, call)),
            Statement::Destroy(qpn) => return Step::Returned(subnet.destroy_qp(host, qpn)),
            Statement::Send(ref send) => {
                subnet.send(host, send.datagram());
                return Step::Sent;
            }
            Statement::Audit => {
                let groups = subnet.with_host(host, |host| host.audit());
                let size = subnet.host(host).card().table().geometry().entry_size();
                subnet.spend(groups as usize * size / AUDIT_BYTES_PER_STEP);
                return Step::Audited(groups);
            }
            Statement::Qp(qpn, ref change) => subnet.with_host(host, |it| change.apply(it, qpn)),
            Statement::FailCommand(nth, fault) => {
                subnet.with_host(host, |host| host.fail_command(nth, fault));
            }
            Statement::FailAllocation(nth) => subnet.with_host(host, |it| it.fail_allocation(nth)),
            Statement::Show(_) | Statement::On(..) => {}
            Statement::ExpectResult(expected) => {
                instead = match subnet.result(host) {
                    Some(result) => unexpected_result(expected, result),
                    None => Some("the call is still under way".into()),
                };
            }
            Statement::ExpectReceived(ref qpns) => instead = self.unexpected_receivers(host, qpns),
            Statement::Subnet(ref action) => instead = self.act(host, action),
        }
        if let Some(mut instead) = instead {
            if self.subnet.is_about_to_change() {
                instead += "; work is queued, and only `wait` lets it happen";
            }
            if let [first, _, ..] = &self.subnet.topology().hosts[..]
                && matches!(whole, Statement::ExpectResult(_) | Statement::ExpectReceived(_))
            {
                instead += &format!("; without `on`, this is about the first host, {}", first.name);
            }
            self.subnet.findings_mut().push_separately(missed(whole, instead));
        }
        Step::Done
    }

    /// For an expectation that is not met, gives what is so instead.
    fn act(&mut self, host: HostId, action: &Action) -> Option<String> {
        let subnet = &mut self.subnet;
        match *action {
            Action::Wait(time) => subnet.wait(time),
            Action::Cut(link, _) => subnet.set_cut(link, true),
            Action::Restore(link, _) => subnet.set_cut(link, false),
            Action::Overload(overload, extent) => subnet.overload(overload, extent),
            Action::Set(setting) => subnet.set(host, setting),
            Action::Event(event) => subnet.raise(host, event),
            Action::Join(join) => subnet.join(host, join),
            Action::Leave(qpn, group) => subnet.leave(host, qpn, group),
            Action::IpoibUp => subnet.ipoib_set_up(host, true),
            Action::IpoibDown => subnet.ipoib_set_up(host, false),
            Action::IpoibJoin(group) => subnet.ipoib_subscribe(host, group, true),
            Action::IpoibLeave(group) => subnet.ipoib_subscribe(host, group, false),
            Action::IpoibSend(group) => subnet.ipoib_send(host, group),
            Action::IbalJoin(qpn, group) => subnet.ibal_join(host, qpn, group),
            Action::IbalLeave(qpn, group) => subnet.ibal_leave(host, qpn, group),
            Action::IbalClose => subnet.ibal_close(host),
            Action::Expect(expectation) => return self.unmet(host, expectation),
        }
        None
    }

    fn unmet(&mut self, host: HostId, expectation: Expectation) -> Option<String> {
        match expectation {
            Expectation::Pending => Some(match self.subnet.result(host)? {
                Ok(()) => "the call has succeeded".into(),
                Err(error) => format!("the call has ended: {error}"),
            }),
            Expectation::Packet(expected) => {
                let fate = self.subnet.fate()?;
                let handling = match fate {
                    Fate::Sent(_) => Handling::Sent,
                    Fate::Held => Handling::Held,
                    Fate::Refused => Handling::Refused,
                    Fate::Dropped(_) => Handling::Dropped,
                };
                (handling != expected).then(|| format!("it {fate}"))
            }
            Expectation::Views { group, host: believes, sa, card } => {
                let views = self.subnet.views(host, group);
                let are_empty = [views.host.is_empty(), views.sa.is_empty(), views.card.is_empty()];
                let mut pairs = [believes, sa, card].into_iter().zip(are_empty);
                let differs = pairs.any(|(has_it, is_empty)| has_it == Some(is_empty));
                differs.then(|| format!("the views are {views}"))
            }
            Expectation::Agreement => self.subnet.first_disagreement(),
        }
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
