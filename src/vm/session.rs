//! One card with its guest's memory: from vfio-user's requests, and from packets, to the device.

use std::fs::File;
use std::io::{self, ErrorKind};

use mgm_hw_model::{PciDevice, PciRegion};
use vfio_bindings::bindings::vfio::{
    VFIO_DEVICE_FLAGS_PCI, VFIO_DEVICE_FLAGS_RESET, VFIO_DMA_MAP_FLAG_READ,
    VFIO_DMA_MAP_FLAG_WRITE, VFIO_DMA_UNMAP_FLAG_ALL, VFIO_PCI_BAR0_REGION_INDEX,
    VFIO_PCI_BAR2_REGION_INDEX, VFIO_PCI_CONFIG_REGION_INDEX, VFIO_PCI_NUM_IRQS,
    VFIO_PCI_NUM_REGIONS, VFIO_REGION_INFO_FLAG_READ, VFIO_REGION_INFO_FLAG_WRITE,
};
use zerocopy::IntoBytes;

use super::events::Event;
use super::interrupts::{self, Interrupts};
use super::memory::GuestRam;
use super::network::{Incoming, LinkStatus};
use super::protocol::{self, Access, DeviceInfo, InterruptInfo, Map, RegionInfo, Request};
use super::watch::Watch;
use crate::report::Findings;

/// Why a guest could not be served.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("the guest's memory is not shared with the card, so no mailbox can be read")]
    MemoryNotShared,
    #[error("a message from the client could not be handled: {0}")]
    Garbled(io::Error),
    #[error("the connection failed: {0}")]
    Connection(io::Error),
}

pub struct CardEnding {
    pub device: PciDevice,
    pub findings: Findings,
    pub problem: Option<Problem>,
}

pub struct Session {
    device: PciDevice,
    ram: GuestRam,
    watch: Watch,
    problem: Option<Problem>,
    /// What the network was last told of the port, and what the card was last told of its link.
    is_port_on: bool,
    link: LinkStatus,
    is_active: bool,
}

impl Session {
    pub fn new(device: PciDevice, watch: Watch) -> Self {
        let (ram, problem, is_port_on, link, is_active) = Default::default();
        Self { device, ram, watch, problem, is_port_on, link, is_active }
    }

    /// Carries out a request, and gives the body of its reply.
    pub fn answer(&mut self, request: Request<'_>, files: Vec<File>) -> io::Result<Vec<u8>> {
        let reply = self.carry_out(request, files);
        self.settle();
        reply
    }

    /// Takes what the network has for the card.
    pub fn take(&mut self, incoming: Incoming) {
        self.follow_link();
        let (sender, wire) = match &incoming {
            Incoming::LinkChanged => return self.settle(),
            Incoming::Unicast(wire) => (None, &wire[..]),
            Incoming::Multicast(sender, wire) => (Some(*sender), &wire[..]),
        };
        let reception = self.device.receive(wire, &mut self.ram, &mut self.watch);
        self.watch.arrived(sender, wire, &reception);
        self.settle();
    }

    pub fn guest_came(&mut self) {
        self.watch.tell_of_subnet(Event::Present(true));
    }

    /// Leaves the card as a host that has lost power would. The table's bytes stay.
    pub fn guest_went(&mut self, problem: Option<Problem>) {
        if let Some(problem) = &problem {
            self.watch.tell_of_subnet(Event::Refused(problem.to_string()));
        }
        self.problem = self.problem.take().or(problem);
        self.watch.tell_of_subnet(Event::Present(false));
        (self.ram, self.watch.interrupts) = (GuestRam::default(), Interrupts::default());
        self.reset();
        self.settle();
    }

    /// Judges the last call.
    pub fn end(self) -> CardEnding {
        let findings = self.watch.judges.end(self.device.card().table());
        CardEnding { device: self.device, findings, problem: self.problem }
    }

    fn carry_out(&mut self, request: Request<'_>, files: Vec<File>) -> io::Result<Vec<u8>> {
        let Self { device, ram, watch, .. } = self;
        Ok(match request {
            Request::Version(version) if version.major == 0 => protocol::greeting(),
            Request::Version(_) => return Err(ErrorKind::Unsupported.into()),
            Request::DeviceInfo => {
                let info = DeviceInfo {
                    size_of_this: size_of::<DeviceInfo>() as u32,
                    flags: VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
                    regions: VFIO_PCI_NUM_REGIONS,
                    interrupts: VFIO_PCI_NUM_IRQS,
                };
                info.as_bytes().to_vec()
            }
            Request::RegionInfo(asked) => region_info(asked.index)?.as_bytes().to_vec(),
            Request::InterruptInfo(InterruptInfo { index, .. }) => {
                let (flags, count) = interrupts::describe(index)?;
                let size_of_this = size_of::<InterruptInfo>() as u32;
                InterruptInfo { size_of_this, flags, index, count }.as_bytes().to_vec()
            }
            Request::SetInterrupts(set) => {
                watch.interrupts.configure(set.index, set.flags, (set.start, set.count), files)?;
                Vec::new()
            }
            Request::Map(map) => self.map(map, files).map(|()| Vec::new())?,
            Request::Unmap(unmap) => {
                if unmap.flags & VFIO_DMA_UNMAP_FLAG_ALL != 0 {
                    *ram = GuestRam::default();
                }
                ram.unmap(unmap.address, unmap.size);
                unmap.as_bytes().to_vec()
            }
            Request::Read(access @ Access { offset, count, .. }) => {
                let region = region(access.region)?;
                if u64::from(count) > region.size().min(protocol::MAX_DATA as u64) {
                    return Err(ErrorKind::InvalidInput.into());
                }
                let mut bytes = vec![0; count as usize];
                device.read(region, offset, &mut bytes, ram, watch);
                [access.as_bytes(), &bytes].concat()
            }
            Request::Write(access, bytes) => {
                let region = region(access.region)?;
                if bytes.len() != access.count as usize {
                    return Err(ErrorKind::InvalidInput.into());
                }
                if region == PciRegion::Registers && ram.is_empty() {
                    self.problem = Some(Problem::MemoryNotShared);
                }
                device.write(region, access.offset, bytes, ram, watch);
                access.as_bytes().to_vec()
            }
            Request::Reset => {
                self.reset();
                Vec::new()
            }
        })
    }

    /// ROMs are read-only or come with no file. The card has no business in them.
    fn map(&mut self, map: Map, mut files: Vec<File>) -> io::Result<()> {
        const READ_WRITE: u32 = VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE;
        let Some(file) = files.pop().filter(|_| map.flags & READ_WRITE == READ_WRITE) else {
            return Ok(());
        };
        self.ram.map(map.address, map.size, file, map.offset).inspect_err(|error| {
            let explanation = format!("the guest's memory at {:#x} is lost: {error}", map.address);
            self.watch.tell(Event::Refused(explanation));
        })
    }

    fn reset(&mut self) {
        self.device.reset();
        self.watch.forget_groups();
    }

    /// Passes on whatever an access or a packet has changed.
    fn settle(&mut self) {
        let is_on = self.device.is_port_on();
        if std::mem::replace(&mut self.is_port_on, is_on) != is_on {
            self.watch.with_network(|network, host| network.set_port_on(host, is_on));
            self.follow_link();
        }
        let is_active = self.device.is_port_active();
        if std::mem::replace(&mut self.is_active, is_active) != is_active {
            self.watch.tell_of_subnet(Event::Active(is_active.then(|| self.device.lid())));
        }
        self.watch.interrupts.set_intx_level(self.device.intx());
    }

    fn follow_link(&mut self) {
        let Some(link) = self.watch.with_network(|network, host| network.link(host)) else {
            return;
        };
        if std::mem::replace(&mut self.link, link).cuts != link.cuts {
            self.device.set_link(false, &mut self.ram, &mut self.watch);
        }
        self.device.set_link(link.is_up, &mut self.ram, &mut self.watch);
    }
}

fn region(index: u32) -> io::Result<PciRegion> {
    match index {
        VFIO_PCI_CONFIG_REGION_INDEX => Ok(PciRegion::Config),
        VFIO_PCI_BAR0_REGION_INDEX => Ok(PciRegion::Registers),
        VFIO_PCI_BAR2_REGION_INDEX => Ok(PciRegion::Doorbells),
        _ => Err(ErrorKind::InvalidInput.into()),
    }
}

fn region_info(index: u32) -> io::Result<RegionInfo> {
    if index >= VFIO_PCI_NUM_REGIONS {
        return Err(ErrorKind::InvalidInput.into());
    }
    let size = region(index).map_or(0, PciRegion::size);
    let flags =
        if size == 0 { 0 } else { VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE };
    let size_of_this = size_of::<RegionInfo>() as u32;
    Ok(RegionInfo { size_of_this, flags, index, more: 0, size, offset: 0 })
}
