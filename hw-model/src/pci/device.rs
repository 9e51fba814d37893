//! The device's state, and the accesses that reach it.

use byteorder::{BigEndian, ByteOrder};
use rustc_hash::FxHashMap;

use super::config::ConfigSpace;
use super::ports::{CABLED, Ports};
use super::queues::Queues;
use super::space::{self, PciRegion};
use super::surroundings::{PciObserver, Surroundings};
use crate::{Card, HostMemory, Lid, Reception};

/// A [`Card`] behind PCI: an InfiniHost (Tavor, 15b3:5a44) with hidden memory and one port in use.
///
/// It has event and completion queues, memory regions and UD queue pairs, which is enough for
/// Linux's `ib_mthca`. The host is not trusted: no access panics, and each takes bounded time.
#[derive(Clone, Debug, Default)]
pub struct PciDevice {
    pub(super) card: Card,
    config: ConfigSpace,
    pub(super) queues: Queues,
    pub(super) ports: Ports,
    /// By its offset, the first word of each doorbell that still waits for the second.
    pub(super) half_rung: FxHashMap<u64, u32>,
}

impl PciDevice {
    /// How many MSI-X vectors it has.
    pub const MSI_X_VECTORS: u16 = space::MSI_X_VECTORS;

    /// A device at power-on that is alone. Its port 1 is always active, with LID 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// A device at power-on whose port 1 waits for a link and a subnet manager. Its GUIDs follow
    /// from `place`, so give each card of a subnet its own.
    pub fn on_subnet(place: u16) -> Self {
        Self { ports: Ports::new(Some(place)), ..Self::default() }
    }

    /// Whether the driver has switched port 1 on, so that it can have a link.
    pub fn is_port_on(&self) -> bool {
        self.ports.is_on()
    }

    /// Whether port 1 is active.
    pub fn is_port_active(&self) -> bool {
        self.ports.is_active()
    }

    /// The LID of port 1, which is 0 until it has been given one.
    pub fn lid(&self) -> Lid {
        self.ports.get(CABLED).lid()
    }

    /// The card.
    pub fn card(&self) -> &Card {
        &self.card
    }

    /// The card, to set its hash or arm faults.
    pub fn card_mut(&mut self) -> &mut Card {
        &mut self.card
    }

    /// Does what the reset register does. Armed faults stay, and so do the table's bytes until the
    /// next INIT_HCA, for inspection.
    pub fn reset(&mut self) {
        self.close();
        self.card.abandon_command();
        self.half_rung.clear();
    }

    pub(super) fn close(&mut self) {
        self.card.initialised = false;
        self.card.qps.clear();
        self.queues = Queues::default();
        self.ports.reset();
    }

    /// Whether the INTx line is asserted. Any access can change that.
    pub fn intx(&self) -> bool {
        self.queues.events.intx
    }

    /// Reads from a region. An access that the device does not answer gives all ones.
    ///
    /// Reading the go bit completes a command that a late fault holds back.
    pub fn read(
        &mut self,
        region: PciRegion,
        offset: u64,
        bytes: &mut [u8],
        memory: &mut impl HostMemory,
        observer: &mut impl PciObserver,
    ) {
        let host = &mut Surroundings { memory, observer };
        match region {
            _ if !region.takes(offset, bytes.len()) => bytes.fill(0xff),
            PciRegion::Config => self.config.read(offset as usize, bytes),
            PciRegion::Registers => {
                for (offset, word) in (offset..).step_by(4).zip(bytes.chunks_mut(4)) {
                    BigEndian::write_u32(word, self.read_register(offset, host));
                }
            }
            PciRegion::Doorbells => bytes.fill(0),
        }
    }

    /// Writes to a region. Whatever that starts is finished on return.
    pub fn write(
        &mut self,
        region: PciRegion,
        offset: u64,
        bytes: &[u8],
        memory: &mut impl HostMemory,
        observer: &mut impl PciObserver,
    ) {
        let host = &mut Surroundings { memory, observer };
        let words = || (offset..).step_by(4).zip(bytes.chunks(4).map(BigEndian::read_u32));
        match region {
            _ if !region.takes(offset, bytes.len()) => host.refuse(format_args!(
                "a {}-byte write at {offset:#x} of {region:?} is ignored: it is outside the region, \
                 or not of whole words",
                bytes.len()
            )),
            PciRegion::Config => self.config.write(offset as usize, bytes),
            PciRegion::Registers => words().for_each(|(at, it)| self.write_register(at, it, host)),
            PciRegion::Doorbells => words().for_each(|(at, it)| self.write_doorbell(at, it, host)),
        }
    }

    /// Takes in, at port 1, a packet from another node.
    pub fn receive(
        &mut self,
        wire: &[u8],
        memory: &mut impl HostMemory,
        observer: &mut impl PciObserver,
    ) -> Reception {
        self.take_in(wire, &mut Surroundings { memory, observer })
    }
}
