//! Reads bytes as the actions of a hostile driver. Most actions are correct but for a few words,
//! and most words are ones that mean something to the device, so that a fuzzer gets deep.

use std::sync::LazyLock;

use super::Rig;
use crate::layout::Addressing;
use crate::{Entries, Fault, Gid, Lid, PciDevice, PciRegion, Qpn, Reception};

/// Longer inputs find nothing that shorter ones do not, and take longer.
pub(super) const MAX_ACTIONS: usize = 256;

/// Runs the bytes against a [`PciDevice`].
pub(super) fn run(bytes: &[u8]) -> Rig {
    static BROUGHT_UP: LazyLock<Rig> = LazyLock::new(Rig::brought_up);
    let mut input = Input(bytes);
    let rig = if input.byte() == 0xff { Rig::powered_on() } else { BROUGHT_UP.clone() };
    drive(rig, input, act)
}

/// Has `act` use up the input, and checks what must hold whatever it does.
pub(super) fn drive(mut rig: Rig, mut input: Input<'_>, act: fn(&mut Rig, &mut Input<'_>)) -> Rig {
    for _ in 0..MAX_ACTIONS {
        if input.0.is_empty() {
            break;
        }
        let already_seen = rig.seen.receptions.len();
        act(&mut rig, &mut input);
        for reception in &rig.seen.receptions[already_seen..] {
            check(&rig.device, reception);
        }
    }
    assert!(rig.seen.vectors.iter().all(|&vector| vector < PciDevice::MSI_X_VECTORS));
    // However the driver has behaved, the card still answers.
    rig.read::<4>(PciRegion::Registers, 0x8_0698);
    assert_eq!(rig.command(0x31, 0, &[]).get(), 0, "NOP fails");
    assert!(!rig.device.card().register().go(), "the register stays busy");
    rig
}

/// A multicast is offered to just the members of the entry that matched.
fn check(device: &PciDevice, reception: &Reception) {
    if let Some(index) = reception.entry() {
        let entry = device.card().table().entry(index).expect("the entry is in the table");
        assert!(entry.members().eq(reception.copies().iter().map(|&(qpn, _)| qpn)));
    }
    assert_eq!(reception.dropped().is_some(), reception.copies().is_empty());
}

pub(super) fn act(rig: &mut Rig, input: &mut Input<'_>) {
    match input.byte() % 16 {
        0 => {
            let (region, offset) = input.place();
            rig.write(region, offset, input.bytes(16));
        }
        1 => {
            let (region, offset) = input.place();
            rig.read::<4>(region, offset);
        }
        2 => {
            let (address, bytes) = (usize::from(input.half()), input.bytes(64));
            rig.memory[address..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
        }
        3..=5 => command(rig, input),
        6 => rig.ring(input.pick(&[0x10, 0x18, 0x20, 0x28]), input.word(), input.word()),
        7 => {
            let (doorbell, number) = input.pick(&[(0x20, Rig::CQ), (0x28, Rig::EQ)]);
            rig.ring(doorbell, u32::from(input.byte() % 6) << 24 | number, input.word());
        }
        8 | 9 => {
            let (qpn, at) = (input.pick(&Rig::QPS), input.request());
            rig.post_receive(qpn, at, input.buffer());
            input.spoil(rig, at, 8);
        }
        10..=12 => {
            let (qpn, at, [length, key, address]) =
                (input.pick(&Rig::QPS), input.request(), input.buffer());
            let (vector, to) = input.pick(&[(Rig::TO_GROUP, 0xff_ffff), (Rig::TO_SELF, 0x404)]);
            rig.put_send(at, vector, to, [length / 2, key, 0, address]);
            input.spoil(rig, at, 20);
            rig.ring_send(qpn, at);
        }
        13 => {
            let fault = input.pick(&[Fault::Fail, Fault::Late]);
            rig.device.card_mut().arm_fault((input.byte() % 4).into(), fault);
        }
        _ => packet(rig, input),
    }
}

fn command(rig: &mut Rig, input: &mut Input<'_>) {
    let opcode = u16::from(input.byte() % 0x40);
    let (modifier, mailbox) = match opcode {
        0x07 => (0, vec![(0x34, 16), (0x54, 16), (0x84, 5), (0xf8, 8), (0xd0, 6), (0xd4, 1)]),
        0x0d => (0x12, vec![(0x00, 0xd00), (0x08, 0x12), (0x0c, Rig::DOMAIN), (0x1c, !0)]),
        0x12..=0x14 => (input.pick(&[Rig::EQ, 2]), Rig::eq_context(input.pick(&[0, 128]))),
        0x16 | 0x17 => (Rig::CQ, Rig::cq_context(Rig::CQ)),
        0x19..=0x22 | 0x2d | 0x38 => (input.pick(&[0x404, 0x1_0405, 0x400]), Rig::qp_context()),
        0x24 => (1, vec![(0x00, 0x0101_0101), (0x10, u32::from(input.byte() % 32) << 16)]),
        0x25..=0x27 => {
            let next = u32::from(input.byte() % 20) << 6;
            let group = [(0x10, 0xff12_4001), (0x14, 0xffff_0000), (0x1c, 0xa_0a0a)];
            let rest = [(0x00, next), (0x20, 1 << 31 | 0x404), (0x24, 1 << 31 | input.word())];
            ((input.byte() % 20).into(), [group, rest].concat())
        }
        _ => (input.word(), Vec::new()),
    };
    post_spoiled(rig, input, (opcode, modifier), &mailbox);
}

/// Posts a command that is perhaps wrong in its mailbox, or in one field.
pub(super) fn post_spoiled(
    rig: &mut Rig,
    input: &mut Input<'_>,
    (opcode, modifier): (u16, u32),
    mailbox: &[(u32, u32)],
) {
    let mut command = rig.prepare(opcode, modifier, mailbox);
    let words = input.pick(&[16, 64]);
    input.spoil(rig, Rig::INBOX, words);
    (command.by_event, command.token) = (input.byte() % 2 == 1, 0x1234);
    match input.byte() % 16 {
        1 => command.op_modifier = input.byte(),
        2 => command.in_modifier = input.word(),
        3 => command.in_param = input.long(),
        4 => command.out_param = input.long(),
        _ => {}
    }
    rig.post(&command);
}

fn packet(rig: &mut Rig, input: &mut Input<'_>) {
    let other_bits = input.pick(&[0, 0, 0, 1]);
    let mut addressing = Addressing::to_group(Gid::from_bits(Rig::GROUP.to_bits() ^ other_bits));
    if input.byte() % 4 == 1 {
        (addressing.dlid, addressing.destination_qp) = (Lid::new(1), Qpn::from_word(input.word()));
    }
    let mut wire = Vec::new();
    addressing.encode(input.bytes(64), &mut wire).expect("the payload is short");
    for _ in 0..input.pick(&[0, 0, 1, 3]) {
        let at = usize::from(input.byte()) % wire.len();
        wire[at] = input.byte();
    }
    wire.truncate(wire.len() - input.pick(&[0, 0, 0, 1, 70]));
    let reception = rig.device.receive(&wire, &mut rig.memory, &mut rig.seen);
    rig.seen.receptions.push(reception);
}

/// The fuzzer's bytes. Past their end, all reads as zero.
pub(super) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn half(&mut self) -> u16 {
        u16::from_be_bytes([self.byte(), self.byte()])
    }

    pub fn bytes(&mut self, at_most: u8) -> &'a [u8] {
        let length = usize::from(self.byte() % (at_most + 1)).min(self.0.len());
        self.0.split_off(..length).unwrap_or_default()
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    pub fn word(&mut self) -> u32 {
        const MEANINGFUL: [u32; 10] = [
            0,
            !0,
            1 << 31,
            7 << 16,
            0x404,
            0x1_0405,
            Rig::CQ,
            Rig::PAGED_KEY,
            Rig::VIRTUAL,
            0x100,
        ];
        match self.byte() % 8 {
            0 | 1 => self.pick(&MEANINGFUL),
            2 => self.byte().into(),
            3 => self.half().into(),
            4 => self.request() | u32::from(self.byte() % 64),
            5 => self.pick(&Rig::QPS) << 8 | u32::from(self.byte()),
            6 => self.pick(&MEANINGFUL).wrapping_add_signed((self.byte() as i8).into()),
            _ => u32::from(self.half()) << 16 | u32::from(self.half()),
        }
    }

    pub fn long(&mut self) -> u64 {
        u64::from(self.word()) << 32 | u64::from(self.word())
    }

    /// The address of a work request.
    fn request(&mut self) -> u32 {
        Rig::FREE + 0x40 * u32::from(self.byte() % 16)
    }

    /// A buffer's length, key and address.
    fn buffer(&mut self) -> [u32; 3] {
        let (key, start) =
            self.pick(&[(Rig::PHYSICAL_KEY, 0x8000), (Rig::PAGED_KEY, Rig::VIRTUAL)]);
        [self.pick(&[256, 256, 4096, 0, 16, 5000]), key, start + 16 * u32::from(self.byte())]
    }

    fn place(&mut self) -> (PciRegion, u64) {
        let (region, base) = self.pick(&[
            (PciRegion::Registers, 0x8_0680),
            (PciRegion::Registers, 0x8_0700),
            (PciRegion::Registers, 0xf_00d0),
            (PciRegion::Registers, 0xf_0000),
            (PciRegion::Doorbells, u64::from(Rig::PAGE) << 12),
            (PciRegion::Config, 0),
            (PciRegion::Config, 0xe0),
        ]);
        match self.byte() {
            0xff => (region, self.long()),
            near => (region, base + u64::from(near % 64)),
        }
    }

    /// Perhaps replaces some of the words that start at an address.
    pub fn spoil(&mut self, rig: &mut Rig, address: u32, words: u8) {
        for _ in 0..self.pick(&[0, 0, 0, 1, 2, 6]) {
            rig.put(address + 4 * u32::from(self.byte() % words), &[self.word()]);
        }
    }
}

/// Runs seeded random inputs, and asserts that they get as far as each of these refusals or outcomes.
#[cfg(test)]
pub(super) fn assert_reaches(run: fn(&[u8]) -> Rig, depths: &[&str]) {
    use proptest::collection::vec;
    use proptest::prelude::any;
    use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

    let config = Config { cases: 1000, failure_persistence: None, ..Config::default() };
    let seeded = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let reached = std::cell::RefCell::new(String::new());
    let result = TestRunner::new_with_rng(config, seeded).run(&vec(any::<u8>(), 0..600), |bytes| {
        let (seen, mut reached) = (run(&bytes).seen, reached.borrow_mut());
        reached.extend(seen.refusals);
        reached.extend(seen.vectors.first().map(|_| "an interrupt"));
        reached.extend(seen.frames.first().map(|_| "a frame"));
        let is_shared = |reception: &&Reception| reception.received().len() == 2;
        reached.extend(seen.receptions.iter().find(is_shared).map(|_| "two receivers"));
        Ok(())
    });
    result.unwrap();
    for depth in depths {
        assert!(reached.borrow().contains(depth), "no input reaches: {depth}");
    }
}

#[test]
fn random_drivers_do_no_harm_and_get_deep() {
    let depths = [
        "an interrupt",
        "two receivers",
        "no region has that key",
        "the buffer is outside its region",
        "the buffer cannot hold GRH and payload",
        "the message is longer than the MTU",
        "the QP is in another state",
    ];
    assert_reaches(run, &depths);
}
