//! A port as a subnet manager (SM) sees it: its PortInfo, its states and its partitions. A card's
//! ports and a switch's behave alike. Source: what OpenSM 3.3.23 writes, and expects back.

use zerocopy::big_endian::U16;
use zerocopy::{FromZeros, transmute};

use crate::ids::{Lid, PKey};
use crate::layout::DeviceLimits;
use crate::layout::management::{Data, Header, PortInfo, data_of};
use crate::port::PortIdentity;

/// How far the SM has brought a port up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LinkState {
    /// There is no link.
    Down = 1,
    /// There is a link, which carries only the SM's packets.
    Init = 2,
    /// It also takes other packets in.
    Armed = 3,
    /// It also sends them.
    Active = 4,
}

// Physical states.
const POLLING: u8 = 2;
const LINK_UP: u8 = 5;

/// A 4x SDR port with one virtual lane, an MTU of 2048 bytes and one block of P_Keys.
#[derive(Clone, Debug)]
pub struct ManagedPort {
    /// Its two states are not kept here.
    info: PortInfo,
    state: LinkState,
    pkeys: [U16; Self::PKEYS as usize],
}

impl Default for ManagedPort {
    fn default() -> Self {
        let info = PortInfo {
            gid_prefix: PortIdentity::DEFAULT_PREFIX.into(),
            widths: [3, 3, 2],
            speeds: 0x11,
            active_mtu: DeviceLimits::MTU_2048 << 4,
            lanes: 1 << 4,
            max_mtu: DeviceLimits::MTU_2048,
            guids: 1,
            ..PortInfo::new_zeroed()
        };
        let mut pkeys = [U16::ZERO; _];
        pkeys[0].set(PKey::DEFAULT.get());
        Self { info, state: LinkState::Down, pkeys }
    }
}

impl ManagedPort {
    /// The length of its P_Key table.
    pub const PKEYS: u8 = 1 << DeviceLimits::LOG_PKEYS;

    /// A port that is active from the start, and is its own SM's.
    pub fn active(lid: Lid) -> Self {
        let mut port = Self { state: LinkState::Active, ..Self::default() };
        (port.info.lid, port.info.manager_lid) = (lid.get().into(), lid.get().into());
        port
    }

    /// How far it is up.
    pub fn state(&self) -> LinkState {
        self.state
    }

    /// Its LID, which is 0 until the SM gives it one.
    pub fn lid(&self) -> Lid {
        Lid::new(self.info.lid.get())
    }

    /// Whether packets for a LID are its own.
    pub fn has_lid(&self, lid: Lid) -> bool {
        let ignored_bits = self.info.lid_mask & 0x7;
        self.info.lid != 0 && (self.info.lid.get() ^ lid.get()) >> ignored_bits == 0
    }

    /// Where its traps go, once it knows an SM.
    pub fn manager_lid(&self) -> Option<Lid> {
        (self.info.manager_lid != 0).then(|| Lid::new(self.info.manager_lid.get()))
    }

    /// Its source addresses.
    pub fn identity(&self, guid: u64) -> PortIdentity {
        PortIdentity::under(self.info.gid_prefix.get(), self.lid(), guid)
    }

    /// Replaces its capability mask, and says whether that has changed.
    pub fn set_capabilities(&mut self, mask: u32) -> bool {
        std::mem::replace(&mut self.info.capabilities, mask.into()) != mask
    }

    /// Its link has come or gone. Gives whether that is news.
    pub fn set_link(&mut self, is_up: bool) -> bool {
        let is_news = is_up == (self.state == LinkState::Down);
        if is_news {
            self.state = if is_up { LinkState::Init } else { LinkState::Down };
        }
        is_news
    }

    /// Its PortInfo, for a request that came in at the port with this number.
    pub fn info(&self, arrival: u8) -> Data {
        let physical = if self.state == LinkState::Down { POLLING } else { LINK_UP };
        let (state, physical_state) = (0x10 | self.state as u8, physical << 4);
        data_of(&PortInfo { port: arrival, state, physical_state, ..self.info.clone() })
    }

    /// Carries out a Set of PortInfo, or gives the status that refuses it and changes nothing.
    pub fn set_info(&mut self, data: Data) -> Result<(), u16> {
        use LinkState::{Active, Armed, Init};
        let wanted: PortInfo = transmute!(data);
        // In both fields, 0 asks for no change. A link that is taken down comes back at once.
        self.state = match (wanted.physical_state >> 4, wanted.state & 0xf, self.state) {
            (0, 0, state) => state,
            (0, 1, state) | (POLLING, 0 | 1, state) => state.min(Init),
            (0, 3, Init | Armed) => Armed,
            (0, 4, Armed | Active) => Active,
            _ => return Err(Header::INVALID),
        };
        self.info = PortInfo {
            management_key: wanted.management_key,
            gid_prefix: wanted.gid_prefix,
            lid: wanted.lid,
            manager_lid: wanted.manager_lid,
            key_lease: wanted.key_lease,
            lid_mask: wanted.lid_mask,
            active_mtu: wanted.active_mtu,
            high_limit: wanted.high_limit,
            lifetimes: wanted.lifetimes,
            operational_lanes: wanted.operational_lanes,
            timeout: wanted.timeout & !PortInfo::CLIENT_REREGISTER,
            error_thresholds: wanted.error_thresholds,
            ..self.info.clone()
        };
        Ok(())
    }

    /// The P_Key at an index. An empty place holds 0, which admits nothing.
    pub fn pkey(&self, index: u8) -> PKey {
        PKey::new(self.pkeys.get(usize::from(index)).map_or(0, |pkey| pkey.get()))
    }

    /// The index of the first P_Key that admits a packet's.
    pub fn pkey_index(&self, sent: PKey) -> Option<u8> {
        (0..Self::PKEYS).find(|&index| self.pkey(index).admits(sent))
    }

    /// Its P_Key table, after replacing that if the request is a Set.
    pub fn pkey_table(&mut self, replacement: Option<Data>) -> Data {
        if let Some(data) = replacement {
            self.pkeys = transmute!(data);
        }
        data_of(&self.pkeys)
    }
}
