//! Who gets a packet, and why the others do not.

use mgm_hw_model::layout::{Packet, PacketError};
use mgm_hw_model::{
    ChainEnd, DropReason, Index, PKey, Port, QKey, QpAttributes, QpState, Qpn, ReceiveQueues,
    Reception, Transport,
};
use proptest::prelude::*;

use crate::bench::*;

const FIRST: Qpn = Qpn::new(0x406);
/// The same low 16 bits as [`FIRST`], as when Linux reuses a QP's place.
const SECOND: Qpn = Qpn::new(0x1_0406);
const HAS_NO_RECEIVES: Qpn = Qpn::new(0x408);

/// Whom the card handed a packet to.
#[derive(Default)]
struct Delivered(Vec<Qpn>);

impl ReceiveQueues for Delivered {
    fn deliver(&mut self, qpn: Qpn, _: &Packet<'_>) -> Result<(), DropReason> {
        if qpn == HAS_NO_RECEIVES {
            return Err(DropReason::NoReceivePosted);
        }
        self.0.push(qpn);
        Ok(())
    }
}

/// [`GROUP`] in head 1, with these slots.
fn group_of(slot_words: &[u32]) -> Bench {
    let mut bench = Bench::initialised();
    bench.card.hash_mut().pin(GROUP, Index::new(1));
    for qpn in [FIRST, SECOND, HAS_NO_RECEIVES] {
        bench.card.set_qp(qpn, QpAttributes::default());
    }
    bench.write(1, &entry(0, GROUP, slot_words));
    bench
}

fn receive(bench: &Bench, wire: &[u8]) -> Reception {
    let (mut delivered, mut reception) = (Delivered::default(), Reception::default());
    bench.card.receive(Port::FIRST, wire, &mut delivered, &mut reception);
    delivered.0.sort();
    assert_eq!(reception.received(), delivered.0);
    reception
}

/// The fate of one QP's copy of a packet with this P_Key.
fn fate(qp: QpAttributes, pkey: u16) -> Result<(), DropReason> {
    let mut bench = group_of(&[0x8000_0406]);
    bench.card.set_qp(FIRST, qp);
    receive(&bench, &patched(datagram(), 50, &pkey.to_be_bytes())).copies()[0].1
}

#[test]
fn each_slot_gets_a_copy_and_a_drop_skips_only_its_own() {
    let bench = group_of(&[0x8001_0406, 0x8000_0999, 0x8000_0408, 0x8000_0406, 0xff00_0406]);
    let reception = receive(&bench, &datagram());
    assert_eq!(reception.received(), [FIRST, FIRST, SECOND]);
    assert_eq!(reception.copies()[1], (Qpn::new(0x999), Err(DropReason::NoSuchQp)));
    assert_eq!(reception.copies()[2], (HAS_NO_RECEIVES, Err(DropReason::NoReceivePosted)));
    assert_eq!((reception.entry(), reception.dropped()), (Some(Index::new(1)), None));
}

#[test]
fn the_first_invalid_slot_ends_the_members() {
    let bench = group_of(&[0x8000_0406, 0x0001_0406, 0x8001_0406]);
    assert_eq!(receive(&bench, &datagram()).received(), [FIRST]);
    let bench = group_of(&[0x0000_0406]);
    assert_eq!(receive(&bench, &datagram()).dropped(), Some(DropReason::NoMembers));
}

#[test]
fn a_group_is_found_only_from_its_own_bucket() {
    let mut bench = group_of(&[]);
    bench.write(2, &entry(0, GROUP, &[0x8001_0406]));
    bench.write(9, &entry(0, GROUP, &[0x8000_0406]));
    for (link, end) in [
        (0, ChainEnd::LastLink),
        (1, ChainEnd::Cycle),
        (8, ChainEnd::Unused(Index::new(8))),
        (16, ChainEnd::OutOfRange(Index::new(16))),
    ] {
        bench.write(1, &entry(link, group(1), &[0x8001_0406]));
        assert_eq!(receive(&bench, &datagram()), Reception::dropped_for(DropReason::NoGroup(end)));
    }
    bench.write(1, &entry(9, group(1), &[0x8001_0406]));
    assert_eq!(receive(&bench, &datagram()).received(), [FIRST]);
}

#[test]
fn wrong_headers_drop_the_whole_packet() {
    let bench = group_of(&[0x8000_0406]);
    let with = |offset, bytes: &[u8]| patched(datagram(), offset, bytes);
    let without_grh = [&hex("0002 c000 000a 0002"), &datagram()[48..]].concat();
    for (what, wire, reason) in [
        ("a unicast LID", with(2, &[0xbf, 0xff]), DropReason::NotMulticast),
        ("the permissive LID", with(2, &[0xff, 0xff]), DropReason::NotMulticast),
        ("one QP", with(53, &[0, 4, 6]), DropReason::NotMulticast),
        ("no GRH", without_grh, DropReason::NoGrh),
        ("raw", with(1, &[0]), PacketError::NotDatagram.into()),
        ("UDP behind the GRH", with(14, &[17]), PacketError::NotDatagram.into()),
        ("an RC send", with(48, &[4]), PacketError::NotDatagram.into()),
        ("cut short", datagram()[..81].to_vec(), PacketError::Length.into()),
    ] {
        assert_eq!(receive(&bench, &wire), Reception::dropped_for(reason), "{what}");
    }
    assert_eq!(receive(&bench, &with(2, &[0xff, 0xfe])).received(), [FIRST], "any MLID will do");
}

#[test]
fn a_closed_card_receives_nothing_and_a_reception_keeps_nothing() {
    let mut bench = group_of(&[0x8000_0406]);
    let mut reception = receive(&bench, &datagram());
    bench.command(CLOSE_HCA, 0);
    bench.card.receive(Port::FIRST, &datagram(), &mut Delivered::default(), &mut reception);
    assert_eq!(reception, Reception::dropped_for(DropReason::CardDown));
    assert_eq!((reception.entry(), reception.dropped()), (None, Some(DropReason::CardDown)));
}

#[test]
fn a_qp_is_checked_for_type_state_port_pkey_and_qkey_in_that_order() {
    let mut qp = QpAttributes::default();
    assert_eq!(fate(qp, 0xffff), Ok(()));
    qp.qkey = QKey::new(0x8000_0b1b);
    assert_eq!(fate(qp, 0xffff), Err(DropReason::WrongQKey(qp.qkey)));
    qp.pkey = PKey::new(0x8001);
    assert_eq!(fate(qp, 0xffff), Err(DropReason::WrongPKey(qp.pkey)));
    qp.port = Port::new(2);
    assert_eq!(fate(qp, 0xffff), Err(DropReason::WrongPort(qp.port)));
    qp.state = QpState::Init;
    assert_eq!(fate(qp, 0xffff), Err(DropReason::WrongState(qp.state)));
    qp.transport = Transport::Rc;
    assert_eq!(fate(qp, 0xffff), Err(DropReason::WrongTransport));
}

#[test]
fn four_states_receive() {
    use QpState::*;
    let mut qp = QpAttributes::default();
    let mut states = vec![Reset, Init, Rtr, Rts, Sqd, Sqe, Error];
    states.retain(|&state| {
        qp.state = state;
        fate(qp, 0xffff).is_ok()
    });
    assert_eq!(states, [Rtr, Rts, Sqd, Sqe]);
}

#[test]
fn pkeys_need_one_valid_partition_and_one_full_member() {
    let mut qp = QpAttributes::default();
    for (own, sent, admitted) in [
        (0x8001, 0x8001, true),
        (0x0001, 0x8001, true),
        (0x8001, 0x0001, true),
        (0x0001, 0x0001, false),
        (0x8001, 0x8002, false),
        (0x8000, 0x8000, false),
    ] {
        qp.pkey = PKey::new(own);
        assert_eq!(fate(qp, sent).is_ok(), admitted, "{own:#x} and {sent:#x}");
    }
}

/// Random bytes, most of them given a near link and a GID that matters, so that walks go far.
fn any_entry() -> impl Strategy<Value = Vec<u8>> {
    (prop::collection::vec(any::<u8>(), 64), 0..20u32, 0..8).prop_map(|(bytes, link, kind)| {
        let header = entry(link, GROUP, &[]);
        match kind {
            0 => bytes,
            1 => patched(bytes, 0, &header[..32]),
            2 => patched(bytes, 16, &[0; 16]),
            _ => patched(bytes, 0, &header[..4]),
        }
    })
}

/// The QPs that a packet is offered to, worked out from the layout alone.
fn members_by_hand(entries: &[Vec<u8>]) -> Option<Vec<u32>> {
    let word = |bytes: &[u8]| u32::from_be_bytes(bytes[..4].try_into().unwrap());
    let mut index = 1;
    for _ in entries {
        let entry = entries.get(index).filter(|entry| entry[16..32] != [0; 16])?;
        if entry[16..32] == GROUP.to_bytes() {
            let valid = entry[32..].chunks(4).take_while(|slot| slot[0] >= 0x80);
            return Some(valid.map(|slot| word(slot) & 0xff_ffff).collect());
        }
        index = Some(word(entry) as usize >> 6).filter(|&next| next != 0)?;
    }
    None
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_table_is_survived_and_read_as_its_bytes_say(
        entries in prop::collection::vec(any_entry(), 16),
    ) {
        let mut bench = group_of(&[]);
        (0..).zip(&entries).for_each(|(index, entry)| bench.write(index, entry));
        let reception = receive(&bench, &datagram());
        let offered: Vec<u32> = reception.copies().iter().map(|(qpn, _)| qpn.get()).collect();
        prop_assert_eq!(offered, members_by_hand(&entries).unwrap_or_default());
    }

    #[test]
    fn any_packet_is_delivered_or_dropped_for_a_reason(
        words in 0..=20u8, offset in 0..82usize, byte: u8,
    ) {
        let mut wire = patched(patched(datagram(), 5, &[words]), offset, &[byte]);
        wire.truncate(usize::from(words) * 4 + 2);
        let reception = receive(&group_of(&[0x8000_0406]), &wire);
        prop_assert_eq!(reception.dropped().is_some(), reception.copies().is_empty());
    }
}
