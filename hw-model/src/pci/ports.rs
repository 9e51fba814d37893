//! The card's two ports, and its agent, which answers the SM's Gets and Sets.

use super::config::Identity;
use super::refusal::Refusal;
use crate::layout::management::{Data, Header, MELLANOX, NodeInfo, Smp, data_of};
use crate::managed::{LinkState, ManagedPort};
use crate::port::PortIdentity;
use crate::{Lid, Port};

const FIRST_GUID: u64 = 0x0002_c900_006d_6700;
const FIRST_MAC: u64 = 0x0002_c96d_6700;
/// Traps, lane maps, a system GUID, notices of changed capabilities, and client reregister.
const CAPABILITIES: u32 = 1 << 3 | 1 << 6 | 1 << 11 | 1 << 22 | 1 << 25;

/// What a port speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortType {
    /// InfiniBand packets.
    InfiniBand,
    /// Ethernet frames.
    Ethernet,
}

pub fn checked(number: u32) -> Result<Port, Refusal> {
    let mut ports = Ports::BOTH.into_iter();
    ports.find(|port| number == u32::from(port.get())).ok_or(Refusal::NO_SUCH_PORT)
}

/// Takes a port that [`checked`] has given.
fn position(port: Port) -> usize {
    usize::from(port.get() - 1)
}

#[derive(Clone, Debug)]
pub struct Ports {
    identity: &'static Identity,
    types: [PortType; 2],
    /// That of an Ethernet port stays down.
    ports: [ManagedPort; 2],
    /// Its place among the cards of a subnet. A card that is alone has none, and heeds no SM.
    place: Option<u16>,
    /// Whether the driver has switched each on.
    is_on: [bool; 2],
}

impl Ports {
    pub const BOTH: [Port; 2] = [Port::new(1), Port::new(2)];

    pub fn new(identity: &'static Identity, types: [PortType; 2], place: Option<u16>) -> Self {
        let ports = Self::BOTH.map(|number| {
            let is_infiniband = types[position(number)] == PortType::InfiniBand;
            if place.is_none() && is_infiniband && number.get() <= identity.lone_ports {
                return ManagedPort::active(Lid::new(number.get().into()));
            }
            let mut port = ManagedPort::default();
            port.set_capabilities(place.map_or(0, |_| CAPABILITIES));
            port
        });
        Self { identity, types, ports, place, is_on: [false; 2] }
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.identity, self.types, self.place);
    }

    pub fn is_alone(&self) -> bool {
        self.place.is_none()
    }

    pub fn types(&self) -> [PortType; 2] {
        self.types
    }

    pub fn type_of(&self, port: Port) -> PortType {
        self.types[position(port)]
    }

    /// The port that can have a cable to a subnet.
    pub fn cabled(&self) -> Port {
        Self::BOTH[usize::from(self.types[0] == PortType::Ethernet)]
    }

    /// The port at which an Ethernet port's frames arrive, if it is one of this card.
    pub fn peer_of(&self, port: Port) -> Option<Port> {
        (self.types == [PortType::Ethernet; 2]).then_some(Self::BOTH[1 - position(port)])
    }

    pub fn is_on(&self, port: Port) -> bool {
        self.is_on[position(port)]
    }

    /// An Ethernet port has a link whenever it is on, as if its cable led to a switch.
    pub fn is_active(&self, port: Port) -> bool {
        match self.type_of(port) {
            PortType::InfiniBand => self.get(port).state() == LinkState::Active,
            PortType::Ethernet => self.is_on(port),
        }
    }

    pub fn get(&self, port: Port) -> &ManagedPort {
        &self.ports[position(port)]
    }

    pub fn get_mut(&mut self, port: Port) -> &mut ManagedPort {
        &mut self.ports[position(port)]
    }

    /// The source addresses of an InfiniBand port.
    pub fn identity(&self, port: Port) -> Option<PortIdentity> {
        (self.type_of(port) == PortType::InfiniBand)
            .then(|| self.get(port).identity(self.guid(port)))
    }

    pub fn mac(&self, port: Port) -> u64 {
        FIRST_MAC + (self.guid(port) - FIRST_GUID)
    }

    /// INIT_PORT or CLOSE_PORT.
    pub fn switch(&mut self, port: Port, is_on: bool) {
        self.is_on[position(port)] = is_on;
        if port == self.cabled() && !is_on {
            self.set_link(false);
        }
    }

    pub fn set_link(&mut self, is_up: bool) {
        let port = self.cabled();
        if !self.is_alone() && self.type_of(port) == PortType::InfiniBand {
            let is_up = is_up && self.is_on(port);
            self.get_mut(port).set_link(is_up);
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
            (Header::NODE_DESCRIPTION, _, None) => data_of(self.identity.description.as_bytes()),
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
            (Header::LANE_MAP, ..) => [0; _],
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
            ports: self.ports.len() as u8,
            system_guid: self.node_guid().into(),
            node_guid: self.node_guid().into(),
            port_guid: self.guid(port).into(),
            pkeys: u16::from(ManagedPort::PKEYS).into(),
            device: self.identity.device.into(),
            revision: u32::from(self.identity.revision).into(),
            port: port.get(),
            vendor: MELLANOX,
        }
    }
}
