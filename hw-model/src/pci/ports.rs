//! The ports, as a subnet manager would have left them: the first active, the second unplugged.

use zerocopy::{FromZeros, IntoBytes};

use super::layout::{DEVICE_ID, REVISION};
use super::refusal::Refusal;
use crate::layout::DeviceLimits;
use crate::layout::management::{Header, MELLANOX, NodeInfo, PortInfo, Smp};
use crate::port::PortIdentity;
use crate::{Lid, Model, PKey, Port};

pub const ACTIVE: Port = Port::FIRST;
pub const LID: Lid = Lid::new(1);
pub const MTU: usize = 2048;
pub const PKEYS: u8 = 1 << DeviceLimits::LOG_PKEYS;

const COUNT: u8 = Model::Tavor.ports();
const GID_PREFIX: u64 = 0xfe80 << 48;
const NODE_GUID: u64 = 0x0002_c900_006d_6700;
const DESCRIPTION: &[u8] = b"MT23108 InfiniHost, emulated by mgm";

pub fn checked(number: u32) -> Result<Port, Refusal> {
    let number = u8::try_from(number).ok().filter(|number| (1..=COUNT).contains(number));
    number.map(Port::new).ok_or(Refusal::NO_SUCH_PORT)
}

fn guid(port: Port) -> u64 {
    NODE_GUID + u64::from(port.get())
}

pub fn identity(port: Port) -> PortIdentity {
    PortIdentity::new(LID, guid(port))
}

/// The partition table holds the default partition alone.
pub fn pkey(index: u8) -> PKey {
    if index == 0 { PKey::DEFAULT } else { PKey::new(0) }
}

/// Turns a request that came in at a port into its response.
pub fn answer(smp: &mut Smp, port: Port) {
    let header = &smp.header;
    let is_query = header.is_subnet_management() && header.method == Header::GET;
    let data = is_query.then(|| attribute(header.attribute.get(), header.modifier.get(), port));
    smp.respond(data.flatten().ok_or(Header::UNSUPPORTED));
}

fn attribute(attribute: u16, modifier: u32, port: Port) -> Option<[u8; 64]> {
    let mut data = [0; 64];
    let mut put = |bytes: &[u8]| data[..bytes.len()].copy_from_slice(bytes);
    match (attribute, modifier) {
        (Header::NODE_DESCRIPTION, _) => put(DESCRIPTION),
        (Header::NODE_INFO, _) => put(node_info(port).as_bytes()),
        (Header::PORT_INFO, 0) => put(port_info(port).as_bytes()),
        (Header::PORT_INFO, number) => put(port_info(checked(number).ok()?).as_bytes()),
        (Header::GUID_INFO, 0) => put(&guid(port).to_be_bytes()),
        (Header::PKEY_TABLE, 0) => put(&pkey(0).get().to_be_bytes()),
        _ => return None,
    }
    Some(data)
}

fn node_info(port: Port) -> NodeInfo {
    NodeInfo {
        versions: [1, 1],
        node_type: 1,
        ports: COUNT,
        system_guid: NODE_GUID.into(),
        node_guid: NODE_GUID.into(),
        port_guid: guid(port).into(),
        pkeys: u16::from(PKEYS).into(),
        device: DEVICE_ID.into(),
        revision: u32::from(REVISION).into(),
        port: port.get(),
        vendor: MELLANOX,
    }
}

fn port_info(port: Port) -> PortInfo {
    const DOWN_AND_POLLING: (u8, u8) = (1, 2);
    const ACTIVE_AND_LINKED: (u8, u8) = (4, 5);
    let (state, physical) = if port == ACTIVE { ACTIVE_AND_LINKED } else { DOWN_AND_POLLING };
    let lid = if port == ACTIVE { LID.get() } else { 0 };
    PortInfo {
        gid_prefix: GID_PREFIX.into(),
        lid: lid.into(),
        manager_lid: lid.into(),
        port: port.get(),
        widths: [3, 3, 2],
        state: 0x10 | state,
        physical_state: physical << 4,
        speeds: 0x11,
        active_mtu: DeviceLimits::MTU_2048 << 4,
        lanes: 1 << 4,
        max_mtu: DeviceLimits::MTU_2048,
        guids: 1,
        ..PortInfo::new_zeroed()
    }
}
