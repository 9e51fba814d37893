//! The card's two ports, and its agent, which answers the SM's Gets and Sets.

use super::layout::{DEVICE_ID, REVISION};
use super::refusal::Refusal;
use crate::layout::management::{Data, Header, MELLANOX, NodeInfo, Smp, data_of};
use crate::managed::{LinkState, ManagedPort};
use crate::port::PortIdentity;
use crate::{Lid, Model, Port};

/// The port that can have a cable.
pub const CABLED: Port = Port::FIRST;
pub const MTU: usize = 2048;

const COUNT: u8 = Model::Tavor.ports();
const FIRST_GUID: u64 = 0x0002_c900_006d_6700;
const DESCRIPTION: &[u8] = b"MT23108 InfiniHost, emulated by mgm";
/// Traps, lane maps, a system GUID, notices of changed capabilities, and client reregister.
const CAPABILITIES: u32 = 1 << 3 | 1 << 6 | 1 << 11 | 1 << 22 | 1 << 25;

pub fn checked(number: u32) -> Result<Port, Refusal> {
    let number = u8::try_from(number).ok().filter(|number| (1..=COUNT).contains(number));
    number.map(Port::new).ok_or(Refusal::NO_SUCH_PORT)
}

#[derive(Clone, Debug)]
pub struct Ports {
    ports: [ManagedPort; COUNT as usize],
    /// Its place among the cards of a subnet. A card that is alone has none, and heeds no SM.
    place: Option<u16>,
    /// INIT_IB has switched the cabled port on.
    is_on: bool,
}

impl Default for Ports {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Ports {
    pub fn new(place: Option<u16>) -> Self {
        let mut ports = <[ManagedPort; _]>::default();
        for port in &mut ports {
            port.set_capabilities(place.map_or(0, |_| CAPABILITIES));
        }
        if place.is_none() {
            ports[0] = ManagedPort::active(Lid::new(1));
        }
        Self { ports, place, is_on: false }
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.place);
    }

    pub fn is_alone(&self) -> bool {
        self.place.is_none()
    }

    pub fn is_on(&self) -> bool {
        self.is_on
    }

    pub fn is_active(&self) -> bool {
        self.get(CABLED).state() == LinkState::Active
    }

    /// Takes a port that [`checked`] has given.
    pub fn get(&self, port: Port) -> &ManagedPort {
        &self.ports[usize::from(port.get() - 1)]
    }

    pub fn get_mut(&mut self, port: Port) -> &mut ManagedPort {
        &mut self.ports[usize::from(port.get() - 1)]
    }

    pub fn identity(&self, port: Port) -> PortIdentity {
        self.get(port).identity(self.guid(port))
    }

    /// INIT_IB or CLOSE_IB.
    pub fn switch(&mut self, port: Port, is_on: bool) {
        if port == CABLED {
            self.is_on = is_on;
            if !is_on {
                self.set_link(false);
            }
        }
    }

    pub fn set_link(&mut self, is_up: bool) {
        if !self.is_alone() {
            let is_up = is_up && self.is_on;
            self.get_mut(CABLED).set_link(is_up);
        }
    }

    /// Turns a request that came in at a port into its response.
    pub fn answer(&mut self, smp: &mut Smp, arrival: Port) {
        let answer = match smp.header.method {
            _ if !smp.header.is_subnet_management() => Err(Header::UNSUPPORTED),
            Header::GET => self.attribute(&smp.header, None, arrival),
            Header::SET if !self.is_alone() => self.attribute(&smp.header, Some(smp.data), arrival),
            _ => Err(Header::UNSUPPORTED),
        };
        smp.respond(answer);
    }

    fn attribute(&mut self, of: &Header, set: Option<Data>, arrival: Port) -> Result<Data, u16> {
        Ok(match (of.attribute.get(), of.modifier.get(), set) {
            (Header::NODE_DESCRIPTION, _, None) => data_of(DESCRIPTION),
            (Header::NODE_INFO, _, None) => data_of(&self.node_info(arrival)),
            (Header::GUID_INFO, 0, None) => data_of(&self.guid(arrival).to_be_bytes()),
            (Header::PORT_INFO, number, _) => {
                let port = if number == 0 { Ok(arrival) } else { checked(number) };
                let port = port.or(Err(Header::UNSUPPORTED))?;
                set.map_or(Ok(()), |data| self.get_mut(port).set_info(data))?;
                self.get(port).info(port.get())
            }
            (Header::PKEY_TABLE, 0, _) => self.get_mut(arrival).pkey_table(set),
            // With one lane, every service level maps to it.
            (Header::LANE_MAP, ..) if !self.is_alone() => [0; _],
            _ => return Err(Header::UNSUPPORTED),
        })
    }

    fn node_guid(&self) -> u64 {
        FIRST_GUID + 0x10 * u64::from(self.place.unwrap_or(0))
    }

    fn guid(&self, port: Port) -> u64 {
        self.node_guid() + u64::from(port.get())
    }

    fn node_info(&self, port: Port) -> NodeInfo {
        NodeInfo {
            versions: [1, 1],
            node_type: NodeInfo::ADAPTER,
            ports: COUNT,
            system_guid: self.node_guid().into(),
            node_guid: self.node_guid().into(),
            port_guid: self.guid(port).into(),
            pkeys: u16::from(ManagedPort::PKEYS).into(),
            device: DEVICE_ID.into(),
            revision: u32::from(REVISION).into(),
            port: port.get(),
            vendor: MELLANOX,
        }
    }
}
