//! Each layout against bytes typed from the field offsets in Mellanox's headers.

use mgm_hw_model::layout::{
    Addressing, Command, CommandRegister, Entry, EntryMut, InitHca, Opcode, Packet, PacketError,
    Slot, Status,
};
use mgm_hw_model::{Card, Family, Geometry, Index, Model, Qpn};
use zerocopy::IntoBytes;

use crate::bench::*;

fn two_qps_linked_to_0x1000() -> Vec<u8> {
    hex("00040000 00000000 00000000 00000000
         ff124001 ffff0000 00000000 000a0a0a
         80000406 80010407 00000000 00000000
         00000000 00000000 00000000 00000000")
}

#[test]
fn an_entry_reads_as_link_gid_and_members() {
    let bytes = two_qps_linked_to_0x1000();
    let entry = Entry::of(Family::InfiniHost, &bytes).unwrap();
    assert_eq!((entry.next(), entry.gid()), (Some(Index::new(0x1000)), GROUP));
    assert_eq!(entry.members().map(Qpn::get).collect::<Vec<_>>(), [0x406, 0x1_0407]);
    assert_eq!((entry.member_behind_gap(), entry.reserved_bits_at()), (None, None));
    assert_eq!(Entry::of(Family::InfiniHost, &bytes[..31]), None);
}

#[test]
fn members_end_at_the_first_invalid_slot_wherever_it_is() {
    for (slots, gap) in [3, 8, 21, 56].into_iter().flat_map(|n| (0..=n).map(move |gap| (n, gap))) {
        let mut bytes = vec![0; 32 + 4 * slots];
        let mut entry = EntryMut::of(Family::InfiniHost, &mut bytes).unwrap();
        for slot in 0..slots {
            let valid_and_reserved = if slot == gap { 0x7f00_0000 } else { 0xc100_0000 };
            entry.set_slot(slot, Slot::from_word(valid_and_reserved | slot as u32));
        }
        let entry = entry.view();
        assert_eq!((entry.member_count(), entry.members().count()), (gap, gap));
        assert_eq!(entry.member_words().as_flattened(), &entry.bytes()[32..][..4 * gap]);
        let behind = (gap + 1 < slots).then(|| Qpn::new(gap as u32 + 1));
        assert_eq!(entry.member_behind_gap(), behind);
        for slot in 0..slots {
            assert_eq!(entry.has_member(Qpn::new(slot as u32)), slot < gap);
            assert!(!entry.has_member(Qpn::new(0x80_0000 | slot as u32)));
        }
    }
}

#[test]
fn a_qp_in_two_slots_is_a_member() {
    let bytes = patched(two_qps_linked_to_0x1000(), 0x24, &[0x80, 0, 4, 6]);
    assert!(Entry::of(Family::InfiniHost, &bytes).unwrap().has_member(Qpn::new(0x406)));
}

#[test]
fn an_entry_is_written_to_the_same_bytes() {
    let mut bytes = [0xff; 64];
    let mut entry = EntryMut::of(Family::InfiniHost, &mut bytes).unwrap();
    entry.clear();
    entry.set_next(Some(Index::new(0x1000)));
    entry.set_gid(GROUP);
    entry.set_slot(0, Slot::holding(Qpn::new(0x406)));
    entry.set_slot(1, Slot::holding(Qpn::new(0x1_0407)));
    assert_eq!(bytes.as_slice(), two_qps_linked_to_0x1000());
}

#[test]
fn reserved_bits_are_located_and_change_no_field() {
    let clean = two_qps_linked_to_0x1000();
    let clean = Entry::of(Family::InfiniHost, &clean).unwrap();
    for (byte, value) in [(3, 0x3f), (4, 0x80), (0xb, 1), (0xc, 1), (0x20, 0xc0), (0x24, 0x81)] {
        let bytes = patched(clean.bytes().to_vec(), byte, &[value]);
        let entry = Entry::of(Family::InfiniHost, &bytes).unwrap();
        assert_eq!(entry.reserved_bits_at(), Some(byte & !3));
        assert_eq!(entry.next(), clean.next());
        assert!(entry.members().eq(clean.members()));
    }
}

#[test]
fn the_register_words_lie_at_their_offsets() {
    let mut command = Command::new(Opcode::new(0xffa));
    command.in_param = 0x0102_0304_0506_0708;
    command.in_modifier = 0x1112_1314;
    command.out_param = 0x2122_2324_2526_2728;
    (command.token, command.op_modifier, command.by_event) = (0xabcd, 5, true);
    let register = CommandRegister::posting(&command);
    let words: Vec<u32> = (0..0x40).filter_map(|offset| register.word(offset)).collect();
    assert_eq!(
        words,
        [0x0102_0304, 0x0506_0708, 0x1112_1314, 0x2122_2324, 0x2526_2728, 0xabcd_0000, 0x00c0_5ffa]
    );
    assert_eq!(register.command(), command);
    assert_eq!(CommandRegister::BAR_OFFSET, 0x8_0680);
}

#[test]
fn completion_clears_go_and_sets_the_top_byte() {
    let mut register = CommandRegister::posting(&Command::new(Opcode::READ_MGM));
    assert_eq!([register.word(0x14), register.word(0x18)], [0xffff_0000, 0x0080_0025].map(Some));
    register.complete(Status::BAD_INDEX, None);
    assert_eq!(register.word(0x18), Some(0x0a00_0025));
}

#[test]
fn init_hca_asks_for_linuxs_table() {
    let multicast = hex("00000008 00001000 0000000d");
    assert_eq!(
        InitHca::asking_for(Geometry::LINUX).as_bytes(),
        patched(vec![0; 0x200], 0xd0, &multicast)
    );
}

#[test]
fn query_dev_lim_fills_256_bytes() {
    for (model, ports) in [(Model::Tavor, 2), (Model::Arbel, 2), (Model::Sinai, 1)] {
        let mut bench = Bench { card: Card::new(model), ..Bench::powered_on() };
        assert_eq!(bench.command(QUERY_DEV_LIM, 0), 0);
        let limits = bench.mailbox();
        assert_eq!(limits[0x12..0x14], [10, 24], "log2 of reserved QPs, and of all");
        assert_eq!(limits[0x37] & 0xf, ports);
        assert_eq!(limits[0x44..0x48], [0x00, 0x37, 0x03, 0x47], "flags");
        assert_eq!(limits[0x61..0x64], [10, 0, 20], "group size, reserved heads, groups");
        assert_eq!(limits[0xff..0x101], [0, 0xee]);
    }
}

#[test]
fn a_datagram_is_encoded_and_parsed_as_on_the_wire() {
    let (to, mut wire) = (Addressing::to_group(GROUP), vec![0xee; 3]);
    to.encode(b"hello", &mut wire).unwrap();
    assert_eq!(wire, datagram());

    let packet = Packet::parse(&wire).unwrap();
    assert_eq!(*packet.addressing(), to);
    assert_eq!((packet.grh(), packet.payload()), (Some(&wire[8..48]), &b"hello"[..]));
}

#[test]
fn immediate_data_comes_before_the_payload() {
    let wire = patched(datagram(), 48, &[0x65]);
    let packet = Packet::parse(&wire).unwrap();
    assert_eq!((packet.addressing().immediate, packet.payload()), (Some(0x6865_6c6c), &b"o"[..]));
}

#[test]
fn a_payload_is_at_most_the_largest_mtu() {
    let (to, mut wire) = (Addressing::to_group(GROUP), Vec::new());
    assert_eq!(to.encode(&[1; 4097], &mut wire), Err(PacketError::TooLong));
    to.encode(&[1; 4096], &mut wire).unwrap();
    assert_eq!(Packet::parse(&wire).unwrap().payload(), [1; 4096]);
}
