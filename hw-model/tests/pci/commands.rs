//! What commands give, and the status of each mistake in one.

use mgm_hw_model::layout::Status;
use mgm_hw_model::unstable::Rig;

use crate::{Conversation, FIRST};

fn with(mut context: Vec<(u32, u32)>, offset: u32, word: u32) -> Vec<(u32, u32)> {
    context.push((offset, word));
    context
}

/// Asks a port's agent, and gives the start of the answer's header and of its data.
fn get_attribute(rig: &mut Rig, port: u32, attribute: u32) -> ([u32; 2], [u32; 10]) {
    assert_eq!(rig.command(0x24, port, &[(0, 0x0101_0101), (0x10, attribute << 16)]), Status::OK);
    (rig.get(Rig::OUTBOX), rig.get(Rig::OUTBOX + 0x40))
}

#[test]
fn the_card_describes_itself() {
    let mut rig = Rig::powered_on();
    assert_eq!(rig.command(0x04, 0, &[]), Status::OK);
    assert_eq!(rig.get(Rig::OUTBOX), [0x0000_0003, 0x0000_0005, 0, 4]);
    assert_eq!(rig.get(Rig::OUTBOX + 0x20), [0, 0x7f0_0000, 0, 0x7ff_ffff, 0, 0x8_1000, 16]);
    assert_eq!(rig.command(0x05, 0, &[]), Status::OK);
    assert_eq!(rig.get(Rig::OUTBOX), [0, 0, 0, 0x7ff_ffff, 0x10]);
    assert_eq!(rig.command(0x06, 0, &[]), Status::OK);
    assert_eq!(rig.get(Rig::OUTBOX), [0x15b3, 0x5a44, 0xa1]);

    assert_eq!(rig.command(0x03, 0, &[]), Status::OK);
    assert_eq!(rig.get(Rig::OUTBOX + 0x10), [0x0010_0a18, 0, 0x0011_0715, 0x0015_0006, 0x0400]);
    assert_eq!(
        rig.get(Rig::OUTBOX + 0x34),
        [0x4312, 0, 5, 0, 0x0030_0044, 0x1003_000c, 0, 0x003b_03f0]
    );
    assert_eq!(rig.get(Rig::OUTBOX + 0x80), [0x0100_0100, 0x0020_0020, 0x0040_0040, 0x0020_0020]);
}

#[test]
fn the_first_port_is_active_and_the_second_down() {
    let mut rig = Rig::brought_up();
    let mut get = |port, attribute| get_attribute(&mut rig, port, attribute);
    let (header, info) = get(1, 0x15);
    assert_eq!(header, [0x0101_0181, 0]);
    assert_eq!(
        info[2..],
        [0xfe80_0000, 0, 0x0001_0001, 0, 0, 0x0103_0302, 0x1450_0011, 0x4010_0000]
    );
    assert_eq!(get(2, 0x15).1[8], 0x1120_0011);
    assert_eq!(get(2, 0x11).1[5..], [0x0002_c900, 0x006d_6702, 0x0020_5a44, 0xa1, 0x0200_02c9]);
    assert_eq!(get(1, 0x16).1[..2], [0xffff_0000, 0]);
    assert_eq!(get(1, 0x99).0, [0x0101_0181, 0x000c_0000]);
}

#[test]
fn set_ib_replaces_the_capabilities_of_its_port_alone() {
    const IS_SUBNET_MANAGER: u32 = 1 << 1;
    let mut rig = Rig::brought_up();
    for mask in [IS_SUBNET_MANAGER, 0] {
        assert_eq!(rig.command(0x0c, 1, &[(4, mask)]), Status::OK);
        let capabilities = [1, 2].map(|port| get_attribute(&mut rig, port, 0x15).1[5]);
        assert_eq!(capabilities, [mask, 0]);
    }
}

#[test]
fn each_mistake_has_its_status_and_its_cause() {
    let (qp, eq, cq) = (Rig::qp_context, || Rig::eq_context(128), || Rig::cq_context(0x81));
    let cases = [
        (0x35, 0, vec![], Status::BAD_OP, "not emulated"),
        (0x07, 0, vec![], Status::BAD_SYS_STATE, "CLOSE_HCA must come first"),
        (0x09, 3, vec![], Status::BAD_PARAM, "no such port"),
        (0x0c, 3, vec![], Status::BAD_PARAM, "no such port"),
        (0x24, 0, vec![], Status::BAD_PARAM, "no such port"),
        (0x0d, 0x12, vec![(8, 0x13)], Status::BAD_INDEX, "does not belong"),
        (0x0d, 0x10, vec![(8, 0x110)], Status::BAD_RES_STATE, "already owns"),
        (0x0f, 0x12, vec![], Status::BAD_RES_STATE, "owns nothing"),
        (0x11, 511, vec![], Status::BAD_PARAM, "at most 510"),
        (0x11, 2, vec![(4, 0x7ff_fff8)], Status::BAD_PARAM, "card's memory"),
        (0x12, 2, vec![], Status::BAD_RES_STATE, "owns nothing"),
        (0x13, 32, eq(), Status::BAD_INDEX, "does not fit"),
        (0x13, Rig::EQ, eq(), Status::BAD_RES_STATE, "already owns"),
        (0x13, 2, Rig::eq_context(160), Status::BAD_PARAM, "no such interrupt"),
        (0x13, 2, with(eq(), 0x0c, 23 << 24), Status::EXCEED_LIM, "too many entries"),
        (0x16, 0x82, cq(), Status::BAD_INDEX, "another queue"),
        (0x16, 0x81, with(cq(), 0x14, 9), Status::BAD_RESOURCE, "event queue"),
        (0x17, 0x1_0080, vec![], Status::BAD_RES_STATE, "owns nothing"),
        (0x19, 0x406, with(qp(), 0x08, 0 << 16), Status::BAD_PARAM, "only UD"),
        (0x19, 0x406, with(qp(), 0x08, 1 << 16), Status::BAD_PARAM, "only UD"),
        (0x19, 0x406, with(qp(), 0x08, 7 << 16), Status::BAD_PARAM, "MLX"),
        (0x19, 0x406, with(qp(), 0xb4, 1 << 24), Status::BAD_PARAM, "shared receive"),
        (0x19, 0x406, with(qp(), 0xa4, 0x81), Status::BAD_RESOURCE, "completion queue"),
        (0x19, 0x406, with(qp(), 0x28, 3 << 24), Status::BAD_PARAM, "no such port"),
        (0x19, 0x406, with(qp(), 0x28, 1 << 24 | 32), Status::BAD_PARAM, "P_Key index"),
        (0x19, 0x405, qp(), Status::BAD_RES_STATE, "already owns"),
        (0x19, FIRST, qp(), Status::BAD_QPEE_STATE, "another state"),
        (0x1a, FIRST, qp(), Status::BAD_QPEE_STATE, "another state"),
        (0x1e, 0x406, qp(), Status::BAD_QPEE_STATE, "another state"),
        (0x21, FIRST, qp(), Status::BAD_QPEE_STATE, "not in error"),
        (0x22, 1 << 24, vec![], Status::BAD_PARAM, "end-to-end"),
        (0x23, 0x401, vec![], Status::BAD_PARAM, "even"),
    ];
    for (opcode, modifier, mailbox, status, cause) in cases {
        let mut rig = Rig::brought_up();
        assert_eq!(rig.command(opcode, modifier, &mailbox), status, "{opcode:#x}: {cause}");
        rig.assert_refused(cause);
    }
}

#[test]
fn no_table_may_be_larger_than_the_cards_memory() {
    let table = vec![(0xd0, 8), (0xd4, 8), (0xd8, 4)];
    for (offset, too_large) in [(0x34, 20), (0x54, 22), (0x84, 7), (0xf8, 22), (0xd8, 20)] {
        let mut rig = Rig::powered_on();
        assert_eq!(
            rig.command(0x07, 0, &with(table.clone(), offset, too_large)),
            Status::EXCEED_LIM
        );
        assert_eq!(rig.command(0x07, 0, &with(table.clone(), offset, too_large - 1)), Status::OK);
    }
}

#[test]
fn a_bad_output_mailbox_leaves_the_object_with_the_card() {
    let mut rig = Rig::brought_up();
    for (opcode, number) in [(0x17, Rig::CQ), (0x14, Rig::EQ), (0x0f, 0x10)] {
        let mut command = rig.prepare(opcode, number, &[]);
        command.out_param = Rig::MEMORY_SIZE.into();
        assert_eq!(rig.post(&command), Status::BAD_PARAM);
        assert_eq!(rig.command(opcode, number, &[]), Status::OK);
        assert_eq!(rig.command(opcode, number, &[]), Status::BAD_RES_STATE);
    }
}

#[test]
fn a_qp_goes_through_its_states_and_takes_only_the_fields_marked() {
    let mut rig = Rig::brought_up();
    let walk = [
        (0x19, 1),
        (0x2d, 1),
        (0x1a, 2),
        (0x1b, 3),
        (0x1f, 5),
        (0x38, 5),
        (0x20, 3),
        (0x1e, 6),
        (0x21, 0),
    ];
    for (opcode, state) in walk {
        assert_eq!(rig.command(opcode, 0x406, &Rig::qp_context()), Status::OK);
        assert_eq!(rig.state_of(0x406), state, "{opcode:#x}");
    }
    for (marked, qkey) in [(0, Rig::QKEY), (1 << 5, 7)] {
        assert_eq!(rig.command(0x1c, FIRST, &[(0, marked), (0xb0, 7)]), Status::OK);
        rig.state_of(FIRST);
        assert_eq!(rig.get(Rig::OUTBOX + 0xb0), [qkey]);
    }
}
