//! What the card says of itself. Source: `mthca_cmd.c`. The values are the model's own,
//! chosen so that Linux's default profile fits.

use zerocopy::FromZeros;
use zerocopy::big_endian::{U16, U32, U64};

use crate::Model;
use crate::layout::management::layout;
use crate::pci::config::{Identity, VENDOR_ID};
use crate::pci::contexts::CARD_MEMORY;
use crate::pci::events::INTX_PIN;

pub const IDENTITY: Identity = Identity {
    model: Model::Tavor,
    device: 0x5a44,
    revision: 0xa1,
    // InfiniBand.
    class: 0x0c_0600,
    msi_x_table: 0x8_2000,
    msi_x_pending: 0x8_2200,
    description: "MT23108 InfiniHost, emulated by mgm",
    lone_ports: 1,
};

const FIRMWARE_SIZE: u64 = 1 << 20;

layout! {
    /// The output of QUERY_FW.
    FirmwareInfo[0x100] {
        pages: U16,
        /// Major, subminor, minor.
        version: [U16; 3],
        reserved: [u8; 7],
        /// 0x0f.
        log_outstanding_commands: u8,
        command_doorbells: [u8; 0x10],
        /// 0x20.
        start: U64,
        end: U64,
        /// 0x30: where in BAR 0 a catastrophic error would show, and in how many words.
        error_buffer: U64,
        error_words: U32,
        rest: [u8; 0xc4],
    }
}

impl FirmwareInfo {
    pub fn of_model() -> Self {
        Self {
            version: [3, 0, 5].map(U16::new),
            log_outstanding_commands: 4,
            start: U64::new(CARD_MEMORY - FIRMWARE_SIZE),
            end: U64::new(CARD_MEMORY - 1),
            error_buffer: U64::new(0x8_1000),
            error_words: U32::new(16),
            ..Self::new_zeroed()
        }
    }
}

layout! {
    /// The output of QUERY_DDR.
    DdrInfo[0x100] {
        start: U64,
        end: U64,
        /// 0x10: bit 4 says that the memory is hidden.
        info: U32,
        rest: [u8; 0xec],
    }
}

impl DdrInfo {
    pub fn of_model() -> Self {
        Self { end: U64::new(CARD_MEMORY - 1), info: U32::new(1 << 4), ..Self::new_zeroed() }
    }
}

layout! {
    /// The output of QUERY_ADAPTER.
    AdapterInfo[0x100] {
        vendor: U32,
        device: U32,
        revision: U32,
        reserved: U32,
        /// 0x10.
        intx_pin: u8,
        vendor_data: [u8; 0xdf],
        /// 0xf0: text, with the bytes of each word reversed.
        board: [[u8; 4]; 4],
    }
}

impl AdapterInfo {
    pub fn of_model() -> Self {
        Self {
            vendor: U32::new(VENDOR_ID.into()),
            device: U32::new(IDENTITY.device.into()),
            revision: U32::new(IDENTITY.revision.into()),
            intx_pin: INTX_PIN,
            board: [*b"mgm-", *b"emu\0", [0; 4], [0; 4]].map(|[a, b, c, d]| [d, c, b, a]),
            ..Self::new_zeroed()
        }
    }
}
