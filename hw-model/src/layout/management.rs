//! Management datagrams (MADs): what the subnet manager (SM) says to ports and switches, and what
//! hosts say to the subnet administrator (SA). Source: Linux's `ib_mad.h`, `ib_smi.h` and
//! `sa_query.c`, and OpenSM's `ib_types.h`. Fields that nothing here uses are opaque.

#![allow(missing_docs, reason = "the fields have the specification's names")]

use std::fmt;

use zerocopy::big_endian::{U16, U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::packet::{Addressing, Packet, Service};
use crate::ids::{Gid, Lid, QKey, Qpn};

/// Defines a structure of wire bytes, and checks its size.
macro_rules! layout {
    ($(#[$doc:meta])* $name:ident[$size:literal] { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, zerocopy::FromBytes, zerocopy::IntoBytes)]
        #[derive(zerocopy::KnownLayout, zerocopy::Immutable, zerocopy::Unaligned)]
        #[repr(C)]
        pub struct $name { $($fields)* }

        const _: () = assert!(size_of::<$name>() == $size);
    };
}
pub(crate) use layout;

/// The QP of every port that carries the SM's packets.
pub const QP0: Qpn = Qpn::new(0);
/// The QP of every port that carries all other management, and its key.
pub const QP1: Qpn = Qpn::new(1);
pub const QP1_KEY: QKey = QKey::new(0x8001_0000);
/// The LID that any port accepts on QP0, even before it has one of its own.
pub const PERMISSIVE_LID: Lid = Lid::new(0xffff);
/// The virtual lane of the SM's packets.
pub const MANAGEMENT_LANE: u8 = 15;
/// The first three bytes of a Mellanox GUID.
pub const MELLANOX: [u8; 3] = [0x00, 0x02, 0xc9];

layout! {
    /// How every MAD begins.
    Header[24] {
        pub base_version: u8,
        pub class: u8,
        pub class_version: u8,
        /// Bit 7 marks a response.
        pub method: u8,
        pub status: U16,
        /// In a directed route, how many of its hops lie behind.
        pub hop_pointer: u8,
        pub hop_count: u8,
        pub transaction: U64,
        /// 0x10.
        pub attribute: U16,
        reserved: U16,
        pub modifier: U32,
    }
}

impl Header {
    /// An SMP that travels by LID.
    pub const LID_ROUTED: u8 = 0x01;
    /// An SMP that lists the port to take at each hop, for a subnet that has no LIDs yet.
    pub const DIRECTED: u8 = 0x81;
    pub const ADMINISTRATION: u8 = 0x03;

    pub const GET: u8 = 0x01;
    pub const SET: u8 = 0x02;
    pub const TRAP: u8 = 0x05;
    pub const TRAP_REPRESS: u8 = 0x07;
    pub const DELETE: u8 = 0x15;
    pub const RESPONSE: u8 = 0x80;

    /// The status for a method and an attribute that are not supported together.
    pub const UNSUPPORTED: u16 = 0x000c;
    /// The status for a field or a modifier with a value that is not legal.
    pub const INVALID: u16 = 0x001c;
    /// In the status of a directed SMP: it is on its way back.
    pub const RETURNING: u16 = 0x8000;

    pub const NOTICE: u16 = 0x02;
    pub const NODE_DESCRIPTION: u16 = 0x10;
    pub const NODE_INFO: u16 = 0x11;
    pub const SWITCH_INFO: u16 = 0x12;
    pub const GUID_INFO: u16 = 0x14;
    pub const PORT_INFO: u16 = 0x15;
    pub const PKEY_TABLE: u16 = 0x16;
    pub const LANE_MAP: u16 = 0x17;
    pub const UNICAST_TABLE: u16 = 0x19;
    pub const MULTICAST_TABLE: u16 = 0x1b;
    pub const MEMBER_RECORD: u16 = 0x38;

    pub fn new(class: u8, method: u8, attribute: u16) -> Self {
        let class_version = if class == Self::ADMINISTRATION { 2 } else { 1 };
        let attribute = attribute.into();
        Self { base_version: 1, class, class_version, method, attribute, ..Self::new_zeroed() }
    }

    pub fn is_subnet_management(&self) -> bool {
        matches!(self.class, Self::LID_ROUTED | Self::DIRECTED)
    }
}

/// The attribute that an SMP carries.
pub type Data = [u8; 64];

/// An attribute, padded to the size of an SMP's data.
pub fn data_of(attribute: &(impl IntoBytes + Immutable + ?Sized)) -> Data {
    let mut data = [0; 64];
    data.iter_mut().zip(attribute.as_bytes()).for_each(|(to, from)| *to = *from);
    data
}

layout! {
    /// A subnet management packet (SMP).
    Smp[0x100] {
        pub header: Header,
        key: U64,
        /// 0x20: the ends of a directed route. Both are permissive unless part of it goes by LID.
        pub route_slid: U16,
        pub route_dlid: U16,
        reserved: [u8; 28],
        /// 0x40.
        pub data: Data,
        /// 0x80: the port by which to leave at each hop, from index 1.
        pub initial_path: [u8; 64],
        /// 0xc0: the port by which it came in at each hop.
        pub return_path: [u8; 64],
    }
}

impl Smp {
    pub fn new(header: Header, data: Data) -> Self {
        Self { header, data, ..Self::new_zeroed() }
    }

    /// The SMP that a packet carries, if it is on the SM's lane and for QP0.
    pub fn of_packet(packet: &Packet<'_>) -> Option<Self> {
        let to = packet.addressing();
        let is_for_manager = to.service.lane == MANAGEMENT_LANE && to.destination_qp == QP0;
        let smp = Self::read_from_bytes(packet.payload()).ok()?;
        (is_for_manager && smp.header.is_subnet_management()).then_some(smp)
    }

    /// The whole packet that carries it between the QP0s of two ports.
    pub fn to_wire(&self, slid: Lid, dlid: Lid) -> Vec<u8> {
        let addressing = Addressing {
            dlid,
            slid,
            dgid: None,
            qkey: QKey::new(0),
            destination_qp: QP0,
            source_qp: QP0,
            service: Service { lane: MANAGEMENT_LANE, ..Service::PLAIN },
            ..Addressing::to_group(Gid::ZERO)
        };
        let mut wire = Vec::new();
        addressing.encode(self.as_bytes(), &mut wire).expect("an SMP is shorter than any MTU");
        wire
    }

    /// Turns a request into its response, which carries an attribute or a status.
    pub fn respond(&mut self, answer: Result<Data, u16>) {
        self.header.method = Header::GET | Header::RESPONSE;
        self.header.status = answer.err().unwrap_or(0).into();
        self.data = answer.unwrap_or([0; 64]);
    }

    /// The trap by which the port with this LID tells the SM of an event.
    pub fn trap(notice: &Notice, transaction: u64) -> Self {
        let header = Header::new(Header::LID_ROUTED, Header::TRAP, Header::NOTICE);
        Self::new(Header { transaction: transaction.into(), ..header }, data_of(notice))
    }
}

layout! {
    /// The attribute NodeInfo.
    NodeInfo[40] {
        /// The base and class versions.
        pub versions: [u8; 2],
        pub node_type: u8,
        pub ports: u8,
        pub system_guid: U64,
        pub node_guid: U64,
        pub port_guid: U64,
        pub pkeys: U16,
        /// 30.
        pub device: U16,
        pub revision: U32,
        /// The port by which the request came in.
        pub port: u8,
        pub vendor: [u8; 3],
    }
}

impl NodeInfo {
    pub const ADAPTER: u8 = 1;
    pub const SWITCH: u8 = 2;
}

layout! {
    /// The attribute PortInfo.
    PortInfo[64] {
        pub management_key: U64,
        pub gid_prefix: U64,
        /// 16.
        pub lid: U16,
        pub manager_lid: U16,
        pub capabilities: U32,
        pub diagnostic: U16,
        pub key_lease: U16,
        /// 28: the port by which the request came in.
        pub port: u8,
        /// Enabled, supported and active; bit 0 is 1x and bit 1 is 4x.
        pub widths: [u8; 3],
        /// 32: bits 7:4 the speeds supported, bits 3:0 the port's state.
        pub state: u8,
        /// Bits 7:4 the physical state, bits 3:0 the one to fall back to.
        pub physical_state: u8,
        /// Bits 2:0 (LMC): how many low bits of a LID the port ignores.
        pub lid_mask: u8,
        /// 35: bits 7:4 active, bits 3:0 enabled.
        pub speeds: u8,
        /// Bits 7:4 the neighbour's MTU, bits 3:0 the SM's service level.
        pub active_mtu: u8,
        /// Bits 7:4.
        pub lanes: u8,
        pub high_limit: u8,
        pub arbitration: [u8; 2],
        /// 41, bits 3:0.
        pub max_mtu: u8,
        pub lifetimes: u8,
        /// 43: bits 7:4 the lanes in use.
        pub operational_lanes: u8,
        pub violations: [u8; 6],
        /// 50.
        pub guids: u8,
        /// Bit 7 is client reregister, bits 4:0 the subnet's timeout.
        pub timeout: u8,
        pub response_time: u8,
        pub error_thresholds: u8,
        pub rest: [u8; 10],
    }
}

impl PortInfo {
    pub const CLIENT_REREGISTER: u8 = 0x80;
}

layout! {
    /// The attribute SwitchInfo.
    SwitchInfo[20] {
        pub unicast_capacity: U16,
        pub random_capacity: U16,
        pub multicast_capacity: U16,
        /// The highest unicast LID that is forwarded.
        pub unicast_top: U16,
        pub default_ports: [u8; 3],
        /// 11: bits 7:3 a packet's lifetime, bit 2 PortStateChange.
        pub lifetime: u8,
        pub rest: [u8; 8],
    }
}

impl SwitchInfo {
    /// Set when a link has gone or come. Writing it clears it.
    pub const PORT_STATE_CHANGE: u8 = 0x04;
}

layout! {
    /// The attribute Notice, which a trap carries.
    Notice[20] {
        /// Bit 7 marks a notice that the specification defines, and the rest is its urgency.
        kind: u8,
        /// The type of the node that sends it.
        producer: [u8; 3],
        pub number: U16,
        pub issuer: U16,
        count: U16,
        details: [U16; 5],
    }
}

impl Notice {
    /// Trap 128: a link of this switch has gone or come.
    pub fn link_changed(switch: Lid) -> Self {
        Self::new(0x81, NodeInfo::SWITCH, 128, switch, [switch.get(), 0, 0, 0, 0])
    }

    /// Trap 144: this port has other capabilities now.
    pub fn capabilities_changed(port: Lid, mask: u32) -> Self {
        let details = [0, port.get(), 0, (mask >> 16) as u16, mask as u16];
        Self::new(0x84, NodeInfo::ADAPTER, 144, port, details)
    }

    fn new(kind: u8, node_type: u8, number: u16, issuer: Lid, details: [u16; 5]) -> Self {
        let (number, issuer, details) = (number.into(), issuer.get().into(), details.map(U16::new));
        Self { kind, producer: [0, 0, node_type], number, issuer, count: U16::ZERO, details }
    }
}

layout! {
    /// A request to the SA about one port's place in one group, or its answer.
    MemberMad[0x100] {
        pub header: Header,
        segmentation: [u8; 12],
        manager_key: U64,
        record_size: U16,
        reserved: U16,
        /// 48: a [`Components`].
        pub components: U64,
        pub record: MemberRecord,
        rest: [u8; 148],
    }
}

impl MemberMad {
    pub fn new(method: u8, components: Components, record: MemberRecord) -> Self {
        let header = Header::new(Header::ADMINISTRATION, method, Header::MEMBER_RECORD);
        Self { header, components: components.0.into(), record, ..Self::new_zeroed() }
    }

    /// The payload of a packet to QP1, if it is such a MAD.
    pub fn parse(payload: &[u8]) -> Option<&Self> {
        let mad = Self::ref_from_bytes(payload).ok()?;
        let subject = (mad.header.class, mad.header.attribute.get());
        (subject == (Header::ADMINISTRATION, Header::MEMBER_RECORD)).then_some(mad)
    }
}

layout! {
    /// The attribute MCMemberRecord.
    MemberRecord[52] {
        pub mgid: [u8; 16],
        pub port_gid: [u8; 16],
        /// 32.
        pub qkey: U32,
        pub mlid: U16,
        /// An [`MtuCode`].
        pub mtu: u8,
        pub traffic_class: u8,
        /// 40.
        pub pkey: U16,
        pub rate: u8,
        pub lifetime: u8,
        pub level_flow_and_hops: U32,
        /// 48: bits 7:4 the scope, bits 3:0 the join state.
        pub scope_and_state: u8,
        pub rest: [u8; 3],
    }
}

/// The fields of a [`MemberRecord`] that a request gives: its component mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Components(pub u64);

impl Components {
    pub const MGID: u64 = 1;
    pub const QKEY: u64 = 1 << 2;
    pub const MLID: u64 = 1 << 3;
    /// The MTU with its selector.
    pub const MTU: u64 = 0b11 << 4;
    /// Traffic class, service level and flow label.
    pub const PATH: u64 = 1 << 6 | 0b11 << 12;
    /// MGID, port and join state.
    pub const TO_LEAVE: u64 = 0b11 | 1 << 16;
    /// Those and the P_Key, which is enough for a group that exists.
    pub const TO_JOIN: u64 = Self::TO_LEAVE | 1 << 7;
    /// What a request needs in order to create a group.
    pub const TO_CREATE: u64 = Self::TO_JOIN | Self::QKEY | Self::PATH;
}

/// The names of the fields.
impl fmt::Display for Components {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: &str = "MGID PortGID Q_Key MLID MTUSelector MTU TClass P_Key RateSelector Rate \
            LifetimeSelector Lifetime SL FlowLabel HopLimit Scope JoinState ProxyJoin";
        let named = NAMES.split(' ').enumerate().filter(|&(bit, _)| self.0 >> bit & 1 == 1);
        f.write_str(&named.map(|(_, name)| name).collect::<Vec<_>>().join(", "))
    }
}

/// An MTU as records hold it: bits 7:6 say how to compare, and in the rest 1 is 256 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MtuCode(pub u8);

impl MtuCode {
    /// Asks for exactly this many bytes, a power of two from 256 to 4096.
    pub const fn exactly(bytes: u16) -> Self {
        Self(0x80 | (bytes.ilog2() - 7) as u8)
    }
}

/// The bytes, whatever the comparison.
impl fmt::Display for MtuCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 & 0x3f {
            code @ 1..=5 => write!(f, "{}", 128u32 << code),
            code => write!(f, "code {code}"),
        }
    }
}
