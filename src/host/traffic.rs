//! Sending packets at the card.

use mgm_hw_model::layout::Addressing;
use mgm_hw_model::unstable::PortIdentity;
use mgm_hw_model::{
    DropReason, Gid, Lid, Mac, PKey, Port, QKey, QpState, Qpn, Reception, Transport,
};

use super::machine::Host;
use crate::driver::Driver;

/// A host that is on no subnet, and the other node from which its packets come by default.
const OWN_PORT: PortIdentity = PortIdentity::new(Lid::new(1), 1);
const OTHER_NODE: PortIdentity = PortIdentity::new(Lid::new(2), 2);

/// A packet to send to a group. By default it comes from another node to port 1, with LID 0xc000,
/// Q_Key 0x0b1b and P_Key 0xffff.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Datagram<'a> {
    pub(crate) group: Gid,
    pub(crate) sender: Option<Qpn>,
    pub(crate) lid: Option<Lid>,
    pub(crate) qkey: Option<QKey>,
    pub(crate) pkey: Option<PKey>,
    pub(crate) port: Option<Port>,
    pub(crate) payload: &'a [u8],
}

impl<'a> Datagram<'a> {
    /// A packet with the defaults.
    pub fn to(group: Gid) -> Self {
        let payload = b"mgm test packet\n";
        Self { group, sender: None, lid: None, qkey: None, pkey: None, port: None, payload }
    }

    /// Sent by a QP of this host, with that QP's port and P_Key unless others are given.
    pub fn with_sender(self, qpn: Qpn) -> Self {
        Self { sender: Some(qpn), ..self }
    }

    /// Sent to this LID.
    pub fn with_lid(self, lid: Lid) -> Self {
        Self { lid: Some(lid), ..self }
    }

    /// Sent with this Q_Key. From a local QP, bit 31 asks for that QP's own.
    pub fn with_qkey(self, qkey: QKey) -> Self {
        Self { qkey: Some(qkey), ..self }
    }

    /// Sent in this partition.
    pub fn with_pkey(self, pkey: PKey) -> Self {
        Self { pkey: Some(pkey), ..self }
    }

    /// Arriving at this port.
    pub fn with_port(self, port: Port) -> Self {
        Self { port: Some(port), ..self }
    }

    /// Carrying these bytes.
    pub fn with_payload(self, payload: &'a [u8]) -> Self {
        Self { payload, ..self }
    }
}

impl From<Gid> for Datagram<'_> {
    fn from(group: Gid) -> Self {
        Self::to(group)
    }
}

impl<D: Driver> Host<D> {
    /// Sends a packet to a group, or a [`Datagram`], and says who got it.
    pub fn send<'a>(&mut self, datagram: impl Into<Datagram<'a>>) -> Reception {
        let mut reception = Reception::default();
        self.send_into(&datagram.into(), &mut reception);
        reception
    }

    /// As [`Host::send`], reusing a [`Reception`] so that nothing is allocated.
    pub fn send_into(&mut self, datagram: &Datagram<'_>, reception: &mut Reception) {
        let source = if datagram.sender.is_some() { OWN_PORT } else { OTHER_NODE };
        if let Err(reason) = self.send_from(source, datagram, reception) {
            *reception = Reception::dropped_for(reason);
        }
    }

    /// Sends a packet with this source, and hands it to the card. Gives the port that it passed.
    pub(crate) fn send_from(
        &mut self,
        source: PortIdentity,
        datagram: &Datagram<'_>,
        reception: &mut Reception,
    ) -> Result<Port, DropReason> {
        self.wire.clear();
        let port = self.encode(source, datagram)?;
        let Self { bus, wire, queues, .. } = self;
        match datagram.sender {
            Some(_) => bus.card.loop_back(port, wire, queues, reception),
            None => bus.card.receive(port, wire, queues, reception),
        }
        Ok(port)
    }

    /// Says who gets an Ethernet frame at a port of a ConnectX. `sender` is the host's own QP that
    /// sent it, if one did.
    pub fn send_frame(&mut self, mac: Mac, port: Port, sender: Option<Qpn>) -> Reception {
        let mut reception = Reception::default();
        self.wire.clear();
        self.bus.card.steer_frame(mac, port, sender, &mut reception);
        reception
    }

    /// Takes a whole packet, from its LRH through its VCRC, in at a port.
    pub fn receive(&mut self, port: Port, wire: &[u8], reception: &mut Reception) {
        self.bus.card.receive(port, wire, &mut self.queues, reception);
    }

    /// The bytes of the last packet sent, or none if it never left.
    pub(crate) fn last_sent(&self) -> &[u8] {
        &self.wire
    }

    fn encode(
        &mut self,
        source: PortIdentity,
        datagram: &Datagram<'_>,
    ) -> Result<Port, DropReason> {
        let mut to = Addressing::to_group(datagram.group);
        to.dlid = datagram.lid.unwrap_or(to.dlid);
        to.qkey = datagram.qkey.unwrap_or(to.qkey);
        to.pkey = datagram.pkey.unwrap_or(to.pkey);
        let mut sender = datagram.sender.map(|qpn| (qpn, self.qp(qpn)));
        if let Some((_, qp)) = &mut sender {
            if qp.transport != Transport::Ud || qp.state != QpState::Rts {
                return Err(DropReason::SenderNotReady);
            }
            qp.pkey = datagram.pkey.unwrap_or(qp.pkey);
        }
        let sender = sender.as_ref().map(|(qpn, qp)| (*qpn, qp));
        source.send(sender, to, datagram.payload, &mut self.wire)?;
        Ok(datagram.port.or(sender.map(|(_, qp)| qp.port)).unwrap_or(Port::FIRST))
    }
}
