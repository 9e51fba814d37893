//! The wordings of IPoIB.

use crate::driver::Verb;
use crate::log::diagnosis::{Advice, Layer};
use crate::log::parse::message::{Cause, Failure, GroupStep, Ipoib, Message, Reporter};
use crate::log::parse::row::{Printer, Row, Rows};
use crate::log::phrases::CHECK_CARD;
use crate::report::rules::log as rules;
use crate::text::wording::ipoib;

/// The numbers of the asynchronous events that concern a port.
const PORT_EVENTS: [u32; 7] = [9, 10, 11, 12, 13, 17, 18];

pub fn interfaces(all: &mut Vec<Row>) {
    let mut rows = Rows(all, Printer::Interface, Message::Ipoib);
    let joining = |send_only| GroupStep::Joining { send_only };
    for (wording, step) in [
        ("adding multicast entry for mgid %G", GroupStep::Subscribed),
        (ipoib::SEND_ONLY_SETUP.0, GroupStep::SetUpSendOnly),
        (ipoib::JOINING.0, joining(false)),
        ("no multicast record for %G, starting join", joining(true)),
        ("no multicast record for %G, starting sendonly join", joining(true)),
        ("multicast group %G already attached", GroupStep::AlreadyAttached),
        (ipoib::ATTACH_FAILED.0, GroupStep::AttachFailed),
        (ipoib::LEAVING.0, GroupStep::Leaving),
        (ipoib::DELETING.0, GroupStep::Deleted),
    ] {
        rows.add(wording, move |f| Some(Ipoib::Group(f.gid(0), step)));
    }
    for (send_only, completion, failure) in [
        (false, ipoib::JOIN_COMPLETION, ipoib::JOIN_FAILED),
        (true, ipoib::SEND_ONLY_COMPLETION, ipoib::SEND_ONLY_FAILED),
    ] {
        rows.add(completion, move |f| {
            Some(Ipoib::Group(f.gid(0), GroupStep::Completed { send_only, result: f.result(1)? }))
        });
        rows.add(failure, move |f| {
            Some(Ipoib::Group(f.gid(0), GroupStep::Failed { send_only, errno: f.errno(1)? }))
        });
    }
    // A pointer has several spellings, `(____ptrval____)` among them.
    rows.add(ipoib::JOINED.0.replace("%016x", "%s"), |f| {
        Some(Ipoib::Group(f.gid(0), GroupStep::Usable(f.lid(2)?)))
    });
    rows.add("ib_sa_join_multicast failed, status %d", |f| f.errno(0).map(Ipoib::JoinNotSent));
    rows.fixed("ib_address_create failed", Ipoib::NoAddressHandle);
    rows.fixed("pkey changed from 0x%x to 0x%x", Ipoib::PkeyChanged);
    rows.fixed(ipoib::PORT_EVENT, Ipoib::PortEvent);
    rows.fixed(ipoib::PKEY_EVENT, Ipoib::PortEvent);
    rows.fixed("P_Key change event on port:%d", Ipoib::PortEvent);
    rows.fixed("Port active event", Ipoib::PortEvent);
    rows.fixed("port state is not ACTIVE (state = %d)", Ipoib::PortNotActive);
    rows.fixed("Keeping carrier off until IB port is active", Ipoib::PortNotActive);
    rows.fixed(ipoib::FLUSHING_GROUPS, Ipoib::Flush);
    rows.fixed("successfully joined all multicast groups", Ipoib::LinkReady);
    for routine in [
        "bringing up interface",
        "stopping interface",
        "downing ib_dev",
        "cleaning up ib_dev",
        "All sends and receives done",
        "Not flushing -",
        "starting multicast thread",
        "stopping multicast thread",
        "restarting multicast task",
        "successfully started all multicast joins",
        "ignoring multicast groups joined directly by userspace",
        "ignoring multicast entry for mgid %G",
        "leaving with no mcmember but not a SENDONLY join",
        "Created ah %s",
        "neigh free for %x",
        // Only connected mode needs a shared receive queue, and multicast never uses that mode.
        "failed to allocate SRQ, error %d",
        // Only unicast has paths.
        "Start path record lookup for",
        "PathRec status %d for GID",
        "PathRec LID 0x%x for GID",
        "mark path LID 0x%x GID",
        "created address handle %s for LID",
        "Send unicast ARP to",
    ] {
        rows.fixed(routine, Ipoib::Other);
    }

    const NO_QKEY: Advice = Advice::new(
        &rules::ATTACH_FAILED,
        Layer::Driver,
        "the QP could not be given the group's Q_Key, so no attach was tried",
    )
    .next(CHECK_CARD);
    let mut rows = Rows(all, Printer::Interface, Message::Failure);
    for (wording, reporter, verb, cause) in [
        (ipoib::ATTACH_ERRNO.0, Reporter::IpoibErrno, Verb::Attach, None),
        ("failed to modify QP, ret = %d", Reporter::IpoibErrno, Verb::Attach, Some(&NO_QKEY)),
        // Old kernels print both of these for one failure.
        (ipoib::DETACH_FAILED.0, Reporter::IpoibErrno, Verb::Detach, None),
        ("ipoib_mcast_detach failed (result = %d)", Reporter::IpoibGroup, Verb::Detach, None),
    ] {
        let failure = Failure {
            reporter,
            verb: Some(verb),
            cause: cause.map(Cause::Stated),
            ..Failure::default()
        };
        rows.add(wording, move |f| Some(Failure { errno: Some(f.errno(0)?), ..failure }));
    }

    // IPoIB turns the carrier on once it is in the broadcast group. Later kernels do not say so,
    // but systemd-networkd and NetworkManager do.
    let mut rows = Rows(all, Printer::AnyInterface, Message::Ipoib);
    rows.fixed("link becomes ready", Ipoib::LinkReady);
    rows.fixed("Gained carrier", Ipoib::LinkReady);
    rows.fixed("link is not ready", Ipoib::LinkNotReady);
    rows.fixed("Lost carrier", Ipoib::LinkNotReady);
    rows.add(ipoib::NUMBERED_EVENT, |f| {
        Some(if PORT_EVENTS.contains(&f.number(0)?) { Ipoib::PortEvent } else { Ipoib::Other })
    });
    let mut rows = Rows(all, Printer::Probe, Message::Ipoib);
    rows.fixed("device (%s): carrier: link connected", Ipoib::LinkReady);
    for wording in [
        "device (%s): state change: activated ->",
        "link status definitely down for interface %w",
        "(slave %s): link status definitely down",
    ] {
        rows.fixed(wording, Ipoib::LinkNotReady);
    }
    let mut rows = Rows(all, Printer::AnyInterface, Message::RenamedFrom);
    rows.add("renamed from %s", |f| Some(f.word(0).into()));

    let mut rows = Rows(all, Printer::Anyone, Message::Ipoib);
    rows.add(ipoib::LEAVE_GIVEN_UP, |f| f.errno(0).map(Ipoib::LeaveGivenUp));
    // A row of IPoIB's list in debugfs.
    rows.add("GID: %G created: %d queuelen: %d complete: %s send_only: %s", |f| {
        let [complete, send_only] = [3, 4].map(|field| f.word(field).starts_with("yes"));
        Some(Ipoib::Group(f.gid(0), GroupStep::Listed { send_only, complete }))
    });
}
