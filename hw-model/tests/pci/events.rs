//! Events, interrupts, and queues that fill.

use mgm_hw_model::Fault;
use mgm_hw_model::PciRegion::Registers;
use mgm_hw_model::layout::Status;
use mgm_hw_model::unstable::Rig;

use crate::{Conversation, FIRST, SECOND, SEND};

const COMPLETION_EVENT: [u32; 8] = [0, Rig::CQ, 0, 0, 0, 0, 0, 0];

fn post_by_event(rig: &mut Rig, opcode: u16, modifier: u32) {
    let group = [(0, 0xff12_4001), (4, 0xffff_0000), (12, 0xa_0a0a)];
    let mut command = rig.prepare(opcode, modifier, &group);
    (command.by_event, command.token, command.out_param) = (true, 0x1234, 0);
    rig.post(&command);
}

#[test]
fn a_commands_event_has_token_status_and_result() {
    let mut rig = Rig::brought_up();
    rig.put(Rig::EQ_RING, &[!0; 8]);
    post_by_event(&mut rig, 0x27, 0);
    post_by_event(&mut rig, 0x25, 16);
    let bucket = rig.device.card().bucket(Rig::GROUP).get();
    assert_eq!(rig.eqe(0), [0x000a_0000, 0x1234, 0, 0, 0, bucket, 0, 0]);
    assert_eq!(rig.eqe(1), [0x000a_0000, 0x1234, 0, 0x0a, 0, 0, 0, 0]);
}

#[test]
fn an_event_queue_interrupts_once_each_time_that_it_is_armed() {
    let mut rig = Rig::brought_up();
    (0..2).for_each(|_| post_by_event(&mut rig, 0x31, 0));
    assert_eq!(rig.seen.vectors, [Rig::VECTOR]);
    for (read_up_to, interrupts) in [(1, 2), (2, 2)] {
        rig.ring(0x28, 4 << 24 | Rig::EQ, read_up_to);
        rig.ring(0x28, 2 << 24 | Rig::EQ, 0);
        assert_eq!(rig.seen.vectors.len(), interrupts);
    }
    assert!(!rig.device.intx());
}

#[test]
fn intx_and_its_cause_are_cleared_apart() {
    let mut rig = Rig::brought_up();
    assert_eq!(rig.command(0x13, 2, &Rig::eq_context(0)), Status::OK);
    let mut route = rig.prepare(0x12, 2, &[]);
    route.in_param = 1 << 0x0a;
    rig.post(&route);
    post_by_event(&mut rig, 0x31, 0);
    assert!(rig.device.intx() && rig.seen.vectors.is_empty());
    rig.write(Registers, 0xf_00dc, &[0, 0, 0, 1]);
    assert!(!rig.device.intx());
    assert_eq!(rig.read(Registers, 0x8_0700), [0, 0, 0, 0, 0, 0, 0, 4]);
    rig.write(Registers, 0x8_070c, &[0, 0, 0, 4]);
    assert_eq!(rig.read(Registers, 0x8_0704), [0; 4]);
}

#[test]
fn a_late_command_completes_when_the_driver_next_looks() {
    let mut rig = Rig::brought_up();
    rig.device.card_mut().arm_fault(1, Fault::Late);
    post_by_event(&mut rig, 0x26, 3);
    assert_eq!(rig.eqe(0), [0; 8]);
    assert_eq!(rig.read(Registers, 0x8_0698), [0x00, 0x40, 0x00, 0x26]);
    assert_eq!(rig.eqe(0)[..2], [0x000a_0000, 0x1234]);
}

#[test]
fn arming_a_cq_announces_an_entry_that_is_still_unread_and_only_once() {
    let mut unread = Rig::brought_up();
    unread.send_to_group();
    let mut read = unread.clone();
    assert_eq!(unread.eqe(0), [0; 8]);
    (0..2).for_each(|_| unread.ring(0x20, 2 << 24 | Rig::CQ, !0));
    assert_eq!([unread.eqe(0), unread.eqe(1)], [COMPLETION_EVENT, [0; 8]]);

    read.ring(0x20, 1 << 24 | Rig::CQ, 0);
    read.ring(0x20, 2 << 24 | Rig::CQ, !0);
    assert_eq!(read.eqe(0), [0; 8]);
    read.send_to_group();
    assert_eq!(read.eqe(0), COMPLETION_EVENT);
}

#[test]
fn a_cq_armed_for_solicited_packets_ignores_the_others() {
    let mut rig = Rig::brought_up();
    (0..2).for_each(|nth| rig.expect_packet(SECOND, nth));
    rig.ring(0x20, 3 << 24 | Rig::CQ, !0);
    rig.send_to_group();
    assert_eq!(rig.eqe(0), [0; 8]);
    rig.put(SEND + 8, &[1 << 1]);
    rig.ring_send(FIRST, SEND);
    assert_eq!(rig.eqe(0), COMPLETION_EVENT);
}

#[test]
fn a_cq_wraps_while_it_is_read_and_overruns_when_it_is_not() {
    let mut rig = Rig::brought_up();
    (0..31).for_each(|_| rig.send_to_group());
    rig.ring(0x20, 1 << 24 | Rig::CQ, 9);
    (0..10).for_each(|_| rig.send_to_group());
    assert_eq!(rig.seen.refusals, [""; 0]);
    rig.send_to_group();
    rig.assert_refused("CQ 0x80 breaks: the queue is full");
    assert_eq!(rig.eqe(0), [0x0004_0000, Rig::CQ, 0, 1, 0, 0, 0, 0]);
    assert_eq!(
        rig.cqe(32),
        [1 << 24 | Rig::DOMAIN, 0x0080_c000, 0, 0, 0xff12_4001, 0xffff_0000, 0, 0xa_0a0a]
    );
}

#[test]
fn a_full_event_queue_loses_events_rather_than_overwrite_them() {
    let mut rig = Rig::brought_up();
    (0..32).for_each(|_| post_by_event(&mut rig, 0x31, 0));
    assert_eq!(rig.seen.refusals, ["EQ 1 loses an event: the queue is full"]);
    assert_eq!(rig.eqe(31), [0; 8]);
}
