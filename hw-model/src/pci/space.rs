//! The device's address spaces.

use crate::layout::DeviceLimits;

pub const CONFIG_SIZE: usize = 256;
pub const MSI_X_VECTORS: u16 = 32;

// Both cards have these in BAR 0. The first is 64 bits wide.
pub const CLEAR_INTERRUPT: u64 = 0xf_00d8;
pub const RESET: u64 = 0xf_0010;

/// The bits that a word sets in a 64-bit register, whose high word comes first.
pub fn bits_of(offset: u64, word: u32) -> u64 {
    u64::from(word) << if offset.is_multiple_of(8) { 32 } else { 0 }
}

/// One of the device's address spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PciRegion {
    /// Configuration space.
    Config,
    /// BAR 0: the command register, reset and interrupt causes.
    Registers,
    /// BAR 2: the pages of doorbells (UARs).
    Doorbells,
}

impl PciRegion {
    /// Its length in bytes.
    pub const fn size(self) -> u64 {
        match self {
            Self::Config => CONFIG_SIZE as u64,
            Self::Registers => 1 << 20,
            Self::Doorbells => 1 << DeviceLimits::LOG_DOORBELL_BYTES,
        }
    }

    /// Whether the device answers such an access. In a BAR it takes whole aligned words only.
    pub(super) fn takes(self, offset: u64, length: usize) -> bool {
        let is_whole = self == Self::Config || (offset | length as u64).is_multiple_of(4);
        is_whole && offset.checked_add(length as u64).is_some_and(|end| end <= self.size())
    }
}
