//! Prints a scenario with its topology, as text that parses to the same.

use std::fmt::{self, Display, Formatter};

use super::action::{Action, Expectation};
use super::definition::{Deed, Scenario, SubnetStatement};
use super::values::{HANDLINGS, OVERLOADS, STACKS, Time, YES_NO, write_setting};
use crate::scenario::{name, option};
use crate::subnet::{Extent, Join, JoinState, PortEvent, Terms, Topology};

impl Display for Scenario {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.host.fmt(f)?;
        let Some(subnet) = &self.subnet else { return Ok(()) };
        subnet.topology.fmt(f)?;
        subnet.statements.iter().try_for_each(|(_, statement)| writeln!(f, "{statement}"))
    }
}

impl Display for SubnetStatement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.on.iter().try_for_each(|(_, name)| write!(f, "on {name} "))?;
        match &self.deed {
            Deed::Host(statement) => statement.fmt(f),
            Deed::Subnet(action) => action.fmt(f),
        }
    }
}

/// Prints as its declarations.
impl Display for Topology {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { switches, hosts, trunks, manager } = self;
        switches.iter().try_for_each(|switch| writeln!(f, "switch {switch}"))?;
        for &[near, far] in trunks {
            writeln!(f, "link {} {}", switches[near], switches[far])?;
        }
        writeln!(f, "sm at {}", switches[*manager])?;
        hosts.iter().try_for_each(|host| {
            let (switch, stack) = (&switches[host.switch], name(STACKS, host.stack));
            writeln!(f, "host {} at {switch} stack={stack}", host.name)
        })
    }
}

impl Display for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wait(time) => write!(f, "wait {}", Time(*time)),
            Self::Cut(_, [near, far]) => write!(f, "cut {near} {far}"),
            Self::Restore(_, [near, far]) => write!(f, "restore {near} {far}"),
            Self::Overload(overload, extent) => {
                write!(f, "sa {} ", name(OVERLOADS, *overload))?;
                match *extent {
                    Extent::Requests(count) => count.fmt(f),
                    Extent::Time(time) => Time(time).fmt(f),
                }
            }
            Self::Restart => f.write_str("sa restart"),
            Self::Set(setting) => f.write_str("set ").and_then(|()| write_setting(f, *setting)),
            Self::Event(event) => write!(f, "event {}", name(&PortEvent::NAMES, *event)),
            Self::Join(join) => write_join(f, join),
            Self::Leave(qpn, group) => write!(f, "leave {qpn} {group}"),
            Self::IpoibUp => f.write_str("ipoib up"),
            Self::IpoibDown => f.write_str("ipoib down"),
            Self::IpoibJoin(group) => write!(f, "ipoib join {group}"),
            Self::IpoibLeave(group) => write!(f, "ipoib leave {group}"),
            Self::IpoibSend(group) => write!(f, "ipoib send {group}"),
            Self::IbalJoin(qpn, group) => write!(f, "ibal join {qpn} {group}"),
            Self::IbalLeave(qpn, group) => write!(f, "ibal leave {qpn} {group}"),
            Self::IbalClose => f.write_str("ibal close"),
            Self::Expect(expectation) => write!(f, "expect {expectation}"),
        }
    }
}

impl Display for Expectation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Pending => f.write_str("pending"),
            Self::Packet(handling) => write!(f, "packet {}", name(HANDLINGS, handling)),
            Self::Agreement => f.write_str("agreement"),
            Self::Views { group, host, sa, card } => {
                write!(f, "views {group}")?;
                [("host", host), ("sa", sa), ("card", card)].into_iter().try_for_each(
                    |(view, answer)| option(f, view, answer.map(|it| name(YES_NO, it))),
                )
            }
        }
    }
}

fn write_join(f: &mut Formatter<'_>, join: &Join) -> fmt::Result {
    let (Join { qpn, group, state, terms, rejoins }, default) = (*join, Terms::CREATE);
    write!(f, "join {qpn} {group}")?;
    option(f, "state", (state != JoinState::FULL).then_some(state))?;
    option(f, "qkey", terms.qkey.filter(|_| terms.qkey != default.qkey))?;
    option(f, "pkey", (terms.pkey != default.pkey).then_some(terms.pkey))?;
    option(f, "mlid", terms.mlid)?;
    option(f, "mtu", terms.mtu.map(|mtu| mtu.0))?;
    option(f, "create", (!terms.has_path).then_some("off"))?;
    option(f, "rejoin", rejoins.then_some("on"))
}
