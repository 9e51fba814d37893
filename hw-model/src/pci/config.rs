//! PCI configuration space, which unlike the rest of the card is little-endian.

use super::space::{CONFIG_SIZE, MSI_X_VECTORS, PciRegion};
use crate::Model;

pub const VENDOR_ID: u16 = 0x15b3;

const MEMORY_64: u64 = 0x4;
const PREFETCHABLE: u64 = 0x8;
const MSI_X_CAPABILITY: usize = 0x40;

/// Who a device says that it is, on the bus and on the subnet.
#[derive(Debug)]
pub struct Identity {
    pub model: Model,
    pub device: u16,
    pub revision: u8,
    pub class: u32,
    /// Where in BAR 0 the MSI-X table and its pending bits lie. The VMM emulates both.
    pub msi_x_table: u32,
    pub msi_x_pending: u32,
    pub description: &'static str,
    /// When the card is alone, its InfiniBand ports up to this number are active.
    pub lone_ports: u8,
}

#[derive(Clone, Debug)]
pub struct ConfigSpace {
    bytes: [u8; CONFIG_SIZE],
    writable: [u8; CONFIG_SIZE],
}

impl ConfigSpace {
    pub fn new(identity: &Identity) -> Self {
        // Each field's offset, width, value at reset and writable bits.
        let fields: [(usize, usize, u64, u64); _] = [
            (0x00, 2, VENDOR_ID.into(), 0),
            (0x02, 2, identity.device.into(), 0),
            (0x04, 2, 0, 0x0546), // command
            (0x06, 2, 0x0010, 0), // status: there are capabilities
            (0x08, 1, identity.revision.into(), 0),
            (0x09, 3, identity.class.into(), 0),
            (0x0c, 2, 0, 0xffff), // cache line size and latency timer
            (0x10, 8, MEMORY_64, !(PciRegion::Registers.size() - 1)),
            (0x18, 8, MEMORY_64 | PREFETCHABLE, !(PciRegion::Doorbells.size() - 1)),
            (0x2c, 2, VENDOR_ID.into(), 0),
            (0x2e, 2, identity.device.into(), 0),
            (0x34, 1, MSI_X_CAPABILITY as u64, 0),
            (0x3c, 2, 0x0100, 0x00ff), // interrupt line, and pin A
            (0x40, 2, 0x0011, 0),      // MSI-X, the last capability
            (0x42, 2, u64::from(MSI_X_VECTORS) - 1, 0xc000),
            (0x44, 4, identity.msi_x_table.into(), 0),
            (0x48, 4, identity.msi_x_pending.into(), 0),
        ];
        let mut space = Self { bytes: [0; CONFIG_SIZE], writable: [0; CONFIG_SIZE] };
        for (offset, width, value, writable) in fields {
            space.bytes[offset..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
            space.writable[offset..][..width].copy_from_slice(&writable.to_le_bytes()[..width]);
        }
        space
    }

    pub fn uses_msi_x(&self) -> bool {
        self.bytes[MSI_X_CAPABILITY + 3] & 0x80 != 0
    }

    /// The caller has checked that this access, and the next, lie inside the space.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.bytes[offset..][..bytes.len()]);
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        for (at, new) in (offset..).zip(bytes) {
            self.bytes[at] = self.bytes[at] & !self.writable[at] | new & self.writable[at];
        }
    }
}
