//! The doorbells in each page of BAR 2. Source: `mthca_doorbell.h` and its callers.

use crate::pci::adapter::Adapter;
use crate::pci::chip::Doorbell;
use crate::pci::layout::{Side, Syndrome, number_in};
use crate::pci::ring::RingRequest;
use crate::pci::send::run_send_queue;
use crate::pci::surroundings::Surroundings;
use crate::{QpState, Qpn};

const SEND: u64 = 0x10;
const RECEIVE: u64 = 0x18;
const CQ: u64 = 0x20;
const EQ: u64 = 0x28;

const UNKNOWN: &str = "it is not emulated";

pub fn ring(
    adapter: &mut Adapter,
    Doorbell { page, offset, words: words @ [high, low] }: Doorbell,
    host: &mut Surroundings<'_>,
) -> Result<(), &'static str> {
    let (queues, qpn, number) = (&mut adapter.queues, Qpn::from_word(low >> 8), number_in(high));
    let request = |at_3| match high >> 24 {
        1 => Ok(RingRequest::Consumed(u64::from(low) + 1)),
        2 => Ok(RingRequest::Arm),
        3 => Ok(at_3),
        4 => Ok(RingRequest::ConsumedUpTo(low)),
        _ => Err(UNKNOWN),
    };
    match offset {
        SEND => {
            queues.post(page, qpn, Side::Send, words)?;
            run_send_queue(adapter, qpn, host);
        }
        RECEIVE => {
            queues.post(page, qpn, Side::Receive, words)?;
            if adapter.card.qp(qpn).is_some_and(|qp| qp.state == QpState::Error) {
                queues.flush(qpn, Side::Receive, Syndrome::Flushed, host);
            }
        }
        CQ => queues.ring_cq(page, number, request(RingRequest::ArmForSolicited)?, host)?,
        EQ => queues.events.ring(page, number, request(RingRequest::Acknowledge)?, host)?,
        _ => return Err(UNKNOWN),
    }
    Ok(())
}
