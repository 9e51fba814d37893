//! Reads bytes as the actions of a hostile driver of a ConnectX's PCI device, as `fuzz` does for an
//! InfiniHost's.

use std::sync::LazyLock;

use super::Rig;
use super::fuzz::{self, Input};

const FRAME: u32 = 0x8000;
/// A frame for the rig's MAC that has the headers of IPv4 and TCP, and 46 bytes more.
const FRAME_WORDS: [u32; 6] = [0x0100_5e00, 0x0001_0200, 0, 0x0800_4500, 0x0056_0000, 0x4000_4006];

pub(super) fn run(bytes: &[u8]) -> Rig {
    static BROUGHT_UP: LazyLock<Rig> = LazyLock::new(Rig::connectx);
    fuzz::drive(BROUGHT_UP.clone(), Input(bytes), act)
}

fn act(rig: &mut Rig, input: &mut Input<'_>) {
    let nth = u32::from(input.byte() % 4);
    let buffer = |input: &mut Input<'_>| {
        [input.pick(&[200, 200, 4096, 0, 16, 20_000]), Rig::CONNECTX_KEY, FRAME]
    };
    match input.byte() % 16 {
        // Registers, memory, faults and packets are alike on both cards.
        0 | 1 => fuzz::act(rig, input),
        2..=4 => {
            let opcode = input.pick(&[0, 0, 0, 0x40, 0xfc0]) + u16::from(input.byte() % 0x40);
            let (modifier, mailbox) = Rig::connectx_command(opcode, nth);
            fuzz::post_spoiled(rig, input, (opcode, modifier), &mailbox);
        }
        5 => rig.ring_short(input.pick(&[0x14, 0x800, 0x800, 0x804, 0xff8]), input.word()),
        6 => rig.ring(0x20, u32::from(input.byte() % 4) << 24 | Rig::CQ, input.word()),
        7 => {
            let place = input.pick(&[Rig::PAGE_LISTS, Rig::RECORDS]);
            input.spoil(rig, place, 24);
        }
        8..=11 => {
            let [length, key, _] = buffer(input);
            let at = rig.add_receive(nth, [length, key, 0xc000]);
            input.spoil(rig, at, 8);
        }
        _ => {
            // The card looks only at the slot that is next, and most runs send once or twice.
            let (count, [length, key, address]) =
                (input.pick(&[0, 0, 1, 1, 2, 3, 8]), buffer(input));
            let at = Rig::send_slot(nth, count);
            rig.put(FRAME, &FRAME_WORDS);
            input.spoil(rig, FRAME, 14);
            rig.put_ring_send(nth, count, [length / 2, key, 0, address]);
            match input.byte() % 4 {
                1 if nth >= 2 => rig.put(at + 4, &[0x0005_4002, 0x3d]),
                2 if nth >= 2 => {
                    // A large send, with 54 bytes of headers, in parts of 16.
                    rig.put(at, &[0x0e, 6, 0x3d, 0, 16 << 16 | 54]);
                    rig.put(at + 0x14, &FRAME_WORDS);
                    rig.put(at + 0x50, &[length / 2, key, 0, address]);
                }
                _ => {}
            }
            input.spoil(rig, at, 24);
            rig.ring_short(0x14, Rig::CONNECTX_QPS[nth as usize] << 8);
        }
    }
}

#[test]
fn random_drivers_do_no_harm_and_get_deep() {
    let depths = [
        "an interrupt",
        "a frame",
        "two receivers",
        "no region has that key",
        "the page is not present",
        "those pages are mapped already",
        "a large send needs TCP headers",
        "the message is longer than the MTU",
        "the QP is in another state",
    ];
    fuzz::assert_reaches(run, &depths);
}
