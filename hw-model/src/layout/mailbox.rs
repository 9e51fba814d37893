//! The mailboxes of INIT_HCA and QUERY_DEV_LIM. Source: `multicastparam` and `query_dev_lim` in
//! Mellanox's headers, and Linux's `mthca_cmd.c`. Fields that the model does not use are opaque.

use zerocopy::big_endian::{U16, U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::Geometry;

/// The size and the alignment of a mailbox.
pub const MAILBOX_SIZE: usize = 4096;

/// The input of INIT_HCA.
#[derive(Clone, Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct InitHca {
    other_tables: [u8; 0xc0],
    /// 0xc0: where the table lies in the card's address space, aligned to the entry size.
    mc_base: U64,
    reserved: [u8; 10],
    /// 0xd2.
    log_mc_entry_size: U16,
    /// 0xd4, bits 16:0: the number of heads, not its logarithm.
    mc_hash_size: U32,
    /// 0xd8, bits 26:24 the hash function, of which only 0 is defined; bits 4:0 log2 of all entries.
    mc_table: U32,
    rest: [u8; 0x124],
}

const _: () = assert!(size_of::<InitHca>() == 0x200);

impl InitHca {
    /// The mailbox that asks for a table.
    pub fn asking_for(geometry: Geometry) -> Self {
        Self {
            log_mc_entry_size: U16::new(geometry.entry_size().ilog2() as u16),
            mc_hash_size: geometry.heads().into(),
            mc_table: geometry.entries().ilog2().into(),
            ..Self::new_zeroed()
        }
    }

    /// The table asked for, or `None` if the parameters are not legal.
    pub fn geometry(&self) -> Option<Geometry> {
        let entry_size = 1u32.checked_shl(self.log_mc_entry_size.get().into())?;
        let entries = 1 << (self.mc_table.get() & 0x1f);
        let geometry =
            Geometry::new(entries, self.mc_hash_size.get() & 0x1_ffff, entry_size).ok()?;
        let hash_function = self.mc_table.get() >> 24 & 0x7;
        let aligned = self.mc_base.get().is_multiple_of(entry_size.into());
        (hash_function == 0 && aligned).then_some(geometry)
    }
}

/// The output of QUERY_DEV_LIM.
#[derive(Clone, Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct DeviceLimits {
    queue_sizes: [u8; 0x12],
    /// 0x12, bits 3:0.
    log_reserved_qps: u8,
    /// 0x13, bits 4:0.
    log_max_qps: u8,
    other_objects: [u8; 0x23],
    /// 0x37, bits 3:0.
    ports: u8,
    port_tables: [u8; 0x0c],
    /// 0x44: bit 21 is UD multicast.
    flags: U32,
    access_regions: [u8; 0x19],
    /// 0x61.
    log_max_qps_per_group: u8,
    /// 0x62, bits 3:0: heads that the firmware keeps for itself.
    reserved_groups: u8,
    /// 0x63.
    log_max_groups: u8,
    rest: [u8; 0x9c],
}

const _: () = assert!(size_of::<DeviceLimits>() == 0x100);

impl DeviceLimits {
    /// The QP counts and flags are those in posted boot logs. The two group limits of real cards
    /// are unknown, so these are the model's own.
    pub fn of_card_with(ports: u8) -> Self {
        Self {
            log_reserved_qps: 10,
            log_max_qps: 24,
            ports,
            flags: U32::new(0x0037_0347),
            log_max_qps_per_group: 10,
            log_max_groups: Geometry::MAX_ENTRIES.ilog2() as u8,
            ..Self::new_zeroed()
        }
    }
}
