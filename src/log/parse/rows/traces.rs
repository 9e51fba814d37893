//! The wordings of the traces that a driver prints: the printks of 2006, and the portable trace of
//! docs/bring-up.md.

use mgm_hw_model::layout::{Opcode, Status};
use mgm_hw_model::{Family, Geometry, Index, Key, Lid, Loopback, Protocol};

use crate::driver::{Request, Verb};
use crate::log::input::Fields;
use crate::log::parse::message::{CardMessage, CommandFailure, Message, Printk, TraceLine};
use crate::log::parse::row::{Printer, Row, Rows};
use crate::text::wording::mthca;

pub const VERBS: [Verb; 2] = [Verb::Attach, Verb::Detach];
pub const TRANSFERS: [(&str, Opcode); 2] =
    [("read", Opcode::READ_MGM), ("write", Opcode::WRITE_MGM)];

pub fn geometry(f: &Fields<'_>, first: usize) -> Option<Geometry> {
    Geometry::new(f.number(first)?, f.number(first + 1)?, f.number(first + 2)?).ok()
}

pub fn printks(all: &mut Vec<Row>) {
    let link = |f: &Fields<'_>, field| {
        f.number(field).map(|index| (index != u32::MAX).then_some(Index::new(index)))
    };
    let mut rows =
        Rows(all, Printer::Trace { names_card: false }, |(verb, it)| Message::Printk(verb, it));
    for verb in VERBS {
        rows.add(mthca::TRACE_CALL.0.replacen("%s", verb.name(), 1), move |f| {
            Some((verb, Printk::Call { qpn: f.qpn(0)?, group: f.gid(1), lid: f.lid(2)? }))
        });
        rows.add(mthca::TRACE_FOUND.0.replacen("%s", verb.name(), 1), move |f| {
            Some((verb, Printk::Found { hash: f.index(1)?, prev: link(f, 2)?, index: link(f, 3)? }))
        });
        rows.add(mthca::TRACE_GID.0.replacen("%s", verb.name(), 1), move |f| {
            Some((verb, Printk::Gid(f.gid(1))))
        });
        rows.add(mthca::TRACE_SLOT.0.replacen("%s", verb.name(), 1), move |f| {
            Some((verb, Printk::Slot { slot: f.number(1)?, word: f.number(2)? }))
        });
    }
    let mut rows = Rows(all, Printer::Trace { names_card: false }, Message::Card);
    rows.add(mthca::TRACE_TABLE, |f| geometry(f, 0).map(CardMessage::Init));
}

pub fn portable(all: &mut Vec<Row>) {
    let failure = |f: &Fields<'_>| {
        let status = Some(Status::new(f.number(3)?)).filter(|&status| status != Status::OK);
        Some(f.result(2)?.err().map(CommandFailure::Errno).or(status.map(CommandFailure::Status)))
    };
    let mut rows = Rows(all, Printer::Trace { names_card: true }, Message::Trace);
    for verb in VERBS {
        let values = "dev=%s qpn=0x%x gid=%G lid=0x%x entries=%d heads=%d entry-size=%d;";
        rows.add(format!("mgm-trace/1 {} {values}", verb.name()), move |f| {
            let call = Request::with_lid(verb, f.qpn(1)?, f.gid(2), f.lid(3)?);
            Some(TraceLine::Call(call, Some(geometry(f, 4)?)))
        });
        rows.add(
            format!("mgm-trace/1 end-{} dev=%s qpn=0x%x gid=%G err=%d;", verb.name()),
            move |f| {
                Some(TraceLine::Return(
                    Some(verb),
                    Some((f.qpn(1)?, Some(f.gid(2).into()))),
                    f.result(3)?,
                ))
            },
        );
    }
    for (word, protocol) in [("hash", Protocol::InfiniBand), ("ethernet-hash", Protocol::Ethernet)]
    {
        rows.add(
            format!("mgm-trace/1 {word} dev=%s gid=%G err=%d status=0x%x bucket=0x%x;"),
            move |f| {
                Some(TraceLine::Hash(
                    Key::new(f.gid(1), protocol),
                    failure(f)?.map_or(Ok(f.index(4)?), Err),
                ))
            },
        );
    }
    for (word, opcode) in TRANSFERS.into_iter().chain([("default", Opcode::WRITE_MGM)]) {
        let values = "dev=%s index=0x%x err=%d status=0x%x length=%d data=%B;";
        rows.add(format!("mgm-trace/1 {word} {values}"), move |f| {
            let (index, length, data) = (f.index(1)?, f.number(4)?, f.bytes(5)?);
            (data.len() <= length).then_some(())?;
            let (is_default, failure) = (word == "default", failure(f)?);
            Some(TraceLine::Entry { opcode, index, is_default, failure, length, data })
        });
    }
    let call = "dev=%s what=%s qpn=0x%x gid=%G protocol=%d";
    rows.add(format!("mgm-trace/1 call {call} block=%d entries=%d heads=%d entry-size=%d;"), |f| {
        let table = geometry(f, 6)?.with_family(Family::ConnectX);
        Some(TraceLine::Call(connectx_call(f, f.number::<u8>(5)? != 0)?, Some(table)))
    });
    rows.add(format!("mgm-trace/1 return {call} err=%d;"), |f| {
        let call = connectx_call(f, false)?;
        let verb = call.on_group().map(|(verb, _)| verb);
        Some(TraceLine::Return(verb, Some((call.qpn(), call.key())), f.result(5)?))
    });
    rows.add("mgm-trace/1 more dev=%s offset=%d data=%B;", |f| {
        Some(TraceLine::More { offset: f.number(1)?, data: f.bytes(2)? })
    });
    let mut rows = Rows(all, Printer::Trace { names_card: true }, Message::Card);
    rows.add("mgm-trace/1 init dev=%s entries=%d heads=%d entry-size=%d;", |f| {
        geometry(f, 1).map(CardMessage::Init)
    });
    rows.add("mgm-trace/1 connectx dev=%s entries=%d heads=%d entry-size=%d;", |f| {
        Some(CardMessage::Init(geometry(f, 1)?.with_family(Family::ConnectX)))
    });
    // Any other record is reported as unparsed.
    rows.add("mgm-trace/%d", |_| None);
}

/// The key of a change of promiscuous mode holds only the port and the type.
fn connectx_call(f: &Fields<'_>, blocks_loopback: bool) -> Option<Request> {
    let (qpn, key) = (f.qpn(2)?, Key::new(f.gid(3), Protocol::from_code(f.number(4)?)));
    let (lid, loopback) =
        (Lid::FIRST_MULTICAST, if blocks_loopback { Loopback::Off } else { Loopback::On });
    Some(match &*f.word(1) {
        "attach" => Request::Attach { qpn, key, lid, loopback },
        "detach" => Request::Detach { qpn, key, lid },
        word @ ("on" | "off") => {
            Request::Promisc { qpn, class: key.frame_class()?, on: word == "on" }
        }
        _ => return None,
    })
}
