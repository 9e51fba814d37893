//! The mailboxes of INIT_HCA and QUERY_DEV_LIM. Source: `multicastparam` and `query_dev_lim` in
//! Mellanox's headers, Linux's `mthca_cmd.c`, and for ConnectX mlx4's `fw.c`. Fields that the
//! model does not use are opaque.

use zerocopy::big_endian::{U16, U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::family::{Family, Model};
use crate::geometry::Geometry;

/// The size and the alignment of a mailbox.
pub const MAILBOX_SIZE: usize = Geometry::MAX_ENTRY_SIZE as usize;

/// In the word at 0x14 of INIT_HCA: the firmware, not the driver, is to manage the table.
const DEVICE_MANAGED: u32 = 1 << 6;
/// In the word at 0xd8: unicast frames are looked up in the table too.
const UNICAST_STEERING: u32 = 1 << 27;
/// In the word at 0x40 of QUERY_DEV_CAP: the table can steer unicast and multicast frames.
const ETHERNET_STEERING: u32 = 1 << 9 | 1 << 10;

/// The input of INIT_HCA.
#[derive(Clone, Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct InitHca {
    before_flags: [u8; 0x14],
    /// 0x14.
    flags: U32,
    other_tables: [u8; 0xa8],
    /// 0xc0: where the table lies in the card's address space, aligned to the entry size.
    mc_base: U64,
    reserved: [u8; 10],
    /// 0xd2.
    log_mc_entry_size: U16,
    /// 0xd4. InfiniHost: bits 16:0 are the number of heads. ConnectX: bits 4:0 are its log2.
    mc_hash_size: U32,
    /// 0xd8, bits 26:24 the hash function, of which only 0 is defined; bits 4:0 log2 of all entries.
    mc_table: U32,
    rest: [u8; 0x124],
}

const _: () = assert!(size_of::<InitHca>() == 0x200);

impl InitHca {
    /// The mailbox that asks for a table.
    pub fn asking_for(geometry: Geometry) -> Self {
        let (card, heads) = (geometry.description(), geometry.heads());
        let heads = if card.takes_log_of_heads { heads.ilog2() } else { heads };
        let steering = if card.has_ethernet { UNICAST_STEERING } else { 0 };
        Self {
            log_mc_entry_size: U16::new(geometry.entry_size().ilog2() as u16),
            mc_hash_size: heads.into(),
            mc_table: (geometry.entries().ilog2() | steering).into(),
            ..Self::new_zeroed()
        }
    }

    /// The table asked of a card of this family, or `None` if the parameters are not legal.
    pub fn geometry(&self, family: Family) -> Option<Geometry> {
        let card = family.description();
        if card.has_managed_steering && self.flags.get() & DEVICE_MANAGED != 0 {
            return None;
        }
        let (log_size, hash_size) = (self.log_mc_entry_size.get(), self.mc_hash_size.get());
        let (log_size, heads) = match card.takes_log_of_heads {
            true => (log_size & 0x1f, 1 << (hash_size & 0x1f)),
            false => (log_size, hash_size & 0x1_ffff),
        };
        let entry_size = 1u32.checked_shl(log_size.into())?;
        let entries = 1 << (self.mc_table.get() & 0x1f);
        let geometry = Geometry::new(entries, heads, entry_size).ok()?.with_family(family);
        let hash_function = self.mc_table.get() >> 24 & 0x7;
        let aligned = self.mc_base.get().is_multiple_of(entry_size.into());
        (hash_function == 0 && aligned).then_some(geometry)
    }

    pub(crate) fn steers_unicast(&self) -> bool {
        self.mc_table.get() & UNICAST_STEERING != 0
    }
}

/// The output of QUERY_DEV_LIM, which a ConnectX calls QUERY_DEV_CAP.
#[derive(Clone, Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct DeviceLimits {
    reserved: [u8; 0x11],
    /// 0x11.
    log_max_work_requests: u8,
    /// 0x12, bits 3:0.
    log_reserved_qps: u8,
    /// 0x13, bits 4:0.
    log_max_qps: u8,
    shared_queues: [u8; 5],
    /// 0x19.
    log_max_cq_entries: u8,
    log_reserved_cqs: u8,
    log_max_cqs: u8,
    before_regions: u8,
    /// 0x1d.
    log_max_regions: u8,
    log_reserved_eqs: u8,
    log_max_eqs: u8,
    page_lists: [u8; 2],
    /// 0x22, bits 3:0.
    log_reserved_regions: u8,
    reliable_transports: [u8; 0x13],
    /// 0x36: bits 7:4 the largest MTU, bits 3:0 the link widths.
    mtu_and_widths: u8,
    /// 0x37: bits 7:4 the virtual lanes, bits 3:0 the ports.
    ports: u8,
    gids_and_rates: [u8; 7],
    /// 0x3f, bits 3:0.
    log_pkeys: u8,
    /// 0x40, on a ConnectX.
    extended_flags: U32,
    /// 0x44: bit 21 is UD multicast.
    flags: U32,
    /// 0x48, bits 7:4.
    reserved_doorbell_pages: u8,
    /// Log2 of BAR 2 in MiB.
    log_doorbell_space: u8,
    before_page_size: u8,
    log_min_page_size: u8,
    before_segments: [u8; 5],
    /// 0x51.
    max_segments: u8,
    max_request_size: U16,
    receive_requests: [u8; 0x0d],
    /// 0x61.
    log_max_qps_per_group: u8,
    /// 0x62, bits 3:0: heads that the firmware keeps for itself.
    reserved_groups: u8,
    /// 0x63.
    log_max_groups: u8,
    /// 0x64, bits 7:4.
    reserved_domains: u8,
    log_max_domains: u8,
    before_sizes: [u8; 0x1a],
    /// 0x80: the bytes that one context takes in the card's memory, for an EEC, a QP, their two
    /// extensions, an EQ, a CQ, an SRQ and a doorbell page.
    context_sizes: [U16; 8],
    rest: [u8; 0x70],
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

    /// What a card answers. A ConnectX offers Ethernet steering through the table, and no
    /// device-managed steering.
    pub fn of_model(model: Model) -> Self {
        let steering = if model.description().has_ethernet { ETHERNET_STEERING } else { 0 };
        Self { extended_flags: steering.into(), ..Self::of_card_with(model.ports()) }
    }

    pub(crate) const LOG_MAX_RING_ENTRIES: u8 = 22;
    pub(crate) const LOG_MAX_EQS: u8 = 6;
    pub(crate) const LOG_PKEYS: u8 = 5;
    pub(crate) const LOG_DOORBELL_BYTES: u8 = 23;
    pub(crate) const MTU_2048: u8 = 4;

    /// Adds the model's own limits for queues and regions. The flags promise only what the PCI
    /// device does: UD, its multicast, and a check of each address vector's port. The exception is
    /// a table of shared receive queues with only its reserved entry: without one, Linux reports -1.
    pub(crate) fn of_pci_device() -> Self {
        let ports = Model::Tavor.ports();
        Self {
            log_max_work_requests: 16,
            log_max_cq_entries: 17,
            log_reserved_cqs: 7,
            log_max_cqs: 21,
            log_max_regions: 21,
            log_max_eqs: Self::LOG_MAX_EQS,
            log_reserved_regions: 4,
            mtu_and_widths: Self::MTU_2048 << 4 | 0x3,
            ports: 1 << 4 | ports,
            log_pkeys: Self::LOG_PKEYS,
            flags: U32::new(1 << 21 | 1 << 20 | 1 << 6 | 1 << 2),
            reserved_doorbell_pages: 1 << 4,
            log_doorbell_space: Self::LOG_DOORBELL_BYTES - 20,
            log_min_page_size: 12,
            max_segments: 59,
            max_request_size: U16::new(1008),
            log_max_domains: 24,
            context_sizes: [256, 256, 32, 32, 64, 64, 32, 32].map(U16::new),
            ..Self::of_card_with(ports)
        }
    }
}
