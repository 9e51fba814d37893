//! A small driver for the PCI device. It spells out every offset instead of using the device's
//! layouts, so that the two cannot agree on a mistake.

use std::fmt;

use byteorder::{BigEndian, ByteOrder};

use crate::layout::{Command, CommandRegister, Opcode, Status};
use crate::{Gid, Observer, PciDevice, PciObserver, PciRegion, Port, Reception};

/// What the device has told its observer.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// The MSI-X vectors signalled.
    pub vectors: Vec<u16>,
    /// The fate of each packet sent.
    pub receptions: Vec<Reception>,
    /// The packets that have left by the cable.
    pub transmitted: Vec<Vec<u8>>,
    /// The frames sent.
    pub frames: Vec<Vec<u8>>,
    /// The explanations of what was refused.
    pub refusals: Vec<String>,
}

impl Observer for Seen {}

impl PciObserver for Seen {
    fn msi_x(&mut self, vector: u16) {
        self.vectors.push(vector);
    }

    fn sent(&mut self, _: &[u8], reception: &Reception) {
        self.receptions.push(reception.clone());
    }

    fn transmitted(&mut self, wire: &[u8]) {
        self.transmitted.push(wire.to_vec());
    }

    fn frame_sent(&mut self, _: Port, frame: &[u8], reception: Option<&Reception>) {
        self.frames.push(frame.to_vec());
        self.receptions.extend(reception.cloned());
    }

    fn refused(&mut self, explanation: fmt::Arguments<'_>) {
        self.refusals.push(explanation.to_string());
    }
}

/// A device with 64 KiB of host memory.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Rig {
    pub device: PciDevice,
    pub memory: Vec<u8>,
    pub seen: Seen,
}

#[allow(missing_docs)]
impl Rig {
    pub const MEMORY_SIZE: u32 = 0x1_0000;
    pub const INBOX: u32 = 0x0000;
    pub const OUTBOX: u32 = 0x1000;
    /// 32 entries each.
    pub const EQ_RING: u32 = 0x2000;
    pub const CQ_RING: u32 = 0x2400;
    /// The address vectors of [`Self::GROUP`] and of the card's own port.
    pub const TO_GROUP: u32 = 0x2800;
    pub const TO_SELF: u32 = 0x2820;
    /// From here on, memory is free for work requests and buffers.
    pub const FREE: u32 = 0x3000;

    /// A region of all bus addresses.
    pub const PHYSICAL_KEY: u32 = 0x10;
    /// A region of 0x1000 bytes from [`Self::VIRTUAL`], whose halves are at 0xf800 and 0xe000.
    pub const PAGED_KEY: u32 = 0x111;
    pub const VIRTUAL: u32 = 0x7000_0800;

    pub const DOMAIN: u32 = 5;
    pub const PAGE: u32 = 3;
    pub const EQ: u32 = 1;
    pub const VECTOR: u16 = 2;
    pub const CQ: u32 = 0x80;
    /// In RTS, and members of [`Self::GROUP`]. The second has a number beyond the table's size.
    pub const QPS: [u32; 2] = [0x404, 0x1_0405];
    pub const QKEY: u32 = 0x0b1b;
    pub const GROUP: Gid = Gid::from_bits(0xff12_4001_ffff << 80 | 0xa_0a0a);

    pub fn powered_on() -> Self {
        let memory = vec![0; Self::MEMORY_SIZE as usize];
        Self { device: PciDevice::new(), memory, seen: Seen::default() }
    }

    /// A device with all the objects that the constants name, and a table of 16 entries.
    pub fn brought_up() -> Self {
        Self::bringing_up(PciDevice::new())
    }

    /// Switches port 1 on, and gives it a link.
    pub fn link_up(&mut self) {
        assert_eq!(self.command(0x09, 1, &[]), Status::OK);
        self.device.set_link(true, &mut self.memory, &mut self.seen);
    }

    /// As [`Self::brought_up`], with a device that is at power-on.
    pub fn bringing_up(device: PciDevice) -> Self {
        let mut rig = Self { device, ..Self::powered_on() };
        let mut must = |opcode, modifier, words: &[(u32, u32)]| {
            assert_eq!(rig.command(opcode, modifier, words), Status::OK, "{:?}", rig.seen);
        };
        let sizes = [(0x34, 16), (0x54, 16), (0x84, 5), (0xf8, 8)];
        must(0x07, 0, &[sizes.as_slice(), &[(0xd0, 6), (0xd4, 8), (0xd8, 4)]].concat());
        let region = |flags, key| [(0x00, flags), (0x08, key), (0x0c, Self::DOMAIN)];
        let everything = [(0x18, !0), (0x1c, !0)];
        must(0x0d, 0x10, &[region(0xf00, Self::PHYSICAL_KEY).as_slice(), &everything].concat());
        must(0x11, 2, &[(0x04, 0x4000), (0x14, 0xf001), (0x1c, 0xe001)]);
        let paged = [(0x14, Self::VIRTUAL), (0x1c, 0x1000), (0x30, 0x4000)];
        must(0x0d, 0x11, &[region(0xd00, Self::PAGED_KEY).as_slice(), &paged].concat());
        must(0x13, Self::EQ, &Self::eq_context(128 + u32::from(Self::VECTOR)));
        must(0x16, Self::CQ, &Self::cq_context(Self::CQ));
        for qpn in Self::QPS {
            for transition in [0x19, 0x1a, 0x1b] {
                must(transition, qpn, &Self::qp_context());
            }
        }
        let mut route = Command::new(Opcode::new(0x12));
        (route.in_param, route.in_modifier) = (!0, Self::EQ);
        assert_eq!(rig.post(&route), Status::OK);

        let group: [u32; 4] = [0xff12_4001, 0xffff_0000, 0, 0x000a_0a0a];
        let slots = Self::QPS.map(|qpn| 1 << 31 | qpn);
        let entry: Vec<_> = (0x10..).step_by(4).zip(group.into_iter().chain(slots)).collect();
        let bucket = rig.device.card().bucket(Self::GROUP).get();
        assert_eq!(rig.command(0x26, bucket, &entry), Status::OK);
        rig.put(Self::TO_GROUP, &[1 << 24 | Self::DOMAIN, 0x0080_c000]);
        rig.put(Self::TO_GROUP + 0x10, &group);
        rig.put(Self::TO_SELF, &[1 << 24 | Self::DOMAIN, 0x0000_0001]);
        rig
    }

    /// An armed queue.
    pub fn eq_context(interrupt: u32) -> Vec<(u32, u32)> {
        let ring = [(0x00, 0x0104_0100), (0x08, Self::EQ_RING), (0x0c, 5 << 24 | Self::PAGE)];
        [ring, [(0x10, Self::DOMAIN), (0x14, interrupt), (0x1c, Self::PHYSICAL_KEY)]].concat()
    }

    pub fn cq_context(number: u32) -> Vec<(u32, u32)> {
        let ring = [(0x08, Self::CQ_RING), (0x0c, 5 << 24 | Self::PAGE), (0x30, number)];
        let events = [(0x10, Self::EQ), (0x14, Self::EQ)];
        [ring.as_slice(), &events, &[(0x18, Self::DOMAIN), (0x1c, Self::PHYSICAL_KEY)]].concat()
    }

    /// A UD QP on port 1, at its offsets in the mailbox.
    pub fn qp_context() -> Vec<(u32, u32)> {
        let identity = [(0x08, 3 << 16), (0x14, Self::PAGE), (0x28, 1 << 24), (0xb0, Self::QKEY)];
        let work =
            [(0x6c, Self::DOMAIN), (0x74, Self::PHYSICAL_KEY), (0x84, Self::CQ), (0xa4, Self::CQ)];
        [identity, work].concat()
    }

    /// Stores words in memory, as far as it goes.
    pub fn put(&mut self, address: u32, words: &[u32]) {
        let room = self.memory.get_mut(address as usize..).unwrap_or_default();
        for (place, &word) in room.chunks_exact_mut(4).zip(words) {
            BigEndian::write_u32(place, word);
        }
    }

    pub fn get<const WORDS: usize>(&self, address: u32) -> [u32; WORDS] {
        std::array::from_fn(|word| BigEndian::read_u32(&self.memory[address as usize + 4 * word..]))
    }

    pub fn write(&mut self, region: PciRegion, offset: u64, bytes: &[u8]) {
        self.device.write(region, offset, bytes, &mut self.memory, &mut self.seen);
    }

    pub fn read<const BYTES: usize>(&mut self, region: PciRegion, offset: u64) -> [u8; BYTES] {
        let mut bytes = [0x55; BYTES];
        self.device.read(region, offset, &mut bytes, &mut self.memory, &mut self.seen);
        bytes
    }

    /// Clears the input mailbox, stores words at offsets in it, and gives a command that uses it.
    pub fn prepare(&mut self, opcode: u16, modifier: u32, words: &[(u32, u32)]) -> Command {
        self.memory[Self::INBOX as usize..][..0x1000].fill(0);
        words.iter().for_each(|&(offset, word)| self.put(Self::INBOX + offset, &[word]));
        let mut command = Command::new(Opcode::new(opcode));
        (command.in_param, command.out_param) = (Self::INBOX.into(), Self::OUTBOX.into());
        command.in_modifier = modifier;
        command
    }

    pub fn command(&mut self, opcode: u16, modifier: u32, words: &[(u32, u32)]) -> Status {
        let command = self.prepare(opcode, modifier, words);
        self.post(&command)
    }

    /// Writes a command to the register, and gives the status that is then in it.
    pub fn post(&mut self, command: &Command) -> Status {
        let toggle = self.device.card().next_toggle();
        let register = CommandRegister::posting(&Command { toggle, ..*command });
        for offset in (0..0x1c).step_by(4) {
            let word = register.word(offset).unwrap_or_default();
            self.write(PciRegion::Registers, 0x8_0680 + offset as u64, &word.to_be_bytes());
        }
        self.device.card().register().status()
    }

    pub fn ring(&mut self, doorbell: u32, high: u32, low: u32) {
        let words = u64::from(high) << 32 | u64::from(low);
        self.write(
            PciRegion::Doorbells,
            (Self::PAGE << 12 | doorbell).into(),
            &words.to_be_bytes(),
        );
    }

    /// Writes a receive request, linked to the 64 bytes after it, and rings for it.
    pub fn post_receive(&mut self, qpn: u32, at: u32, [length, key, address]: [u32; 3]) {
        self.put(at, &[(at + 0x40) | 1, 0x80 | 2, 0, 0, length, key, 0, address]);
        self.ring(0x18, at | 2, qpn << 8 | 1);
    }

    /// Writes a signalled send request of five segments, the last of which is `data`.
    pub fn put_send(&mut self, at: u32, vector: u32, to_qp: u32, data: [u32; 4]) {
        self.put(at, &[0, 0, 1 << 3, 0, 0, Self::PHYSICAL_KEY, 0, vector, 0, 0, 0, 0]);
        self.put(at + 0x30, &[to_qp, Self::QKEY, 0, 0]);
        self.put(at + 0x40, &data);
    }

    pub fn ring_send(&mut self, qpn: u32, at: u32) {
        self.ring(0x10, at | 0x0a, qpn << 8 | 5);
    }
}
