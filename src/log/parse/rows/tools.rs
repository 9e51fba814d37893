//! The wordings of OpenSM, of tools and of loggers.

use mgm_hw_model::unstable::management::MtuCode;

use super::refusal;
use crate::dump::{ListedEntry, listed_size};
use crate::log::input::{Fields, is_in_name};
use crate::log::parse::message::{ManagerStep, Message, Sa, Tool};
use crate::log::parse::row::{Printer, Row, Rows};
use crate::log::phrases::Rate;
use crate::text::parse_gid;

pub fn sa(all: &mut Vec<Row>) {
    let mut rows = Rows(all, Printer::OpenSm, Message::Sa);
    rows.add("ERR 1B%x:", refusal::read);
    // At the verbose level, one of these comes before the error.
    let [rate, mtu]: [fn(u8) -> String; 2] =
        [|it| Rate(it).to_string(), |it| MtuCode(it).to_string()];
    for (wording, unit, [first, second]) in [
        ("Port's RATE %x is less than %x", rate, ["the port runs at", "the group needs"]),
        ("Port's MTU %x is less than %x", mtu, ["the port's MTU is", "the group needs"]),
        (
            "Requested mcast group has RATE %x, which is not %*%x%$",
            rate,
            ["the group runs at", "the request names"],
        ),
        (
            "Requested mcast group has MTU %x, which is not %*%x%$",
            mtu,
            ["the group's MTU is", "the request names"],
        ),
    ] {
        rows.add(wording, move |f| {
            Some(Sa::Reason(format!(
                "{first} {} and {second} {}",
                unit(f.number(0)?),
                unit(f.number(1)?)
            )))
        });
    }
    // A switch that comes back sends its trap before the SM has found it again.
    rows.fixed("ERR 7504: Lid is out of range", Sa::Other);
    rows.fixed("ERR 3809: Failed to find source physical port for trap", Sa::Other);

    let mut rows = Rows(all, Printer::OpenSm, |step| Message::Sa(Sa::Manager(step)));
    rows.add("Removed port with GUID:0x%x LID", |f| f.number(0).map(ManagerStep::Dropped));
    rows.add("Discovered new port with GUID:0x%x LID", |f| f.number(0).map(ManagerStep::Found));
    let mut rows = Rows(all, Printer::Anyone, |step| Message::Sa(Sa::Manager(step)));
    // Without OpenSM's log level in front, these could be other daemons' lines.
    rows.fixed("0x80 -> Entering MASTER state", ManagerStep::BecameMaster);
    rows.fixed("0x80 -> Entering STANDBY state", ManagerStep::BecameStandby);
    rows.fixed("0x80 -> Exiting SM", ManagerStep::Exited);
    rows.fixed("New mcast group created\", MGID:", ManagerStep::Running);
    rows.fixed("Mcast group deleted\", MGID:", ManagerStep::Running);

    // At the debug level OpenSM prints each request, with its fields as `saquery` prints them.
    let mut rows = Rows(all, Printer::Anyone, Message::Sa);
    rows.fixed("0x08 -> MCMember Record dump:", Sa::RequestDump);
    rows.add("MGID..%.%G", |f| Some(Sa::Group(f.gid(0))));
    rows.add("Mlid..%.0x%x", |f| f.lid(0).map(Sa::Mlid));
    rows.add("Mtu..%.0x%x", |f| f.number(0).map(Sa::Mtu));
    rows.add("Rate..%.0x%x", |f| f.number(0).map(Sa::Rate));
    rows.add("PortGid..%.%G", |f| Some(Sa::Member(f.gid(0))));
    // The command itself, since its answer does not always name the group.
    rows.add("saquery %*-m 0x%x", |f| f.lid(0).map(Sa::MembersOf));
}

pub fn listings(all: &mut Vec<Row>) {
    Rows(all, Printer::Probe, Message::Tool).fixed("hca_id: %s", Tool::Device);
    let mut rows = Rows(all, Printer::Anyone, Message::Tool);
    rows.add("state: PORT_%w", |f| Some(Tool::Port(f.word(0).starts_with("active"))));
    rows.add("max_mcast_grp: %d", |f| f.number(0).map(Tool::MaxGroups));
    rows.add("max_mcast_qp_attach: %d", |f| f.number(0).map(Tool::MaxQpsPerGroup));
    rows.add("link 00:ff:ff:ff:%G", |f| Some(Tool::LinkAddress(None, f.gid(0))));
    rows.add("link/infiniband %s brd %G", |f| Some(Tool::Broadcast(Some(f.gid(1)))));
    rows.fixed("link/infiniband", Tool::Broadcast(None));
    // The name of IPoIB's list in debugfs, in the command that shows it.
    rows.add("_mcg", |f| {
        let (before, after) = (&f.text[..f.whole.start], f.text[f.whole.end..].bytes().next());
        let name = before.bytes().rev().take(16).take_while(|&byte| is_in_name(byte)).count();
        let name = before[before.len() - name..].to_lowercase();
        (!name.is_empty() && after.is_none_or(|it| it <= b' ')).then_some(Tool::Listing(name))
    });

    let mut rows = Rows(all, Printer::Listing, Message::Tool);
    for state in ["Active", "Armed", "Initializing", "Down"] {
        rows.fixed(format!("State: {state}%$"), Tool::Port(state == "Active"));
    }
    // `ip maddr`, `ip link` and /proc/net/dev_mcast.
    rows.add("%d: %w%$", |f| Some(Tool::Listing(f.word(1).into())));
    rows.add("link %s", |f| {
        let address = f.word(0);
        let is_address = address.len() >= 17 && address.split(':').all(|byte| byte.len() == 2);
        is_address.then(|| Tool::ForeignAddress(None, address.into()))
    });
    rows.add("%d: %s: <", link);
    rows.add("%d %w %d %d %B%$", |f| match (Some(f.word(1).into()), f.word(4)) {
        (name, address) if address.starts_with("00ffffff") => {
            Some(Tool::LinkAddress(name, parse_gid(&address)?))
        }
        (_, address) if f.text[f.span(4)].contains(' ') || !(12..=40).contains(&address.len()) => {
            None
        }
        (name, address) => Some(Tool::ForeignAddress(name, address.into())),
    });
    rows.add("MCG table size:", |f| listed_size(&f.text[f.whole.start..]).map(Tool::TableSize));
    rows.add("%x %x %*--", |f| ListedEntry::parse(&f.text[f.whole.start..]).map(Tool::TableEntry));
}

/// `4: ib0.8001@ib0: <BROADCAST,UP,LOWER_UP> mtu 2044`
fn link(f: &Fields<'_>) -> Option<Tool> {
    let (flags, _) = f.text[f.whole.end..].split_once('>')?;
    let has = |flag| flags.split(',').any(|it| it.eq_ignore_ascii_case(flag));
    let carrier = has("UP").then(|| !has("NO-CARRIER") && has("LOWER_UP"));
    Some(Tool::Link { name: f.word(1).split('@').next()?.into(), carrier })
}

pub fn loggers(all: &mut Vec<Row>) {
    // From printk, its rate limits, journald, rsyslog and ftrace.
    let mut rows = Rows(all, Printer::Anyone, |message| message);
    rows.fixed("messages dropped", Message::LinesLost);
    rows.fixed("callbacks suppressed", Message::LinesLost);
    rows.fixed("messages suppressed", Message::LinesLost);
    rows.fixed("Missed %d kernel messages", Message::LinesLost);
    rows.fixed("buffer overrun, some messages lost", Message::LinesLost);
    rows.fixed("messages lost due to rate-limiting", Message::LinesLost);
    rows.fixed("[LOST %*EVENTS]", Message::LinesLost);
    rows.add("entries-in-buffer/entries-written: %d/%d", |f| {
        f.number(1).map(Message::EventsFollow)
    });
    for wording in ["Hostname set to <%w>", "Set hostname to <%w>"] {
        rows.add(wording, |f| Some(Message::HostNamed(f.word(0).into())));
    }
    let excerpt = "a part of this mail is in base64: save that as a file, and give the file".into();
    rows.fixed(
        "Content-Transfer-Encoding: base64",
        Message::Garbled { may_change_table: false, excerpt },
    );

    let mut rows = Rows(all, Printer::Banner, |message| message);
    rows.add("Linux version %d.%d", |f| Some(Message::Boot([f.number(0)?, f.number(1)?])));
    rows.fixed("-- Reboot --", Message::Reboot);
    rows.fixed("-- Boot %B --", Message::Reboot);
}
