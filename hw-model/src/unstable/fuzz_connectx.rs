//! Reads bytes as a hostile driver's commands to a ConnectX, and as the traffic that it gets.

use zerocopy::IntoBytes;

use super::fuzz::{Input, MAX_ACTIONS};
use crate::layout::{
    Addressing, Command, CommandRegister, EntryMut, InitHca, MAILBOX_SIZE, Opcode, Packet,
};
use crate::{
    Card, DropReason, Entries, Family, Fault, FrameClass, Geometry, Gid, Key, Loopback, Mac, Model,
    Port, QpAttributes, Qpn, ReceiveQueues, Reception,
};

const QPS: [Qpn; 3] = [Qpn::new(0x48), Qpn::new(0x49), Qpn::new(0x4a)];
const GROUP: Gid = Gid::from_bits(0xff12 << 112 | 1);
const MACS: [Mac; 2] =
    [Mac::from_bytes([1, 0, 0x5e, 0, 0, 1]), Mac::from_bytes([2, 0, 0, 0, 0, 1])];
const PORTS: [Port; 5] = [Port::new(1), Port::new(1), Port::new(2), Port::new(2), Port::new(3)];

/// A card, and host memory that is one mailbox at address 0.
struct Machine {
    card: Card,
    memory: Vec<u8>,
}

struct EndlessReceives;

impl ReceiveQueues for EndlessReceives {
    fn deliver(&mut self, _: Qpn, _: &Packet<'_>) -> Result<(), DropReason> {
        Ok(())
    }
}

/// Gives what became of each packet and frame.
pub(super) fn run(bytes: &[u8]) -> Vec<Reception> {
    let (mut input, mut receptions) = (Input(bytes), Vec::new());
    let mut machine = Machine { card: Card::new(Model::ConnectX), memory: vec![0; MAILBOX_SIZE] };
    QPS[..2].iter().for_each(|&qpn| machine.card.set_qp(qpn, QpAttributes::default()));
    let command = machine.prepare_init(&mut input);
    machine.post(command);
    for _ in 0..MAX_ACTIONS {
        if input.0.is_empty() {
            break;
        }
        match input.byte() % 16 {
            0..=7 => machine.command(&mut input),
            8 => {
                let (offset, word) = (input.byte() % 32, input.word());
                machine.card.write_register(offset.into(), word, &mut machine.memory, &mut ());
            }
            9 => {
                let fault = input.pick(&[Fault::Fail, Fault::Late, Fault::Lost]);
                machine.card.arm_fault((input.byte() % 4).into(), fault);
            }
            _ => receptions.push(machine.traffic(&mut input)),
        }
    }
    // However the driver has behaved, the card still answers.
    machine.post(Command::new(Opcode::NOP));
    let register = machine.card.register();
    assert!(!register.go() && register.status().get() == 0, "NOP fails");
    receptions
}

impl Machine {
    fn post(&mut self, command: Command) {
        self.card.complete_late_command();
        let words =
            CommandRegister::posting(&Command { toggle: self.card.next_toggle(), ..command });
        for offset in (0..CommandRegister::SIZE).step_by(4) {
            let word = words.word(offset).expect("a word starts there");
            self.card.write_register(offset, word, &mut self.memory, &mut ());
        }
    }

    fn prepare_init(&mut self, input: &mut Input<'_>) -> Command {
        let (entries, entry_size) = (input.pick(&[2, 4, 16]), input.pick(&[64, 128, 1024]));
        let table = Geometry::new(entries, entries / 2, entry_size).expect("each shape is legal");
        let parameters = InitHca::asking_for(table.with_family(Family::ConnectX));
        self.memory[..size_of::<InitHca>()].copy_from_slice(parameters.as_bytes());
        Command::new(Opcode::INIT_HCA)
    }

    fn prepare_entry(&mut self, input: &mut Input<'_>) {
        let bytes = &mut self.memory[..self.card.table().geometry().entry_size()];
        bytes.fill(0);
        bytes[3] = input.byte() & 0xc0; // A link to one of the first four entries.
        let mut entry = EntryMut::of(Family::ConnectX, bytes).expect("the size is legal");
        entry.set_key(key(input));
        for _ in 0..input.byte() % 4 {
            entry.push_member(input.pick(&QPS), input.pick(&[Loopback::On, Loopback::Off]));
        }
    }

    /// A command that is right, but for a few bytes of its mailbox or one field.
    fn command(&mut self, input: &mut Input<'_>) {
        self.prepare_entry(input);
        let indexed =
            |opcode, index: u8| Command { in_modifier: index.into(), ..Command::new(opcode) };
        let mut command = match input.byte() % 16 {
            0..=7 => indexed(Opcode::WRITE_MGM, input.byte() % 4),
            8..=10 => Command::default_write(input.pick(&FrameClass::ALL)),
            11 => indexed(Opcode::READ_MGM, input.byte() % 20),
            12 => Command { op_modifier: input.byte() % 2, ..Command::new(Opcode::MGID_HASH) },
            13 => self.prepare_init(input),
            14 => Command::new(input.pick(&[Opcode::QUERY_DEV_CAP, Opcode::CLOSE_HCA])),
            _ => Command::new(Opcode::new(input.byte().into())),
        };
        for _ in 0..input.pick(&[0, 0, 0, 1, 3]) {
            self.memory[usize::from(input.byte())] = input.byte();
        }
        match input.byte() % 16 {
            1 => command.op_modifier = input.byte(),
            2 => command.in_modifier = input.word(),
            3 => (command.in_param, command.out_param) = (input.long(), input.long()),
            _ => {}
        }
        self.post(command);
    }

    /// A packet or a frame must be offered to just the members of its own entry or default entry.
    fn traffic(&self, input: &mut Input<'_>) -> Reception {
        let (key, sender, mut reception) = (key(input), input.pick(&QPS), Reception::default());
        if let Some((mac, port)) = key.mac_and_port() {
            self.card.steer_frame(mac, port, Some(sender), &mut reception);
        } else {
            let (mut addressing, mut wire) = (Addressing::to_group(GROUP), Vec::new());
            addressing.source_qp = sender;
            addressing.encode(&[], &mut wire).expect("the payload is short");
            self.card.loop_back(input.pick(&PORTS), &wire, &mut EndlessReceives, &mut reception);
        }
        let table = self.card.table();
        let own = reception.entry().and_then(|index| table.entry(index));
        assert!(own.is_none_or(|entry| entry.key() == key));
        assert!(reception.default_entry().is_none_or(|class| Some(class) == key.frame_class()));
        let entry = own.or_else(|| table.default_entry(reception.default_entry()?));
        let members = entry.into_iter().flat_map(|entry| entry.members());
        assert!(members.eq(reception.copies().iter().map(|&(qpn, _)| qpn)));
        reception
    }
}

fn key(input: &mut Input<'_>) -> Key {
    match input.byte() % 3 {
        0 => GROUP.into(),
        _ => Key::ethernet(input.pick(&MACS), input.pick(&PORTS)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use crate::{DropReason, Reception};

    #[test]
    fn random_drivers_do_no_harm_and_get_deep() {
        let (mut random, mut bytes) =
            (TestRng::deterministic_rng(RngAlgorithm::XorShift), [0; 600]);
        let mut receptions = Vec::new();
        for _ in 0..500 {
            random.fill_bytes(&mut bytes);
            receptions.extend(super::run(&bytes));
        }
        let is_blocked =
            |it: &Reception| it.copies().iter().any(|copy| copy.1 == Err(DropReason::LoopbackOff));
        assert!(receptions.iter().any(is_blocked));
        assert!(
            receptions.iter().any(|it| it.default_entry().is_some() && it.received().len() == 2)
        );
        assert!(receptions.iter().any(|it| it.entry().is_some_and(|index| index.get() == 3)));
        assert!(receptions.iter().any(|it| it.dropped() == Some(DropReason::CardDown)));
    }
}
