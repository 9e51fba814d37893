//! The card as a PCI function, with all that a whole driver needs round the multicast table.

mod commands;
mod completions;
mod config;
mod contexts;
mod deliver;
mod events;
mod layout;
mod pairs;
mod ports;
mod refusal;
mod regions;
mod registers;
mod ring;
mod send;

use std::fmt;

use byteorder::{BigEndian, ByteOrder};
use rustc_hash::FxHashMap;

use self::completions::CompletionQueue;
use self::config::ConfigSpace;
use self::contexts::Contexts;
use self::events::Events;
use self::layout::{CqContext, QpContext, TableSizes};
use self::pairs::QueuePair;
use self::refusal::Refusal;
use self::regions::Regions;
use crate::layout::DeviceLimits;
use crate::{Card, HostMemory, Observer, Reception};

/// One of the device's address spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PciRegion {
    /// Configuration space.
    Config,
    /// BAR 0: the command register, reset and interrupt causes.
    Registers,
    /// BAR 2: the pages of doorbells (UARs).
    Doorbells,
}

impl PciRegion {
    /// Its length in bytes.
    pub const fn size(self) -> u64 {
        match self {
            Self::Config => config::SIZE as u64,
            Self::Registers => 1 << 20,
            Self::Doorbells => 1 << DeviceLimits::LOG_DOORBELL_BYTES,
        }
    }

    /// Whether the device answers such an access. In a BAR it takes whole aligned words only.
    fn takes(self, offset: u64, length: usize) -> bool {
        let is_whole = self == Self::Config || (offset | length as u64).is_multiple_of(4);
        is_whole && offset.checked_add(length as u64).is_some_and(|end| end <= self.size())
    }
}

/// Told of what a [`PciDevice`] does besides commands. `()` ignores it all.
pub trait PciObserver: Observer {
    /// The device signals an MSI-X vector.
    fn msi_x(&mut self, _vector: u16) {}

    /// A QP has sent a packet, and this is what became of it on the same card.
    fn sent(&mut self, _wire: &[u8], _reception: &Reception) {}

    /// The device has refused or lost something. The driver sees a status, an error completion
    /// or nothing; this is the cause, in words that may change.
    fn refused(&mut self, _explanation: fmt::Arguments<'_>) {}
}

impl PciObserver for () {}

/// A [`Card`] behind PCI: an InfiniHost (Tavor, 15b3:5a44) with hidden memory and one active port.
///
/// It has event and completion queues, memory regions and UD queue pairs, which is enough for
/// Linux's `ib_mthca`. The host is not trusted: no access panics, and each takes bounded time.
#[derive(Clone, Debug, Default)]
pub struct PciDevice {
    card: Card,
    config: ConfigSpace,
    queues: Queues,
    /// By its offset, the first word of each doorbell that still waits for the second.
    half_rung: FxHashMap<u64, u32>,
}

impl PciDevice {
    /// How many MSI-X vectors it has.
    pub const MSI_X_VECTORS: u16 = 32;

    /// A device at power-on.
    pub fn new() -> Self {
        Self::default()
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

    fn close(&mut self) {
        self.card.initialised = false;
        self.card.qps.clear();
        self.queues = Queues::default();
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
        let host = &mut Host { memory, observer };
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
        let host = &mut Host { memory, observer };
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

    /// Takes in, at the active port, a packet from another node.
    pub fn receive(
        &mut self,
        wire: &[u8],
        memory: &mut impl HostMemory,
        observer: &mut impl PciObserver,
    ) -> Reception {
        self.take_in(wire, &mut Host { memory, observer })
    }
}

/// The device's surroundings, borrowed for one access.
struct Host<'a, M, O> {
    memory: &'a mut M,
    observer: &'a mut O,
}

impl<M, O: PciObserver> Host<'_, M, O> {
    fn refuse(&mut self, explanation: fmt::Arguments<'_>) {
        self.observer.refused(explanation);
    }
}

/// What the driver has handed to the card since INIT_HCA.
#[derive(Clone, Debug, Default)]
struct Queues {
    regions: Regions,
    events: Events,
    cqs: Contexts<CompletionQueue>,
    qps: Contexts<QueuePair>,
    /// The numbers that stand for port 1's QP0 and QP1. Port 2's come next to each.
    special_qps: [Option<u32>; 2],
}

impl Queues {
    fn new(sizes: &TableSizes) -> Result<Self, Refusal> {
        Ok(Self {
            regions: Regions::new(sizes.log_regions)?,
            events: Events::new(sizes.log_eqs)?,
            cqs: Contexts::new::<CqContext>(sizes.log_cqs)?,
            qps: Contexts::new::<QpContext>(sizes.log_qps)?,
            special_qps: [None; 2],
        })
    }
}
