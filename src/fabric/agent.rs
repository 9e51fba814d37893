//! A switch's agent, which answers the SM's Gets and Sets. Source: what OpenSM 3.3.23 asks.

use mgm_hw_model::Lid;
use mgm_hw_model::unstable::ManagedPort;
use mgm_hw_model::unstable::management::{
    Data, Header, MELLANOX, NodeInfo, Smp, SwitchInfo, data_of,
};
use zerocopy::big_endian::U16;
use zerocopy::{FromBytes, FromZeros, transmute};

use super::cabling::Fabric;
use super::ids::{SwitchId, SwitchPort};

const FIRST_GUID: u64 = 0x0002_c900_006d_7300;
/// Mellanox's InfiniScale.
const DEVICE_ID: u16 = 0xa87c;
const UNICAST_LIDS: u16 = Lid::FIRST_MULTICAST.get();
const MULTICAST_LIDS: u16 = 1024;
const NO_ROUTE: u8 = 0xff;

/// One block of the multicast table has a mask of 16 ports for each of 32 MLIDs.
type Masks = [U16; 32];

pub struct Agent {
    id: SwitchId,
    description: Data,
    /// From port 0, which has the switch's LID.
    pub ports: Vec<ManagedPort>,
    info: SwitchInfo,
    /// The port for each unicast LID, as far as the SM has written them.
    unicast: Vec<u8>,
}

impl Agent {
    pub fn new(id: SwitchId, name: &str, cables: usize) -> Self {
        let mut ports = vec![ManagedPort::default(); 1 + cables];
        ports[0] = ManagedPort::active(Lid::new(0));
        let info = SwitchInfo {
            unicast_capacity: UNICAST_LIDS.into(),
            multicast_capacity: MULTICAST_LIDS.into(),
            ..SwitchInfo::new_zeroed()
        };
        Self { id, description: data_of(name), ports, info, unicast: Vec::new() }
    }

    /// Port 0.
    pub fn own_port(&self) -> &ManagedPort {
        &self.ports[0]
    }

    /// The port by which packets for a unicast LID leave.
    pub fn route(&self, lid: Lid) -> Option<SwitchPort> {
        let port = *self.unicast.get(usize::from(lid.get()))?;
        let is_routed = port != NO_ROUTE && lid.get() <= self.info.unicast_top.get();
        is_routed.then_some(SwitchPort(port.into()))
    }

    /// A port's link has come or gone. Gives whether that is news, which the next sweep will see.
    pub fn set_link(&mut self, port: SwitchPort, is_up: bool) -> bool {
        let is_news = self.ports[port].set_link(is_up);
        if is_news {
            self.info.lifetime |= SwitchInfo::PORT_STATE_CHANGE;
        }
        is_news
    }

    /// Turns a Get or a Set that came in at a port into its response. Says whether it was one.
    pub fn answer(&mut self, smp: &mut Smp, arrival: SwitchPort, fabric: &mut Fabric) -> bool {
        let set = match smp.header.method {
            Header::GET => None,
            Header::SET => Some(smp.data),
            _ => return false,
        };
        let arrival = arrival.0 as u8;
        let answer = match (smp.header.attribute.get(), smp.header.modifier.get(), set) {
            (Header::NODE_DESCRIPTION, _, None) => Ok(self.description),
            (Header::NODE_INFO, _, None) => Ok(data_of(&self.node_info(arrival))),
            (Header::GUID_INFO, 0, None) => Ok(data_of(&self.guid().to_be_bytes())),
            (Header::SWITCH_INFO, ..) => self.switch_info(set),
            (Header::PORT_INFO, number, _) => self.port_info(number, set, arrival),
            (Header::PKEY_TABLE, 0, _) => Ok(self.ports[0].pkey_table(set)),
            // With one lane, every service level maps to it.
            (Header::LANE_MAP, ..) => Ok([0; _]),
            (Header::UNICAST_TABLE, block, _) => self.unicast_block(block, set),
            (Header::MULTICAST_TABLE, place, _) => self.multicast_block(place, set, fabric),
            _ => Err(Header::UNSUPPORTED),
        };
        smp.respond(answer);
        true
    }

    fn guid(&self) -> u64 {
        FIRST_GUID + u64::from(self.id.0)
    }

    fn node_info(&self, arrival: u8) -> NodeInfo {
        let guid = self.guid().into();
        NodeInfo {
            versions: [1, 1],
            node_type: NodeInfo::SWITCH,
            ports: (self.ports.len() - 1) as u8,
            system_guid: guid,
            node_guid: guid,
            port_guid: guid,
            pkeys: u16::from(ManagedPort::PKEYS).into(),
            device: DEVICE_ID.into(),
            revision: 0.into(),
            port: arrival,
            vendor: MELLANOX,
        }
    }

    fn switch_info(&mut self, set: Option<Data>) -> Result<Data, u16> {
        if let Some(data) = set {
            let (wanted, _) = SwitchInfo::read_from_prefix(&data).or(Err(Header::INVALID))?;
            let has_news = self.info.lifetime & !wanted.lifetime & SwitchInfo::PORT_STATE_CHANGE;
            self.info.lifetime = wanted.lifetime & !SwitchInfo::PORT_STATE_CHANGE | has_news;
            self.info.unicast_top = wanted.unicast_top;
        }
        Ok(data_of(&self.info))
    }

    fn port_info(&mut self, number: u32, set: Option<Data>, arrival: u8) -> Result<Data, u16> {
        let port = self.ports.get_mut(usize::from(number as u8)).ok_or(Header::INVALID)?;
        set.map_or(Ok(()), |data| port.set_info(data))?;
        Ok(port.info(arrival))
    }

    fn unicast_block(&mut self, block: u32, set: Option<Data>) -> Result<Data, u16> {
        const SIZE: usize = size_of::<Data>();
        if block as usize >= usize::from(UNICAST_LIDS) / SIZE {
            return Err(Header::INVALID);
        }
        let lids = block as usize * SIZE..(block as usize + 1) * SIZE;
        self.unicast.resize(self.unicast.len().max(lids.end), NO_ROUTE);
        if let Some(data) = set {
            self.unicast[lids.clone()].copy_from_slice(&data);
        }
        Ok(data_of(&self.unicast[lids]))
    }

    /// Bits 8:0 of `place` choose the MLIDs, and bits 31:28 the ports.
    fn multicast_block(
        &self,
        place: u32,
        set: Option<Data>,
        fabric: &mut Fabric,
    ) -> Result<Data, u16> {
        let mut masks: Masks = transmute!(set.unwrap_or([0; _]));
        let (first, first_port) = ((place & 0x1ff) as u16 * 32, (place >> 28) as u16 * 16);
        if first >= MULTICAST_LIDS || usize::from(first_port) >= self.ports.len() {
            return Err(Header::INVALID);
        }
        let covered = first_port..(first_port + 16).min(self.ports.len() as u16);
        let bit = |port: u16| 1 << (port - first_port);
        for (mlid, mask) in (UNICAST_LIDS + first..).map(Lid::new).zip(&mut masks) {
            if set.is_some() {
                let mut ports = fabric.multicast_ports(self.id, mlid).to_vec();
                ports.retain(|port| !covered.contains(&port.0));
                let wanted = covered.clone().filter(|&port| mask.get() & bit(port) != 0);
                ports.extend(wanted.map(SwitchPort));
                fabric.set_multicast_ports(self.id, mlid, ports);
            }
            let ports = fabric.multicast_ports(self.id, mlid).iter().map(|port| port.0);
            mask.set(ports.filter(|port| covered.contains(port)).map(bit).sum());
        }
        Ok(transmute!(masks))
    }
}
