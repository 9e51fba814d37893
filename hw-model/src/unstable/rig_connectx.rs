//! The small driver's part for a ConnectX, whose port 1 is Ethernet and whose port 2 is InfiniBand.

use super::Rig;
use crate::layout::{Command, Opcode, Status};
use crate::{Key, Mac, PciDevice, PciRegion, Port, PortType};

/// Words, each with its offset in a mailbox.
type Words = Vec<(u32, u32)>;

#[allow(missing_docs)]
impl Rig {
    /// The page that is lent for page lists. Its nth entry names page n of the host's memory.
    pub const PAGE_LISTS: u32 = 0x7000;
    const LENT_AT: u32 = 0x10_0000;
    /// The rings have a page each here, and still 32 entries.
    pub const CONNECTX_CQ_RING: u32 = 0xa000;
    pub const CONNECTX_EQ: u32 = 4 * Self::PAGE;
    /// The key of a region of all bus addresses, whose number is 0x10.
    pub const CONNECTX_KEY: u32 = 0x1000;
    /// Two UD QPs in [`Self::GROUP`], of which the first has loopback off, and two Ethernet QPs of
    /// [`Self::MAC`]. The nth has page 3 + n, with 8 sends of 128 bytes and then 8 receives of 32.
    pub const CONNECTX_QPS: [u32; 4] = [0x48, 0x49, 0x4a, 0x4b];
    pub const MAC: Mac = Mac::from_bytes([1, 0, 0x5e, 0, 0, 1]);
    /// Here the CQ's reader notes its index, and each QP after that counts its receives.
    pub const RECORDS: u32 = 0xb000;

    /// A device with all the objects that the constants name, and a table of 16 entries.
    pub fn connectx() -> Self {
        let device = PciDevice::connectx([PortType::Ethernet, PortType::InfiniBand]);
        let mut rig = Self { device, ..Self::powered_on() };
        rig.write(PciRegion::Config, 0x42, &0x8000_u16.to_le_bytes());
        let pages = (0..16).flat_map(|page| [0, page << 12 | 1]);
        rig.put(Self::PAGE_LISTS, &Vec::from_iter(pages));
        let must = |rig: &mut Self, opcode, modifier, words: &[(u32, u32)]| {
            assert_eq!(rig.command(opcode, modifier, words), Status::OK, "{:?}", rig.seen);
        };
        for opcode in [0xffa, 0x07, 0x0d, 0x13, 0x16] {
            let (modifier, words) = Self::connectx_command(opcode, 0);
            must(&mut rig, opcode, modifier, &words);
        }
        let mut route = Command::new(Opcode::new(0x12));
        (route.in_param, route.in_modifier) = (!0, Self::CONNECTX_EQ);
        assert_eq!(rig.post(&route), Status::OK);
        must(&mut rig, 0x09, 1, &[]);
        for (nth, opcode) in (0..4).flat_map(|nth| [0x19, 0x1a, 0x1b].map(|it| (nth, it))) {
            let (qpn, words) = Self::connectx_command(opcode, nth);
            must(&mut rig, opcode, qpn, &words);
            (0..8).for_each(|slot| rig.put(Self::send_slot(nth, slot), &[1 << 31]));
        }
        let [first, second, third, fourth] = Self::CONNECTX_QPS;
        let frames = Key::ethernet(Self::MAC, Port::FIRST);
        for (key, slots) in
            [(Self::GROUP.into(), [1 << 30 | first, second]), (frames, [third, fourth])]
        {
            let gid = (0..4).rev().map(|word| (key.gid().to_bits() >> (32 * word)) as u32);
            let mut entry = Vec::from_iter((0x10..).step_by(4).zip(gid.chain(slots)));
            entry.push((0x04, u32::from(key.protocol().code()) << 30 | 2));
            let bucket = rig.device.card().bucket(key).get();
            must(&mut rig, 0x26, bucket, &entry);
        }
        rig
    }

    /// A right input modifier and mailbox for a command. One on a QP is for the `nth`.
    pub fn connectx_command(opcode: u16, nth: u32) -> (u32, Words) {
        let ring = |address: u32, page, target| {
            vec![
                (0x0c, 5 << 24 | page),
                (0x14, target),
                (0x1c, address >> 9),
                (0x3c, Self::RECORDS),
            ]
        };
        match opcode {
            0xffa => (1, vec![(0x04, Self::LENT_AT), (0x0c, Self::PAGE_LISTS)]),
            0x07 => {
                let sizes = [(0x34, 16), (0x54, 16), (0x84, 5), (0xf8, 8), (0x104, Self::LENT_AT)];
                (0, [sizes.as_slice(), &[(0xd0, 6), (0xd4, 3), (0xd8, 1 << 27 | 4)]].concat())
            }
            0x0d => {
                let everything = [(0x18, !0), (0x1c, !0)];
                (
                    0x10,
                    [[(0x00, 0xf00), (0x08, 0x10), (0x0c, Self::DOMAIN)].as_slice(), &everything]
                        .concat(),
                )
            }
            0x12..=0x14 => (Self::CONNECTX_EQ, ring(Self::EQ_RING, 0, Self::VECTOR.into())),
            0x16 | 0x17 => (Self::CQ, ring(Self::CONNECTX_CQ_RING, Self::PAGE, Self::CONNECTX_EQ)),
            0x19..=0x22 | 0x2d | 0x38 => {
                let (service, port) = if nth < 2 { (3, 1 << 30) } else { (7, 0) };
                let identity =
                    [(0x08, service << 16), (0x0c, Self::DOMAIN), (0x14, Self::PAGE), (0x40, port)];
                let work =
                    [(0x10, 0x19_1b00), (0x84, Self::CQ), (0xa4, Self::CQ), (0xb0, Self::QKEY)];
                let places = [(0xac, Self::record_of(nth)), (0xd4, Self::send_slot(nth, 0) >> 9)];
                (Self::CONNECTX_QPS[nth as usize], [identity.as_slice(), &work, &places].concat())
            }
            _ => (1, Vec::new()),
        }
    }

    fn record_of(nth: u32) -> u32 {
        Self::RECORDS + 4 + 4 * nth
    }

    pub fn send_slot(nth: u32, count: u32) -> u32 {
        Self::FREE + 0x1000 * nth + 128 * (count % 8)
    }

    /// Posts a receive to the nth QP, and gives the request's address.
    pub fn add_receive(&mut self, nth: u32, [length, key, address]: [u32; 3]) -> u32 {
        let [count] = self.get(Self::record_of(nth));
        let at = Self::send_slot(nth, 0) + 8 * 128 + 32 * (count % 8);
        self.put(at, &[length, key, 0, address, 0, 0x100, 0, 0]);
        self.put(Self::record_of(nth), &[count.wrapping_add(1)]);
        at
    }

    /// Writes the nth QP's signalled send, after `count` earlier ones. It is a datagram for the group,
    /// or a frame that comes back to its port.
    pub fn put_ring_send(&mut self, nth: u32, count: u32, data: [u32; 4]) {
        let mut words = vec![(count & 8) << 28 | 0x0a, if nth < 2 { 5 } else { 2 }, 0xd, 0];
        if nth < 2 {
            words.extend([
                2 << 24 | Self::DOMAIN,
                0x0080_c000,
                0,
                0,
                0xff12_4001,
                0xffff_0000,
                0,
                0xa_0a0a,
            ]);
            words.extend([0xff_ffff, Self::QKEY, 0, 0]);
        }
        self.put(Self::send_slot(nth, count), &[words.as_slice(), &data].concat());
    }

    /// Writes a doorbell of one word.
    pub fn ring_short(&mut self, doorbell: u32, word: u32) {
        self.write(PciRegion::Doorbells, (Self::PAGE << 12 | doorbell).into(), &word.to_be_bytes());
    }
}
