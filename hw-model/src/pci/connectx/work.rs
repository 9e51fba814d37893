//! Work queues that are rings. An owner bit marks each new send, and a record in host memory counts
//! the receives.

use zerocopy::big_endian::{U16, U32};
use zerocopy::{FromBytes, FromZeros, IntoBytes, transmute};

use super::frames;
use super::layout::{ControlSegment, WorkCompletion, WorkContext};
use crate::Qpn;
use crate::pci::layout::{DataSegment, MAX_REQUEST_SIZE, RingEntry, SEGMENT_SIZE, Side, Syndrome};
use crate::pci::message::{Arrival, Dma, Message, Sender};
use crate::pci::refusal::{Violation, WorkError};
use crate::pci::regions::Place;
use crate::pci::work::WorkQueues;

const RSS: u32 = 1 << 13;
/// A segment with this key ends a receive's list.
const END_OF_LIST: u32 = 0x100;

#[derive(Clone, Copy, Debug)]
struct WorkRing {
    start: Place,
    entries: u32,
    /// The bytes in an entry. A send may take several.
    stride: u32,
    /// How many entries have been taken.
    taken: u32,
}

impl WorkRing {
    fn size(&self) -> u64 {
        u64::from(self.entries) * u64::from(self.stride)
    }

    /// Reads from the first entry that is not taken, round the ring's end if need be.
    fn read(&self, dma: &Dma<'_>, bytes: &mut [u8]) -> Result<(), Violation> {
        (0..).zip(bytes.chunks_mut(self.stride as usize)).try_for_each(|(later, part)| {
            let entry = self.taken.wrapping_add(later) % self.entries;
            dma.read(self.start.plus(u64::from(entry) * u64::from(self.stride)), part)
        })
    }
}

#[derive(Clone, Debug)]
pub struct RingQueues {
    qpn: Qpn,
    rings: [WorkRing; 2],
    record: u64,
    delegate: Option<Qpn>,
    /// Drivers set the owner bits late, or never, so only a doorbell makes the card look at them.
    is_rung: bool,
}

impl RingQueues {
    pub fn new(qpn: Qpn, context: &WorkContext) -> Self {
        let [mut receives, mut sends] = context.shapes.map(|shape| WorkRing {
            start: context.buffer.start(),
            entries: 1 << (shape >> 3 & 0xf),
            stride: (SEGMENT_SIZE as u32) << (shape & 0x7),
            taken: 0,
        });
        // They share the buffer, and the one with the larger entries comes first.
        if receives.stride > sends.stride {
            sends.start = sends.start.plus(receives.size());
        } else {
            receives.start = receives.start.plus(sends.size());
        }
        let is_rss = context.flags.get() & RSS != 0;
        let delegate = is_rss.then(|| Qpn::from_word(context.default_qp.get()));
        let record = context.record.get() & !3;
        Self { qpn, rings: [receives, sends], record, delegate, is_rung: false }
    }

    fn first_send(&self, dma: &Dma<'_>) -> Result<Option<ControlSegment>, Violation> {
        let (ring, mut control) = (&self.rings[Side::Send as usize], ControlSegment::new_zeroed());
        ring.read(dma, control.as_mut_bytes())?;
        let is_odd_lap = ring.taken & ring.entries != 0;
        Ok((is_odd_lap == (control.owner_and_opcode.get() >> 31 == 1)).then_some(control))
    }

    fn waiting_receives(&self, dma: &Dma<'_>) -> Result<u32, Violation> {
        let (ring, mut posted) = (&self.rings[Side::Receive as usize], U32::ZERO);
        dma.memory.read(self.record, posted.as_mut_bytes())?;
        Ok((posted.get().wrapping_sub(ring.taken) & 0xffff).min(ring.entries))
    }

    /// Takes the first request of a side, which has this many bytes, and begins its completion.
    fn take(&mut self, side: Side, size: usize, opcode: u8) -> WorkCompletion {
        let ring = &mut self.rings[side as usize];
        let request = U16::new(ring.taken as u16);
        ring.taken = ring.taken.wrapping_add((size as u32).div_ceil(ring.stride).max(1));
        let opcode = opcode | if side == Side::Send { WorkCompletion::OF_SEND } else { 0 };
        WorkCompletion {
            qpn: self.qpn.get().into(),
            request,
            opcode,
            ..WorkCompletion::new_zeroed()
        }
    }

    /// The size of each request that waits on a side is all that flushing it needs.
    fn size_to_flush(&self, dma: &Dma<'_>, side: Side) -> Option<usize> {
        match side {
            Side::Send if self.is_rung => self.first_send(dma).ok()?.as_ref().map(size_of_send),
            Side::Receive if self.delegate.is_none() => {
                (self.waiting_receives(dma).ok()? > 0).then_some(0)
            }
            _ => None,
        }
    }
}

fn size_of_send(control: &ControlSegment) -> usize {
    usize::from(control.size & 0x3f) * SEGMENT_SIZE
}

impl WorkQueues for RingQueues {
    fn duplicate(&self) -> Box<dyn WorkQueues> {
        Box::new(self.clone())
    }

    fn ring(&mut self, _: Side, _: [u32; 2]) -> Result<(), &'static str> {
        self.is_rung = self.delegate.is_none();
        self.is_rung.then_some(()).ok_or("an RSS QP has no send queue")
    }

    /// A queue that cannot be read has a send, which then fails.
    fn next_send(&mut self, dma: &Dma<'_>) -> Option<u32> {
        self.is_rung = self.is_rung && !matches!(self.first_send(dma), Ok(None));
        self.is_rung.then_some(self.rings[Side::Send as usize].taken)
    }

    fn send(&mut self, sender: &Sender<'_>) -> Result<(Message, Option<RingEntry>), WorkError> {
        let withdrawn = WorkError::malformed("the driver has taken the request back");
        let control = self.first_send(&sender.dma)?.ok_or(withdrawn)?;
        let bytes = &mut [0; MAX_REQUEST_SIZE][..size_of_send(&control)];
        self.rings[Side::Send as usize].read(&sender.dma, bytes)?;
        let rest = bytes.get(SEGMENT_SIZE..).ok_or(Sender::TOO_SHORT)?;
        let opcode = control.owner_and_opcode.get() as u8 & 0x1f;
        let message = match sender.source {
            Some(_) => sender.packet((opcode, &control.options), rest, |&it| Ok(transmute!(it)))?,
            None => frames::of_request(&sender.dma, (opcode, &control), rest)?,
        };
        let completion = self.take(Side::Send, bytes.len(), opcode);
        Ok((message, control.options.is_signalled().then_some(transmute!(completion))))
    }

    fn receive(
        &mut self,
        dma: &mut Dma<'_>,
        &Arrival { ref bytes, from, pkey_index }: &Arrival,
    ) -> Result<Option<RingEntry>, WorkError> {
        if self.delegate.is_some() || self.waiting_receives(dma)? == 0 {
            return Ok(None);
        }
        let ring = &self.rings[Side::Receive as usize];
        let mut list = vec![0; ring.stride as usize];
        ring.read(dma, &mut list)?;
        let buffers = list.chunks(SEGMENT_SIZE).flat_map(DataSegment::read_from_bytes);
        dma.scatter(buffers.take_while(|segment| segment.key != END_OF_LIST), bytes)?;

        let mut completion = self.take(Side::Receive, 0, WorkCompletion::RECEIVED);
        completion.length.set(bytes.len() as u32);
        if let Some(from) = from {
            completion.detail.set(from.immediate.unwrap_or(pkey_index.into()));
            completion.source_qp.set(u32::from(from.dgid.is_some()) << 31 | from.source_qp.get());
            completion.level.set(u16::from(from.service.level) << 12);
            completion.source_lid.set(from.slid.get());
            if from.immediate.is_some() {
                completion.opcode = WorkCompletion::RECEIVED_WITH_IMMEDIATE;
            }
        }
        Ok(Some(transmute!(completion)))
    }

    fn flush(&mut self, dma: &Dma<'_>, side: Side, syndrome: Syndrome) -> Vec<RingEntry> {
        let mut completions = Vec::new();
        // A request that cannot even be read still fails.
        let mut size =
            self.size_to_flush(dma, side).or((syndrome != Syndrome::Flushed).then_some(0));
        let most = self.rings[side as usize].entries as usize;
        while let Some(bytes) = size.filter(|_| completions.len() < most) {
            let syndrome = if completions.is_empty() { syndrome } else { Syndrome::Flushed } as u8;
            let completion = self.take(side, bytes, WorkCompletion::FAILED);
            completions.push(transmute!(WorkCompletion { syndrome, ..completion }));
            size = self.size_to_flush(dma, side);
        }
        self.is_rung &= side == Side::Receive;
        completions
    }

    fn delegate(&self) -> Option<Qpn> {
        self.delegate
    }
}
