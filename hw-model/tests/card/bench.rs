//! A card with some host memory. Words and bytes are laid out here by hand, not by the crate.

use mgm_hw_model::{Card, Geometry, Gid, Observer};
use proptest::test_runner::{Config, RngSeed};

pub const QUERY_DEV_LIM: u32 = 0x03;
pub const INIT_HCA: u32 = 0x07;
pub const CLOSE_HCA: u32 = 0x08;
pub const READ_MGM: u32 = 0x25;
pub const WRITE_MGM: u32 = 0x26;
pub const MGID_HASH: u32 = 0x27;
pub const NOP: u32 = 0x31;
pub const GO: u32 = 1 << 23;

/// The second and last page of host memory.
pub const MAILBOX: u64 = 0x1000;
pub const GROUP: Gid = Gid::from_bits(0xff12_4001_ffff_0000_0000_0000_000a_0a0a);

pub struct Bench {
    pub card: Card,
    pub memory: Vec<u8>,
}

impl Bench {
    pub fn powered_on() -> Self {
        Self { card: Card::default(), memory: vec![0xee; 0x2000] }
    }

    /// A card with the table of [`small`].
    pub fn initialised() -> Self {
        let mut bench = Self::powered_on();
        assert_eq!(bench.init_hca(&init_hca(6, 4, 4)), 0);
        bench
    }

    pub fn post_watched(&mut self, words: [u32; 7], observer: &mut impl Observer) {
        for (position, word) in words.into_iter().enumerate() {
            self.card.write_register(4 * position, word, &mut self.memory, observer);
        }
    }

    /// Runs a command with one address for both mailboxes, and gives its status.
    pub fn command_at(&mut self, address: u64, control: u32, index: u32) -> u8 {
        let (high, low) = ((address >> 32) as u32, address as u32);
        self.post_watched([high, low, index, high, low, 0xffff_0000, GO | control], &mut ());
        (self.word(0x18) >> 24) as u8
    }

    pub fn command(&mut self, control: u32, index: u32) -> u8 {
        self.command_at(MAILBOX, control, index)
    }

    pub fn word(&self, offset: usize) -> u32 {
        self.card.register().word(offset).unwrap()
    }

    pub fn mailbox(&mut self) -> &mut [u8] {
        &mut self.memory[MAILBOX as usize..]
    }

    pub fn fill(&mut self, bytes: &[u8]) -> &mut Self {
        self.mailbox()[..bytes.len()].copy_from_slice(bytes);
        self
    }

    pub fn init_hca(&mut self, parameters: &[u8]) -> u8 {
        self.fill(parameters).command(INIT_HCA, 0)
    }

    #[track_caller]
    pub fn write(&mut self, index: u32, entry: &[u8]) {
        assert_eq!(self.fill(entry).command(WRITE_MGM, index), 0);
    }

    #[track_caller]
    pub fn read(&mut self, index: u32) -> Vec<u8> {
        assert_eq!(self.fill(&[0xee; 64]).command(READ_MGM, index), 0);
        self.mailbox()[..64].to_vec()
    }
}

/// 16 entries of 64 bytes, 4 of them heads.
pub fn small() -> Geometry {
    Geometry::new(16, 4, 64).unwrap()
}

pub fn init_hca(log_entry_size: u8, heads: u16, log_entries: u8) -> Vec<u8> {
    let mut bytes = vec![0; 0x200];
    bytes[0xd3] = log_entry_size;
    bytes[0xd6..0xd8].copy_from_slice(&heads.to_be_bytes());
    bytes[0xdb] = log_entries;
    bytes
}

/// A 64-byte entry.
pub fn entry(next: u32, group: Gid, slot_words: &[u32]) -> Vec<u8> {
    let mut bytes = [next << 6, 0, 0, 0].map(u32::to_be_bytes).concat();
    bytes.extend(group.to_bytes());
    bytes.extend(slot_words.iter().flat_map(|word| word.to_be_bytes()));
    bytes.resize(64, 0);
    bytes
}

pub fn group(number: u32) -> Gid {
    Gid::from_bits(0xff12_401b_ffff << 80 | u128::from(number))
}

pub fn hex(text: &str) -> Vec<u8> {
    let digits: String = text.split_whitespace().collect();
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

/// "hello" for [`GROUP`], with P_Key 0xffff and Q_Key 0xb1b. A line each: LRH, GRH (three), BTH,
/// DETH, then payload, padding and both CRCs.
pub fn datagram() -> Vec<u8> {
    hex("0003 c000 0014 0002
         60000000 0020 1b 00
         fe800000 00000000 00000000 00000002
         ff124001 ffff0000 00000000 000a0a0a
         64 30 ffff 00ffffff 00000000
         00000b1b 00000404
         68656c6c6f 000000 00000000 0000")
}

pub fn patched(mut bytes: Vec<u8>, offset: usize, patch: &[u8]) -> Vec<u8> {
    bytes[offset..][..patch.len()].copy_from_slice(patch);
    bytes
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(2006), failure_persistence: None, ..Config::default() }
}
