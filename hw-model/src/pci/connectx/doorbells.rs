//! The doorbells in each page of BAR 2. Source: `doorbell.h`, `cq.h` and `eq.c`.

use crate::Qpn;
use crate::pci::adapter::Adapter;
use crate::pci::chip::Doorbell;
use crate::pci::layout::{Side, number_in};
use crate::pci::ring::RingRequest;
use crate::pci::send::run_send_queue;
use crate::pci::surroundings::Surroundings;

const SEND: u64 = 0x14;
const CQ: u64 = 0x20;
/// Each page has the doorbells of four event queues here, 8 bytes apart.
const EQS: u64 = 0x800;
pub const EQS_PER_PAGE: u32 = 4;

pub fn is_short(offset: u64) -> bool {
    offset == SEND || offset >= EQS
}

pub fn ring(
    adapter: &mut Adapter,
    Doorbell { page, offset, words: words @ [first, last] }: Doorbell,
    host: &mut Surroundings<'_>,
) -> Result<(), &'static str> {
    let (queues, consumed) = (&mut adapter.queues, RingRequest::ConsumedUpTo(number_in(last)));
    match offset {
        SEND => {
            let qpn = Qpn::from_word(last >> 8);
            queues.post(page, qpn, Side::Send, words)?;
            run_send_queue(adapter, qpn, host);
        }
        CQ => {
            let is_for_any = first >> 24 & 0x7 != 1;
            let arm = if is_for_any { RingRequest::Arm } else { RingRequest::ArmForSolicited };
            queues.ring_cq(page, number_in(first), consumed, host)?;
            queues.ring_cq(page, number_in(first), arm, host)?;
        }
        EQS.. if offset.is_multiple_of(8) => {
            let number = page * EQS_PER_PAGE + (offset - EQS) as u32 / 8;
            queues.events.ring(page, number, consumed, host)?;
            if last >> 31 == 1 {
                queues.events.ring(page, number, RingRequest::Arm, host)?;
            }
        }
        _ => return Err("it is not emulated"),
    }
    Ok(())
}
