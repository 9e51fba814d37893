//! Lines that mean the same whatever came before them, each with its finding.

use crate::log::diagnosis::{Advice, Layer};
use crate::log::input::Fields;
use crate::log::parse::message::{Effect, Message, Notice};
use crate::log::parse::row::{Printer, Row, Rows};
use crate::log::phrases::{CHECK_CARD, CHECK_LIMITS, FIND_MEMORY, IPOIB_DEBUG};
use crate::report::Severity::{Error, Note, Warning};
use crate::report::rules::log as rules;

const fn card(text: &'static str) -> Advice {
    Advice::new(&rules::CARD_FAILED, Layer::Firmware, text).next(CHECK_CARD)
}

const PROBE_FAILED: Advice =
    card("the probe failed with {errno}, so the card is not in use. That is no multicast fault");

#[rustfmt::skip]
pub fn cards(all: &mut Vec<Row>) {
    let mut rows = Rows(all, Printer::Card, Message::Notice);
    rows.notice(&["Catastrophic error detected"], Effect::EmptiesTable,
        card("the card met a catastrophic error, and the driver's restart empties its table"));
    rows.notice(&["Failed to initialize multicast group table", "Failed to map MCG context memory"], Effect::None,
        card("the driver could not set up its multicast table").severity(Error));
    rows.notice(&["probe with driver ib_mthca failed with error %d", "probe with driver mlx4_core failed with error %d"],
        Effect::None, PROBE_FAILED);
    rows.notice(&["Internal error detected", "Internal error mark was detected"], Effect::None,
        card("the card reported an internal error"));
    rows.notice(&["device is going to be reset", "device was reset successfully", "Reset succeeded"], Effect::EmptiesTable,
        card("the driver resets the card, which empties its table and ends every attach"));
    rows.notice(&["Fail to reset HCA", "Failed to reset HCA", "PCI device did not come back after reset"], Effect::None,
        card("the driver could not reset the card, so that is not in use"));
    rows.notice(
        &["Steering entry at index %x is not registered", "Steering entry for index %x is not registered", "QP %x wasn't found in entry"],
        Effect::None,
        Advice::new(&rules::ENTRY_NOT_TRACKED, Layer::Driver,
            "mlx4's record of its Ethernet entries does not fit the table, so a promiscuous QP may miss frames")
            .next("reload the driver; docs/linux-findings.md has a defect that leads to this line"));
    rows.notice(&["QP %x is not promiscuous QP"], Effect::None,
        Advice::new(&rules::NOT_A_MEMBER, Layer::Driver, "promiscuous mode was ended for a QP that was not in it, which changes nothing")
            .severity(Note));

    Rows(all, Printer::Probe, Message::Notice).notice(
        &["ib_mthca: probe of %P failed with error %d", "mlx4_core: probe of %P failed with error %d"],
        Effect::None, PROBE_FAILED);

    let mut rows = Rows(all, Printer::Anyone, Message::Notice);
    let ethernet = |text| Advice::new(&rules::ATTACH_FAILED, Layer::Driver, text).next(CHECK_LIMITS);
    rows.notice(&["Fail to attach multicast address"], Effect::None,
        ethernet("mlx4_en could not attach to an Ethernet multicast address, so it misses those frames"));
    rows.notice(&["Failed to attach multicast address"], Effect::None,
        ethernet("mlx4_en could not add the steering rule for a multicast address's VXLAN frames. \
            The address's own attach is a separate step, and plain frames do not depend on this one")
            .severity(Warning).next("if you use VXLAN, see whether its offload is on: ethtool -k INTERFACE | grep udp_tnl"));
    rows.notice(&["Failed Attaching Broadcast"], Effect::None,
        ethernet("mlx4_en could not attach to the broadcast address, so the port misses broadcasts such as ARP requests"));
    rows.notice(&["Failed entering multicast promisc mode", "Failed enabling multicast promiscuous mode"], Effect::None,
        ethernet("mlx4_en could not turn on all-multicast mode, so the port gets only the groups that it has attached to"));
}

#[rustfmt::skip]
pub fn interfaces(all: &mut Vec<Row>) {
    let mut rows = Rows(all, Printer::Interface, Message::Notice);
    let join = |text| Advice::new(&rules::JOIN_FAILED, Layer::Ipoib, text).severity(Warning);
    let size = |text| Advice::new(&rules::SIZE_LIMIT, Layer::Ipoib, text);
    rows.notice(&["failed to allocate broadcast group", "unable to allocate memory for multicast structure"], Effect::None,
        join("there was no memory for a group, so its join was not tried. The line does not say which group").next(FIND_MEMORY));
    rows.notice(&["ipoib_mcast_leave on an in-flight join"], Effect::None,
        join("a group was left while its join was under way. The line does not say which group").next(IPOIB_DEBUG));
    rows.notice(&["Failed to modify QP to %s state"], Effect::None,
        card("the card did not stop IPoIB's QP. The line gives no errno"));
    rows.notice(&["enabling connected mode will cause multicast packet drops"], Effect::None,
        size("only multicast packets over the groups' MTU are dropped"));
    rows.notice(&["mtu > %d will cause multicast packet drops"], Effect::None,
        size("only multicast packets over {0} bytes are dropped"));
    rows.notice(&["packet len %d (> %d) too long to send, dropping"], Effect::None,
        size("a packet over {1} bytes was dropped. In datagram mode that is the limit for every packet, \
            and in connected mode still for every multicast packet")
            .next("send smaller packets, or compare the MTUs: ip link show; saquery -g"));
}

#[rustfmt::skip]
pub fn subnet(all: &mut Vec<Row>) {
    // ibdiagnet's check of IPoIB.
    let mut rows = Rows(all, Printer::Anyone, Message::Notice);
    let rate = |text| Advice::new(&rules::RATE_MISMATCH, Layer::Sa, text);
    rows.notice(&["to rate:%sGbps < group:%sGbps"], Effect::None,
        rate("a port cannot join, since its rate of {0} Gb/s is below the group's {1} Gb/s")
            .next("check the port's link: ibstat; iblinkinfo; or change the group's rate in partitions.conf"));
    rows.notice(&["Lowest member rate:%sGbps > group-rate:%sGbps"], Effect::None,
        rate("the group runs at {1} Gb/s, though its slowest member could do {0} Gb/s").severity(Note));
    Rows(all, Printer::OpenSm, Message::Notice).add("ERR 0A%x:", routing_failed);
}

/// As in OpenSM 3.3.
fn routing_failed(f: &Fields<'_>) -> Option<Notice> {
    let code: u8 = f.number(0)?;
    let why = match code {
        0x02 | 0x1b => "it could not write to a switch",
        0x03 | 0x04 | 0x1e => "a route leads through a switch port that has no link",
        0x06 => "a member's port cannot be reached",
        0x08 => "no switch can be the root of the group's tree",
        0x09 | 0x10 | 0x15 | 0x16 => "it had no memory",
        0x14 => "a switch does not support multicast",
        0x17 => "it could not build the group's tree",
        0x21 => "the tree is too deep",
        _ => "an error that is not known here",
    };
    let advice = Advice::new(&rules::ROUTING_FAILED, Layer::Sa, why)
        .next("look for a link that is down: iblinkinfo; and at a switch's routes: ibroute -M LID");
    let text = format!(
        "OpenSM could not route a group, with ERR 0A{code:02X}: {why}. Members may miss packets \
         though their joins worked"
    );
    Some(Notice { advice, text, effect: Effect::None })
}
