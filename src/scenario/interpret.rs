//! What each statement does. This is the only interpreter: one card and a subnet both run on it.

use mgm_hw_model::{Entries, Qpn, Reception};

use super::statement::{QpChange, Send, Statement};
use super::subnet::Action;
use crate::driver::{Driver, Request};
use crate::host::{CallError, Datagram, Host};
use crate::report::rules::scenario::EXPECT_FAILED;
use crate::report::{Finding, Findings};
use crate::subnet::HostId;
use crate::text::Errno;

/// What a statement came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It has no result.
    Done,
    /// An attach, a detach or a destroy returned this.
    Returned(Result<(), CallError>),
    /// A packet was sent. Its runner says where it went.
    Sent,
    /// An audit attached this many groups.
    Audited(u32),
}

/// What statements run on. With one card, every `HostId` means its host.
pub trait Target {
    type Driver: Driver;

    fn findings_mut(&mut self) -> &mut Findings;

    /// Does something that concerns one host alone.
    fn with_host<T>(&mut self, host: HostId, work: impl FnOnce(&mut Host<Self::Driver>) -> T) -> T;

    fn call(&mut self, host: HostId, call: Request) -> Result<(), CallError>;

    fn send(&mut self, host: HostId, datagram: Datagram<'_>);

    /// Takes note of where an Ethernet frame went.
    fn sent_frame(&mut self, _reception: Reception) {}

    /// The result of a host's latest call, or `None` while that is under way.
    fn result(&self, host: HostId) -> Option<Result<(), CallError>>;

    /// Makes this the result that the next `expect` on the host is about.
    fn set_result(&mut self, host: HostId, result: Result<(), CallError>);

    /// What became of the latest packet at a host, unless exactly these QPs got it.
    fn unexpected_receivers(&self, host: HostId, expected: &[Qpn]) -> Option<String>;

    /// Carries out a statement that needs a topology. If it is an expectation that is not met,
    /// gives what is so instead.
    fn act(&mut self, host: HostId, action: &Action) -> Option<String>;

    /// Told that an audit has filled this many bytes of a table.
    fn audited(&mut self, _bytes: usize) {}

    /// What may help the reader of this `expect`, which has failed.
    fn advice(&self, _expect: &Statement) -> String {
        String::new()
    }
}

/// Runs the statement of a line.
#[inline]
pub fn execute(target: &mut impl Target, line: u32, whole: &Statement) -> Step {
    let (host, statement) = whole.target();
    target.findings_mut().set_line(Some(line.into()));
    let mut instead = None;
    match *statement {
        Statement::Call(call) => {
            let result = target.call(host, call);
            return returned(target, host, result);
        }
        Statement::Together(ref pair) => {
            let result = target.with_host(host, |it| it.together(pair));
            return returned(target, host, result);
        }
        Statement::SendFrame(mac, port, sender) => {
            let reception = target.with_host(host, |it| it.send_frame(mac, port, sender));
            target.sent_frame(reception);
            return Step::Sent;
        }
        Statement::Destroy(qpn) => {
            let result = target.with_host(host, |it| it.destroy_qp(qpn));
            return returned(target, host, result.map_err(CallError::from));
        }
        Statement::Send(ref send) => {
            target.send(host, datagram(send));
            return Step::Sent;
        }
        Statement::Audit => {
            let audit = |it: &mut Host<_>| (it.audit(), it.card().table().geometry().entry_size());
            let (groups, entry_size) = target.with_host(host, audit);
            target.audited(groups as usize * entry_size);
            return Step::Audited(groups);
        }
        Statement::Qp(qpn, ref change) => target.with_host(host, |it| change_qp(it, qpn, change)),
        Statement::Card(cards) => target.with_host(host, |it| it.call_on(cards)),
        Statement::Debug => target.with_host(host, |it| it.turn_debugging_on()),
        Statement::Fail(fault) => target.with_host(host, |it| it.plan_fault(fault)),
        // Showing is the caller's, and `on` has been taken off.
        Statement::Show(_) | Statement::On(..) => {}
        Statement::ExpectResult(expected) => instead = unexpected(expected, target.result(host)),
        Statement::ExpectReceived(ref qpns) => instead = target.unexpected_receivers(host, qpns),
        Statement::Subnet(ref action) => instead = target.act(host, action),
    }
    if let Some(instead) = instead {
        let message = format!("`{whole}`, but {instead}{}", target.advice(whole));
        target.findings_mut().push_separately(Finding::new(&EXPECT_FAILED, message));
    }
    Step::Done
}

fn returned(target: &mut impl Target, host: HostId, result: Result<(), CallError>) -> Step {
    target.set_result(host, result);
    Step::Returned(result)
}

fn datagram(send: &Send) -> Datagram<'static> {
    let Send { group, sender, lid, qkey, pkey, port } = *send;
    Datagram { sender, lid, qkey, pkey, port, ..Datagram::to(group) }
}

fn change_qp(host: &mut Host<impl Driver>, qpn: Qpn, change: &QpChange) {
    let mut qp = host.qp(qpn);
    qp.transport = change.transport.unwrap_or(qp.transport);
    qp.state = change.state.unwrap_or(qp.state);
    qp.port = change.port.unwrap_or(qp.port);
    qp.pkey = change.pkey.unwrap_or(qp.pkey);
    qp.qkey = change.qkey.unwrap_or(qp.qkey);
    host.set_qp(qpn, qp);

    let receives = host.receives_mut(qpn);
    *receives = change.receives.map_or(*receives, |count| receives.with_count(count));
    *receives = change.buffer_size.map_or(*receives, |size| receives.with_buffer_size(size));
}

/// What a call did, if that is not what was expected.
fn unexpected(
    expected: Result<(), Errno>,
    result: Option<Result<(), CallError>>,
) -> Option<String> {
    (result != Some(expected.map_err(CallError::from))).then(|| match result {
        None => "the call is still under way".into(),
        Some(Ok(())) => "the call succeeded".into(),
        Some(Err(CallError::Errno(errno))) => format!("it returned {errno}"),
        Some(Err(stopped)) => stopped.to_string(),
    })
}
