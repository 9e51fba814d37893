//! What the statements that need a topology do.

use super::action::{Action, Expectation, Handling};
use crate::subnet::{Fate, HostId, Operation, Subnet};

/// Carries an action out. For an expectation that is not met, gives what is so instead.
pub fn act(subnet: &mut Subnet<'_>, host: HostId, action: &Action) -> Option<String> {
    match *action {
        Action::Wait(time) => subnet.wait(time),
        Action::Cut(link, _) => subnet.set_cut(link, true),
        Action::Restore(link, _) => subnet.set_cut(link, false),
        Action::Overload(overload, extent) => subnet.overload(overload, extent),
        Action::Restart => subnet.restart_manager(),
        Action::Set(setting) => subnet.set(host, setting),
        Action::Event(event) => subnet.operate(host, Operation::Raise(event)),
        Action::Join(join) => subnet.operate(host, Operation::Join(join)),
        Action::Leave(qpn, group) => subnet.operate(host, Operation::Leave(qpn, group)),
        Action::IpoibUp => subnet.operate(host, Operation::IpoibUp(true)),
        Action::IpoibDown => subnet.operate(host, Operation::IpoibUp(false)),
        Action::IpoibJoin(group) => subnet.operate(host, Operation::IpoibSubscribe(group, true)),
        Action::IpoibLeave(group) => subnet.operate(host, Operation::IpoibSubscribe(group, false)),
        Action::IpoibSend(group) => subnet.ipoib_send(host, group),
        Action::IbalJoin(qpn, group) => subnet.operate(host, Operation::IbalJoin(qpn, group)),
        Action::IbalLeave(qpn, group) => subnet.operate(host, Operation::IbalLeave(qpn, group)),
        Action::IbalClose => subnet.operate(host, Operation::IbalClose),
        Action::Expect(expectation) => return unmet(subnet, host, expectation),
    }
    None
}

fn unmet(subnet: &mut Subnet<'_>, host: HostId, expectation: Expectation) -> Option<String> {
    match expectation {
        Expectation::Pending => Some(match subnet.result(host)? {
            Ok(()) => "the call has succeeded".into(),
            Err(error) => format!("the call has ended: {error}"),
        }),
        Expectation::Packet(expected) => {
            let fate = subnet.fate()?;
            let handling = match fate {
                Fate::Sent(_) => Handling::Sent,
                Fate::Held => Handling::Held,
                Fate::Refused => Handling::Refused,
                Fate::Dropped(_) => Handling::Dropped,
            };
            (handling != expected).then(|| format!("it {fate}"))
        }
        Expectation::Views { group, host: believes, sa, card } => {
            let views = subnet.views(host, group);
            let are_empty = [views.host.is_empty(), views.sa.is_empty(), views.card.is_empty()];
            let mut pairs = [believes, sa, card].into_iter().zip(are_empty);
            let differs = pairs.any(|(has_it, is_empty)| has_it == Some(is_empty));
            differs.then(|| format!("the views are {views}"))
        }
        Expectation::Agreement => subnet.first_disagreement(),
    }
}
