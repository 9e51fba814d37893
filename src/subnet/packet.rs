//! A data packet, and what can become of it.

use mgm_hw_model::{DropReason, Gid, Lid, Port, Reception};

use crate::fabric::{HostId, Loss};
use crate::text::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet {
    /// Counted from 1 over the whole subnet.
    pub number: u32,
    pub sender: HostId,
    pub group: Gid,
}

/// What a packet's own host did with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fate {
    #[error("is sent to LID {0}")]
    Sent(Lid),
    #[error("is held until the join completes")]
    Held,
    #[error("is refused: the group was never joined, and a send does not join it")]
    Refused,
    #[error("is dropped: {0}")]
    Dropped(Unsent),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsent {
    #[error("IPoIB is not in the broadcast group")]
    NoCarrier,
    #[error("IPoIB already holds {0} packets for the group")]
    QueueFull(usize),
    #[error("the join failed with {0}")]
    JoinFailed(Errno),
    #[error("IPoIB deleted the group's entry")]
    EntryDeleted,
    #[error(transparent)]
    Card(DropReason),
}

/// A packet that has left its card.
pub struct Departure {
    pub packet: Packet,
    pub port: Port,
    pub lid: Lid,
    pub wire: Vec<u8>,
    /// What the sender's own card made of it.
    pub looped_back: Reception,
}

/// Why a host's card never saw a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// It is still in its host, or ended there.
    Unsent(Fate),
    Lost(Loss),
}

/// What one host's card made of a packet, or why it saw none.
pub type Arrival = Result<Reception, Miss>;
