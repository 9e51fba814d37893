//! The host's side of each QP: its posted receives, and how often it is attached.

use mgm_hw_model::layout::Packet;
use mgm_hw_model::{DropReason, Gid, Lid, Protocol, Qpn, ReceiveQueues};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::driver::{Request, Verb};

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

#[derive(Clone, Debug, Default)]
pub(super) struct Queue {
    pub receives: Receives,
    /// The verbs layer's use count: successful attaches less successful detaches.
    pub attachments: u32,
    /// For a program's QP, the pairs that `ib_uverbs` has listed.
    pub listed: Option<FxHashSet<(Gid, Lid)>>,
    pub last_received: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Queues(pub FxHashMap<Qpn, Queue>);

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
