//! From a packet on the wire to the receive queues that get it.

use crate::card::Card;
use crate::chain::{ChainEnd, Entries};
use crate::ethernet::{Cast, FrameClass, Mac};
use crate::ids::{Index, PKey, Port, QKey, Qpn};
use crate::key::{Key, Loopback};
use crate::layout::{Packet, PacketError};
use crate::qp::{QpState, Transport};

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
    /// The QP sent it, and is attached with loopback off.
    #[error("the QP is the sender, and is attached with loopback off")]
    LoopbackOff,
    /// It is an Ethernet frame, and the card is no ConnectX or has no such port.
    #[error("the card has no such Ethernet port")]
    NoEthernetPort,
    /// It is a unicast frame, and INIT_HCA did not ask that the table steer those.
    #[error("the table does not steer unicast frames")]
    NoUnicastSteering,
}

/// What became of one packet. It can be reused, so that delivery allocates nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reception {
    entry: Option<Index>,
    default_entry: Option<FrameClass>,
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

    /// For a frame that matched no entry, the default entry whose members were offered it.
    pub fn default_entry(&self) -> Option<FrameClass> {
        self.default_entry
    }

    /// Has `deliver` decide the fate of each copy that nothing has dropped so far.
    pub(crate) fn decide_copies(&mut self, mut deliver: impl FnMut(Qpn) -> Result<(), DropReason>) {
        self.copies.iter_mut().for_each(|(qpn, fate)| *fate = fate.and_then(|()| deliver(*qpn)));
    }

    fn clear(&mut self) {
        (self.entry, self.default_entry) = (None, None);
        self.copies.clear();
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
    /// On an InfiniHost, a local QP's own send can come in the same way.
    pub fn receive(
        &self,
        port: Port,
        wire: &[u8],
        queues: &mut impl ReceiveQueues,
        reception: &mut Reception,
    ) {
        reception.clear();
        reception.dropped = self.fan_out(port, wire, false, queues, reception).err();
    }

    /// As [`Card::receive`], for a packet that one of the card's own QPs has sent. That QP gets a
    /// copy too if it is a member, unless a ConnectX's entry has loopback off for it.
    pub fn loop_back(
        &self,
        port: Port,
        wire: &[u8],
        queues: &mut impl ReceiveQueues,
        reception: &mut Reception,
    ) {
        reception.clear();
        reception.dropped = self.fan_out(port, wire, true, queues, reception).err();
    }

    /// Says who gets an Ethernet frame for an address: the members of its entry or, if it has
    /// none, of the default entry. `sender` is the card's own QP that sent it, if one did.
    pub fn steer_frame(
        &self,
        mac: Mac,
        port: Port,
        sender: Option<Qpn>,
        reception: &mut Reception,
    ) {
        reception.clear();
        reception.dropped = self.fan_out_frame(mac, port, sender, reception).err();
    }

    fn fan_out_frame(
        &self,
        mac: Mac,
        port: Port,
        sender: Option<Qpn>,
        reception: &mut Reception,
    ) -> Result<(), DropReason> {
        if !self.initialised {
            return Err(DropReason::CardDown);
        }
        let class =
            FrameClass::new(port, mac.cast()).filter(|_| self.model.description().has_ethernet);
        let class = class.ok_or(DropReason::NoEthernetPort)?;
        if mac.cast() == Cast::Unicast && !self.steers_unicast {
            return Err(DropReason::NoUnicastSteering);
        }
        let key = Key::ethernet(mac, port);
        let entry = match self.table.find(self.bucket(key), key) {
            Ok((index, entry)) => {
                reception.entry = Some(index);
                entry
            }
            Err(end) => {
                let default = self.table.default_entry(class).filter(|entry| !entry.is_unused());
                reception.default_entry = default.map(|_| class);
                default.ok_or(DropReason::NoGroup(end))?
            }
        };
        reception.copies.extend(entry.members_with_loopback().map(|(qpn, loopback)| {
            let exists = || self.qp(qpn).map(drop).ok_or(DropReason::NoSuchQp);
            (qpn, check_loopback(qpn, loopback, sender).and_then(|()| exists()))
        }));
        Ok(())
    }

    fn fan_out(
        &self,
        port: Port,
        wire: &[u8],
        is_own: bool,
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
        let sender = is_own.then_some(to.source_qp);
        reception.copies.extend(entry.members_with_loopback().map(|(qpn, loopback)| {
            let allowed = check_loopback(qpn, loopback, sender);
            (qpn, allowed.and_then(|()| self.offer(qpn, port, &packet, queues)))
        }));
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

fn check_loopback(member: Qpn, loopback: Loopback, sender: Option<Qpn>) -> Result<(), DropReason> {
    let is_blocked = loopback == Loopback::Off && sender == Some(member);
    if is_blocked { Err(DropReason::LoopbackOff) } else { Ok(()) }
}
