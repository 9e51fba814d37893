//! From vfio-user's messages to the device.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mgm_hw_model::{PciDevice, PciRegion};
use vfio_bindings::bindings::vfio::{
    VFIO_PCI_BAR0_REGION_INDEX, VFIO_PCI_BAR2_REGION_INDEX, VFIO_PCI_CONFIG_REGION_INDEX,
    VFIO_PCI_NUM_REGIONS, VFIO_REGION_INFO_FLAG_READ, VFIO_REGION_INFO_FLAG_WRITE,
    vfio_region_info,
};
use vfio_user::{DmaMapFlags, DmaUnmapFlags, Server, ServerBackend, ServerRegion};

use super::memory::GuestRam;
use super::watch::Watch;
use super::{Ending, Event, Problem, interrupts};
use crate::report::Findings;

pub fn server(listener: OwnedFd) -> Server {
    let describe = |index| {
        let size = region(index).map_or(0, PciRegion::size);
        let flags = VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE;
        let region_info = vfio_region_info {
            argsz: size_of::<vfio_region_info>() as u32,
            flags: if size == 0 { 0 } else { flags },
            index,
            size,
            ..vfio_region_info::default()
        };
        ServerRegion { region_info, sparse_areas: Vec::new(), mmap_fd: None }
    };
    let regions = (0..VFIO_PCI_NUM_REGIONS).map(describe).collect();
    Server::from_owned_fd(listener, true, interrupts::descriptions(), regions)
}

fn region(index: u32) -> io::Result<PciRegion> {
    match index {
        VFIO_PCI_CONFIG_REGION_INDEX => Ok(PciRegion::Config),
        VFIO_PCI_BAR0_REGION_INDEX => Ok(PciRegion::Registers),
        VFIO_PCI_BAR2_REGION_INDEX => Ok(PciRegion::Doorbells),
        _ => Err(io::ErrorKind::InvalidInput.into()),
    }
}

struct Session {
    device: PciDevice,
    ram: GuestRam,
    watch: Watch,
    has_begun: bool,
    problem: Option<Problem>,
}

/// The session, which a signal may end while the server waits for a message.
#[derive(Clone)]
pub struct SharedSession(Arc<Mutex<Option<Session>>>);

impl SharedSession {
    pub fn new(device: PciDevice, findings: Findings, events: SyncSender<Event>) -> Self {
        let watch = Watch::new(device.card().hash().clone(), findings, events);
        let ram = GuestRam::default();
        let session = Session { device, ram, watch, has_begun: false, problem: None };
        Self(Arc::new(Mutex::new(Some(session))))
    }

    fn lock(&self) -> MutexGuard<'_, Option<Session>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a client has used the device.
    pub fn has_begun(&self) -> bool {
        self.lock().as_ref().is_none_or(|session| session.has_begun)
    }

    /// Judges the last call, and sends the last event.
    pub fn end(&self, problem: Option<Problem>) {
        let Some(Session { device, mut watch, problem: earlier, .. }) = self.lock().take() else {
            return;
        };
        watch.judge(device.card().table());
        let findings = std::mem::take(&mut watch.findings);
        watch.tell(Event::Ended(Box::new(Ending {
            device,
            findings,
            problem: earlier.or(problem),
        })));
    }

    fn with(&self, work: impl FnOnce(&mut Session) -> io::Result<()>) -> io::Result<()> {
        let mut session = self.lock();
        let session = session.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        session.has_begun = true;
        let result = work(session);
        session.watch.interrupts.set_intx_level(session.device.intx());
        result
    }
}

impl ServerBackend for SharedSession {
    fn region_read(&mut self, index: u32, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.with(|Session { device, ram, watch, .. }| {
            let region = region(index)?;
            if bytes.len() as u64 > region.size() {
                return Err(io::ErrorKind::InvalidInput.into());
            }
            device.read(region, offset, bytes, ram, watch);
            Ok(())
        })
    }

    fn region_write(&mut self, index: u32, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.with(|Session { device, ram, watch, problem, .. }| {
            let region = region(index)?;
            if region == PciRegion::Registers && ram.is_empty() {
                *problem = Some(Problem::MemoryNotShared);
            }
            device.write(region, offset, bytes, ram, watch);
            Ok(())
        })
    }

    fn dma_map(
        &mut self,
        flags: DmaMapFlags,
        offset: u64,
        address: u64,
        size: u64,
        file: Option<File>,
    ) -> io::Result<()> {
        // ROMs are read-only or come with no file. The card has no business in them.
        self.with(|session| match file.filter(|_| flags.contains(DmaMapFlags::READ_WRITE)) {
            Some(file) => session.ram.map(address, size, file, offset).inspect_err(|error| {
                let explanation = format!("the guest's memory at {address:#x} is lost: {error}");
                session.watch.tell(Event::Refused(explanation));
            }),
            None => Ok(()),
        })
    }

    fn dma_unmap(&mut self, flags: DmaUnmapFlags, address: u64, size: u64) -> io::Result<()> {
        self.with(|session| {
            if flags.contains(DmaUnmapFlags::UNMAP_ALL) {
                session.ram = GuestRam::default();
            }
            session.ram.unmap(address, size);
            Ok(())
        })
    }

    fn reset(&mut self) -> io::Result<()> {
        self.with(|session| {
            session.device.reset();
            Ok(())
        })
    }

    fn set_irqs(
        &mut self,
        index: u32,
        flags: u32,
        start: u32,
        count: u32,
        eventfds: Vec<File>,
    ) -> io::Result<()> {
        self.with(|session| {
            session.watch.interrupts.configure(index, flags, (start, count), eventfds)
        })
    }
}
