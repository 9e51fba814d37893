//! What each statement does. This is the only interpreter: one card and a subnet both run on it.

use std::fmt::Display;

use mgm_hw_model::{Entries, Qpn, Reception};

use super::statement::{QpChange, Send, Statement};
use crate::driver::{Driver, Request};
use crate::host::{CallError, Datagram, Host};
use crate::report::rules::scenario::EXPECT_FAILED;
use crate::report::{Finding, Findings};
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

/// The host that a statement runs on, alone or in a subnet.
pub trait Target {
    type Driver: Driver;

    /// Does something that concerns this host alone.
    fn with_host<T>(&mut self, work: impl FnOnce(&mut Host<Self::Driver>) -> T) -> T;

    fn call(&mut self, call: Request) -> Result<(), CallError>;

    fn send(&mut self, datagram: Datagram<'_>);

    /// Takes note of where an Ethernet frame went.
    fn sent_frame(&mut self, _reception: Reception) {}

    /// The result of the latest call, or `None` while that is under way.
    fn result(&self) -> Option<Result<(), CallError>>;

    /// Makes this the result that the next `expect` is about.
    fn set_result(&mut self, result: Result<(), CallError>);

    /// What became of the latest packet, unless exactly these QPs got it.
    fn unexpected_receivers(&self, expected: &[Qpn]) -> Option<String>;

    /// Told that an audit has filled this many bytes of a table.
    fn audited(&mut self, _bytes: usize) {}
}

/// Runs a statement. For an `expect` that is not met, the error says what is so instead.
#[inline]
pub fn execute(target: &mut impl Target, statement: &Statement) -> Result<Step, String> {
    let returned = |target: &mut _, result| {
        Target::set_result(target, result);
        Ok(Step::Returned(result))
    };
    let mut instead = None;
    match *statement {
        Statement::Call(call) => {
            if let Some(answer) = target.with_host(|it| it.answer_for_program(call)) {
                return returned(target, answer.map_err(CallError::from));
            }
            let result = target.call(call);
            target.with_host(|it| it.note_for_program(call, result.is_ok()));
            return returned(target, result);
        }
        Statement::Together(ref pair) => {
            let result = target.with_host(|it| it.together(pair));
            return returned(target, result);
        }
        Statement::Destroy(qpn) => {
            let result = target.with_host(|it| it.destroy_qp(qpn));
            return returned(target, result.map_err(CallError::from));
        }
        Statement::SendFrame(mac, port, sender) => {
            let reception = target.with_host(|it| it.send_frame(mac, port, sender));
            target.sent_frame(reception);
            return Ok(Step::Sent);
        }
        Statement::Send(ref send) => {
            target.send(datagram(send));
            return Ok(Step::Sent);
        }
        Statement::Audit => {
            let audit = |it: &mut Host<_>| (it.audit(), it.card().table().geometry().entry_size());
            let (groups, entry_size) = target.with_host(audit);
            target.audited(groups as usize * entry_size);
            return Ok(Step::Audited(groups));
        }
        Statement::Qp(qpn, ref change) => target.with_host(|it| change_qp(it, qpn, change)),
        Statement::Card(cards) => target.with_host(|it| it.call_on(cards)),
        Statement::Debug => target.with_host(|it| it.turn_debugging_on()),
        Statement::Fail(fault) => target.with_host(|it| it.plan_fault(fault)),
        // Showing is the caller's.
        Statement::Show(_) => {}
        Statement::ExpectResult(expected) => instead = unexpected(expected, target.result()),
        Statement::ExpectReceived(ref qpns) => instead = target.unexpected_receivers(qpns),
    }
    instead.map_or(Ok(Step::Done), Err)
}

#[cold]
pub fn report_unmet(expect: impl Display, instead: &str, findings: &mut Findings) -> Step {
    findings.push_separately(Finding::new(&EXPECT_FAILED, format!("`{expect}`, but {instead}")));
    Step::Done
}

fn datagram(send: &Send) -> Datagram<'static> {
    let Send { group, sender, lid, qkey, pkey, port } = *send;
    Datagram { sender, lid, qkey, pkey, port, ..Datagram::to(group) }
}

fn change_qp(host: &mut Host<impl Driver>, qpn: Qpn, change: &QpChange) {
    change.is_programs.into_iter().for_each(|is_program| host.set_owner(qpn, is_program));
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
