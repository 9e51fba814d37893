//! An unreliable datagram (UD) on the wire: LRH, GRH, BTH, DETH, immediate, payload, padding,
//! ICRC and VCRC. Source: the header tables in Linux's `ud_header.c`.

use zerocopy::big_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::ids::{Gid, Lid, PKey, QKey, Qpn};

/// Local route header.
#[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct Lrh {
    lane_and_version: u8,
    /// Bits 7:4 the service level, bits 1:0 the next header.
    level_and_next: u8,
    dlid: U16,
    /// Bits 10:0: 4-byte words from here through the ICRC.
    length: U16,
    slid: U16,
}

/// Global route header, shaped as IPv6's.
#[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct Grh {
    version_class_flow: U32,
    /// Bytes after this header, through the ICRC.
    payload_length: U16,
    next_header: u8,
    hop_limit: u8,
    sgid: [u8; 16],
    dgid: [u8; 16],
}

/// Base transport header (BTH) and the datagram header (DETH) that follows it.
#[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct Transport {
    opcode: u8,
    /// Bit 7 solicited event, bits 5:4 pad count.
    flags: u8,
    pkey: U16,
    destination_qp: U32,
    sequence: U32,
    qkey: U32,
    source_qp: U32,
}

const _: () = assert!(size_of::<Lrh>() == 8 && size_of::<Grh>() == 40);
const _: () = assert!(size_of::<Transport>() == 12 + 8);

const NEXT_IS_BTH: u8 = 2;
const NEXT_IS_GRH: u8 = 3;
const GRH_NEXT_IS_BTH: u8 = 0x1b;
const UD_SEND_ONLY: u8 = 0x64;
const UD_SEND_ONLY_WITH_IMMEDIATE: u8 = 0x65;
const ICRC_SIZE: usize = 4;
const VCRC_SIZE: usize = 2;

/// What the headers of a datagram say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Addressing {
    /// Destination LID.
    pub dlid: Lid,
    /// Source LID.
    pub slid: Lid,
    /// Destination GID. A packet without one has no GRH.
    pub dgid: Option<Gid>,
    /// Source GID, sent only in a GRH.
    pub sgid: Gid,
    /// The sender's partition.
    pub pkey: PKey,
    /// The key that the receiving QP must hold.
    pub qkey: QKey,
    /// [`Qpn::MULTICAST`] for a group.
    pub destination_qp: Qpn,
    /// The sending QP.
    pub source_qp: Qpn,
    /// Immediate data.
    pub immediate: Option<u32>,
    /// Whether the sender asks that the receiver be woken.
    pub(crate) solicited: bool,
    pub(crate) service: Service,
}

/// The header fields that ask the subnet for a quality of service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Service {
    pub lane: u8,
    pub level: u8,
    pub hop_limit: u8,
    /// Bits 27:20 the traffic class, bits 19:0 the flow label.
    pub class_and_flow: u32,
}

impl Service {
    pub const PLAIN: Self = Self { lane: 0, level: 0, hop_limit: 0, class_and_flow: 0 };
}

impl Addressing {
    /// A datagram from some other node to a group, with the default LID and keys.
    pub const fn to_group(group: Gid) -> Self {
        Self {
            dlid: Lid::FIRST_MULTICAST,
            slid: Lid::new(2),
            dgid: Some(group),
            sgid: Gid::from_bits(0xfe80 << 112 | 2),
            pkey: PKey::DEFAULT,
            qkey: QKey::DEFAULT,
            destination_qp: Qpn::MULTICAST,
            source_qp: Qpn::new(0x404),
            immediate: None,
            solicited: false,
            service: Service::PLAIN,
        }
    }

    /// The opcode in the BTH.
    pub(crate) fn opcode(&self) -> u8 {
        self.immediate.map_or(UD_SEND_ONLY, |_| UD_SEND_ONLY_WITH_IMMEDIATE)
    }

    /// Replaces `wire` with the whole packet. Both CRCs are left zero: they belong to the link.
    pub fn encode(&self, payload: &[u8], wire: &mut Vec<u8>) -> Result<(), PacketError> {
        if payload.len() > Packet::MAX_PAYLOAD {
            return Err(PacketError::TooLong);
        }
        let padding = payload.len().wrapping_neg() % 4;
        let immediate_size = self.immediate.map_or(0, |_| 4);
        let after_grh =
            size_of::<Transport>() + immediate_size + payload.len() + padding + ICRC_SIZE;
        let length = size_of::<Lrh>() + self.dgid.map_or(0, |_| size_of::<Grh>()) + after_grh;

        wire.clear();
        let lrh = Lrh {
            lane_and_version: self.service.lane << 4,
            level_and_next: self.service.level << 4
                | self.dgid.map_or(NEXT_IS_BTH, |_| NEXT_IS_GRH),
            dlid: self.dlid.get().into(),
            length: U16::new((length / 4) as u16),
            slid: self.slid.get().into(),
        };
        wire.extend_from_slice(lrh.as_bytes());
        if let Some(dgid) = self.dgid {
            let grh = Grh {
                version_class_flow: U32::new(6 << 28 | self.service.class_and_flow),
                payload_length: U16::new(after_grh as u16),
                next_header: GRH_NEXT_IS_BTH,
                hop_limit: self.service.hop_limit,
                sgid: self.sgid.to_bytes(),
                dgid: dgid.to_bytes(),
            };
            wire.extend_from_slice(grh.as_bytes());
        }
        let transport = Transport {
            opcode: self.opcode(),
            flags: u8::from(self.solicited) << 7 | (padding as u8) << 4,
            pkey: self.pkey.get().into(),
            destination_qp: self.destination_qp.get().into(),
            sequence: U32::ZERO,
            qkey: self.qkey.get().into(),
            source_qp: self.source_qp.get().into(),
        };
        wire.extend_from_slice(transport.as_bytes());
        wire.extend(self.immediate.into_iter().flat_map(u32::to_be_bytes));
        wire.extend_from_slice(payload);
        wire.resize(length + VCRC_SIZE, 0);
        Ok(())
    }
}

/// Why bytes are not a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PacketError {
    /// The bytes end inside a header, or disagree with the LRH's length.
    #[error("the packet's length does not fit its headers")]
    Length,
    /// The payload is larger than any MTU.
    #[error("the payload is over 4096 bytes")]
    TooLong,
    /// It is a raw packet, or of another transport.
    #[error("the packet is not a UD send")]
    NotDatagram,
}

/// A parsed datagram that borrows its bytes.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    addressing: Addressing,
    grh: Option<&'a [u8]>,
    payload: &'a [u8],
}

impl<'a> Packet<'a> {
    /// The largest InfiniBand MTU.
    pub const MAX_PAYLOAD: usize = 4096;
    /// The space that a receive buffer keeps for the GRH, in front of the payload.
    pub const GRH_SIZE: usize = size_of::<Grh>();

    /// Parses a packet from its LRH through its VCRC. The CRCs are not checked.
    pub fn parse(wire: &'a [u8]) -> Result<Self, PacketError> {
        let (lrh, rest) = take::<Lrh>(wire)?;
        if usize::from(lrh.length.get() & 0x7ff) * 4 + VCRC_SIZE != wire.len() {
            return Err(PacketError::Length);
        }
        let (grh, rest) = match lrh.level_and_next & 0x3 {
            NEXT_IS_BTH => (None, rest),
            NEXT_IS_GRH => take::<Grh>(rest).map(|(grh, rest)| (Some(grh), rest))?,
            _ => return Err(PacketError::NotDatagram),
        };
        if grh.is_some_and(|grh| grh.next_header != GRH_NEXT_IS_BTH) {
            return Err(PacketError::NotDatagram);
        }
        let (transport, rest) = take::<Transport>(rest)?;
        let (immediate, rest) = match transport.opcode {
            UD_SEND_ONLY => (None, rest),
            UD_SEND_ONLY_WITH_IMMEDIATE => {
                take::<U32>(rest).map(|(word, rest)| (Some(word.get()), rest))?
            }
            _ => return Err(PacketError::NotDatagram),
        };
        let trailer = usize::from(transport.flags >> 4 & 0x3) + ICRC_SIZE + VCRC_SIZE;
        let payload = &rest[..rest.len().checked_sub(trailer).ok_or(PacketError::Length)?];
        if payload.len() > Self::MAX_PAYLOAD {
            return Err(PacketError::TooLong);
        }
        let addressing = Addressing {
            dlid: Lid::new(lrh.dlid.get()),
            slid: Lid::new(lrh.slid.get()),
            dgid: grh.map(|grh| Gid::from_bytes(grh.dgid)),
            sgid: grh.map_or(Gid::ZERO, |grh| Gid::from_bytes(grh.sgid)),
            pkey: PKey::new(transport.pkey.get()),
            qkey: QKey::new(transport.qkey.get()),
            destination_qp: Qpn::from_word(transport.destination_qp.get()),
            source_qp: Qpn::from_word(transport.source_qp.get()),
            immediate,
            solicited: transport.flags >> 7 == 1,
            service: Service {
                lane: lrh.lane_and_version >> 4,
                level: lrh.level_and_next >> 4,
                hop_limit: grh.map_or(0, |grh| grh.hop_limit),
                class_and_flow: grh.map_or(0, |grh| grh.version_class_flow.get() & 0x0fff_ffff),
            },
        };
        Ok(Self { addressing, grh: grh.map(IntoBytes::as_bytes), payload })
    }

    /// What the headers say.
    pub fn addressing(&self) -> &Addressing {
        &self.addressing
    }

    /// The 40 bytes of the GRH, if there is one.
    pub fn grh(&self) -> Option<&'a [u8]> {
        self.grh
    }

    /// The payload, without padding.
    pub fn payload(&self) -> &'a [u8] {
        self.payload
    }
}

fn take<T: FromBytes + KnownLayout + Immutable>(bytes: &[u8]) -> Result<(&T, &[u8]), PacketError> {
    T::ref_from_prefix(bytes).map_err(|_| PacketError::Length)
}
