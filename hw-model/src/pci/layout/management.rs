//! The management datagrams (MADs) that MAD_IFC carries. Source: Linux's `ib_smi.h`, and the
//! offsets that `mthca_provider.c` reads.

use zerocopy::big_endian::{U16, U32, U64};

layout! {
    /// A management datagram, as the subnet management classes lay it out.
    Mad[0x100] {
        base_version: u8,
        pub class: u8,
        class_version: u8,
        /// Bit 7 marks a response.
        pub method: u8,
        pub status: U16,
        transaction: [u8; 10],
        /// 0x10.
        pub attribute: U16,
        reserved: U16,
        pub modifier: U32,
        keys: [u8; 0x28],
        /// 0x40.
        pub data: [u8; 64],
        paths: [u8; 0x80],
    }
}

impl Mad {
    pub const SUBNET_CLASSES: [u8; 2] = [0x01, 0x81];
    pub const GET: u8 = 0x01;
    pub const GET_RESPONSE: u8 = 0x81;
    /// The status for a method and attribute that are not supported together.
    pub const UNSUPPORTED: u16 = 0x000c;

    pub const NODE_DESCRIPTION: u16 = 0x10;
    pub const NODE_INFO: u16 = 0x11;
    pub const GUID_INFO: u16 = 0x14;
    pub const PORT_INFO: u16 = 0x15;
    pub const PKEY_TABLE: u16 = 0x16;
}

layout! {
    /// The attribute NodeInfo.
    NodeInfo[40] {
        /// The base and class versions.
        pub versions: [u8; 2],
        /// 1 is a channel adapter.
        pub node_type: u8,
        pub ports: u8,
        pub system_guid: U64,
        pub node_guid: U64,
        pub port_guid: U64,
        pub pkeys: U16,
        /// 30.
        pub device: U16,
        pub revision: U32,
        pub port: u8,
        pub vendor: [u8; 3],
    }
}

layout! {
    /// The attribute PortInfo.
    PortInfo[64] {
        pub management_key: U64,
        pub gid_prefix: U64,
        /// 16.
        pub lid: U16,
        pub manager_lid: U16,
        pub capabilities: [u8; 8],
        /// 28.
        pub port: u8,
        /// Enabled, supported and active; bit 0 is 1x and bit 1 is 4x.
        pub widths: [u8; 3],
        /// 32: bits 7:4 the speeds supported, bits 3:0 the port's state.
        pub state: u8,
        /// Bits 7:4.
        pub physical_state: u8,
        pub lid_mask: u8,
        /// 35: bits 7:4 active, bits 3:0 enabled.
        pub speeds: u8,
        /// Bits 7:4.
        pub active_mtu: u8,
        /// Bits 7:4.
        pub lanes: u8,
        pub arbitration: [u8; 3],
        /// 41, bits 3:0.
        pub max_mtu: u8,
        pub counters: [u8; 8],
        /// 50.
        pub guids: u8,
        pub rest: [u8; 13],
    }
}
