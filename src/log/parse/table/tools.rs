//! The wordings of OpenSM, of tools and of loggers.

use super::refusal;
use crate::log::parse::form::{Form, Printer, Rows};
use crate::log::parse::message::{ManagerStep, Message, RefusalReason, Sa, Tool};

pub fn sa(forms: &mut Vec<Form>) {
    let mut rows = Rows(forms, Printer::OpenSm, Message::Sa);
    rows.add("ERR 1B%x:", refusal::read);
    // At the verbose level, one of these comes before the error.
    let mut reason = |wording: &str, reason: fn(u8, u8) -> RefusalReason| {
        rows.add(wording, move |f| Some(Sa::Reason(reason(f.number(0)?, f.number(1)?))));
    };
    reason("Port's RATE %x is less than %x", |port, group| RefusalReason::PortRate { port, group });
    reason("Port's MTU %x is less than %x", |port, group| RefusalReason::PortMtu { port, group });
    reason("Requested mcast group has RATE %x, which is not %*%x", |group, asked| {
        RefusalReason::AskedRate { group, asked }
    });
    reason("Requested mcast group has MTU %x, which is not %*%x", |group, asked| {
        RefusalReason::AskedMtu { group, asked }
    });

    // A switch that comes back sends its trap before the SM has found it again.
    rows.fixed("ERR 7504: Lid is out of range", Sa::Other);
    rows.fixed("ERR 3809: Failed to find source physical port for trap", Sa::Other);

    let mut rows = Rows(forms, Printer::OpenSm, |step| Message::Sa(Sa::Manager(step)));
    rows.add("Removed port with GUID:0x%x LID", |f| f.number(0).map(ManagerStep::Dropped));
    rows.add("Discovered new port with GUID:0x%x LID", |f| f.number(0).map(ManagerStep::Found));
    let mut rows = Rows(forms, Printer::Tool, |step| Message::Sa(Sa::Manager(step)));
    // Without OpenSM's log level in front, these could be other daemons' lines.
    rows.fixed("0x80 -> Entering MASTER state", ManagerStep::BecameMaster);
    rows.fixed("0x80 -> Entering STANDBY state", ManagerStep::BecameStandby);
    rows.fixed("0x80 -> Exiting SM", ManagerStep::Exited);
    rows.fixed("New mcast group created\", MGID:", ManagerStep::Running);
    rows.fixed("Mcast group deleted\", MGID:", ManagerStep::Running);

    // At the debug level OpenSM prints each request, with its fields as `saquery` prints them.
    let mut rows = Rows(forms, Printer::Tool, Message::Sa);
    rows.fixed("0x08 -> MCMember Record dump:", Sa::RequestDump);
    rows.add("MGID..%.%G", |f| Some(Sa::Group(f.gid(0))));
    rows.add("Mlid..%.0x%x", |f| f.lid(0).map(Sa::Mlid));
    rows.add("Mtu..%.0x%x", |f| f.number(0).map(Sa::Mtu));
    rows.add("Rate..%.0x%x", |f| f.number(0).map(Sa::Rate));
    rows.add("PortGid..%.%G", |f| Some(Sa::Member(f.gid(0))));
    // The command itself, since its answer does not always name the group.
    rows.add("saquery -m 0x%x", |f| f.lid(0).map(Sa::MembersOf));
}

pub fn tools(forms: &mut Vec<Form>) {
    Rows(forms, Printer::Probe, Message::Tool).fixed("hca_id: %s", Tool::Device);
    let mut rows = Rows(forms, Printer::Tool, Message::Tool);
    rows.add("max_mcast_grp: %d", |f| f.number(0).map(Tool::MaxGroups));
    rows.add("max_mcast_qp_attach: %d", |f| f.number(0).map(Tool::MaxQpsPerGroup));
    rows.add("link 00:ff:ff:ff:%G", |f| Some(Tool::LinkAddress(None, f.gid(0))));
}

pub fn loggers(forms: &mut Vec<Form>) {
    // From printk, its rate limits, journald, rsyslog and ftrace.
    let mut rows = Rows(forms, Printer::Logger, |message| message);
    rows.fixed("messages dropped", Message::LinesLost);
    rows.fixed("callbacks suppressed", Message::LinesLost);
    rows.fixed("messages suppressed", Message::LinesLost);
    rows.fixed("Missed %d kernel messages", Message::LinesLost);
    rows.fixed("buffer overrun, some messages lost", Message::LinesLost);
    rows.fixed("messages lost due to rate-limiting", Message::LinesLost);
    rows.fixed("[LOST %*EVENTS]", Message::LinesLost);
    // From systemd. The closing bracket is left out, since it reads as a quote mark.
    for wording in ["Hostname set to <%s", "Set hostname to <%s"] {
        rows.add(wording, |f| Some(Message::HostNamed(f.unbroken_word(0).into())));
    }
    let mut rows = Rows(forms, Printer::Banner, |message| message);
    rows.add("Linux version %d.%d", |f| Some(Message::Boot([f.number(0)?, f.number(1)?])));
    rows.fixed("-- Reboot --", Message::JournalReboot);
    rows.fixed("-- Boot %B --", Message::JournalReboot);
}
