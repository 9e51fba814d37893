//! What a ConnectX does its own way. Its QPs are counted from 0: two UD, and two Ethernet.

use mgm_hw_model::layout::Status;
use mgm_hw_model::unstable::Rig;
use mgm_hw_model::{DropReason, PciRegion, Qpn};

use crate::{BUFFER, Conversation, TEXT};

const KEY: u32 = Rig::CONNECTX_KEY;
const QPS: [u32; 4] = Rig::CONNECTX_QPS;

fn send(rig: &mut Rig, nth: u32, count: u32, data: [u32; 4]) {
    rig.put_ring_send(nth, count, data);
    rig.ring_short(0x14, QPS[nth as usize] << 8);
}

/// A completion's QP, length, request and syndrome, and last byte.
fn completion(rig: &Rig, position: u32) -> [u32; 4] {
    let words: [u32; 8] = rig.get(Rig::CONNECTX_CQ_RING + 32 * position);
    [words[0], words[5], words[6], words[7]]
}

fn last_fates(rig: &Rig) -> Vec<(u32, Result<(), DropReason>)> {
    let copies = rig.seen.receptions.last().unwrap().copies().iter();
    copies.map(|&(qpn, fate): &(Qpn, _)| (qpn.get(), fate)).collect()
}

fn put_bytes(rig: &mut Rig, at: u32, hex: &str) -> u32 {
    let digits: String = hex.split_whitespace().collect();
    let bytes = (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16));
    let bytes: Vec<u8> = bytes.map(Result::unwrap).collect();
    rig.memory[at as usize..][..bytes.len()].copy_from_slice(&bytes);
    bytes.len() as u32
}

#[test]
fn it_is_a_connectx_3_whose_rings_start_blank() {
    let mut rig = Rig::connectx();
    assert_eq!(rig.read(PciRegion::Config, 0), [0xb3, 0x15, 0x03, 0x10]);
    assert_eq!([0, 31].map(|position| completion(&rig, position)), [[0, 0, 0, 0x80]; 2]);
    for (port, kind) in [(1, 0x82), (2, 0x81)] {
        assert_eq!(rig.command(0x43, port, &[]), Status::OK);
        assert_eq!(rig.memory[Rig::OUTBOX as usize], kind);
    }
}

#[test]
fn a_datagram_spares_only_a_sender_that_has_loopback_off() {
    let mut rig = Rig::connectx();
    rig.put(TEXT, &[0x0102_0304]);
    for nth in [0, 1, 1] {
        rig.add_receive(nth, [256, KEY, BUFFER + 256 * nth]);
    }
    send(&mut rig, 0, 0, [4, KEY, 0, TEXT]);
    assert_eq!(last_fates(&rig), [(QPS[0], Err(DropReason::LoopbackOff)), (QPS[1], Ok(()))]);
    assert_eq!([0, 1].map(|it| completion(&rig, it)), [[QPS[0], 0, 0, 0x4a], [QPS[1], 44, 0, 1]]);
    assert_eq!(rig.get(BUFFER + 256 + 40), [0x0102_0304]);
    send(&mut rig, 1, 0, [4, KEY, 0, TEXT]);
    assert_eq!(last_fates(&rig), [(QPS[0], Ok(())), (QPS[1], Ok(()))]);
}

#[test]
fn owner_bits_flip_with_each_lap_and_the_record_makes_room() {
    let mut rig = Rig::connectx();
    (0..32).for_each(|count| send(&mut rig, 0, count, [0; 4]));
    assert_eq!(completion(&rig, 31), [QPS[0], 0, 31 << 16, 0x4a]);
    let mut unread = rig.clone();
    send(&mut unread, 0, 32, [0; 4]);
    unread.assert_refused("the queue is full");
    rig.put(Rig::RECORDS, &[1]);
    send(&mut rig, 0, 32, [0; 4]);
    assert_eq!(completion(&rig, 0), [QPS[0], 0, 32 << 16, 0xca]);
}

#[test]
fn an_entry_gets_one_event_however_often_its_queue_is_armed() {
    let mut rig = Rig::connectx();
    let events = |rig: &Rig| (0..32).filter(|&it| rig.eqe(it)[..2] == [0, Rig::CQ]).count();
    send(&mut rig, 0, 0, [0; 4]);
    assert_eq!(events(&rig), 0);
    (0..3).for_each(|_| rig.ring(0x20, 2 << 24 | Rig::CQ, 0));
    assert_eq!(events(&rig), 1);
    send(&mut rig, 0, 1, [0; 4]);
    assert_eq!(events(&rig), 2);
}

#[test]
fn a_frame_gets_its_checksums_its_tag_and_its_padding() {
    let mut rig = Rig::connectx();
    // The IP header is the usual worked example, cut down to four bytes of UDP payload.
    let udp = "01005e000001 020000000001 0800 4500 0020 0000 4000 4011 0000 c0a80001 c0a800c7 \
               0001 0002 000c 0000 61626364";
    let length = put_bytes(&mut rig, TEXT, udp);
    rig.add_receive(2, [256, KEY, BUFFER]);
    rig.put_ring_send(3, 0, [length, KEY, 0, TEXT]);
    rig.put(Rig::send_slot(3, 0) + 4, &[0x0005_4002, 0x3d]);
    rig.ring_short(0x14, QPS[3] << 8);
    assert_eq!(last_fates(&rig), [(QPS[2], Ok(())), (QPS[3], Err(DropReason::NoReceivePosted))]);
    assert_eq!(completion(&rig, 1), [QPS[2], 64, 0, 1]);
    let received: [u32; 12] = rig.get(BUFFER);
    assert_eq!([received[3], received[7] >> 16, received[11] >> 16], [0x8100_0005, 0xb8b4, 0xb8f3]);
}

#[test]
fn a_frame_that_is_too_long_is_dropped_and_breaks_nothing() {
    let mut rig = Rig::connectx();
    put_bytes(&mut rig, TEXT, "01005e000001");
    rig.add_receive(2, [100, KEY, BUFFER]);
    for (count, (length, fate)) in
        (0..).zip([(101, Err(DropReason::BufferTooSmall)), (100, Ok(()))])
    {
        send(&mut rig, 3, count, [length, KEY, 0, TEXT]);
        assert_eq!(last_fates(&rig)[0], (QPS[2], fate));
    }
}

#[test]
fn a_bad_send_fails_and_an_error_flushes_each_receive() {
    let mut rig = Rig::connectx();
    rig.put_ring_send(0, 1, [0; 4]);
    send(&mut rig, 0, 0, [4, KEY + 1, 0, TEXT]);
    rig.assert_refused("no region has that key");
    assert_eq!(
        [0, 1].map(|it| completion(&rig, it)[2..].to_vec()),
        [[4, 0x5e], [1 << 16 | 5, 0x5e]]
    );
    assert_eq!(rig.state_of(QPS[0]), 4);
    (0..2).for_each(|_| _ = rig.add_receive(1, [256, KEY, BUFFER]));
    assert_eq!(rig.command(0x1e, QPS[1], &[]), Status::OK);
    assert_eq!(
        [3, 4].map(|it| completion(&rig, it)),
        [[QPS[1], 0, 1 << 16 | 5, 0x1e], [0, 0, 0, 0x80]]
    );
}

#[test]
fn bad_mappings_contexts_and_doorbells_are_refused_with_their_cause() {
    for (opcode, modifier, change, cause) in [
        (0xffa, 1, (0x04, 0x10_0000), "mapped already"),
        (0xffa, 257, (0x04, 0), "at most 256"),
        (0xffa, 1, (0x0c, 40), "larger than any memory"),
        (0x16, 0x81, (0x1c, 0x1000), "no memory that the driver has mapped"),
        (0x16, 0x81, (0x1c, 0x800), "not present"),
        (0x16, 0x81, (0x0c, 23 << 24), "too many entries"),
        (0x16, 0x81, (0x14, 9), "event queue does not exist"),
        (0x13, 13, (0x14, 32), "no such interrupt"),
        (0x19, 0x50, (0x08, 0), "only UD QPs"),
    ] {
        let (mut rig, (_, mut words)) = (Rig::connectx(), Rig::connectx_command(opcode, 0));
        if opcode != 0xffa {
            assert_eq!(rig.clone().command(opcode, modifier, &words), Status::OK, "{cause}");
        }
        words.push(change);
        assert_ne!(rig.command(opcode, modifier, &words), Status::OK, "{cause}");
        rig.assert_refused(cause);
    }
    let mut rig = Rig::connectx();
    rig.ring_short(0x14, 0x99 << 8);
    rig.assert_refused("no such QP");
    rig.ring_short(0x808, 1 << 31);
    rig.assert_refused("no such event queue");
}

#[test]
fn a_queue_whose_page_list_is_unmapped_fails_its_send() {
    let mut rig = Rig::connectx();
    let mut unmap = rig.prepare(0xff9, 1, &[]);
    unmap.in_param = 0x10_0000;
    assert_eq!(rig.post(&unmap), Status::OK);
    send(&mut rig, 0, 0, [0; 4]);
    assert!(rig.seen.refusals[0].contains("no memory that the driver has mapped"));
    assert!(rig.seen.receptions.is_empty());
}
