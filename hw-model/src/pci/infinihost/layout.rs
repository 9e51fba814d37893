//! The contexts, requests and completions that are InfiniHost's own. Source: `mthca_mr.c`,
//! `mthca_eq.c`, `mthca_cq.c`, `mthca_qp.c` and `mthca_wqe.h`.

use zerocopy::big_endian::{U16, U32, U64};

use crate::layout::management::layout;
use crate::pci::layout::{PathFormat, SendOptions};

pub static PATH: PathFormat = PathFormat {
    pkey_index_at: 0x23,
    port_at: 0x20,
    port_in: |byte| byte & 0x3,
    sets_port: 1 << 11,
    has_late_port: false,
};

layout! {
    /// The input of WRITE_MTT.
    PageEntries[0x1000] {
        /// Where in the card's memory the first entry goes.
        pub address: U64,
        reserved: U64,
        /// Each is a page's bus address, with bit 0 set if it is present.
        pub pages: [U64; 510],
    }
}

layout! {
    /// How the contexts of event and completion queues both begin.
    RingContext[0x10] {
        /// Bits 11:8: the state, in which 0 is not armed.
        flags: U32,
        pub start: U64,
        /// Bits 28:24 log2 of the entries, bits 23:0 the doorbell page.
        pub size_and_page: U32,
    }
}

impl RingContext {
    pub fn is_armed(&self) -> bool {
        self.flags.get() >> 8 & 0xf == 1
    }
}

layout! {
    /// An event queue.
    EqContext[0x40] {
        pub ring: RingContext,
        /// 0x10.
        pub domain: U32,
        reserved: [u8; 3],
        /// 0x17: the INTx pin, or 128 + an MSI-X vector.
        pub interrupt: u8,
        lost: U32,
        /// 0x1c.
        pub key: U32,
        rest: [u8; 0x20],
    }
}

layout! {
    /// A completion queue.
    CqContext[0x40] {
        pub ring: RingContext,
        /// 0x10.
        pub error_eq: U32,
        pub completion_eq: U32,
        pub domain: U32,
        pub key: U32,
        indices: [u8; 0x10],
        /// 0x30.
        pub number: U32,
        rest: [u8; 0xc],
    }
}

layout! {
    /// A QP's context, seen for where its work lies.
    WorkContext[0x100] {
        before: [u8; 0x64],
        /// 0x64.
        pub domain: U32,
        /// The high half of every work request's address.
        pub work_base: U32,
        pub work_key: U32,
        /// 0x70: bit 3 asks for a completion of every send.
        pub send_flags: U32,
        rest: [u8; 0x8c],
    }
}

layout! {
    /// The start of every work request.
    ControlSegment[0x10] {
        /// Bits 31:6 the next request's address, bits 4:0 its opcode.
        pub next: U32,
        /// Bit 7 (DBD): the next request has a doorbell of its own. Bits 5:0: its size in 16 bytes.
        pub next_size: U32,
        pub options: SendOptions,
    }
}

layout! {
    /// Where a datagram's address vector lies.
    VectorPointer[0x20] {
        reserved: U32,
        pub key: U32,
        pub address: U64,
        unused: [u8; 0x10],
    }
}

layout! {
    /// A completion queue entry (CQE).
    WorkCompletion[0x20] {
        pub qpn: U32,
        pub context: U32,
        pub source_qp: U32,
        /// Bits 7:4.
        pub level: u8,
        /// 0x0d: bit 7 says that the packet had a GRH.
        pub global: u8,
        pub source_lid: U16,
        /// 0x10: immediate data, or else the P_Key index in bits 31:16. In an error, the syndrome
        /// in bits 31:24, and in bits 15:0 how many later doorbells the entry also stands for.
        pub detail: U32,
        pub length: U32,
        pub request: U32,
        /// 0x1c: a send's opcode, a packet's, or for an error 0xfe + the side.
        pub opcode: u8,
        /// Bit 7 marks a send.
        pub side: u8,
        pub rest: [u8; 2],
    }
}
