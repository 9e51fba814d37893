//! Configuration space, access widths and reset.

use mgm_hw_model::PciRegion::{Config, Doorbells, Registers};
use mgm_hw_model::layout::Status;
use mgm_hw_model::unstable::Rig;
use mgm_hw_model::{Entries, Fault, Qpn};

use crate::{Conversation, FIRST, SEND, TEXT};

#[test]
fn it_is_a_tavor_with_two_bars_and_msi_x() {
    let mut rig = Rig::powered_on();
    rig.write(Config, 0, &[0xff; 256]);
    assert_eq!(rig.read(Config, 0x00), [0xb3, 0x15, 0x44, 0x5a]);
    assert_eq!(rig.read(Config, 0x08), [0xa1, 0x00, 0x06, 0x0c]);
    let bars = [0x10, 0x18, 0x20].map(|at| u64::from_le_bytes(rig.read(Config, at)));
    assert_eq!(bars, [0xffff_ffff_fff0_0004, 0xffff_ffff_ff80_000c, 0]);
    assert_eq!(rig.read(Config, 0x34), [0x40]);
    assert_eq!(rig.read(Config, 0x40), [0x11, 0, 31, 0xc0, 0, 0x20, 8, 0, 0, 0x22, 8, 0]);
}

#[test]
fn accesses_outside_a_region_or_of_part_of_a_word_go_nowhere() {
    let mut rig = Rig::powered_on();
    for (region, offset) in [(Config, 0xfe), (Registers, 0x8_0681), (Doorbells, u64::MAX - 3)] {
        assert_eq!(rig.read(region, offset), [0xff; 4]);
        rig.write(region, offset, &[1; 4]);
        rig.assert_refused("is ignored");
    }
    rig.write(Registers, 0x8_0680, &[1; 2]);
    assert_eq!(rig.read(Registers, 0x8_0680), [0; 8]);
}

#[test]
fn a_doorbell_can_be_rung_one_word_at_a_time() {
    let mut rig = Rig::brought_up();
    rig.put_send(SEND, Rig::TO_GROUP, 0xff_ffff, [8, Rig::PHYSICAL_KEY, 0, TEXT]);
    rig.write(Doorbells, 0x3014, &(FIRST << 8 | 5).to_be_bytes());
    rig.assert_refused("its first word was not written");
    rig.write(Doorbells, 0x3010, &(SEND | 0x0a).to_be_bytes());
    assert_eq!(rig.seen.receptions.len(), 0);
    rig.write(Doorbells, 0x3014, &(FIRST << 8 | 5).to_be_bytes());
    assert_eq!(rig.seen.receptions.len(), 1);
}

#[test]
fn a_doorbell_reaches_only_the_queues_of_its_own_page() {
    let mut rig = Rig::brought_up();
    for (doorbell, high, cause) in [
        (0x10, SEND | 0x0a, "no such QP"),
        (0x18, SEND | 2, "no such QP"),
        (0x20, 2 << 24 | Rig::CQ, "no such completion queue"),
        (0x28, 2 << 24 | Rig::EQ, "no such event queue"),
        (0x00, 0, "not emulated"),
    ] {
        rig.write(
            Doorbells,
            0x4000 + doorbell,
            &[high, FIRST << 8 | 5].map(u32::to_be_bytes).concat(),
        );
        rig.assert_refused(cause);
    }
    assert_eq!(rig.cqe(0), [0; 8]);
}

#[test]
fn reset_forgets_the_queues_but_not_the_faults_or_the_tables_bytes() {
    let mut rig = Rig::brought_up();
    rig.device.card_mut().arm_fault(1, Fault::Fail);
    rig.write(Registers, 0xf_0010, &[0, 0, 0, 1]);
    let card = rig.device.card();
    assert!(card.qp(Qpn::new(FIRST)).is_none());
    assert!(card.table().find(card.bucket(Rig::GROUP), Rig::GROUP).is_ok());
    assert_eq!(rig.command(0x25, 0, &[]), Status::INTERNAL_ERR);
    assert_eq!(rig.command(0x25, 0, &[]), Status::BAD_SYS_STATE);
    assert_eq!(rig.command(0x22, FIRST, &[]), Status::BAD_SYS_STATE);
}
