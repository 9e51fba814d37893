//! What the card writes to event and completion queues. Source: `mthca_eq.c` and `mthca_cq.c`.
//! An entry's last byte is its owner; these are all made with 0 there, which is software.

use zerocopy::big_endian::{U16, U32, U64};
use zerocopy::{FromZeros, transmute};

use super::work::Request;
use crate::layout::management::layout;
use crate::layout::{Packet, Status};
use crate::{Port, Qpn};

/// One entry of either kind of queue.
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
    /// A completion queue entry (CQE).
    WorkCompletion[0x20] {
        qpn: U32,
        context: U32,
        source_qp: U32,
        /// Bits 7:4.
        level: u8,
        /// 0x0d: bit 7 says that the packet had a GRH.
        global: u8,
        source_lid: U16,
        /// 0x10: immediate data, or else the P_Key index in bits 31:16. In an error, the syndrome
        /// in bits 31:24, and in bits 15:0 how many later doorbells the entry also stands for.
        detail: U32,
        length: U32,
        request: U32,
        /// 0x1c: a send's opcode, a packet's, or for an error 0xfe + the side.
        opcode: u8,
        /// Bit 7 marks a send.
        side: u8,
        rest: [u8; 2],
    }
}

impl WorkCompletion {
    fn new(qpn: Qpn, request: Request, opcode: u8) -> Self {
        Self { qpn: qpn.get().into(), request: request.word().into(), opcode, ..Self::new_zeroed() }
    }

    pub fn sent(qpn: Qpn, request: Request) -> Self {
        Self { side: 0x80, ..Self::new(qpn, request, request.opcode) }
    }

    pub fn received(qpn: Qpn, request: Request, packet: &Packet<'_>, pkey_index: u8) -> Self {
        let from = packet.addressing();
        Self {
            source_qp: from.source_qp.get().into(),
            level: from.service.level << 4,
            global: from.dgid.map_or(0, |_| 0x80),
            source_lid: from.slid.get().into(),
            detail: from.immediate.unwrap_or(u32::from(pkey_index) << 16).into(),
            length: U32::new((Packet::GRH_SIZE + packet.payload().len()) as u32),
            ..Self::new(qpn, request, from.opcode())
        }
    }

    /// Tavor writes one entry for a failed request and all behind it, which the driver then
    /// reports as flushed by following their links.
    pub fn failed(qpn: Qpn, side: Side, request: Request, syndrome: Syndrome, later: u16) -> Self {
        let detail = U32::new((syndrome as u32) << 24 | u32::from(later));
        Self { detail, ..Self::new(qpn, request, 0xfe + side as u8) }
    }
}

impl From<Event> for RingEntry {
    fn from(event: Event) -> Self {
        transmute!(event)
    }
}

impl From<WorkCompletion> for RingEntry {
    fn from(completion: WorkCompletion) -> Self {
        transmute!(completion)
    }
}
