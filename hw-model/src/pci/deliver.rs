//! From the card's receive path to the receive queues in host memory.

use zerocopy::FromBytes;

use super::device::PciDevice;
use super::layout::{ControlSegment, DataSegment, Request, Side, Syndrome, WorkCompletion};
use super::ports::CABLED;
use super::queues::{Backlog, QueuePair, Queues};
use super::refusal::WorkError;
use super::regions::Regions;
use super::surroundings::{PciObserver, Surroundings};
use crate::layout::Packet;
use crate::layout::management::{MANAGEMENT_LANE, PERMISSIVE_LID, QP0, QP1, QP1_KEY};
use crate::managed::{LinkState, ManagedPort};
use crate::{Card, DropReason, HostMemory, Qpn, ReceiveQueues, Reception};

impl PciDevice {
    /// Takes a packet in at the cabled port.
    pub(super) fn take_in(
        &mut self,
        wire: &[u8],
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) -> Reception {
        let (port, queues) = (self.ports.get(CABLED), &mut self.queues);
        let mut delivery = Delivery { queues, host, pkey_index: None, failed: Vec::new() };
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
                        Reception::of_unicast(qpn, delivery.special(&self.card, port, &packet))
                    }
                    _ => self.card.receive_unicast(CABLED, &packet, &mut delivery),
                };
            }
            _ => self.card.receive(CABLED, wire, &mut delivery, &mut reception),
        }
        for qpn in delivery.failed {
            // It cannot be refused: the QP has just been found.
            let _ = self.queues.break_qp(&mut self.card, qpn, host);
        }
        reception
    }
}

fn needed_state(lane: u8) -> LinkState {
    if lane == MANAGEMENT_LANE { LinkState::Init } else { LinkState::Armed }
}

struct Delivery<'a, 'host, M, O> {
    queues: &'a mut Queues,
    host: &'a mut Surroundings<'host, M, O>,
    /// For QP1, the P_Key that admitted the packet. Other QPs have one of their own.
    pkey_index: Option<u8>,
    /// The QPs that go into error once the card has finished with the packet.
    failed: Vec<Qpn>,
}

impl<M: HostMemory, O: PciObserver> Delivery<'_, '_, M, O> {
    /// Offers a packet to the QP that stands for QP0 or QP1. Only QP1 checks keys.
    fn special(
        &mut self,
        card: &Card,
        port: &ManagedPort,
        packet: &Packet<'_>,
    ) -> Result<(), DropReason> {
        let to = packet.addressing();
        let number = self.queues.special_qps[usize::from(to.destination_qp == QP1)];
        let qpn = Qpn::from_word(number.ok_or(DropReason::NoSuchQp)?);
        let qp = card.qp(qpn).ok_or(DropReason::NoSuchQp)?;
        if !qp.state.receives() {
            return Err(DropReason::WrongState(qp.state));
        }
        if to.destination_qp == QP1 {
            if to.qkey != QP1_KEY {
                return Err(DropReason::WrongQKey(QP1_KEY));
            }
            self.pkey_index = Some(port.pkey_index(to.pkey).ok_or(DropReason::WrongPKey(qp.pkey))?);
        }
        self.deliver(qpn, packet)
    }
}

impl<M: HostMemory, O: PciObserver> ReceiveQueues for Delivery<'_, '_, M, O> {
    fn deliver(&mut self, qpn: Qpn, packet: &Packet<'_>) -> Result<(), DropReason> {
        let pair = self.queues.qps.get_mut(qpn.get()).ok_or(DropReason::NoSuchQp)?;
        let Backlog { next: request, count } = *pair.backlog(Side::Receive);
        let count = count.checked_sub(1).ok_or(DropReason::NoReceivePosted)?;
        match scatter(pair, request, packet, &self.queues.regions, self.host.memory) {
            Ok(next) => {
                *pair.backlog(Side::Receive) = Backlog { next, count };
                let cq = pair.context.receive_cq();
                let pkey_index = self.pkey_index.unwrap_or(pair.context.pkey_index());
                let completion = WorkCompletion::received(qpn, request, packet, pkey_index);
                self.queues.complete(cq, completion, packet.addressing().solicited, self.host);
                Ok(())
            }
            Err(error) => {
                self.queues.fail(qpn, Side::Receive, error, self.host);
                self.failed.push(qpn);
                Err(match error.0 {
                    Syndrome::LocalLength => DropReason::BufferTooSmall,
                    _ => DropReason::BadReceive,
                })
            }
        }
    }
}

/// Fills a request's buffers with GRH and payload, and gives the request after it.
fn scatter(
    pair: &QueuePair,
    request: Request,
    packet: &Packet<'_>,
    regions: &Regions,
    memory: &mut impl HostMemory,
) -> Result<Request, WorkError> {
    let bytes = &mut [0; Request::MAX_SIZE][..request.size];
    regions.read(memory, pair.place_of(request), bytes)?;
    let empty = WorkError(Syndrome::LocalQpOperation, "the request has a size of 0");
    let (control, list) = ControlSegment::read_from_prefix(bytes).or(Err(empty))?;

    let message = [packet.grh().unwrap_or(&[0; Packet::GRH_SIZE]), packet.payload()].concat();
    let mut rest = message.as_slice();
    let segments = list.chunks(size_of::<DataSegment>()).flat_map(DataSegment::read_from_bytes);
    for segment in segments {
        let (part, after) = rest.split_at(rest.len().min(segment.length.get() as usize));
        regions.write(memory, pair.place(segment.key.get(), segment.address.get()), part)?;
        rest = after;
    }
    if !rest.is_empty() {
        return Err(WorkError(Syndrome::LocalLength, "the buffer cannot hold GRH and payload"));
    }
    Ok(control.next())
}
