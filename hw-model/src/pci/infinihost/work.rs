//! Work queues in which each request names the next, and doorbells say how many there are.

use zerocopy::big_endian::U32;
use zerocopy::{FromBytes, FromZeros, IntoBytes, transmute, transmute_ref};

use super::layout::{ControlSegment, VectorPointer, WorkCompletion, WorkContext};
use crate::Qpn;
use crate::pci::layout::{
    AddressVector, DataSegment, MAX_REQUEST_SIZE, RingEntry, SEGMENT_SIZE, Side, Syndrome,
};
use crate::pci::message::{Arrival, Dma, Message, Sender};
use crate::pci::refusal::{Violation, WorkError};
use crate::pci::work::WorkQueues;

/// Where a work request lies, as a doorbell or the request before it gives that.
#[derive(Clone, Copy, Debug, Default)]
struct Request {
    address: u32,
    opcode: u8,
    /// In segments. A chain ends at 0.
    size: u32,
}

impl Request {
    fn new(address_and_opcode: u32, size: u32) -> Self {
        let (address, opcode) = (address_and_opcode & !0x3f, address_and_opcode as u8 & 0x1f);
        Self { address, opcode, size: size & 0x3f }
    }

    fn after(control: &ControlSegment) -> Self {
        Self::new(control.next.get(), control.next_size.get())
    }
}

/// Work that doorbells have announced.
#[derive(Clone, Copy, Debug, Default)]
struct Backlog {
    next: Request,
    /// How many sends' doorbells, or how many receives.
    count: u16,
}

#[derive(Clone, Debug)]
pub struct LinkedQueues {
    qpn: Qpn,
    context: WorkContext,
    backlogs: [Backlog; 2],
}

impl LinkedQueues {
    pub fn new(qpn: Qpn, context: WorkContext) -> Self {
        Self { qpn, context, backlogs: Default::default() }
    }

    fn read<'a>(
        &self,
        dma: &Dma<'_>,
        request: Request,
        buffer: &'a mut [u8; MAX_REQUEST_SIZE],
    ) -> Result<&'a [u8], Violation> {
        let bytes = &mut buffer[..request.size as usize * SEGMENT_SIZE];
        let address = u64::from(self.context.work_base.get()) << 32 | u64::from(request.address);
        dma.read(dma.place(self.context.work_key.get(), address), bytes)?;
        Ok(bytes)
    }

    fn completion(&self, request: Request, opcode: u8) -> WorkCompletion {
        let (qpn, request) = (self.qpn.get().into(), (request.address | request.size).into());
        WorkCompletion { qpn, request, opcode, ..WorkCompletion::new_zeroed() }
    }
}

impl WorkQueues for LinkedQueues {
    fn duplicate(&self) -> Box<dyn WorkQueues> {
        Box::new(self.clone())
    }

    fn ring(&mut self, side: Side, [high, low]: [u32; 2]) -> Result<(), &'static str> {
        let (first, count) = match (side, low as u8) {
            (Side::Send, _) => (Request::new(high, low), 1),
            (Side::Receive, 0) => (Request::new(high & !0x3f, high), 256),
            (Side::Receive, count) => (Request::new(high & !0x3f, high), count.into()),
        };
        let backlog = &mut self.backlogs[side as usize];
        let next = if backlog.count == 0 { first } else { backlog.next };
        *backlog =
            Backlog { next, count: backlog.count.checked_add(count).ok_or("the queue is full")? };
        Ok(())
    }

    fn next_send(&mut self, _: &Dma<'_>) -> Option<u32> {
        let Backlog { next, count } = self.backlogs[Side::Send as usize];
        (count > 0).then_some(next.address)
    }

    fn send(&mut self, sender: &Sender<'_>) -> Result<(Message, Option<RingEntry>), WorkError> {
        let (dma, Backlog { next: request, count }) =
            (&sender.dma, self.backlogs[Side::Send as usize]);
        let buffer = &mut [0; _];
        let bytes = self.read(dma, request, buffer)?;
        let (control, rest) = ControlSegment::read_from_prefix(bytes).or(Err(Sender::TOO_SHORT))?;
        let message = sender.packet((request.opcode, &control.options), rest, |pointer| {
            let VectorPointer { key, address, .. } = transmute_ref!(pointer);
            let mut vector = AddressVector::new_zeroed();
            dma.read(dma.place(key.get(), address.get()), vector.as_mut_bytes())?;
            Ok(vector)
        })?;

        let next = Request::after(&control);
        let shares_doorbell = next.size != 0 && control.next_size.get() & 1 << 7 == 0;
        self.backlogs[Side::Send as usize] =
            Backlog { next, count: count - u16::from(!shares_doorbell) };
        let is_signalled =
            control.options.is_signalled() || self.context.send_flags.get() & 1 << 3 != 0;
        let completion = WorkCompletion { side: 0x80, ..self.completion(request, request.opcode) };
        Ok((message, is_signalled.then_some(transmute!(completion))))
    }

    fn receive(
        &mut self,
        dma: &mut Dma<'_>,
        arrival: &Arrival,
    ) -> Result<Option<RingEntry>, WorkError> {
        let Backlog { next: request, count } = self.backlogs[Side::Receive as usize];
        let Some((count, from)) = count.checked_sub(1).zip(arrival.from) else { return Ok(None) };
        let buffer = &mut [0; _];
        let bytes = self.read(dma, request, buffer)?;
        let empty = WorkError::malformed("the request has a size of 0");
        let (control, list) = ControlSegment::read_from_prefix(bytes).or(Err(empty))?;
        let buffers = list.chunks(SEGMENT_SIZE).flat_map(DataSegment::read_from_bytes);
        dma.scatter(buffers, &arrival.bytes)?;

        self.backlogs[Side::Receive as usize] = Backlog { next: Request::after(&control), count };
        Ok(Some(transmute!(WorkCompletion {
            source_qp: from.source_qp.get().into(),
            level: from.service.level << 4,
            global: from.dgid.map_or(0, |_| 0x80),
            source_lid: from.slid.get().into(),
            detail: from.immediate.unwrap_or(u32::from(arrival.pkey_index) << 16).into(),
            length: U32::new(arrival.bytes.len() as u32),
            ..self.completion(request, from.opcode())
        })))
    }

    /// One entry stands for the failed request and all behind it, which the driver then reports as
    /// flushed by following their links.
    fn flush(&mut self, _: &Dma<'_>, side: Side, syndrome: Syndrome) -> Vec<RingEntry> {
        let Backlog { next, count } = std::mem::take(&mut self.backlogs[side as usize]);
        let Some(later) = count.checked_sub(1) else { return Vec::new() };
        let detail = U32::new((syndrome as u32) << 24 | u32::from(later));
        vec![transmute!(WorkCompletion { detail, ..self.completion(next, 0xfe + side as u8) })]
    }
}
