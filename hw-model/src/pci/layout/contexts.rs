//! The contexts that a driver hands to the card. Source: `mthca_mr.c`, `mthca_eq.c`, `mthca_cq.c`
//! and `mthca_qp.c`.

use zerocopy::big_endian::{U32, U64};

use super::number::number_in;
use crate::layout::management::layout;
use crate::{Port, QKey, QpState, Transport};

layout! {
    /// A memory region: one entry of the memory protection table (MPT).
    RegionContext[0x40] {
        pub flags: U32,
        /// Bits 4:0: log2 of the page size, less 12.
        page_size: U32,
        pub key: U32,
        domain: U32,
        /// 0x10.
        pub start: U64,
        pub length: U64,
        windows: [u8; 0xc],
        /// 0x2c: where in the card's memory the region's page list (MTT) starts.
        pub pages: U64,
        rest: [u8; 0xc],
    }
}

impl RegionContext {
    /// Addresses are bus addresses, and there is no page list.
    pub const PHYSICAL: u32 = 1 << 9;
    pub const LOCAL_READ: u32 = 1 << 10;
    pub const LOCAL_WRITE: u32 = 1 << 11;

    pub fn page_shift(&self) -> u32 {
        12 + (self.page_size.get() & 0x1f)
    }

    pub fn domain(&self) -> u32 {
        number_in(self.domain.get())
    }
}

layout! {
    /// The input of WRITE_MTT.
    PageList[0x1000] {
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
        size_and_page: U32,
    }
}

impl RingContext {
    pub fn is_armed(&self) -> bool {
        self.flags.get() >> 8 & 0xf == 1
    }

    pub fn entries(&self) -> u64 {
        1 << (self.size_and_page.get() >> 24 & 0x1f)
    }

    pub fn doorbell_page(&self) -> u32 {
        number_in(self.size_and_page.get())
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
    /// The mailbox of a QP's transitions and of QUERY_QPEE.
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
    pub const SETS_PORT: u32 = 1 << 11;
}

layout! {
    /// A queue pair.
    QpContext[0x100] {
        /// Bits 31:28 the state, bits 18:16 the service type.
        flags: U32,
        limits: [u8; 8],
        /// 0x0c.
        doorbell_page: U32,
        numbers: [u8; 0x10],
        /// 0x20, bits 1:0.
        pub port: u8,
        reserved: [u8; 2],
        /// 0x23, bits 6:0.
        pub pkey_index: u8,
        paths: [u8; 0x40],
        /// 0x64.
        domain: U32,
        /// The high half of every work request's address.
        pub work_base: U32,
        pub work_key: U32,
        /// 0x70: bit 3 asks for a completion of every send.
        send_flags: U32,
        send_sequence: [u8; 8],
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

    pub fn port(&self) -> Port {
        Port::new(self.port & 0x3)
    }

    pub fn pkey_index(&self) -> u8 {
        self.pkey_index & 0x7f
    }

    pub fn qkey(&self) -> QKey {
        QKey::new(self.qkey.get())
    }

    pub fn domain(&self) -> u32 {
        number_in(self.domain.get())
    }

    pub fn signals_every_send(&self) -> bool {
        self.send_flags.get() & 1 << 3 != 0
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
