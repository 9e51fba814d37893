//! The contexts and settings that a driver hands to the card.

use zerocopy::big_endian::{U32, U64};

use super::number::number_in;
use crate::layout::management::layout;
use crate::{QKey, QpState, Transport};

/// The context of an event or completion queue, kept only to be handed back.
pub type RawContext = [u8; 0x40];

layout! {
    /// The input of INIT_HCA, seen for the tables other than the multicast one.
    TableSizes[0x108] {
        before_qps: [u8; 0x37],
        /// 0x37.
        pub log_qps: u8,
        before_cqs: [u8; 0x1f],
        /// 0x57.
        pub log_cqs: u8,
        before_eqs: [u8; 0x2f],
        /// 0x87.
        pub log_eqs: u8,
        before_regions: [u8; 0x73],
        /// 0xfb.
        pub log_regions: u8,
        reserved: [u8; 4],
        /// 0x100: where the page lists start, in memory that the driver has lent.
        pub page_lists: U64,
    }
}

layout! {
    /// The input of the command that sets an InfiniBand port.
    PortSettings[0x40] {
        flags: U32,
        pub capabilities: U32,
        rest: [u8; 0x38],
    }
}

layout! {
    /// A memory region: one entry of the memory protection table (MPT).
    RegionContext[0x40] {
        pub flags: U32,
        /// On an InfiniHost, bits 4:0 are log2 of the page size, less 12.
        pub early_page_size: U32,
        /// The region's number, of which its key is made.
        pub number: U32,
        domain: U32,
        /// 0x10.
        pub start: U64,
        pub length: U64,
        windows: [u8; 0xc],
        /// 0x2c: where the region's page list (MTT) starts.
        pub pages: U64,
        page_count: U32,
        /// 0x38. On a ConnectX, bits 4:0 are log2 of the page size.
        pub late_page_size: U32,
        rest: U32,
    }
}

impl RegionContext {
    /// Addresses are bus addresses, and there is no page list.
    pub const PHYSICAL: u32 = 1 << 9;
    pub const LOCAL_READ: u32 = 1 << 10;
    pub const LOCAL_WRITE: u32 = 1 << 11;

    pub fn domain(&self) -> u32 {
        number_in(self.domain.get())
    }
}

layout! {
    /// The mailbox of a QP's transitions, and of its query.
    QpMailbox[0x200] {
        /// Which optional fields of the context a transition changes.
        pub optional: U32,
        reserved: U32,
        pub context: QpContext,
        rest: [u8; 0xf8],
    }
}

impl QpMailbox {
    pub const SETS_PKEY_INDEX: u32 = 1 << 4;
    pub const SETS_QKEY: u32 = 1 << 5;
}

/// Where a card's [`QpContext`] has the port and the P_Key.
#[derive(Debug)]
pub struct PathFormat {
    /// The offset of the byte whose bits 6:0 are the P_Key's index.
    pub pkey_index_at: usize,
    pub port_at: usize,
    /// From that byte to the port's number.
    pub port_in: fn(u8) -> u8,
    /// The bit of [`QpMailbox::optional`] that changes the port.
    pub sets_port: u32,
    /// Whether the port comes only with the step from INIT to RTR, which then needs no such bit.
    pub has_late_port: bool,
}

layout! {
    /// A queue pair.
    QpContext[0x100] {
        /// Bits 31:28 the state, bits 18:16 the service type.
        flags: U32,
        limits: [u8; 8],
        /// 0x0c.
        doorbell_page: U32,
        paths: [u8; 0x6c],
        /// 0x7c.
        send_cq: U32,
        reliable: [u8; 0x1c],
        /// 0x9c.
        receive_cq: U32,
        next_receive: [u8; 8],
        /// 0xa8.
        pub qkey: U32,
        /// Bit 24 says that receives come from a shared queue.
        shared_queue: U32,
        rest: [u8; 0x50],
    }
}

impl QpContext {
    /// The service type, if the model has it.
    pub fn transport(&self) -> Option<Transport> {
        match self.flags.get() >> 16 & 0x7 {
            3 => Some(Transport::Ud),
            7 => Some(Transport::Mlx),
            _ => None,
        }
    }

    pub fn set_state(&mut self, state: QpState) {
        let code = match state {
            QpState::Reset => 0,
            QpState::Init => 1,
            QpState::Rtr => 2,
            QpState::Rts => 3,
            QpState::Sqe => 4,
            QpState::Sqd => 5,
            QpState::Error => 6,
        };
        self.flags.set(code << 28 | self.flags.get() & 0x0fff_ffff);
    }

    pub fn doorbell_page(&self) -> u32 {
        number_in(self.doorbell_page.get())
    }

    pub fn qkey(&self) -> QKey {
        QKey::new(self.qkey.get())
    }

    pub fn send_cq(&self) -> u32 {
        number_in(self.send_cq.get())
    }

    pub fn receive_cq(&self) -> u32 {
        number_in(self.receive_cq.get())
    }

    pub fn uses_shared_queue(&self) -> bool {
        self.shared_queue.get() & 1 << 24 != 0
    }
}
