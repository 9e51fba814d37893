//! From a scenario to text that parses to the same scenario.

use std::fmt::{self, Display, Formatter};

use mgm_hw_model::Key;

use super::definition::HostScenario;
use super::spelling::{MODELS, OWNERS, STATES, TRANSPORTS, name, option};
use super::statement::Statement;
use crate::text::Listed;

/// It always states its table, so that it means the same if a default ever changes.
impl Display for HostScenario {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (model, table) = (name(MODELS, self.model), self.geometry);
        let (entries, heads, size) = (table.entries(), table.heads(), table.entry_size());
        write!(f, "device {model} entries={entries} heads={heads} entry-size={size}")?;
        self.machine.differences().try_for_each(|(option, _)| write!(f, " {option}"))?;
        writeln!(f)?;
        self.pins.fmt(f)?;
        self.init_faults.iter().try_for_each(|fault| writeln!(f, "fail init {fault}"))?;
        self.statements().try_for_each(|statement| writeln!(f, "{statement}"))
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Qp(qpn, change) => {
                write!(f, "qp {qpn}")?;
                option(f, "type", change.transport.map(|transport| name(TRANSPORTS, transport)))?;
                option(f, "state", change.state.map(|state| name(STATES, state)))?;
                option(f, "port", change.port)?;
                option(f, "pkey", change.pkey)?;
                option(f, "qkey", change.qkey)?;
                option(f, "receives", change.receives)?;
                option(f, "buffer", change.buffer_size)?;
                option(f, "owner", change.is_programs.map(|it| name(OWNERS, it)))
            }
            Self::Destroy(qpn) => write!(f, "destroy {qpn}"),
            Self::Call(call) => call.fmt(f),
            Self::Together(pair) => pair.fmt(f),
            Self::SendFrame(mac, port, sender) => {
                write!(f, "send {}", Key::ethernet(*mac, *port))?;
                option(f, "from", *sender)
            }
            Self::Send(send) => {
                write!(f, "send {}", send.group)?;
                option(f, "from", send.sender)?;
                option(f, "lid", send.lid)?;
                option(f, "qkey", send.qkey)?;
                option(f, "pkey", send.pkey)?;
                option(f, "port", send.port)
            }
            Self::Fail(fault) => write!(f, "fail {fault}"),
            Self::Card([first, second]) if first == second => write!(f, "card {first}"),
            Self::Card([first, second]) => write!(f, "card {first} {second}"),
            Self::Audit => f.write_str("audit"),
            Self::Debug => f.write_str("debug"),
            Self::Show(None) => f.write_str("show"),
            Self::Show(Some(group)) => write!(f, "show {group}"),
            Self::ExpectResult(Ok(())) => f.write_str("expect ok"),
            Self::ExpectResult(Err(errno)) => write!(f, "expect {errno}"),
            Self::ExpectReceived(qpns) => write!(f, "expect received {}", Listed(qpns)),
        }
    }
}
