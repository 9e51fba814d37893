//! The wordings of notices.

use crate::log::parse::form::{Form, Printer, Rows};
use crate::log::parse::message::Message;
use crate::log::parse::notice::Notice;
use crate::log::parse::pattern::Fields;

pub fn notices(forms: &mut Vec<Form>) {
    let mut rows = Rows(forms, Printer::Card, Message::Notice);
    rows.fixed("Catastrophic error detected", Notice::Catastrophe);
    rows.fixed("Failed to initialize multicast group table", Notice::TableInitFailed);
    rows.add("probe with driver ib_mthca failed with error %d", |f| {
        f.errno(0).map(Notice::ProbeFailed)
    });
    rows.fixed("Failed to map MCG context memory", Notice::TableInitFailed);
    rows.add("probe with driver mlx4_core failed with error %d", |f| {
        f.errno(0).map(Notice::ProbeFailed)
    });
    rows.fixed("Internal error detected", Notice::InternalError);
    rows.fixed("Internal error mark was detected", Notice::InternalError);
    rows.fixed("device is going to be reset", Notice::Reset);
    rows.fixed("device was reset successfully", Notice::Reset);
    rows.fixed("Reset succeeded", Notice::Reset);
    rows.fixed("Fail to reset HCA", Notice::ResetFailed);
    rows.fixed("Failed to reset HCA", Notice::ResetFailed);
    rows.fixed("PCI device did not come back after reset", Notice::ResetFailed);
    rows.fixed("Steering entry at index %x is not registered", Notice::EntryNotTracked);
    rows.fixed("Steering entry for index %x is not registered", Notice::EntryNotTracked);
    rows.fixed("QP %x wasn't found in entry", Notice::EntryNotTracked);
    rows.fixed("QP %x is not promiscuous QP", Notice::NeedlessPromiscRemove);
    let mut rows = Rows(forms, Printer::Probe, Message::Notice);
    rows.add("ib_mthca: probe of %P failed with error %d", |f| f.errno(1).map(Notice::ProbeFailed));
    rows.add("mlx4_core: probe of %P failed with error %d", |f| {
        f.errno(1).map(Notice::ProbeFailed)
    });

    let mut rows = Rows(forms, Printer::Interface, Message::Notice);
    rows.fixed("failed to allocate broadcast group", Notice::NoMemory);
    rows.fixed("unable to allocate memory for multicast structure", Notice::NoMemory);
    rows.fixed("Failed to modify QP to %s state", Notice::QpNotStopped);
    rows.fixed("ipoib_mcast_leave on an in-flight join", Notice::LeaveDuringJoin);
    rows.fixed(
        "enabling connected mode will cause multicast packet drops",
        Notice::SizeLimit(None),
    );
    rows.add("mtu > %d will cause multicast packet drops", |f| {
        Some(Notice::SizeLimit(f.number(0)))
    });

    let mut rows = Rows(forms, Printer::Tool, Message::Notice);
    for wording in ["Fail to attach multicast address", "Failed to attach multicast address"] {
        rows.fixed(wording, Notice::EthernetFilterFailed);
    }
    rows.add("MULTICAST_ERROR: failed to join multicast. status %d", |f| {
        f.errno(0).map(Notice::CmJoinFailed)
    });
    rows.add("MULTICAST_ERROR: failed to attach QP. status %d", |f| {
        f.errno(0).map(Notice::CmAttachFailed)
    });
    for word in ["error", "status"] {
        rows.add(format!("RDMA_CM_EVENT_MULTICAST_ERROR, {word}: %d"), |f| {
            f.errno(0).map(Notice::CmJoinFailed)
        });
    }
    rows.add("mckey: joined dgid: %G mlid", |f| Some(Notice::MckeyJoined(f.gid(0))));
    rows.add("mckey: joined dgid: %G", |f| Some(Notice::MckeyJoined(f.gid(0))));
    rows.fixed("mckey: failure creating address handle", Notice::MckeyLacksAddressHandle);
    // ibdiagnet's check of IPoIB.
    rows.add("to rate:%sGbps < group:%sGbps", |f| {
        Some(Notice::PortTooSlow(rate(f, 0)?, rate(f, 1)?))
    });
    rows.add("Lowest member rate:%sGbps > group-rate:%sGbps", |f| {
        Some(Notice::GroupTooSlow(rate(f, 0)?, rate(f, 1)?))
    });
    Rows(forms, Printer::OpenSm, Message::Notice)
        .add("ERR 0A%x:", |f| f.number(0).map(Notice::RoutingFailed));
}

/// From Gb/s to Mb/s.
fn rate(f: &Fields<'_>, field: usize) -> Option<u32> {
    f.word(field).parse::<f32>().ok().map(|rate| (rate * 1000.0) as u32)
}
