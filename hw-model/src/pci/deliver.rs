//! From the card's receive path to the receive queues in host memory.

use zerocopy::FromBytes;

use super::layout::{ControlSegment, DataSegment, Request, Side, Syndrome, WorkCompletion};
use super::pairs::{Backlog, QueuePair};
use super::refusal::WorkError;
use super::regions::Regions;
use super::{Host, PciDevice, PciObserver, Queues, ports};
use crate::layout::Packet;
use crate::{DropReason, HostMemory, Qpn, ReceiveQueues, Reception};

impl PciDevice {
    /// Takes a packet in at the active port.
    pub(super) fn take_in(
        &mut self,
        wire: &[u8],
        host: &mut Host<impl HostMemory, impl PciObserver>,
    ) -> Reception {
        let mut delivery = Delivery { queues: &mut self.queues, host, failed: Vec::new() };
        let mut reception = Reception::default();
        match Packet::parse(wire) {
            Ok(packet) if packet.addressing().dlid == ports::LID => {
                reception = self.card.receive_unicast(ports::ACTIVE, &packet, &mut delivery);
            }
            Ok(packet) if !packet.addressing().dlid.is_multicast() => {
                reception = Reception::dropped_for(DropReason::OtherLid);
            }
            _ => self.card.receive(ports::ACTIVE, wire, &mut delivery, &mut reception),
        }
        for qpn in delivery.failed {
            // It cannot be refused: the QP has just been found.
            let _ = self.queues.break_qp(&mut self.card, qpn, host);
        }
        reception
    }
}

struct Delivery<'a, 'host, M, O> {
    queues: &'a mut Queues,
    host: &'a mut Host<'host, M, O>,
    /// The QPs that go into error once the card has finished with the packet.
    failed: Vec<Qpn>,
}

impl<M: HostMemory, O: PciObserver> ReceiveQueues for Delivery<'_, '_, M, O> {
    fn deliver(&mut self, qpn: Qpn, packet: &Packet<'_>) -> Result<(), DropReason> {
        let pair = self.queues.qps.get_mut(qpn.get()).ok_or(DropReason::NoSuchQp)?;
        let Backlog { next: request, count } = *pair.backlog(Side::Receive);
        let count = count.checked_sub(1).ok_or(DropReason::NoReceivePosted)?;
        match scatter(pair, request, packet, &self.queues.regions, self.host.memory) {
            Ok(next) => {
                *pair.backlog(Side::Receive) = Backlog { next, count };
                let (cq, pkey_index) = (pair.context.receive_cq(), pair.context.pkey_index());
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
    for segment in segments.take_while(|segment| segment.key != DataSegment::END_KEY) {
        let (part, after) = rest.split_at(rest.len().min(segment.length.get() as usize));
        regions.write(memory, pair.place(segment.key.get(), segment.address.get()), part)?;
        rest = after;
    }
    if !rest.is_empty() {
        return Err(WorkError(Syndrome::LocalLength, "the buffer cannot hold GRH and payload"));
    }
    Ok(control.next())
}
