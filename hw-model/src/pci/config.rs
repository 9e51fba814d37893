//! PCI configuration space, which unlike the rest of the card is little-endian.

use super::layout::{DEVICE_ID, REVISION, VENDOR_ID};
use super::space::{CONFIG_SIZE, MSI_X_VECTORS, PciRegion};

const MEMORY_64: u64 = 0x4;
const PREFETCHABLE: u64 = 0x8;
const MSI_X_CAPABILITY: u64 = 0x40;
/// Where in BAR 0 the MSI-X table and its pending bits lie. The VMM emulates both.
const MSI_X_TABLE: u64 = 0x8_2000;
const MSI_X_PENDING: u64 = 0x8_2200;

/// Each field's offset, width, value at reset and writable bits.
const FIELDS: [(usize, usize, u64, u64); 17] = [
    (0x00, 2, VENDOR_ID as u64, 0),
    (0x02, 2, DEVICE_ID as u64, 0),
    (0x04, 2, 0, 0x0546), // command
    (0x06, 2, 0x0010, 0), // status: there are capabilities
    (0x08, 1, REVISION as u64, 0),
    (0x09, 3, 0x0c_0600, 0), // class: InfiniBand
    (0x0c, 2, 0, 0xffff),    // cache line size and latency timer
    (0x10, 8, MEMORY_64, !(PciRegion::Registers.size() - 1)),
    (0x18, 8, MEMORY_64 | PREFETCHABLE, !(PciRegion::Doorbells.size() - 1)),
    (0x2c, 2, VENDOR_ID as u64, 0),
    (0x2e, 2, DEVICE_ID as u64, 0),
    (0x34, 1, MSI_X_CAPABILITY, 0),
    (0x3c, 2, 0x0100, 0x00ff), // interrupt line, and pin A
    (0x40, 2, 0x0011, 0),      // MSI-X, the last capability
    (0x42, 2, MSI_X_VECTORS as u64 - 1, 0xc000),
    (0x44, 4, MSI_X_TABLE, 0),
    (0x48, 4, MSI_X_PENDING, 0),
];

#[derive(Clone, Debug)]
pub struct ConfigSpace {
    bytes: [u8; CONFIG_SIZE],
    writable: [u8; CONFIG_SIZE],
}

impl Default for ConfigSpace {
    fn default() -> Self {
        let mut space = Self { bytes: [0; CONFIG_SIZE], writable: [0; CONFIG_SIZE] };
        for (offset, width, value, writable) in FIELDS {
            space.bytes[offset..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
            space.writable[offset..][..width].copy_from_slice(&writable.to_le_bytes()[..width]);
        }
        space
    }
}

/// The caller has checked that the access lies inside the space.
impl ConfigSpace {
    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.bytes[offset..][..bytes.len()]);
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        for (at, new) in (offset..).zip(bytes) {
            self.bytes[at] = self.bytes[at] & !self.writable[at] | new & self.writable[at];
        }
    }
}
