//! From the card's receive path to the receive queues in host memory.

use super::adapter::Adapter;
use super::layout::{Side, Syndrome};
use super::message::{Arrival, Dma};
use super::queues::Queues;
use super::refusal::WorkError;
use super::surroundings::Surroundings;
use crate::layout::Packet;
use crate::layout::management::{MANAGEMENT_LANE, PERMISSIVE_LID, QP0, QP1, QP1_KEY};
use crate::managed::{LinkState, ManagedPort};
use crate::{Card, DropReason, Mac, Port, Qpn, ReceiveQueues, Reception, Transport};

/// Takes a packet in at a port. One that `is_own` was sent by a QP of this card.
pub fn take_packet(
    Adapter { card, queues, ports, .. }: &mut Adapter,
    number: Port,
    wire: &[u8],
    is_own: bool,
    host: &mut Surroundings<'_>,
) -> Reception {
    let port = ports.get(number);
    let mut delivery = Delivery { queues, host, failed: Vec::new() };
    let mut reception = Reception::default();
    match Packet::parse(wire).map(|packet| (packet, *packet.addressing())) {
        Ok((_, to)) if port.state() < needed_state(to.service.lane) => {
            reception = Reception::dropped_for(DropReason::PortDown);
        }
        Ok((packet, to)) if !to.dlid.is_multicast() => {
            let is_permitted = to.dlid == PERMISSIVE_LID && to.destination_qp == QP0;
            reception = match to.destination_qp {
                _ if !port.has_lid(to.dlid) && !is_permitted => {
                    Reception::dropped_for(DropReason::OtherLid)
                }
                qpn if (qpn == QP0) != (to.service.lane == MANAGEMENT_LANE) => {
                    Reception::of_unicast(qpn, Err(DropReason::WrongTransport))
                }
                qpn @ (QP0 | QP1) => {
                    Reception::of_unicast(qpn, delivery.special(card, (number, port), &packet))
                }
                _ => card.receive_unicast(number, &packet, &mut delivery),
            };
        }
        _ if is_own => card.loop_back(number, wire, &mut delivery, &mut reception),
        _ => card.receive(number, wire, &mut delivery, &mut reception),
    }
    delivery.end(card);
    reception
}

/// Takes a frame in at an Ethernet port. It comes with its sender if it has not left the port.
pub fn take_frame(
    Adapter { card, queues, ports, .. }: &mut Adapter,
    port: Port,
    frame: &[u8],
    sender: Option<Qpn>,
    host: &mut Surroundings<'_>,
) -> Reception {
    let Some(&address) = frame.first_chunk().filter(|_| ports.is_active(port)) else {
        return Reception::dropped_for(DropReason::PortDown);
    };
    let mut delivery = Delivery { queues, host, failed: Vec::new() };
    let arrival = Arrival { bytes: frame.to_vec(), from: None, pkey_index: 0 };
    let mut reception = Reception::default();
    card.steer_frame(Mac::from_bytes(address), port, sender, &mut reception);
    reception.decide_copies(|member| delivery.frame(card, member, port, &arrival));
    delivery.end(card);
    reception
}

fn needed_state(lane: u8) -> LinkState {
    if lane == MANAGEMENT_LANE { LinkState::Init } else { LinkState::Armed }
}

struct Delivery<'a, 'host> {
    queues: &'a mut Queues,
    host: &'a mut Surroundings<'host>,
    /// The QPs that go into error once the card has finished with the packet.
    failed: Vec<Qpn>,
}

impl Delivery<'_, '_> {
    /// Offers a packet to the QP that stands for QP0 or QP1. Only QP1 checks keys.
    fn special(
        &mut self,
        card: &Card,
        (number, port): (Port, &ManagedPort),
        packet: &Packet<'_>,
    ) -> Result<(), DropReason> {
        let to = packet.addressing();
        let first = self.queues.special_qps[usize::from(to.destination_qp == QP1)];
        let qpn = Qpn::from_word(first.ok_or(DropReason::NoSuchQp)? + u32::from(number.get() - 1));
        let qp = card.qp(qpn).ok_or(DropReason::NoSuchQp)?;
        if !qp.state.receives() {
            return Err(DropReason::WrongState(qp.state));
        } else if to.destination_qp == QP0 {
            return self.deliver(qpn, packet);
        } else if to.qkey != QP1_KEY {
            return Err(DropReason::WrongQKey(QP1_KEY));
        }
        let pkey_index = port.pkey_index(to.pkey).ok_or(DropReason::WrongPKey(qp.pkey))?;
        self.fill(qpn, &Arrival::of_packet(packet, pkey_index))
    }

    fn frame(
        &mut self,
        card: &Card,
        member: Qpn,
        port: Port,
        arrival: &Arrival,
    ) -> Result<(), DropReason> {
        let delegate = self.queues.qps.get(member.get()).and_then(|pair| pair.work.delegate());
        let receiver = delegate.unwrap_or(member);
        for qpn in [member, receiver] {
            let qp = card.qp(qpn).ok_or(DropReason::NoSuchQp)?;
            if qp.port != port {
                return Err(DropReason::WrongPort(qp.port));
            } else if qp.transport != Transport::Mlx {
                return Err(DropReason::WrongTransport);
            } else if !qp.state.receives() {
                return Err(DropReason::WrongState(qp.state));
            }
        }
        self.fill(receiver, arrival)
    }

    fn fill(&mut self, qpn: Qpn, arrival: &Arrival) -> Result<(), DropReason> {
        let Self { queues, host, failed } = self;
        let pair = queues.qps.get_mut(qpn.get()).ok_or(DropReason::NoSuchQp)?;
        let dma = &mut Dma { regions: &queues.regions, memory: host.memory, domain: pair.domain };
        let error @ WorkError(syndrome, _) = match pair.work.receive(dma, arrival) {
            Ok(completion) => {
                let (cq, solicited) =
                    (pair.context.receive_cq(), arrival.from.is_some_and(|it| it.solicited));
                queues.complete(
                    cq,
                    completion.ok_or(DropReason::NoReceivePosted)?,
                    solicited,
                    host,
                );
                return Ok(());
            }
            Err(error) => error,
        };
        // A port drops a frame that is over its MTU, which is no fault of the QP.
        let is_too_long = syndrome == Syndrome::LocalLength;
        if arrival.from.is_some() || !is_too_long {
            queues.fail(qpn, Side::Receive, error, host);
            failed.push(qpn);
        }
        Err(if is_too_long { DropReason::BufferTooSmall } else { DropReason::BadReceive })
    }

    fn end(self, card: &mut Card) {
        for qpn in self.failed {
            // It cannot be refused: the QP has just been found.
            let _ = self.queues.break_qp(card, qpn, self.host);
        }
    }
}

impl ReceiveQueues for Delivery<'_, '_> {
    fn deliver(&mut self, qpn: Qpn, packet: &Packet<'_>) -> Result<(), DropReason> {
        let pair = self.queues.qps.get(qpn.get()).ok_or(DropReason::NoSuchQp)?;
        self.fill(qpn, &Arrival::of_packet(packet, pair.pkey_index()))
    }
}
