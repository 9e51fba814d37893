//! The constants of the fuzzers' input format, which `docs/fuzzing.md` describes.
//!
//! Stored corpora depend on each detail. Every byte string without the mark is an input of version
//! 1, in which the opcodes from [`VERSION_2`] up do nothing. After the mark they have a meaning.

use mgm_hw_model::{Family, Fault};

use crate::driver::Effect;

/// Starts an input of version 2, and tells its card. It is too long for a fuzzer to have stored by
/// chance. A ConnectX's input has more kinds of group and call.
pub const MARKS: [(Family, &[u8; MARK_SIZE]); 2] =
    [(Family::InfiniHost, b"mgm-fuzz/2"), (Family::ConnectX, b"mgm-fuzz/X")];
/// The bytes in each of the [`MARKS`].
pub const MARK_SIZE: usize = 10;

/// The one of the [`MARKS`] that is a family's.
pub fn mark_of(family: Family) -> &'static [u8] {
    MARKS.iter().find(|it| it.0 == family).expect("each family has a mark").1
}

/// A first byte from here up is followed by the three logarithms of any table.
pub const ANY_TABLE: u8 = 0xf0;
pub const ENTRY_SIZES: [u32; 4] = [256, 64, 256, 128];

// Each operation has the opcodes from its own up to the next one's, so that common ones come often.
pub const ATTACH: u8 = 0x00;
pub const DETACH: u8 = 0x60;
pub const ATTACH_MANY: u8 = 0xb0;
pub const DETACH_MANY: u8 = 0xb4;
pub const SEND: u8 = 0xb8;
pub const SET_GROUP: u8 = 0xc0;
pub const SET_QP: u8 = 0xc8;
pub const SET_LID: u8 = 0xd0;
pub const AUDIT: u8 = 0xd4;
pub const FAIL: u8 = 0xd8;
pub const FAIL_LATE: u8 = 0xdc;
pub const FAIL_ALLOCATION: u8 = 0xe0;
pub const VERSION_2: u8 = 0xe2;
pub const ANY_FAULT: u8 = VERSION_2;
pub const INIT_FAULT: u8 = 0xe7;
// The rest do nothing on an InfiniHost.
pub const PROMISC_ON: u8 = 0xe8;
pub const PROMISC_OFF: u8 = 0xf4;
pub const ATTACH_WITHOUT_LOOPBACK: u8 = 0xfc;

/// In the operand of `SET_GROUP` on a ConnectX: the GID's last six bytes are a MAC, on this port.
pub const IS_MAC: u8 = 0x01;
pub const ON_SECOND_PORT: u8 = 0x02;

/// What the low three bits of a fault's last byte choose.
pub const EFFECTS: [Effect; 8] = [
    Effect::Command(Fault::Fail),
    Effect::Command(Fault::Late),
    Effect::Command(Fault::Lost),
    Effect::NoMemory,
    Effect::Interrupted,
    Effect::Command(Fault::Fail),
    Effect::Command(Fault::Lost),
    Effect::Command(Fault::Lost),
];
/// In a fault's last byte: it strikes each later attempt too.
pub const ONWARD: u8 = 0x08;

/// Few calls get past their eighth command, so only an operand from here up aims a fault further.
pub const ANY_POSITION: u8 = 0xe0;
/// How many groups and QPs an operand can name at one time.
pub const REGISTERS: usize = 16;
/// As a bucket: leave the group to the hash.
pub const UNPINNED: u16 = 0xffff;
pub const MAX_FAULTS_PER_CALL: usize = 4;
/// A larger table's audit would take a fuzzer milliseconds.
pub const MAX_AUDITED_ENTRIES: u32 = 256;
