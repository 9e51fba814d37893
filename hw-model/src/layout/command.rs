//! The command register (HCR). Source: `hca_command_register` in Mellanox's headers, and the
//! opcodes and statuses in Linux's `mthca_cmd.c` and `mthca_cmd.h`. ConnectX's additions are
//! from mlx4's `cmd.c` and `mcg.c`.

use std::fmt;

use crate::ethernet::{Cast, FrameClass};
use crate::ids::Port;
use crate::key::Protocol;

/// Defines an open set of codes: any number is a value, and the known ones have names.
macro_rules! codes {
    ($(#[$doc:meta])* $name:ident($raw:ty) { $($code:ident = $value:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name($raw);

        impl $name {
            $(#[doc = concat!("Code ", stringify!($value), ".")]
            pub const $code: Self = Self($value);)*

            /// Wraps a number, known or not.
            pub const fn new(code: $raw) -> Self {
                Self(code)
            }

            /// The bare number.
            pub const fn get(self) -> $raw {
                self.0
            }

            /// The name in Mellanox's manuals, if the code is known.
            pub const fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some(stringify!($code)),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.name() {
                    Some(name) => f.pad(name),
                    None => write!(f, "{:#04x}", self.0),
                }
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

codes! {
    /// A firmware command's 12-bit opcode.
    Opcode(u16) {
        QUERY_DEV_LIM = 0x03,
        INIT_HCA = 0x07,
        CLOSE_HCA = 0x08,
        READ_MGM = 0x25,
        WRITE_MGM = 0x26,
        MGID_HASH = 0x27,
        NOP = 0x31,
    }
}

impl Opcode {
    /// ConnectX's name for code 0x03.
    pub const QUERY_DEV_CAP: Self = Self::QUERY_DEV_LIM;

    /// Whether it is one of the three commands that work on the table.
    pub const fn is_table_command(self) -> bool {
        matches!(self, Self::READ_MGM | Self::WRITE_MGM | Self::MGID_HASH)
    }
}

codes! {
    /// The status with which the firmware completes a command.
    Status(u8) {
        OK = 0x00,
        INTERNAL_ERR = 0x01,
        BAD_OP = 0x02,
        BAD_PARAM = 0x03,
        BAD_SYS_STATE = 0x04,
        BAD_RESOURCE = 0x05,
        RESOURCE_BUSY = 0x06,
        DDR_MEM_ERR = 0x07,
        EXCEED_LIM = 0x08,
        BAD_RES_STATE = 0x09,
        BAD_INDEX = 0x0a,
        BAD_NVMEM = 0x0b,
        BAD_QPEE_STATE = 0x10,
        BAD_SEG_PARAM = 0x20,
        REG_BOUND = 0x21,
        LAM_NOT_PRE = 0x22,
        BAD_PKT = 0x30,
        BAD_SIZE = 0x40,
    }
}

const IN_PARAM: usize = 0x00;
const IN_MODIFIER: usize = 0x08;
const OUT_PARAM: usize = 0x0c;
const TOKEN: usize = 0x14;

const STATUS_SHIFT: u32 = 24;
const GO_BIT: u32 = 1 << 23;
const EVENT_BIT: u32 = 1 << 22;
const TOGGLE_BIT: u32 = 1 << 21;
const OP_MODIFIER_SHIFT: u32 = 12;
const OPCODE_MASK: u32 = 0xfff;

/// How the input modifier names a default entry.
const DEFAULT_PORT_SHIFT: u32 = 16;
const DEFAULT_UNICAST_BIT: u32 = 1 << 1;

/// A command as the register's words give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Command {
    /// What to do.
    pub opcode: Opcode,
    /// Four bits that select a variant of the opcode.
    pub op_modifier: u8,
    /// An immediate value, or the bus address of the input mailbox.
    pub in_param: u64,
    /// For table commands, the index.
    pub in_modifier: u32,
    /// The bus address of the output mailbox.
    pub out_param: u64,
    /// Echoed in the completion event.
    pub token: u16,
    /// Whether the driver waits for an event instead of polling.
    pub by_event: bool,
    /// A bit that flips with each command on a ConnectX, starting as `true`. InfiniHost has none.
    pub toggle: bool,
}

impl Command {
    /// A polled command with every parameter zero, and the token that Linux polls with.
    pub const fn new(opcode: Opcode) -> Self {
        Self {
            opcode,
            op_modifier: 0,
            in_param: 0,
            in_modifier: 0,
            out_param: 0,
            token: 0xffff,
            by_event: false,
            toggle: false,
        }
    }

    /// A WRITE_MGM to a default entry of a ConnectX. It still needs its mailbox.
    pub const fn default_write(class: FrameClass) -> Self {
        let unicast = if matches!(class.cast(), Cast::Unicast) { DEFAULT_UNICAST_BIT } else { 0 };
        let in_modifier = (class.port().get() as u32) << DEFAULT_PORT_SHIFT | unicast;
        Self { op_modifier: 1, in_modifier, ..Self::new(Opcode::WRITE_MGM) }
    }

    /// Whether it is a WRITE_MGM whose input modifier is meant to name a default entry.
    #[inline]
    pub fn is_default_write(&self) -> bool {
        self.opcode == Opcode::WRITE_MGM && self.op_modifier == 1
    }

    /// The default entry that the input modifier names, if it names one and sets no other bit.
    pub fn default_class(&self) -> Option<FrameClass> {
        let is_unicast = self.in_modifier & DEFAULT_UNICAST_BIT != 0;
        let port = Port::new((self.in_modifier >> DEFAULT_PORT_SHIFT) as u8);
        FrameClass::new(port, if is_unicast { Cast::Unicast } else { Cast::Multicast })
            .filter(|&class| Self::default_write(class).in_modifier == self.in_modifier)
    }

    /// For an MGID_HASH, the protocol whose hash function the opcode modifier asks for.
    #[inline]
    pub fn hashed_protocol(&self) -> Protocol {
        if self.op_modifier == 1 { Protocol::Ethernet } else { Protocol::InfiniBand }
    }
}

/// The register's seven words, as they lie on the bus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CommandRegister([u32; Self::SIZE / 4]);

impl CommandRegister {
    /// Where the register starts in BAR 0.
    pub const BAR_OFFSET: u64 = 0x8_0680;
    /// Its length in bytes.
    pub const SIZE: usize = 0x1c;
    /// The offset of the word with status, go bit and opcode, which software writes last.
    pub const CONTROL: usize = 0x18;

    /// The words that post a command, go bit included.
    #[inline]
    pub fn posting(command: &Command) -> Self {
        let control = GO_BIT
            | if command.by_event { EVENT_BIT } else { 0 }
            | if command.toggle { TOGGLE_BIT } else { 0 }
            | u32::from(command.op_modifier & 0xf) << OP_MODIFIER_SHIFT
            | u32::from(command.opcode.0) & OPCODE_MASK;
        let mut register = Self::default();
        register.set_pair(IN_PARAM, command.in_param);
        register.set_word(IN_MODIFIER, command.in_modifier);
        register.set_pair(OUT_PARAM, command.out_param);
        register.set_word(TOKEN, u32::from(command.token) << 16);
        register.set_word(Self::CONTROL, control);
        register
    }

    /// Two words as one number, the high half first.
    #[inline]
    fn pair(&self, offset: usize) -> u64 {
        u64::from(self.0[offset / 4]) << 32 | u64::from(self.0[offset / 4 + 1])
    }

    #[inline]
    fn set_pair(&mut self, offset: usize, value: u64) {
        self.set_word(offset, (value >> 32) as u32);
        self.set_word(offset + 4, value as u32);
    }

    /// The word at a byte offset, or `None` if no word starts there.
    #[inline]
    pub fn word(&self, offset: usize) -> Option<u32> {
        Self::has_word(offset).then(|| self.0[offset / 4])
    }

    /// Stores the word at a byte offset, if one starts there.
    #[inline]
    pub fn set_word(&mut self, offset: usize, word: u32) {
        if Self::has_word(offset) {
            self.0[offset / 4] = word;
        }
    }

    const fn has_word(offset: usize) -> bool {
        offset < Self::SIZE && offset.is_multiple_of(4)
    }

    #[inline]
    fn control(&self) -> u32 {
        self.0[Self::CONTROL / 4]
    }

    /// Whether the card owns the register.
    #[inline]
    pub fn go(&self) -> bool {
        self.control() & GO_BIT != 0
    }

    /// The toggle of the last command that a ConnectX took.
    #[inline]
    pub fn toggle(&self) -> bool {
        Self::toggle_in(self.control())
    }

    #[inline]
    pub(crate) fn toggle_in(control: u32) -> bool {
        control & TOGGLE_BIT != 0
    }

    /// The last command's status. It means something only while [`Self::go`] is false.
    #[inline]
    pub fn status(&self) -> Status {
        Status((self.control() >> STATUS_SHIFT) as u8)
    }

    /// Decodes the words. After an immediate command, `out_param` is its result.
    #[inline(always)]
    pub fn command(&self) -> Command {
        let control = self.control();
        Command {
            opcode: Opcode((control & OPCODE_MASK) as u16),
            op_modifier: (control >> OP_MODIFIER_SHIFT) as u8 & 0xf,
            in_param: self.pair(IN_PARAM),
            in_modifier: self.0[IN_MODIFIER / 4],
            out_param: self.pair(OUT_PARAM),
            token: (self.0[TOKEN / 4] >> 16) as u16,
            by_event: control & EVENT_BIT != 0,
            toggle: Self::toggle_in(control),
        }
    }

    /// Hands the register back to software, with a status and perhaps an immediate result.
    #[inline]
    pub fn complete(&mut self, status: Status, immediate: Option<u64>) {
        if let Some(result) = immediate {
            self.set_pair(OUT_PARAM, result);
        }
        let control = self.control() & (GO_BIT - 1) | u32::from(status.0) << STATUS_SHIFT;
        self.set_word(Self::CONTROL, control);
    }
}
