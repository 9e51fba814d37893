//! From a send queue to the wire.

use std::ops::Range;

use rustc_hash::FxHashSet;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::device::PciDevice;
use super::layout::{
    AddressVector, ControlSegment, DataSegment, DatagramSegment, Request, Side, Syndrome,
    WorkCompletion,
};
use super::ports::{self, CABLED};
use super::queues::{Backlog, QueuePair};
use super::refusal::WorkError;
use super::regions::Regions;
use super::surroundings::{PciObserver, Surroundings};
use crate::layout::management::{MANAGEMENT_LANE, PERMISSIVE_LID};
use crate::layout::{Addressing, Packet};
use crate::managed::LinkState;
use crate::port::PortIdentity;
use crate::{
    DropReason, Gid, HostMemory, Port, QKey, QpAttributes, QpState, Qpn, Reception, Transport,
};

const TOO_LONG: WorkError = WorkError(Syndrome::LocalLength, "the message is longer than the MTU");

/// Where it lies in a packet.
const SOURCE_LID: Range<usize> = 6..8;

const fn malformed(cause: &'static str) -> WorkError {
    WorkError(Syndrome::LocalQpOperation, cause)
}

impl PciDevice {
    /// Does what a QP's state calls for with the sends that wait in it.
    pub(super) fn run_send_queue(
        &mut self,
        qpn: Qpn,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        let mut visited = FxHashSet::default();
        while let (Some(&qp), Some(pair)) = (self.card.qp(qpn), self.queues.qps.get_mut(qpn.get()))
        {
            let Backlog { next: request, count } = *pair.backlog(Side::Send);
            match qp.state {
                _ if count == 0 => return,
                QpState::Rts => {}
                QpState::Sqe | QpState::Error => {
                    return self.queues.flush(qpn, Side::Send, Syndrome::Flushed, host);
                }
                _ => return,
            }
            let result = if visited.len() < u16::MAX.into() && visited.insert(request.address) {
                self.send(qpn, &qp, request, host)
            } else {
                Err(malformed("the chain of requests does not end"))
            };
            if let Err(error) = result {
                self.card.set_qp(qpn, QpAttributes { state: QpState::Sqe, ..qp });
                return self.queues.fail(qpn, Side::Send, error, host);
            }
        }
    }

    fn send(
        &mut self,
        qpn: Qpn,
        qp: &QpAttributes,
        request: Request,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) -> Result<(), WorkError> {
        let Some(pair) = self.queues.qps.get_mut(qpn.get()) else { return Ok(()) };
        let (source, regions) = (self.ports.identity(qp.port), &self.queues.regions);
        let sender = Sender { qpn, qp, source, pair, regions, memory: host.memory };
        let (control, wire) = sender.build_packet(request)?;
        let to =
            *Packet::parse(&wire).or(Err(malformed("the headers are no datagram's")))?.addressing();

        let backlog = pair.backlog(Side::Send);
        backlog.next = control.next();
        backlog.count -= u16::from(!control.shares_doorbell_with_next());
        let is_signalled = control.is_signalled() || pair.context.signals_every_send();
        let cq = pair.context.send_cq();
        // The send completes first, since its own packet may put the QP in error and flush the rest.
        if is_signalled {
            self.queues.complete(cq, WorkCompletion::sent(qpn, request), false, host);
        }
        self.emit(qp.port, &to, &wire, host);
        Ok(())
    }

    /// A packet for the port's own LID stays in the card. A multicast both stays and leaves.
    fn emit(
        &mut self,
        port: Port,
        to: &Addressing,
        wire: &[u8],
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        let needed =
            if to.service.lane == MANAGEMENT_LANE { LinkState::Init } else { LinkState::Active };
        if port != CABLED || self.ports.get(port).state() < needed {
            return host.observer.sent(wire, &Reception::dropped_for(DropReason::PortDown));
        }
        let reception = match to.dlid {
            PERMISSIVE_LID => Reception::dropped_for(DropReason::OtherLid),
            _ => self.take_in(wire, host),
        };
        host.observer.sent(wire, &reception);
        if !self.ports.is_alone() && !self.ports.get(port).has_lid(to.dlid) {
            host.observer.transmitted(wire);
        }
    }
}

/// What reading one send request needs.
struct Sender<'a, M> {
    qpn: Qpn,
    qp: &'a QpAttributes,
    source: PortIdentity,
    pair: &'a QueuePair,
    regions: &'a Regions,
    memory: &'a M,
}

impl<M: HostMemory> Sender<'_, M> {
    fn build_packet(&self, request: Request) -> Result<(ControlSegment, Vec<u8>), WorkError> {
        let bytes = &mut [0; Request::MAX_SIZE][..request.size];
        self.regions.read(self.memory, self.pair.place_of(request), bytes)?;
        let too_short = malformed("the request is too short for a datagram");
        let (control, rest) = ControlSegment::read_from_prefix(bytes).or(Err(too_short))?;
        if self.qp.transport == Transport::Mlx {
            let wire = self.finish_packet(&control, request, rest)?;
            return Ok((control, wire));
        }
        let (datagram, list) = DatagramSegment::read_from_prefix(rest).or(Err(too_short))?;

        let vector = self.address_vector(&datagram)?;
        let addressing = Addressing {
            dlid: vector.dlid(),
            dgid: vector.dgid(),
            qkey: QKey::new(datagram.qkey.get()),
            destination_qp: Qpn::from_word(datagram.destination_qp.get()),
            immediate: match request.opcode {
                Request::SEND => None,
                Request::SEND_WITH_IMMEDIATE => Some(control.immediate.get()),
                _ => return Err(malformed("a UD QP can only send")),
            },
            solicited: control.is_solicited(),
            service: vector.service(),
            ..Addressing::to_group(Gid::ZERO)
        };
        let mut wire = Vec::new();
        let (sender, payload) = (Some((self.qpn, self.qp)), self.gather(list)?);
        self.source.send(sender, addressing, &payload, &mut wire).or(Err(TOO_LONG))?;
        Ok((control, wire))
    }

    /// On QP0 and QP1 the driver gives the whole packet up to its last CRC, but for the source LID.
    fn finish_packet(
        &self,
        control: &ControlSegment,
        request: Request,
        list: &[u8],
    ) -> Result<Vec<u8>, WorkError> {
        if !matches!(request.opcode, Request::SEND | Request::SEND_WITH_IMMEDIATE) {
            return Err(malformed("QP0 and QP1 can only send"));
        }
        let mut wire = self.gather(list)?;
        wire.extend([0; 2]);
        if !control.keeps_source_lid()
            && let Some(slid) = wire.get_mut(SOURCE_LID)
        {
            slid.iter_mut()
                .zip(self.source.lid.get().to_be_bytes())
                .for_each(|(to, own)| *to |= own);
        }
        Ok(wire)
    }

    fn address_vector(&self, datagram: &DatagramSegment) -> Result<AddressVector, WorkError> {
        let place = self.pair.place(datagram.vector_key.get(), datagram.vector_address.get());
        let mut vector = AddressVector::new_zeroed();
        self.regions.read(self.memory, place, vector.as_mut_bytes())?;
        if vector.domain() != place.domain {
            Err(malformed("the address vector is in another protection domain"))
        } else if vector.port() != self.qp.port {
            Err(malformed("the address vector is for another port"))
        } else {
            Ok(vector)
        }
    }

    fn gather(&self, mut list: &[u8]) -> Result<Vec<u8>, WorkError> {
        let mut payload = Vec::new();
        while let Ok((segment, rest)) = DataSegment::read_from_prefix(list) {
            let (start, length) = (payload.len(), segment.length.get() & !DataSegment::INLINE);
            let length = length as usize;
            if length > ports::MTU - start {
                return Err(TOO_LONG);
            }
            if segment.length.get() & DataSegment::INLINE != 0 {
                let overrun = malformed("the inline data runs past the request's end");
                let data = size_of_val(&segment.length)..size_of_val(&segment.length) + length;
                payload.extend_from_slice(list.get(data.clone()).ok_or(overrun)?);
                list = &list[data.end.next_multiple_of(size_of::<DataSegment>())..];
            } else {
                payload.resize(start + length, 0);
                let place = self.pair.place(segment.key.get(), segment.address.get());
                self.regions.read(self.memory, place, &mut payload[start..])?;
                list = rest;
            }
        }
        Ok(payload)
    }
}
