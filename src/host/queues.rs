//! The host's side of each QP: its posted receives, and how often it is attached.

use mgm_hw_model::layout::Packet;
use mgm_hw_model::{DropReason, Protocol, QpAttributes, Qpn, ReceiveQueues};
use rustc_hash::FxHashMap;

use super::Host;
use crate::driver::{Driver, Request, Verb};
use crate::text::Errno;

/// The receives that a QP has posted. By default they never run out, and hold any packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Receives {
    count: Option<u32>,
    buffer_size: Option<u32>,
}

impl Receives {
    /// Only this many are posted.
    pub fn with_count(self, count: u32) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Each has this many bytes, of which the GRH takes the first 40.
    pub fn with_buffer_size(self, bytes: u32) -> Self {
        Self { buffer_size: Some(bytes), ..self }
    }
}

#[derive(Debug, Default)]
struct Queue {
    receives: Receives,
    /// The verbs layer's use count: successful attaches less successful detaches.
    attachments: u32,
    last_received: Vec<u8>,
}

#[derive(Debug, Default)]
pub(super) struct Queues(FxHashMap<Qpn, Queue>);

impl Queues {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline(always)]
    pub fn count_call(&mut self, request: Request) {
        if let Some((verb, key)) = request.on_group()
            && key.protocol() == Protocol::InfiniBand
            && let Some(queue) = self.0.get_mut(&request.qpn())
        {
            let change = if verb == Verb::Attach { 1 } else { -1 };
            queue.attachments = queue.attachments.saturating_add_signed(change);
        }
    }
}

impl ReceiveQueues for Queues {
    fn deliver(&mut self, qpn: Qpn, packet: &Packet<'_>) -> Result<(), DropReason> {
        let Queue { receives, last_received, .. } =
            self.0.get_mut(&qpn).ok_or(DropReason::NoSuchQp)?;
        let length = Packet::GRH_SIZE + packet.payload().len();
        if receives.count == Some(0) {
            return Err(DropReason::NoReceivePosted);
        }
        if receives.buffer_size.is_some_and(|size| (size as usize) < length) {
            return Err(DropReason::BufferTooSmall);
        }
        receives.count = receives.count.map(|count| count - 1);
        last_received.clear();
        last_received.extend_from_slice(packet.grh().unwrap_or(&[0; Packet::GRH_SIZE]));
        last_received.extend_from_slice(packet.payload());
        Ok(())
    }
}

impl<D: Driver> Host<D> {
    /// A QP's attributes. Naming it creates it.
    #[inline(always)]
    pub fn qp(&mut self, qpn: Qpn) -> QpAttributes {
        self.bus.card.qp(qpn).copied().unwrap_or_else(|| {
            self.set_qp(qpn, QpAttributes::default());
            QpAttributes::default()
        })
    }

    /// Creates or modifies a QP.
    #[inline(never)]
    pub fn set_qp(&mut self, qpn: Qpn, attributes: QpAttributes) {
        self.bus.card.set_qp(qpn, attributes);
        self.queues.0.entry(qpn).or_default();
    }

    /// The receives that a QP has left, to change. Naming it creates it.
    pub fn receives_mut(&mut self, qpn: Qpn) -> &mut Receives {
        self.qp(qpn);
        &mut self.queues.0.entry(qpn).or_default().receives
    }

    /// Destroys a QP. As in Linux this is EBUSY until each successful attach, repeats included,
    /// has had a successful detach.
    pub fn destroy_qp(&mut self, qpn: Qpn) -> Result<(), Errno> {
        if self.queues.0.get(&qpn).is_some_and(|queue| queue.attachments > 0) {
            return Err(Errno::EBUSY);
        }
        self.queues.0.remove(&qpn);
        self.bus.card.remove_qp(qpn);
        Ok(())
    }

    /// What the QP's last receive was filled with: the GRH, then the payload.
    pub fn last_received(&self, qpn: Qpn) -> Option<&[u8]> {
        let bytes = self.queues.0.get(&qpn)?.last_received.as_slice();
        (!bytes.is_empty()).then_some(bytes)
    }
}
