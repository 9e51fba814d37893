//! From a send request's segments to a message, and from a message to a receive's buffers.

use std::ops::Range;

use zerocopy::FromBytes;

use super::layout::{
    AddressVector, DataSegment, DatagramSegment, SEGMENT_SIZE, SEND, SEND_WITH_IMMEDIATE,
    SendOptions, Syndrome,
};
use super::refusal::{Violation, WorkError};
use super::regions::{Place, Regions, Space};
use crate::layout::{Addressing, Packet};
use crate::port::PortIdentity;
use crate::{Gid, HostMemory, QKey, QpAttributes, Qpn, Transport};

const INFINIBAND_MTU: usize = 2048;
const TOO_LONG: WorkError = WorkError(Syndrome::LocalLength, "the message is longer than the MTU");
/// Where it lies in a packet.
const SOURCE_LID: Range<usize> = 6..8;

/// What one send puts on the wire.
pub enum Message {
    Packet {
        wire: Vec<u8>,
        to: Addressing,
    },
    /// Frames that `loop_back` come in again at their own port, and do not leave.
    Frames {
        frames: Vec<Vec<u8>>,
        loop_back: bool,
    },
}

/// What a receive is filled with, and what its completion says.
pub struct Arrival {
    pub bytes: Vec<u8>,
    /// A frame has none.
    pub from: Option<Addressing>,
    pub pkey_index: u8,
}

impl Arrival {
    /// A buffer always begins with room for a GRH.
    pub fn of_packet(packet: &Packet<'_>, pkey_index: u8) -> Self {
        let bytes = [packet.grh().unwrap_or(&[0; Packet::GRH_SIZE]), packet.payload()].concat();
        Self { bytes, from: Some(*packet.addressing()), pkey_index }
    }
}

/// The host's memory, as one QP reaches it.
pub struct Dma<'a> {
    pub regions: &'a Regions,
    pub memory: &'a mut dyn HostMemory,
    pub domain: u32,
}

impl Dma<'_> {
    pub fn place(&self, key: u32, address: u64) -> Place {
        Place { space: Space::Region { key, domain: self.domain }, address }
    }

    pub fn read(&self, from: Place, bytes: &mut [u8]) -> Result<(), Violation> {
        self.regions.read(self.memory, from, bytes)
    }

    /// Joins the buffers of a send, which may hold `limit` bytes.
    pub fn gather(&self, mut list: &[u8], limit: usize) -> Result<Vec<u8>, WorkError> {
        let mut payload = Vec::new();
        while let Ok((segment, rest)) = DataSegment::read_from_prefix(list) {
            let (start, length) = (payload.len(), segment.length.get() & !DataSegment::INLINE);
            let length = length as usize;
            if length > limit - start {
                return Err(TOO_LONG);
            }
            if segment.length.get() & DataSegment::INLINE != 0 {
                let overrun = WorkError::malformed("the inline data runs past the request's end");
                let data = size_of_val(&segment.length)..size_of_val(&segment.length) + length;
                payload.extend_from_slice(list.get(data.clone()).ok_or(overrun)?);
                list = &list[data.end.next_multiple_of(SEGMENT_SIZE)..];
            } else {
                payload.resize(start + length, 0);
                let place = self.place(segment.key.get(), segment.address.get());
                self.read(place, &mut payload[start..])?;
                list = rest;
            }
        }
        Ok(payload)
    }

    /// Fills the buffers of a receive.
    pub fn scatter(
        &mut self,
        buffers: impl Iterator<Item = DataSegment>,
        mut rest: &[u8],
    ) -> Result<(), WorkError> {
        for segment in buffers {
            let (part, after) = rest.split_at(rest.len().min(segment.length.get() as usize));
            let place = self.place(segment.key.get(), segment.address.get());
            self.regions.write(self.memory, place, part)?;
            rest = after;
        }
        let too_small = WorkError(Syndrome::LocalLength, "the buffer cannot hold GRH and payload");
        rest.is_empty().then_some(()).ok_or(too_small)
    }
}

/// What making one QP's message needs.
pub struct Sender<'a> {
    pub dma: Dma<'a>,
    pub qpn: Qpn,
    pub qp: QpAttributes,
    /// An Ethernet port has none.
    pub source: Option<PortIdentity>,
}

impl Sender<'_> {
    pub const TOO_SHORT: WorkError =
        WorkError::malformed("the request is too short for a datagram");

    /// Makes the packet of a request whose first segment has been read. `vector` decodes a
    /// datagram's address.
    pub fn packet(
        &self,
        (opcode, options): (u8, &SendOptions),
        rest: &[u8],
        vector: impl FnOnce(&[u8; 0x20]) -> Result<AddressVector, WorkError>,
    ) -> Result<Message, WorkError> {
        let source = self.source.ok_or(WorkError::malformed("its port is not InfiniBand"))?;
        let immediate = match opcode {
            SEND => None,
            SEND_WITH_IMMEDIATE => Some(options.immediate.get()),
            _ => return Err(WorkError::malformed("a UD QP, QP0 and QP1 can only send")),
        };
        let mut wire = Vec::new();
        if self.qp.transport == Transport::Mlx {
            // The driver gives the whole packet up to its last CRC, but for the source LID.
            wire = self.dma.gather(rest, INFINIBAND_MTU)?;
            wire.extend([0; 2]);
            if let Some(slid) = wire.get_mut(SOURCE_LID).filter(|_| !options.keeps_source_lid()) {
                slid.iter_mut()
                    .zip(source.lid.get().to_be_bytes())
                    .for_each(|(to, own)| *to |= own);
            }
        } else {
            let (datagram, list) =
                DatagramSegment::read_from_prefix(rest).or(Err(Self::TOO_SHORT))?;
            let vector = self.checked(vector(&datagram.address)?)?;
            let addressing = Addressing {
                dlid: vector.dlid(),
                dgid: vector.dgid(),
                qkey: QKey::new(datagram.qkey.get()),
                destination_qp: Qpn::from_word(datagram.destination_qp.get()),
                immediate,
                solicited: options.is_solicited(),
                service: vector.service(),
                ..Addressing::to_group(Gid::ZERO)
            };
            let payload = self.dma.gather(list, INFINIBAND_MTU)?;
            let sender = Some((self.qpn, &self.qp));
            source.send(sender, addressing, &payload, &mut wire).or(Err(TOO_LONG))?;
        }
        let garbled = WorkError::malformed("the headers are no datagram's");
        Ok(Message::Packet { to: *Packet::parse(&wire).or(Err(garbled))?.addressing(), wire })
    }

    fn checked(&self, vector: AddressVector) -> Result<AddressVector, WorkError> {
        if vector.domain() != self.dma.domain {
            Err(WorkError::malformed("the address vector is in another protection domain"))
        } else if vector.port() != self.qp.port {
            Err(WorkError::malformed("the address vector is for another port"))
        } else {
            Ok(vector)
        }
    }
}
