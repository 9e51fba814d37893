//! What the card does to the frames that it sends: it cuts a large TCP segment into several, fills in
//! checksums, pads, and adds a VLAN tag.

use byteorder::{BigEndian, ByteOrder};

use super::layout::ControlSegment;
use crate::pci::layout::{SEGMENT_SIZE, SEND};
use crate::pci::message::{Dma, Message};
use crate::pci::refusal::WorkError;

pub const MAX_MTU: usize = 9600;
pub const LOG_MAX_LARGE_SEND: u8 = 17;
/// With its header and two tags.
const MAX_FRAME_SIZE: usize = MAX_MTU + 22;
/// Without the CRC, which no driver sees.
const MIN_FRAME_SIZE: usize = 60;
/// The least that Linux's TCP uses. It bounds the frames of one request.
const MIN_SEGMENT_SIZE: usize = 8;

const LARGE_SEND: u8 = 0x0e;
// Among a send's flags.
const LOOPBACK: u32 = 1 << 0;
const IP_CHECKSUM: u32 = 1 << 4;
const TRANSPORT_CHECKSUM: u32 = 1 << 5;

/// Where a frame's type, or its first tag, lies.
const TYPE_AT: usize = 12;
const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86dd;
const IPV6_HEADER_SIZE: usize = 40;
const CUSTOMER_TAG: u16 = 0x8100;
const PROVIDER_TAG: u16 = 0x88a8;
const TCP: u8 = 6;
const UDP: u8 = 17;

/// Makes the frames of a request whose first segment has been read.
pub fn of_request(
    dma: &Dma<'_>,
    (opcode, control): (u8, &ControlSegment),
    rest: &[u8],
) -> Result<Message, WorkError> {
    let mut frames = match opcode {
        SEND => vec![dma.gather(rest, MAX_FRAME_SIZE)?],
        LARGE_SEND => large_send(dma, rest)?,
        _ => return Err(WorkError::malformed("an Ethernet QP can only send")),
    };
    let flags = control.options.flags.get();
    let tags = [(1 << 6, CUSTOMER_TAG), (1 << 7, PROVIDER_TAG)];
    let tag = tags.into_iter().find(|(bit, _)| control.inserts & bit != 0);
    for frame in &mut frames {
        // A frame that is too short for its headers leaves as it is.
        let _ = fill_checksums(frame, flags);
        frame.resize(frame.len().max(MIN_FRAME_SIZE), 0);
        let tag = tag.iter().flat_map(|&(_, kind)| [kind, control.vlan_tag.get()]);
        frame.splice(TYPE_AT..TYPE_AT, tag.flat_map(u16::to_be_bytes));
    }
    Ok(Message::Frames { frames, loop_back: flags & LOOPBACK != 0 })
}

fn half(bytes: &[u8], at: usize) -> Option<u16> {
    bytes.get(at..at + 2).map(BigEndian::read_u16)
}

/// A frame's IP header, and all behind it.
struct IpPacket<'a> {
    is_v4: bool,
    header: &'a mut [u8],
    rest: &'a mut [u8],
}

impl<'a> IpPacket<'a> {
    fn of(frame: &'a mut [u8]) -> Option<Self> {
        let is_tag = |at: &usize| matches!(half(frame, *at), Some(CUSTOMER_TAG | PROVIDER_TAG));
        let type_at = (TYPE_AT..).step_by(4).find(|at| !is_tag(at))?;
        let (kind, packet) = (half(frame, type_at)?, &mut frame[type_at + 2..]);
        let header_size = match kind {
            IPV4 => usize::from(packet.first()? & 0xf).max(5) * 4,
            IPV6 => IPV6_HEADER_SIZE,
            _ => return None,
        };
        let (header, rest) = packet.split_at_mut_checked(header_size)?;
        Some(Self { is_v4: kind == IPV4, header, rest })
    }

    /// Where the length lies, and how much of the header it counts.
    fn length_field(&self) -> (usize, usize) {
        if self.is_v4 { (2, self.header.len()) } else { (4, 0) }
    }
}

/// The request has the size of each part and of the headers, then the headers, and then its buffers.
fn large_send(dma: &Dma<'_>, request: &[u8]) -> Result<Vec<Vec<u8>>, WorkError> {
    let bad = WorkError::malformed("a large send needs TCP headers, and parts that fit a frame");
    let [part_size, size] = [0, 2].map(|at| half(request, at).map_or(0, usize::from));
    let headers = request.get(4..4 + size).ok_or(bad)?;
    if part_size < MIN_SEGMENT_SIZE || size + part_size > MAX_FRAME_SIZE {
        return Err(bad);
    }
    let list = &request[(4 + size).next_multiple_of(SEGMENT_SIZE)..];
    let payload = dma.gather(list, 1 << LOG_MAX_LARGE_SEND)?;
    let frames = payload.chunks(part_size).enumerate().map(|(number, part)| {
        let (mut frame, offset) = ([headers, part].concat(), number * part_size);
        renumber(&mut frame, number, offset, offset + part.len() == payload.len()).map(|()| frame)
    });
    frames.collect::<Option<_>>().ok_or(bad)
}

/// Makes the headers of a large send into those of its part at an offset.
fn renumber(frame: &mut [u8], number: usize, offset: usize, is_last: bool) -> Option<()> {
    const FINISH_AND_PUSH: u8 = 0x09;
    const WINDOW_REDUCED: u8 = 0x80;
    let packet = IpPacket::of(frame)?;
    let (length_at, counted) = packet.length_field();
    BigEndian::write_u16(&mut packet.header[length_at..], (counted + packet.rest.len()) as u16);
    if packet.is_v4 {
        let id = half(packet.header, 4)?.wrapping_add(number as u16);
        BigEndian::write_u16(&mut packet.header[4..], id);
    }
    let tcp = packet.rest.get_mut(..20)?;
    let sequence = BigEndian::read_u32(&tcp[4..]).wrapping_add(offset as u32);
    BigEndian::write_u32(&mut tcp[4..], sequence);
    tcp[13] &= if is_last { !0 } else { !FINISH_AND_PUSH };
    tcp[13] &= if number == 0 { !0 } else { !WINDOW_REDUCED };
    Some(())
}

fn fill_checksums(frame: &mut [u8], flags: u32) -> Option<()> {
    let packet = IpPacket::of(frame)?;
    let (length_at, counted) = packet.length_field();
    let size = usize::from(half(packet.header, length_at)?).checked_sub(counted)?;
    let (protocol, addresses) = if packet.is_v4 { (9, 12..20) } else { (6, 8..40) };
    let protocol = packet.header[protocol];
    let outer = sum(&packet.header[addresses]) + u32::from(protocol) + size as u32;
    if packet.is_v4 && flags & IP_CHECKSUM != 0 {
        store_checksum(packet.header, 10, 0)?;
    }
    let field = match protocol {
        _ if flags & TRANSPORT_CHECKSUM == 0 => return None,
        TCP => 16,
        UDP => 6,
        _ => return None,
    };
    store_checksum(packet.rest.get_mut(..size)?, field, outer)
}

fn sum(bytes: &[u8]) -> u32 {
    let shifts = [8, 0].into_iter().cycle();
    bytes.iter().zip(shifts).map(|(&byte, shift)| u32::from(byte) << shift).sum()
}

/// Stores the Internet checksum of the bytes and of an `outer` sum. Zero would mean "none" in UDP.
fn store_checksum(bytes: &mut [u8], field: usize, outer: u32) -> Option<()> {
    bytes.get_mut(field..field + 2)?.fill(0);
    let checksum = 0xffff - (outer + sum(bytes)) % 0xffff;
    BigEndian::write_u16(&mut bytes[field..], checksum as u16);
    Some(())
}
