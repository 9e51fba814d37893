//! The doorbells in each page of BAR 2. Source: `mthca_doorbell.h` and its callers.

use super::number::number_in;
use super::work::Request;
use crate::Qpn;

pub const DOORBELL_PAGE_SIZE: u64 = 4096;

/// What the two words written to a doorbell ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doorbell {
    Send { qpn: Qpn, first: Request },
    Receive { qpn: Qpn, first: Request, count: u32 },
    Cq { number: u32, request: RingRequest },
    Eq { number: u32, request: RingRequest },
}

/// What a driver tells an event or completion queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RingRequest {
    /// It has read this many more entries.
    Consumed(u64),
    /// It has read up to this index.
    ConsumedUpTo(u32),
    Arm,
    ArmForSolicited,
    /// It has seen a completion queue's event.
    Acknowledge,
}

impl Doorbell {
    /// Decodes the words at an offset within a page, if the model has such a doorbell.
    pub fn decode(offset: u64, high: u32, low: u32) -> Option<Self> {
        let (qpn, number) = (Qpn::from_word(low >> 8), number_in(high));
        let request = |at_3| match high >> 24 {
            1 => Some(RingRequest::Consumed(u64::from(low) + 1)),
            2 => Some(RingRequest::Arm),
            3 => Some(at_3),
            4 => Some(RingRequest::ConsumedUpTo(low)),
            _ => None,
        };
        Some(match offset {
            0x10 => Self::Send { qpn, first: Request::new(high, low) },
            0x18 => {
                let count = if low as u8 == 0 { 256 } else { low & 0xff };
                Self::Receive { qpn, first: Request::new(high & !0x3f, high), count }
            }
            0x20 => Self::Cq { number, request: request(RingRequest::ArmForSolicited)? },
            0x28 => Self::Eq { number, request: request(RingRequest::Acknowledge)? },
            _ => return None,
        })
    }
}
