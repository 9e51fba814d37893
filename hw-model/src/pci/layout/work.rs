//! The parts of a work request (WQE).

use zerocopy::big_endian::{U16, U32, U64};

use super::number::number_in;
use crate::layout::Service;
use crate::layout::management::layout;
use crate::{Gid, Lid, Port};

/// The opcodes of the only requests that the model carries out.
pub const SEND: u8 = 0x0a;
pub const SEND_WITH_IMMEDIATE: u8 = 0x0b;

/// A request's size is given in six bits, which count these.
pub const SEGMENT_SIZE: usize = 16;
pub const MAX_REQUEST_SIZE: usize = 0x3f * SEGMENT_SIZE;

/// Why a work request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syndrome {
    LocalLength = 0x01,
    LocalQpOperation = 0x02,
    LocalProtection = 0x04,
    Flushed = 0x05,
}

/// One half of a queue pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Receive = 0,
    Send = 1,
}

layout! {
    /// The second half of a send's first segment.
    SendOptions[8] {
        pub flags: U32,
        pub immediate: U32,
    }
}

impl SendOptions {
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
    /// Where a datagram goes. It follows the first segment of a send.
    DatagramSegment[0x30] {
        /// An [`AddressVector`], or where to find one.
        pub address: [u8; 0x20],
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

    pub(crate) fn service(&self) -> Service {
        let word = self.level_class_and_flow.get();
        let (level, class_and_flow) = ((word >> 28) as u8, word & 0x0fff_ffff);
        Service { lane: 0, level, hop_limit: self.hop_limit, class_and_flow }
    }

    pub fn dgid(&self) -> Option<Gid> {
        (self.global & 0x80 != 0).then_some(Gid::from_bytes(self.dgid))
    }
}
