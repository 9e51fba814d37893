//! From a packet on the wire to the receive queues that get it.

use crate::layout::{Packet, PacketError};
use crate::{Card, ChainEnd, Entries, Index, PKey, Port, QKey, QpState, Qpn, Transport};

/// Where a packet goes once every check has passed.
pub trait ReceiveQueues {
    /// Consumes one of the QP's posted receives and fills it with GRH and payload.
    fn deliver(&mut self, qpn: Qpn, packet: &Packet<'_>) -> Result<(), DropReason>;
}

/// Why a packet, or one QP's copy of it, was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DropReason {
    /// The card has no table.
    #[error("the card is not initialised")]
    CardDown,
    /// The bytes are no datagram.
    #[error(transparent)]
    Malformed(#[from] PacketError),
    /// The LID and the destination QP are not both those of a multicast.
    #[error("a multicast needs a LID in 0xc000..0xfffe and destination QP 0xffffff")]
    NotMulticast,
    /// There is no GRH to name the group.
    #[error("the packet has no GRH")]
    NoGrh,
    /// The chain ended without the group.
    #[error("{}", match .0 {
        ChainEnd::Cycle => "the group's chain is a cycle that does not hold it",
        ChainEnd::OutOfRange(_) => "the group's chain leads out of the table",
        _ => "the table has no entry for the group",
    })]
    NoGroup(ChainEnd),
    /// The group's entry is there, but its first slot is not valid.
    #[error("the group's entry has no members")]
    NoMembers,
    /// A slot names a QP that does not exist.
    #[error("no such QP")]
    NoSuchQp,
    /// The QP is not UD.
    #[error("the QP is not a UD QP")]
    WrongTransport,
    /// The QP is in this state, which does not receive.
    #[error("the QP is in state {0:?}")]
    WrongState(QpState),
    /// The QP is bound to this other port.
    #[error("the QP is on port {0}")]
    WrongPort(Port),
    /// The QP's P_Key, which does not admit the packet's.
    #[error("the QP's P_Key {0} does not admit the packet's")]
    WrongPKey(PKey),
    /// The QP's Q_Key, which is not the packet's.
    #[error("the QP's Q_Key {0} is not the packet's")]
    WrongQKey(QKey),
    /// The QP's receive queue is empty.
    #[error("no receive is posted")]
    NoReceivePosted,
    /// The posted buffer cannot hold GRH and payload.
    #[error("the receive buffer is too small for GRH and payload")]
    BufferTooSmall,
    /// A local send was asked of a QP that is not UD, or not ready to send.
    #[error("the sending QP is not a UD QP in state Rts")]
    SenderNotReady,
    /// The posted receive is malformed, or names memory that the QP may not write.
    #[error("the posted receive is not valid")]
    BadReceive,
    /// It is a unicast to another port.
    #[error("the packet is for another LID")]
    OtherLid,
    /// It was sent from a port that has no link.
    #[error("the port is down")]
    PortDown,
}

/// What became of one packet. It can be reused, so that delivery allocates nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reception {
    entry: Option<Index>,
    dropped: Option<DropReason>,
    copies: Vec<(Qpn, Result<(), DropReason>)>,
}

impl Reception {
    /// A packet that never reached the table.
    pub fn dropped_for(reason: DropReason) -> Self {
        Self { dropped: Some(reason), ..Self::default() }
    }

    /// A unicast packet, with what its one QP made of it.
    pub(crate) fn of_unicast(qpn: Qpn, fate: Result<(), DropReason>) -> Self {
        Self { copies: vec![(qpn, fate)], ..Self::default() }
    }

    /// The table entry that matched.
    pub fn entry(&self) -> Option<Index> {
        self.entry
    }

    /// Why the packet was offered to no QP at all.
    pub fn dropped(&self) -> Option<DropReason> {
        self.dropped
    }

    /// Each member in slot order, with the fate of its copy.
    pub fn copies(&self) -> &[(Qpn, Result<(), DropReason>)] {
        &self.copies
    }

    /// The QPs that got the packet, sorted. One that got two copies is there twice.
    pub fn received(&self) -> Vec<Qpn> {
        let delivered = self.copies.iter().filter(|(_, fate)| fate.is_ok());
        let mut qpns: Vec<Qpn> = delivered.map(|&(qpn, _)| qpn).collect();
        qpns.sort_unstable();
        qpns
    }
}

impl Card {
    /// Takes a multicast packet in at a port and offers a copy to each member of its group.
    ///
    /// A local QP's own send comes in the same way: InfiniHost cannot turn loopback off, so the
    /// sender gets its packet back if it is a member.
    pub fn receive(
        &self,
        port: Port,
        wire: &[u8],
        queues: &mut impl ReceiveQueues,
        reception: &mut Reception,
    ) {
        reception.entry = None;
        reception.copies.clear();
        reception.dropped = self.fan_out(port, wire, queues, reception).err();
    }

    fn fan_out(
        &self,
        port: Port,
        wire: &[u8],
        queues: &mut impl ReceiveQueues,
        reception: &mut Reception,
    ) -> Result<(), DropReason> {
        if !self.initialised {
            return Err(DropReason::CardDown);
        }
        let packet = Packet::parse(wire)?;
        let to = packet.addressing();
        if !to.dlid.is_multicast() || to.destination_qp != Qpn::MULTICAST {
            return Err(DropReason::NotMulticast);
        }
        let group = to.dgid.ok_or(DropReason::NoGrh)?;
        let (index, entry) =
            self.table.find(self.bucket(group), group).map_err(DropReason::NoGroup)?;
        reception.entry = Some(index);
        let offer = |qpn| (qpn, self.offer(qpn, port, &packet, queues));
        reception.copies.extend(entry.members().map(offer));
        if reception.copies.is_empty() { Err(DropReason::NoMembers) } else { Ok(()) }
    }

    /// Offers a packet to the one QP that it names.
    pub(crate) fn receive_unicast(
        &self,
        port: Port,
        packet: &Packet<'_>,
        queues: &mut impl ReceiveQueues,
    ) -> Reception {
        let qpn = packet.addressing().destination_qp;
        Reception::of_unicast(qpn, self.offer(qpn, port, packet, queues))
    }

    /// Makes one QP's checks, and hands it the packet if they pass.
    fn offer(
        &self,
        qpn: Qpn,
        port: Port,
        packet: &Packet<'_>,
        queues: &mut impl ReceiveQueues,
    ) -> Result<(), DropReason> {
        let qp = self.qp(qpn).ok_or(DropReason::NoSuchQp)?;
        let sent = packet.addressing();
        if qp.transport != Transport::Ud {
            Err(DropReason::WrongTransport)
        } else if !qp.state.receives() {
            Err(DropReason::WrongState(qp.state))
        } else if qp.port != port {
            Err(DropReason::WrongPort(qp.port))
        } else if !qp.pkey.admits(sent.pkey) {
            Err(DropReason::WrongPKey(qp.pkey))
        } else if qp.qkey != sent.qkey {
            Err(DropReason::WrongQKey(qp.qkey))
        } else {
            queues.deliver(qpn, packet)
        }
    }
}
