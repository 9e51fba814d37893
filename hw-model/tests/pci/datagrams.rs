//! Sends and receives that go well.

use mgm_hw_model::layout::{Addressing, Status};
use mgm_hw_model::unstable::Rig;
use mgm_hw_model::{DropReason, Qpn};

use crate::{BUFFER, Conversation, FIRST, RECEIVE, SECOND, SEND, TEXT};

fn receivers(rig: &Rig) -> Vec<Vec<u32>> {
    let qpns = |received: Vec<Qpn>| received.into_iter().map(Qpn::get).collect();
    rig.seen.receptions.iter().map(|reception| qpns(reception.received())).collect()
}

#[test]
fn a_multicast_reaches_both_members_with_its_grh() {
    let mut rig = Rig::brought_up();
    rig.expect_packet(FIRST, 0);
    rig.expect_packet(SECOND, 1);
    rig.send_to_group();

    assert_eq!(rig.cqe(0), [0x404, 0, 0, 0, 0, 0, 0x3005, 0x0a80_0000]);
    assert_eq!(rig.cqe(1), [0x404, 0, 0x404, 0x0080_0001, 0, 48, 0x4002, 0x6400_0000]);
    assert_eq!(rig.cqe(2), [0x1_0405, 0, 0x404, 0x0080_0001, 0, 48, 0x4042, 0x6400_0000]);
    for buffer in [BUFFER, BUFFER + 256] {
        assert_eq!(rig.get(buffer), [0x6000_0000, 0x0020_1b00]);
        assert_eq!(rig.get(buffer + 8), [0xfe80_0000, 0, 0x0002_c900, 0x006d_6701]);
        assert_eq!(rig.get(buffer + 24), [0xff12_4001, 0xffff_0000, 0, 0x000a_0a0a]);
        assert_eq!(rig.get(buffer + 40), [0x0102_0304, 0x0506_0708, 0]);
    }
    assert_eq!(rig.seen.refusals, [""; 0]);
}

#[test]
fn the_tables_bytes_and_the_qps_keys_decide_who_receives() {
    let mut rig = Rig::brought_up();
    (0..2).for_each(|nth| rig.expect_packet(FIRST, nth));
    rig.expect_packet(SECOND, 2);
    assert_eq!(rig.command(0x1c, SECOND, &[(0, 1 << 5), (0xb0, 7)]), Status::OK);
    rig.send_to_group();
    let bucket = rig.device.card().bucket(Rig::GROUP).get();
    assert_eq!(rig.command(0x26, bucket, &[]), Status::OK);
    rig.send_to_group();
    assert_eq!(receivers(&rig), [vec![FIRST], vec![]]);
}

#[test]
fn a_unicast_carries_inline_and_immediate_data() {
    let mut rig = Rig::brought_up();
    rig.expect_packet(SECOND, 0);
    rig.put(TEXT, &[0xeeee_eeee]);
    rig.put_send(SEND, Rig::TO_SELF, SECOND, [1 << 31 | 16, 1, 2, 3]);
    rig.put(SEND + 0x50, &[4, 0, 0, 0, 4, Rig::PHYSICAL_KEY, 0, TEXT]);
    rig.put(SEND + 8, &[0, 0xcafe_f00d]);
    rig.ring(0x10, SEND | 0x0b, FIRST << 8 | 7);
    assert_eq!(rig.cqe(0), [SECOND, 0, FIRST, 1, 0xcafe_f00d, 60, 0x4002, 0x6500_0000]);
    assert_eq!(rig.get(BUFFER + 40), [1, 2, 3, 4, 0xeeee_eeee]);
    assert_eq!(rig.cqe(1), [0; 8], "the send asked for no completion");
}

#[test]
fn a_packet_is_scattered_over_buffers_and_pages() {
    let mut rig = Rig::brought_up();
    let list = [40, Rig::PHYSICAL_KEY, 0, BUFFER, 8, Rig::PAGED_KEY, 0, Rig::VIRTUAL + 0x7fc];
    rig.put(RECEIVE + 0x10, &list);
    rig.ring(0x18, RECEIVE | 3, SECOND << 8 | 1);
    rig.send_to_group();
    assert_eq!((rig.get(0xfffc), rig.get(0xe000)), ([0x0102_0304], [0x0506_0708]));
}

#[test]
fn one_doorbell_covers_a_chain_up_to_the_next_doorbells_request() {
    let mut rig = Rig::brought_up();
    for (nth, next_size) in [(0, 5), (1, 0x80 | 5), (2, 0)] {
        let at = SEND + 0x80 * nth;
        rig.put_send(at, Rig::TO_GROUP, 0xff_ffff, [8, Rig::PHYSICAL_KEY, 0, TEXT]);
        rig.put(at, &[(at + 0x80) | 0x0a, next_size]);
    }
    let mut drained = rig.clone();
    rig.ring_send(FIRST, SEND);
    assert_eq!([0, 1, 2].map(|position| rig.cqe(position)[6]), [0x3005, 0x3085, 0]);

    assert_eq!(drained.command(0x1f, 1 << 31 | FIRST, &[]), Status::OK);
    assert_eq!(drained.eqe(0)[..2], [0x0003_0000, FIRST]);
    drained.ring_send(FIRST, SEND);
    drained.ring_send(FIRST, SEND + 0x100);
    assert_eq!(drained.cqe(0), [0; 8]);
    assert_eq!(drained.command(0x20, FIRST, &[]), Status::OK);
    assert_eq!([0, 1, 2].map(|position| drained.cqe(position)[6]), [0x3005, 0x3085, 0x3105]);
}

#[test]
fn each_receive_is_used_once_and_in_order() {
    let mut rig = Rig::brought_up();
    (0..2).for_each(|nth| rig.expect_packet(SECOND, nth));
    let mut wire = Vec::new();
    Addressing::to_group(Rig::GROUP).encode(b"afar", &mut wire).unwrap();
    let fates = [(); 3].map(|()| rig.device.receive(&wire, &mut rig.memory, &mut ()).copies()[1].1);
    assert_eq!(fates, [Ok(()), Ok(()), Err(DropReason::NoReceivePosted)]);
    assert_eq!([0, 1, 2].map(|position| rig.cqe(position)[6]), [0x4002, 0x4042, 0]);
}

#[test]
fn packets_for_other_nodes_or_from_the_second_port_reach_nobody() {
    let mut rig = Rig::brought_up();
    rig.put(Rig::TO_GROUP + 4, &[9]);
    rig.send_to_group();
    rig.put(Rig::TO_GROUP, &[2 << 24 | Rig::DOMAIN, 0x0080_c000]);
    assert_eq!(rig.command(0x1c, FIRST, &[(0, 1 << 11), (0x28, 2 << 24)]), Status::OK);
    rig.send_to_group();
    let reasons: Vec<_> = rig.seen.receptions.iter().map(|fate| fate.dropped()).collect();
    assert_eq!(reasons, [Some(DropReason::OtherLid), Some(DropReason::PortDown)]);
}

/// On a memory-free card that key ends a scatter list. On Tavor it is a key like any other.
#[test]
fn a_receive_may_have_the_key_0x100() {
    let mut rig = Rig::brought_up();
    let region = [(0, 0xf00), (8, 0x100), (0xc, Rig::DOMAIN), (0x1c, 0x1_0000)];
    assert_eq!(rig.command(0x0d, 0, &region), Status::OK);
    rig.post_receive(FIRST, RECEIVE, [256, 0x100, BUFFER]);
    rig.send_to_group();
    assert_eq!(rig.get(BUFFER + 40), [0x0102_0304, 0x0506_0708]);
}

#[test]
fn the_address_vector_gives_the_traffic_class_and_the_flow_label() {
    let mut rig = Rig::brought_up();
    rig.put(Rig::TO_GROUP + 0xc, &[0x0ab1_2345]);
    rig.expect_packet(FIRST, 0);
    rig.send_to_group();
    assert_eq!(rig.get(BUFFER), [0x6ab1_2345]);
}
