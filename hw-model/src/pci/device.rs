//! The device as a host sees it: its regions, its command register and its doorbells.

use byteorder::{BigEndian, ByteOrder};

use super::adapter::Adapter;
use super::chip::{Chip, DOORBELL_PAGE_SIZE, Doorbell};
use super::commands::{Call, execute};
use super::deliver::take_packet;
use super::events::INTX_PIN;
use super::layout::Event;
use super::ports::PortType;
use super::space::{self, CLEAR_INTERRUPT, PciRegion, RESET, bits_of};
use super::surroundings::{PciObserver, Surroundings};
use super::{connectx, infinihost};
use crate::layout::CommandRegister;
use crate::{Card, Completion, HostMemory, Lid, Reception};

const COMMAND: u64 = CommandRegister::BAR_OFFSET;
const COMMAND_CONTROL: u64 = COMMAND + CommandRegister::CONTROL as u64;

/// A [`Card`] behind PCI: an InfiniHost (Tavor, 15b3:5a44) or a ConnectX-3 (15b3:1003).
///
/// It has event and completion queues, memory regions, and UD and Ethernet queue pairs, which is
/// enough for Linux's drivers. The host is not trusted: no access panics, and each takes bounded time.
#[derive(Clone, Debug)]
pub struct PciDevice {
    chip: &'static Chip,
    adapter: Adapter,
}

impl Default for PciDevice {
    fn default() -> Self {
        Self::of(&infinihost::CHIP, [PortType::InfiniBand; 2])
    }
}

impl PciDevice {
    /// How many MSI-X vectors it has.
    pub const MSI_X_VECTORS: u16 = space::MSI_X_VECTORS;

    /// An InfiniHost at power-on that is alone. Its port 1 is always active, with LID 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// A ConnectX-3 at power-on that is alone. An InfiniBand port is always active, with its number
    /// as its LID. Two Ethernet ports are cabled to each other.
    pub fn connectx(ports: [PortType; 2]) -> Self {
        Self::of(&connectx::CHIP, ports)
    }

    fn of(chip: &'static Chip, ports: [PortType; 2]) -> Self {
        Self { chip, adapter: Adapter::new(&chip.identity, ports, None) }
    }

    /// Such a device at power-on, whose first InfiniBand port has a cable, and waits for a link and
    /// a subnet manager. Its GUIDs and MACs follow from `place`, so give each card its own.
    pub fn on_subnet(self, place: u16) -> Self {
        let types = self.adapter.ports.types();
        Self { adapter: Adapter::new(&self.chip.identity, types, Some(place)), ..self }
    }

    /// Whether the driver has switched the cabled port on, so that it can have a link.
    pub fn is_port_on(&self) -> bool {
        self.adapter.ports.is_on(self.adapter.ports.cabled())
    }

    /// Whether the cabled port is active.
    pub fn is_port_active(&self) -> bool {
        self.adapter.ports.is_active(self.adapter.ports.cabled())
    }

    /// The LID of the cabled port, which is 0 until it has been given one.
    pub fn lid(&self) -> Lid {
        self.adapter.ports.get(self.adapter.ports.cabled()).lid()
    }

    /// The card.
    pub fn card(&self) -> &Card {
        &self.adapter.card
    }

    /// The card, to set its hash or arm faults.
    pub fn card_mut(&mut self) -> &mut Card {
        &mut self.adapter.card
    }

    /// Does what the reset register does. Armed faults stay, and so do the table's bytes until the
    /// next INIT_HCA, for inspection.
    pub fn reset(&mut self) {
        self.adapter.reset();
    }

    /// Whether the INTx line is asserted. Any access can change that.
    pub fn intx(&self) -> bool {
        self.adapter.queues.events.intx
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
            PciRegion::Config => self.adapter.config.read(offset as usize, bytes),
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
            PciRegion::Config => self.adapter.config.write(offset as usize, bytes),
            PciRegion::Registers => words().for_each(|(at, it)| self.write_register(at, it, host)),
            PciRegion::Doorbells => words().for_each(|(at, it)| self.write_doorbell(at, it, host)),
        }
    }

    /// Takes in, at the cabled port, a packet from another node.
    pub fn receive(
        &mut self,
        wire: &[u8],
        memory: &mut impl HostMemory,
        observer: &mut impl PciObserver,
    ) -> Reception {
        let port = self.adapter.ports.cabled();
        take_packet(&mut self.adapter, port, wire, false, &mut Surroundings { memory, observer })
    }

    /// Tells a card on a subnet that its link has come or gone. A port that the driver has not
    /// switched on stays down.
    pub fn set_link(
        &mut self,
        is_up: bool,
        memory: &mut impl HostMemory,
        observer: &mut impl PciObserver,
    ) {
        self.adapter.change_ports(&mut Surroundings { memory, observer }, |it| it.set_link(is_up));
    }

    fn read_register(&mut self, offset: u64, host: &mut Surroundings<'_>) -> u32 {
        // With no clock, a command is late until the driver looks whether it may post another.
        if offset == COMMAND_CONTROL && self.card().register().go() {
            self.adapter.card.complete_late_command();
            self.announce_command(host);
        }
        match offset {
            COMMAND..=COMMAND_CONTROL => {
                self.card().register().word((offset - COMMAND) as usize).unwrap_or(0)
            }
            _ => (self.chip.read_register)(&self.adapter, offset),
        }
    }

    fn write_register(&mut self, offset: u64, word: u32, host: &mut Surroundings<'_>) {
        match offset {
            COMMAND..=COMMAND_CONTROL => {
                let is_posted = self.adapter.card.latch((offset - COMMAND) as usize, word);
                if is_posted {
                    self.run_posted(host);
                }
            }
            RESET if word & 1 != 0 => self.reset(),
            _ if offset & !4 == CLEAR_INTERRUPT => {
                self.adapter.queues.events.intx &= bits_of(offset, word) >> INTX_PIN & 1 == 0;
            }
            _ => (self.chip.write_register)(&mut self.adapter, offset, word),
        }
    }

    fn run_posted(&mut self, host: &mut Surroundings<'_>) {
        let (adapter, own) = (&mut self.adapter, self.chip.operations);
        let command = &adapter.card.register().command();
        if command.opcode.is_table_command() {
            adapter.card.run_posted(host.memory, host.observer);
        } else {
            host.observer.before(command, adapter.card.table());
            let mut call = Call { command, host, result: None };
            let status = execute(adapter, own, &mut call);
            adapter.card.register.complete(status, call.result);
            let completion = Completion { status, hashed: None, fault: None };
            host.observer.after(command, &completion, adapter.card.table());
        }
        self.announce_command(host);
    }

    /// Posts the event for the command in the register, if it is complete and asked for one.
    fn announce_command(&mut self, host: &mut Surroundings<'_>) {
        let (register, command) = (self.card().register(), self.card().register().command());
        if command.by_event && !register.go() {
            let event = Event::command(command.token, register.status(), command.out_param);
            self.adapter.queues.announce(event, host);
        }
    }

    /// A doorbell rings with its last word, so that a 32-bit host can write them one by one.
    fn write_doorbell(&mut self, at: u64, word: u32, host: &mut Surroundings<'_>) {
        let (page, within) = ((at / DOORBELL_PAGE_SIZE) as u32, at % DOORBELL_PAGE_SIZE);
        let (offset, first) = if (self.chip.is_short_doorbell)(within) {
            (within, Some(0))
        } else if within.is_multiple_of(8) {
            self.adapter.half_rung.insert(at, word);
            return;
        } else {
            (within - 4, self.adapter.half_rung.remove(&(at - 4)))
        };
        let doorbell = first.map(|first| Doorbell { page, offset, words: [first, word] });
        let doorbell = doorbell.ok_or("its first word was not written");
        if let Err(cause) = doorbell.and_then(|it| (self.chip.ring)(&mut self.adapter, it, host)) {
            let first = first.unwrap_or(0);
            host.refuse(format_args!(
                "doorbell {offset:#x} of page {page} ({first:08x} {word:08x}) is ignored: {cause}"
            ));
        }
    }
}
