//! What the card writes to an event queue.

use zerocopy::big_endian::{U16, U32, U64};
use zerocopy::{FromZeros, transmute};

use crate::layout::Status;
use crate::layout::management::layout;
use crate::{Port, Qpn};

/// One entry of an event or completion queue. The ring sets the owner's bit, in the last byte.
pub type RingEntry = [u8; 32];

layout! {
    /// An event queue entry (EQE).
    Event[0x20] {
        reserved: u8,
        pub kind: u8,
        subtype: U16,
        /// 0x04: a queue's number, or a command's token.
        subject: U32,
        unused: U32,
        /// 0x0c, bits 5:4.
        port: u8,
        after_port: [u8; 2],
        /// 0x0f: a command's status, or what is wrong with a queue.
        code: u8,
        result: U64,
        rest: [u8; 8],
    }
}

impl Event {
    fn new(kind: u8, subject: u32) -> Self {
        Self { kind, subject: subject.into(), ..Self::new_zeroed() }
    }

    pub fn completion(cq: u32) -> Self {
        Self::new(0x00, cq)
    }

    pub fn send_queue_drained(qpn: Qpn) -> Self {
        Self::new(0x03, qpn.get())
    }

    pub fn cq_overrun(cq: u32) -> Self {
        Self { code: 1, ..Self::new(0x04, cq) }
    }

    pub fn cq_access_violation(cq: u32) -> Self {
        Self { code: 2, ..Self::new(0x04, cq) }
    }

    pub fn port_changed(port: Port, is_active: bool) -> Self {
        let subtype = U16::new(if is_active { 4 } else { 1 });
        Self { subtype, port: port.get() << 4, ..Self::new(0x09, 0) }
    }

    pub fn command(token: u16, status: Status, result: u64) -> Self {
        Self { code: status.get(), result: result.into(), ..Self::new(0x0a, token.into()) }
    }
}

impl From<Event> for RingEntry {
    fn from(event: Event) -> Self {
        transmute!(event)
    }
}
