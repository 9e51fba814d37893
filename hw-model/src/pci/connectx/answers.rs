//! What the card says of itself. Source of the offsets: `fw.c`. The values are the model's own,
//! chosen so that Linux's default profile fits.

use zerocopy::transmute;

use super::frames::{LOG_MAX_LARGE_SEND, MAX_MTU};
use crate::layout::DeviceLimits;
use crate::pci::config::Identity;
use crate::pci::layout::MAX_REQUEST_SIZE;
use crate::pci::page_lists::PAGE_SHIFT;
use crate::pci::ports::{PortType, Ports};
use crate::pci::space::CLEAR_INTERRUPT;
use crate::{Model, Port};

pub const IDENTITY: Identity = Identity {
    model: Model::ConnectX,
    device: 0x1003,
    revision: 0,
    // A network controller of no one kind.
    class: 0x02_8000,
    msi_x_table: 0x7_c000,
    msi_x_pending: 0x7_d000,
    description: "MT4099 ConnectX-3, emulated by mgm",
    lone_ports: 2,
};

pub type Answer = [u8; 0x100];

/// Overwrites fields, each given by its offset, its width in bytes and its value.
fn with_fields(mut answer: Answer, fields: &[(usize, usize, u64)]) -> Answer {
    for &(offset, width, value) in fields {
        answer[offset..][..width].copy_from_slice(&value.to_be_bytes()[8 - width..]);
    }
    answer
}

/// QUERY_FW.
pub fn firmware() -> Answer {
    let fields = [
        (0x00, 2, 16), // pages that the firmware wants
        (0x02, 2, 2),  // version 2.42.5000
        (0x04, 2, 5000),
        (0x06, 2, 42),
        (0x0a, 2, 3), // the command interface's revision
        (0x0f, 1, 4), // log2 of the commands that may be outstanding
        (0x20, 8, CLEAR_INTERRUPT),
        (0x30, 8, 0x1_f000), // where in BAR 0 a fatal error would show, and in how many words
        (0x38, 4, 16),
    ];
    with_fields([0; _], &fields)
}

/// QUERY_DEV_CAP. The groups' limits and the steering flags are those of the bare card.
pub fn capabilities() -> Answer {
    const UD: u64 = 1 << 2;
    const MIXED_PORT_TYPES: u64 = 1 << 12;
    const LARGE_SENDS: u64 = 1 << 15;
    const UD_MULTICAST: u64 = 1 << 21;
    let fields = [
        // Log2 of the entries in a shared, a work and a completion queue.
        (0x10, 1, 14),
        (0x11, 1, 14),
        (0x19, 1, DeviceLimits::LOG_MAX_RING_ENTRIES.into()),
        // Log2 of how many are reserved and how many there can be, of QPs, SRQs, CQs, EQs, regions
        // and protection domains.
        (0x12, 2, 0x06_18),
        (0x14, 2, 0x60_17),
        (0x1a, 2, 0x07_18),
        (0x1e, 2, 0x02_00 | u64::from(DeviceLimits::LOG_MAX_EQS)),
        (0x22, 1, 8),
        (0x1d, 1, 24),
        (0x64, 2, 0x40_17),
        (0x20, 1, 4 << 4), // log2 of the reserved entries of page lists
        (0x2d, 1, LOG_MAX_LARGE_SEND.into()),
        (0x2e, 1, 0x37), // both RSS hashes, over up to 128 rings
        (0x38, 1, 30),   // log2 of the longest message
        (0x44, 4, UD | MIXED_PORT_TYPES | LARGE_SENDS | UD_MULTICAST),
        (0x48, 1, 1 << 4), // reserved doorbell pages
        (0x49, 1, u64::from(DeviceLimits::LOG_DOORBELL_BYTES) - 20),
        (0x4b, 1, PAGE_SHIFT.into()),
        // The most segments and bytes in a send, and in a receive.
        (0x51, 1, 32),
        (0x52, 2, MAX_REQUEST_SIZE as u64),
        (0x55, 1, 32),
        (0x56, 2, 512),
        // The firmware keeps a port's MAC when the other port closes.
        (0x9d, 1, 1 << 6),
        (0xa0, 8, 1 << 40), // the card's address space
    ];
    // The bytes of lent memory that each kind of context takes.
    let sizes = (0x80..).step_by(2).zip([32, 256, 128, 64, 64, 64, 64, 64, 8, 64]);
    let sizes: Vec<_> = sizes.map(|(offset, size)| (offset, 2, size)).collect();
    let mut answer: Answer = transmute!(DeviceLimits::of_model(Model::ConnectX));
    // RSS of UDP.
    answer[0x42] |= 1;
    with_fields(with_fields(answer, &fields), &sizes)
}

/// QUERY_PORT.
pub fn port(ports: &Ports, port: Port) -> Answer {
    let kind = match ports.type_of(port) {
        PortType::InfiniBand => 1,
        PortType::Ethernet => 2,
    };
    let fields = [
        (0x00, 1, u64::from(ports.is_active(port)) << 7 | kind),
        (0x01, 1, DeviceLimits::MTU_2048.into()),
        (0x02, 2, MAX_MTU as u64),
        (0x05, 1, 1), // 10 Gb/s
        (0x06, 1, 3), // widths 1x and 4x
        (0x07, 1, DeviceLimits::LOG_PKEYS.into()),
        (0x0a, 1, 0x77), // log2 of the VLANs, and of the MACs
        (0x0b, 1, 0x81), // traffic classes, and lanes
        (0x10, 8, ports.mac(port)),
    ];
    with_fields([0; _], &fields)
}
