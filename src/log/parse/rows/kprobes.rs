//! The wordings of the events of `scripts/kprobe-trace.sh`.

use mgm_hw_model::{Cast, Family, FrameClass, Geometry, Gid, Key, Lid, Loopback, Port, Protocol};

use super::traces::{TRANSFERS, VERBS, geometry};
use crate::driver::{Request, Verb};
use crate::log::input::Fields;
use crate::log::parse::message::{CardMessage, CommandFailure, Message, TraceLine};
use crate::log::parse::row::{Printer, Row, Rows};

fn gid(f: &Fields<'_>) -> Option<Gid> {
    Some(Gid::from_bytes(f.list(2)?.try_into().ok()?))
}

fn failure(f: &Fields<'_>) -> Option<Option<CommandFailure>> {
    Some(f.result(1)?.err().map(CommandFailure::Errno))
}

pub fn mthca(all: &mut Vec<Row>) {
    let mut rows = Rows(all, Printer::Trace { names_card: true }, Message::Trace);
    for verb in VERBS {
        rows.add(
            format!("mgm_{}: %*card=%s qpn=0x%x gid={{%L}} lid=0x%x", verb.name()),
            move |f| {
                Some(TraceLine::Call(Request::with_lid(verb, f.qpn(1)?, gid(f)?, f.lid(3)?), None))
            },
        );
    }
    rows.add("mgm_hash: %*card=%s result=%d gid={%L} hash=0x%x", |f| {
        Some(TraceLine::Hash(gid(f)?.into(), failure(f)?.map_or(Ok(f.index(3)?), Err)))
    });
    for (word, opcode) in TRANSFERS {
        let bytes = "bytes0={%L} bytes64={%L} bytes128={%L} bytes192={%L}";
        rows.add(format!("mgm_{word}: %*card=%s result=%d index=0x%x {bytes}"), move |f| {
            let quarter = |field| f.list(field).filter(|bytes| bytes.len() == 64);
            let data = (3..7).map(quarter).collect::<Option<Vec<_>>>()?.concat();
            let (index, length) = (f.index(2)?, data.len());
            Some(TraceLine::Entry {
                opcode,
                index,
                is_default: false,
                failure: failure(f)?,
                length,
                data,
            })
        });
    }
    let mut rows = Rows(all, Printer::Trace { names_card: true }, Message::Card);
    rows.add("mgm_init: %*card=%s log_entries=%d heads=%d log_entry_size=%d", |f| {
        let [entries, size] = [1, 3].map(|field| 1u32.checked_shl(f.number(field)?));
        Geometry::new(entries?, f.number(2)?, size?).ok().map(CardMessage::Init)
    });

    let mut rows = Rows(all, Printer::Trace { names_card: false }, |message| message);
    rows.add("mgm_table: entries=%d heads=%d entry_size=%d", |f| {
        Some(Message::Card(CardMessage::EveryTable(geometry(f, 0)?)))
    });
    for verb in VERBS {
        rows.add(format!("mgm_{}_done: %*result=%d", verb.name()), move |f| {
            Some(Message::Trace(TraceLine::Return(Some(verb), None, f.result(0)?)))
        });
    }
}

/// Its attaches and detaches return as mthca's do.
pub fn mlx4(all: &mut Vec<Row>) {
    let key = |f: &Fields<'_>| Some(Key::new(gid(f)?, Protocol::from_code(f.number(3)?)));
    let mut rows = Rows(all, Printer::Trace { names_card: true }, Message::Trace);
    let group = "%*card=%s qpn=0x%x gid={%L} protocol=%d";
    rows.add(format!("mgm_mlx4_attach: {group} block=%d"), move |f| {
        let loopback = if f.number::<u32>(4)? == 0 { Loopback::On } else { Loopback::Off };
        let call =
            Request::Attach { qpn: f.qpn(1)?, key: key(f)?, lid: Lid::FIRST_MULTICAST, loopback };
        Some(TraceLine::Call(call, None))
    });
    rows.add(format!("mgm_mlx4_detach: {group}"), move |f| {
        Some(TraceLine::Call(Request::new(Verb::Detach, f.qpn(1)?, key(f)?), None))
    });
    for (name, cast, on) in promiscuous_calls() {
        rows.add(format!("mgm_mlx4_{name}: %*card=%s qpn=0x%x port=%d"), move |f| {
            let class = FrameClass::new(Port::new(f.number(2)?), cast)?;
            Some(TraceLine::Call(Request::Promisc { qpn: f.qpn(1)?, class, on }, None))
        });
    }
    rows.add("mgm_mlx4_hash: %*card=%s result=%d gid={%L} hash=0x%x variant=%d", |f| {
        let key = Key::new(gid(f)?, Protocol::from_code(f.number(4)?));
        Some(TraceLine::Hash(key, failure(f)?.map_or(Ok(f.index(3)?), Err)))
    });
    for (word, opcode) in TRANSFERS {
        let values = "%*card=%s result=%d index=0x%x variant=%d first={%L} second={%L}";
        rows.add(format!("mgm_mlx4_{word}: {values}"), move |f| {
            let [first, second] = [f.long_words(4)?, f.long_words(5)?];
            let data = (first.len() == second.len()).then(|| [first, second].concat())?;
            let (index, is_default, length) = (f.index(2)?, f.number::<u8>(3)? == 1, data.len());
            Some(TraceLine::Entry { opcode, index, is_default, failure: failure(f)?, length, data })
        });
    }
    let mut rows = Rows(all, Printer::Trace { names_card: true }, Message::Card);
    rows.add(
        "mgm_mlx4_init: %*card=%s result=0 log_entries=%d log_heads=%d log_entry_size=%d",
        |f| {
            let [entries, heads, size] = [1, 2, 3].map(|field| 1u32.checked_shl(f.number(field)?));
            Some(CardMessage::Init(
                Geometry::new(entries?, heads?, size?).ok()?.with_family(Family::ConnectX),
            ))
        },
    );

    let mut rows = Rows(all, Printer::Trace { names_card: false }, |message| message);
    rows.add("mgm_mlx4_table: entries=%d heads=%d entry_size=%d", |f| {
        Some(Message::Card(CardMessage::EveryTable(geometry(f, 0)?.with_family(Family::ConnectX))))
    });
    for (name, ..) in promiscuous_calls() {
        rows.add(format!("mgm_{name}_done: %*result=%d"), |f| {
            Some(Message::Trace(TraceLine::Return(None, None, f.result(0)?)))
        });
    }
}

/// The name of each function that changes promiscuous mode, with what it asks.
fn promiscuous_calls() -> impl Iterator<Item = (String, Cast, bool)> {
    let verbs = [("add", true), ("remove", false)];
    let of_cast = move |cast| verbs.map(|(verb, on)| (format!("{cast}_promisc_{verb}"), cast, on));
    [Cast::Multicast, Cast::Unicast].into_iter().flat_map(of_cast)
}
