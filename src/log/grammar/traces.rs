//! The forms of the three traces: the printks of 2006, the portable format, and kprobes.

use mgm_hw_model::layout::{Opcode, Status};
use mgm_hw_model::{Geometry, Gid, Index};

use super::forms::Family;
use super::{Fields, Form, Speaker};
use crate::driver::{Call, Verb};
use crate::log::message::{CardNews, Failure, Message, Printk, Record};
use crate::text::wording::{kprobe, mthca, trace};

const VERBS: [Verb; 2] = [Verb::Attach, Verb::Detach];
const TRANSFERS: [(&str, Opcode); 2] = [("read", Opcode::READ_MGM), ("write", Opcode::WRITE_MGM)];

fn geometry(f: &Fields<'_>, first: usize) -> Option<Geometry> {
    Geometry::new(f.number(first)?, f.number(first + 1)?, f.number(first + 2)?).ok()
}

pub fn printks(forms: &mut Vec<Form>) {
    let link = |f: &Fields<'_>, field| {
        f.number(field).map(|index| (index != u32::MAX).then_some(Index::new(index)))
    };
    let mut family = Family::new(forms, Speaker::Printk, |(verb, it)| Message::Printk(verb, it));
    for verb in VERBS {
        family.add_with(mthca::TRACE_CALL, verb.name(), move |f| {
            Some((verb, Printk::Call { qpn: f.qpn(0)?, group: f.gid(1), lid: f.lid(2)? }))
        });
        family.add_with(mthca::TRACE_FOUND, verb.name(), move |f| {
            Some((verb, Printk::Found { hash: f.index(1)?, prev: link(f, 2)?, index: link(f, 3)? }))
        });
        family
            .add_with(mthca::TRACE_GID, verb.name(), move |f| Some((verb, Printk::Gid(f.gid(1)))));
        family.add_with(mthca::TRACE_SLOT, verb.name(), move |f| {
            Some((verb, Printk::Slot { slot: f.number(1)?, word: f.number(2)? }))
        });
    }
    let mut family = Family::new(forms, Speaker::Printk, Message::Card);
    family.add(mthca::TRACE_TABLE, |f| geometry(f, 0).map(CardNews::Init));
}

pub fn portable(forms: &mut Vec<Form>) {
    let failure = |f: &Fields<'_>| {
        let status = Some(Status::new(f.number(3)?)).filter(|&status| status != Status::OK);
        Some(f.result(2)?.err().map(Failure::Errno).or(status.map(Failure::Status)))
    };
    let mut family = Family::new(forms, Speaker::Trace, Message::Trace);
    for verb in VERBS {
        family.add_with(trace::CALL, verb.name(), move |f| {
            let call = Call { verb, qpn: f.qpn(1)?, group: f.gid(2), lid: f.lid(3)? };
            Some(Record::Call(call, Some(geometry(f, 4)?)))
        });
        family.add_with(trace::RETURN, verb.name(), move |f| {
            Some(Record::Return(verb, Some((f.qpn(1)?, f.gid(2))), f.result(3)?))
        });
    }
    family.add(trace::HASH, move |f| {
        Some(Record::Hash(f.gid(1), failure(f)?.map_or(Ok(f.index(4)?), Err)))
    });
    for (word, opcode) in TRANSFERS {
        family.add_with(trace::ENTRY, word, move |f| {
            let (index, length, data) = (f.index(1)?, f.number(4)?, f.bytes(5)?);
            (data.len() <= length).then_some(())?;
            Some(Record::Entry { opcode, index, failure: failure(f)?, length, data })
        });
    }
    family.add(trace::MORE, |f| Some(Record::More { offset: f.number(1)?, data: f.bytes(2)? }));
    family.add(trace::ANY, |_| None);
    let mut family = Family::new(forms, Speaker::Trace, Message::Card);
    family.add(trace::INIT, |f| geometry(f, 1).map(CardNews::Init));
}

pub fn kprobes(forms: &mut Vec<Form>) {
    let gid = |f: &Fields<'_>| Some(Gid::from_bytes(f.list(2)?.try_into().ok()?));
    let failure = |f: &Fields<'_>| Some(f.result(1)?.err().map(Failure::Errno));
    let mut family = Family::new(forms, Speaker::Kprobe { names_card: true }, Message::Trace);
    for verb in VERBS {
        family.add_with(kprobe::CALL, verb.name(), move |f| {
            Some(Record::Call(Call { verb, qpn: f.qpn(1)?, group: gid(f)?, lid: f.lid(3)? }, None))
        });
    }
    family.add(kprobe::HASH, move |f| {
        Some(Record::Hash(gid(f)?, failure(f)?.map_or(Ok(f.index(3)?), Err)))
    });
    for (word, opcode) in TRANSFERS {
        family.add_with(kprobe::ENTRY, word, move |f| {
            let quarter = |field| f.list(field).filter(|bytes| bytes.len() == 64);
            let data = (3..7).map(quarter).collect::<Option<Vec<_>>>()?.concat();
            let (index, length) = (f.index(2)?, data.len());
            Some(Record::Entry { opcode, index, failure: failure(f)?, length, data })
        });
    }
    let mut family = Family::new(forms, Speaker::Kprobe { names_card: true }, Message::Card);
    family.add(kprobe::INIT, |f| {
        let [entries, size] = [1, 3].map(|field| 1u32.checked_shl(f.number(field)?));
        Geometry::new(entries?, f.number(2)?, size?).ok().map(CardNews::Init)
    });

    let mut family = Family::new(forms, Speaker::Kprobe { names_card: false }, |message| message);
    family.add(kprobe::TABLE, |f| Some(Message::Card(CardNews::EveryTable(geometry(f, 0)?))));
    for verb in VERBS {
        family.add_with(kprobe::RETURN, verb.name(), move |f| {
            Some(Message::Trace(Record::Return(verb, None, f.result(0)?)))
        });
    }
}
