//! The contexts, requests and completions that are ConnectX's own. Source: `mlx4.h`, and `qp.h` and
//! `cq.h` in `include/linux/mlx4`.

use zerocopy::big_endian::{U16, U32, U64};

use crate::layout::management::layout;
use crate::pci::layout::{PathFormat, SendOptions};
use crate::pci::page_lists::{PAGE_SHIFT, PageList};
use crate::pci::regions::{Place, Space};

pub static PATH: PathFormat = PathFormat {
    pkey_index_at: 0x1b,
    port_at: 0x38,
    port_in: |byte| 1 + (byte >> 6 & 1),
    sets_port: 1 << 16,
    has_late_port: true,
};

layout! {
    /// One record of MAP_ICM.
    Mapping[0x10] {
        /// Where it goes in the card's address space.
        pub address: U64,
        /// The bus address, with log2 of the pages in its low 12 bits.
        pub pages: U64,
    }
}

layout! {
    /// Where a queue's own buffer lies. Bits 60:56 are log2 of its page size, less 12, and bits 39:0
    /// the start of its page list.
    Buffer[8] {
        word: U64,
    }
}

impl Buffer {
    pub fn start(&self) -> Place {
        let shift = PAGE_SHIFT + (self.word.get() >> 56) as u32 % 32;
        let list = PageList { start: self.word.get() % (1 << 40), shift };
        Place { space: Space::Buffer(list), address: 0 }
    }
}

layout! {
    /// An event or completion queue.
    RingContext[0x40] {
        flags: [u8; 0xc],
        /// 0x0c: bits 28:24 log2 of the entries. For a CQ, bits 23:0 the doorbell page.
        pub size_and_page: U32,
        moderation: [u8; 7],
        /// 0x17: an EQ's vector, or a CQ's EQ.
        pub target: u8,
        pub buffer: Buffer,
        indices: [u8; 0x18],
        /// 0x38: the bus address at which a CQ's driver notes how far it has read.
        pub record: U64,
    }
}

layout! {
    /// A QP's context, seen for where its work lies.
    WorkContext[0x100] {
        /// Bit 13 marks an RSS QP, which has no queues, and spreads its frames over other QPs.
        pub flags: U32,
        pub domain: U32,
        mtu: u8,
        /// 0x09, for the receive and the send queue: bits 6:3 log2 of the entries, and bits 2:0 log2
        /// of their size in segments.
        pub shapes: [u8; 2],
        before_rss: [u8; 0x35],
        /// 0x40: where an RSS QP sends the frames that it does not hash.
        pub default_qp: U32,
        before_record: [u8; 0x5c],
        /// 0xa0: the bus address at which the driver counts its receives.
        pub record: U64,
        before_buffer: [u8; 0x20],
        /// 0xc8.
        pub buffer: Buffer,
        rest: [u8; 0x30],
    }
}

layout! {
    /// The start of a send request.
    ControlSegment[0x10] {
        /// Bit 31 flips with each lap of the queue. Bits 4:0 are the opcode.
        pub owner_and_opcode: U32,
        pub vlan_tag: U16,
        /// Bit 6 asks for that tag as a customer's, and bit 7 as a provider's.
        pub inserts: u8,
        /// Bits 5:0: the request's size in segments.
        pub size: u8,
        pub options: SendOptions,
    }
}

layout! {
    /// A completion queue entry (CQE).
    WorkCompletion[0x20] {
        pub qpn: U32,
        /// Immediate data, or else the P_Key index.
        pub detail: U32,
        /// Bit 31 says that the packet had a GRH.
        pub source_qp: U32,
        /// 0x0c, bits 15:12.
        pub level: U16,
        pub source_lid: U16,
        /// 0x10: what is known of a frame's checksums, which is nothing.
        pub checks: U32,
        pub length: U32,
        /// 0x18: the request's place in its queue, counted from the first lap.
        pub request: U16,
        pub vendor_syndrome: u8,
        pub syndrome: u8,
        pub reserved: [u8; 3],
        /// 0x1f: bit 6 marks a send.
        pub opcode: u8,
    }
}

impl WorkCompletion {
    pub const RECEIVED: u8 = 0x01;
    pub const RECEIVED_WITH_IMMEDIATE: u8 = 0x02;
    pub const FAILED: u8 = 0x1e;
    pub const OF_SEND: u8 = 0x40;
}
