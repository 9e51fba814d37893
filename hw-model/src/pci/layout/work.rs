//! Work requests (WQEs) and address vectors. Source: `mthca_wqe.h` and `mthca_av.c`.

use zerocopy::big_endian::{U16, U32, U64};

use super::number::number_in;
use crate::layout::Service;
use crate::layout::management::layout;
use crate::{Gid, Lid, Port};

/// Where a work request lies, as a doorbell or the request before it gives that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub address: u32,
    pub opcode: u8,
    /// In bytes. A chain ends at 0.
    pub size: usize,
}

impl Request {
    pub const SEND: u8 = 0x0a;
    pub const SEND_WITH_IMMEDIATE: u8 = 0x0b;
    pub const MAX_SIZE: usize = 0x3f * 16;

    pub fn new(address_and_opcode: u32, size: u32) -> Self {
        Self {
            address: address_and_opcode & !0x3f,
            opcode: address_and_opcode as u8 & 0x1f,
            size: (size & 0x3f) as usize * 16,
        }
    }

    /// Address and size, as a completion gives them.
    pub fn word(self) -> u32 {
        self.address | (self.size / 16) as u32
    }
}

layout! {
    /// The start of every work request.
    ControlSegment[0x10] {
        /// Bits 31:6 the next request's address, bits 4:0 its opcode.
        next: U32,
        /// Bit 7 (DBD): the next request has a doorbell of its own. Bits 5:0: its size in 16 bytes.
        next_size: U32,
        /// Bit 3 asks for a completion, bit 1 for a solicited event.
        flags: U32,
        pub immediate: U32,
    }
}

impl ControlSegment {
    pub fn next(&self) -> Request {
        Request::new(self.next.get(), self.next_size.get())
    }

    /// Whether the doorbell that announced this request covers the next one too.
    pub fn shares_doorbell_with_next(&self) -> bool {
        self.next().size != 0 && self.next_size.get() & 1 << 7 == 0
    }

    pub fn is_signalled(&self) -> bool {
        self.flags.get() & 1 << 3 != 0
    }

    /// In a send of QP0 or QP1 (SLR): the source LID stays as the driver wrote it.
    pub fn keeps_source_lid(&self) -> bool {
        self.flags.get() & 1 << 16 != 0
    }

    pub fn is_solicited(&self) -> bool {
        self.flags.get() & 1 << 1 != 0
    }
}

layout! {
    /// Where a datagram goes. It follows the control segment of a send.
    DatagramSegment[0x30] {
        reserved: U32,
        pub vector_key: U32,
        pub vector_address: U64,
        unused: [u8; 0x10],
        /// 0x20.
        pub destination_qp: U32,
        pub qkey: U32,
        rest: [u8; 8],
    }
}

layout! {
    /// One buffer of a gather or scatter list.
    DataSegment[0x10] {
        pub length: U32,
        pub key: U32,
        pub address: U64,
    }
}

impl DataSegment {
    /// In `length`: the bytes follow that word, padded to a whole segment.
    pub const INLINE: u32 = 1 << 31;
}

layout! {
    /// A destination: what an address handle points to.
    AddressVector[0x20] {
        /// Bits 25:24 the port, bits 23:0 the protection domain.
        port_and_domain: U32,
        reserved: u8,
        /// Bit 7 asks for a GRH.
        global: u8,
        dlid: U16,
        rate: [u8; 3],
        hop_limit: u8,
        /// 0x0c: bits 31:28 the service level, bits 27:20 the traffic class, then the flow label.
        level_class_and_flow: U32,
        /// 0x10.
        dgid: [u8; 16],
    }
}

impl AddressVector {
    pub fn port(&self) -> Port {
        Port::new((self.port_and_domain.get() >> 24) as u8 & 0x3)
    }

    pub fn domain(&self) -> u32 {
        number_in(self.port_and_domain.get())
    }

    pub fn dlid(&self) -> Lid {
        Lid::new(self.dlid.get())
    }

    pub fn service(&self) -> Service {
        let word = self.level_class_and_flow.get();
        let (level, class_and_flow) = ((word >> 28) as u8, word & 0x0fff_ffff);
        Service { lane: 0, level, hop_limit: self.hop_limit, class_and_flow }
    }

    pub fn dgid(&self) -> Option<Gid> {
        (self.global & 0x80 != 0).then_some(Gid::from_bytes(self.dgid))
    }
}
