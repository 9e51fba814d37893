//! Work requests that end in error completions.

use mgm_hw_model::layout::Status;
use mgm_hw_model::unstable::Rig;

use crate::{BUFFER, Conversation, FIRST, RECEIVE, RECEIVE_ERROR, SECOND, SEND, SEND_ERROR, TEXT};

const LENGTH: u32 = 1 << 24;
const OPERATION: u32 = 2 << 24;
const PROTECTION: u32 = 4 << 24;
const FLUSHED: u32 = 5 << 24;

const SQE: u32 = 4;
const ERROR: u32 = 6;

#[test]
fn a_bad_send_completes_in_error_and_stops_the_send_queue() {
    let (data, physical, paged) = (SEND + 0x40, Rig::PHYSICAL_KEY, Rig::PAGED_KEY);
    let cases: [(u32, &[u32], u32, &str); 12] = [
        (data, &[2049], LENGTH, "longer than the MTU"),
        (data, &[0x7fff_ffff], LENGTH, "longer than the MTU"),
        (data, &[1 << 31 | 13], OPERATION, "past the request's end"),
        (data, &[8, 0x12], PROTECTION, "no region has that key"),
        (data, &[8, physical | 0x100], PROTECTION, "no region has that key"),
        (data, &[8, physical, 0, 0xfffc], PROTECTION, "outside the host's memory"),
        (data, &[8, physical, !0, !0], PROTECTION, "outside its region"),
        (data, &[8, paged, 0, Rig::VIRTUAL - 1], PROTECTION, "outside its region"),
        (data, &[8, paged, 0, Rig::VIRTUAL + 0xff9], PROTECTION, "outside its region"),
        (SEND + 0x14, &[0x12], PROTECTION, "no region has that key"),
        (Rig::TO_GROUP, &[1 << 24 | 6], OPERATION, "another protection domain"),
        (Rig::TO_GROUP, &[2 << 24 | Rig::DOMAIN], OPERATION, "another port"),
    ];
    for (at, words, syndrome, cause) in cases {
        let mut rig = Rig::brought_up();
        rig.put_send(SEND, Rig::TO_GROUP, 0xff_ffff, [8, physical, 0, TEXT]);
        rig.put(at, words);
        rig.ring_send(FIRST, SEND);
        rig.assert_refused(cause);
        assert_eq!(rig.cqe(0), [FIRST, 0, 0, 0, syndrome, 0, 0x3005, SEND_ERROR], "{cause}");
        assert_eq!((rig.state_of(FIRST), rig.seen.receptions.len()), (SQE, 0));
    }
}

#[test]
fn a_stopped_send_queue_flushes_until_it_is_restarted() {
    let mut rig = Rig::brought_up();
    rig.put_send(SEND, Rig::TO_GROUP, 0xff_ffff, [8, Rig::PHYSICAL_KEY, 0, TEXT]);
    let rdma_write = 0x08;
    rig.ring(0x10, SEND | rdma_write, FIRST << 8 | 5);
    rig.send_to_group();
    assert_eq!(rig.command(0x1d, FIRST, &[]), Status::OK);
    rig.send_to_group();
    assert_eq!([0, 1, 2].map(|position| rig.cqe(position)[4]), [OPERATION, FLUSHED, 0]);
    assert_eq!(rig.seen.receptions.len(), 1);
}

#[test]
fn a_chain_of_sends_that_loops_is_cut() {
    let mut rig = Rig::brought_up();
    rig.put_send(SEND, Rig::TO_GROUP, 0xff_ffff, [8, Rig::PHYSICAL_KEY, 0, TEXT]);
    rig.put(SEND, &[SEND | 0x0a, 5]);
    rig.ring_send(FIRST, SEND);
    rig.assert_refused("does not end");
    assert_eq!(rig.seen.receptions.len(), 1);
}

#[test]
fn a_bad_receive_breaks_its_own_qp_and_no_other() {
    let region = |flags, domain| vec![(0, flags), (8, 0x12), (0xc, domain), (0x1c, 0x1_0000)];
    let cases = [
        (47, region(0xf00, Rig::DOMAIN), LENGTH, "cannot hold"),
        (48, region(0x700, Rig::DOMAIN), PROTECTION, "does not permit"),
        (48, region(0xf00, 6), PROTECTION, "another protection domain"),
        (48, region(0xd00, Rig::DOMAIN), PROTECTION, "not present"),
    ];
    for (length, region, syndrome, cause) in cases {
        let mut rig = Rig::brought_up();
        assert_eq!(rig.command(0x0d, 0x12, &region), Status::OK);
        rig.post_receive(FIRST, RECEIVE, [length, 0x12, BUFFER]);
        rig.expect_packet(FIRST, 1);
        rig.expect_packet(SECOND, 2);
        rig.send_to_group();
        rig.assert_refused(cause);
        assert_eq!(rig.cqe(1), [FIRST, 0, 0, 0, syndrome | 1, 0, 0x4002, RECEIVE_ERROR]);
        assert_eq!((rig.cqe(2)[0], rig.cqe(2)[5]), (SECOND, 48));
        assert_eq!([FIRST, SECOND].map(|qpn| rig.state_of(qpn)), [ERROR, 3]);
    }
}

#[test]
fn a_qp_in_error_flushes_its_receives_with_one_entry() {
    let mut rig = Rig::brought_up();
    (0..3).for_each(|nth| rig.expect_packet(FIRST, nth));
    assert_eq!(rig.command(0x1e, FIRST, &[]), Status::OK);
    rig.expect_packet(FIRST, 3);
    assert_eq!(rig.cqe(0), [FIRST, 0, 0, 0, FLUSHED | 2, 0, 0x4002, RECEIVE_ERROR]);
    assert_eq!(rig.cqe(1), [FIRST, 0, 0, 0, FLUSHED, 0, 0x40c2, RECEIVE_ERROR]);
}

#[test]
fn a_receive_queue_holds_65535_requests() {
    let mut rig = Rig::brought_up();
    (0..255).for_each(|_| rig.ring(0x18, RECEIVE | 2, FIRST << 8));
    rig.ring(0x18, RECEIVE | 2, FIRST << 8 | 255);
    assert_eq!(rig.seen.refusals, [""; 0]);
    rig.ring(0x18, RECEIVE | 2, FIRST << 8 | 1);
    rig.assert_refused("the queue is full");
}

#[test]
fn a_special_qp_takes_receives_but_cannot_send() {
    let mut rig = Rig::brought_up();
    assert_eq!(rig.command(0x23, 0x400, &[]), Status::OK);
    let context = [Rig::qp_context(), vec![(0x08, 7 << 16)]].concat();
    for transition in [0x19, 0x1a, 0x1b] {
        assert_eq!(rig.command(transition, 0x401, &context), Status::OK);
    }
    rig.expect_packet(0x401, 0);
    assert_eq!(rig.seen.refusals, [""; 0]);
    rig.ring_send(0x401, SEND);
    assert_eq!(rig.cqe(0), [0x401, 0, 0, 0, OPERATION, 0, 0x3005, SEND_ERROR]);
}
