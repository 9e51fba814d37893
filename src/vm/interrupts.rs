//! The eventfds through which the device interrupts the guest.

use std::fs::File;
use std::io::{self, Write};

use mgm_hw_model::PciDevice;
use vfio_bindings::bindings::vfio::{
    VFIO_IRQ_INFO_AUTOMASKED, VFIO_IRQ_INFO_EVENTFD, VFIO_IRQ_INFO_MASKABLE,
    VFIO_IRQ_SET_ACTION_MASK, VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_IRQ_SET_ACTION_TYPE_MASK,
    VFIO_IRQ_SET_ACTION_UNMASK, VFIO_IRQ_SET_DATA_EVENTFD, VFIO_PCI_ERR_IRQ_INDEX,
    VFIO_PCI_INTX_IRQ_INDEX, VFIO_PCI_MSIX_IRQ_INDEX, VFIO_PCI_NUM_IRQS,
};

const VECTORS: usize = PciDevice::MSI_X_VECTORS as usize;

/// The flags of one kind of interrupt, and how many of it the device has.
pub fn describe(index: u32) -> io::Result<(u32, u32)> {
    let (flags, count) = match index {
        VFIO_PCI_INTX_IRQ_INDEX => (VFIO_IRQ_INFO_MASKABLE | VFIO_IRQ_INFO_AUTOMASKED, 1),
        VFIO_PCI_MSIX_IRQ_INDEX => (0, VECTORS as u32),
        // It is never signalled, but QEMU warns if it is missing.
        VFIO_PCI_ERR_IRQ_INDEX => (0, 1),
        _ if index < VFIO_PCI_NUM_IRQS => (0, 0),
        _ => return Err(io::ErrorKind::InvalidInput.into()),
    };
    Ok((flags | VFIO_IRQ_INFO_EVENTFD, count))
}

#[derive(Default)]
struct Line {
    eventfd: Option<File>,
    /// It has something to tell, and has not yet been able to.
    pending: bool,
}

impl Line {
    /// Says whether the guest was told.
    fn deliver(&mut self) -> bool {
        let signal = |mut eventfd: &File| eventfd.write_all(&1u64.to_ne_bytes()).is_ok();
        let delivered = self.pending && self.eventfd.as_ref().is_some_and(signal);
        self.pending &= !delivered;
        delivered
    }
}

#[derive(Default)]
pub struct Interrupts {
    vectors: [Line; VECTORS],
    intx: Line,
    /// INTx masks itself each time, until the VMM has seen the guest answer it.
    intx_masked: bool,
}

impl Interrupts {
    pub fn signal_vector(&mut self, vector: u16) {
        let line = &mut self.vectors[usize::from(vector)];
        line.pending = true;
        line.deliver();
    }

    pub fn set_intx_level(&mut self, asserted: bool) {
        self.intx.pending = asserted;
        self.intx_masked = self.intx_masked || self.intx.deliver();
    }

    /// Carries out VFIO's SET_IRQS.
    pub fn configure(
        &mut self,
        index: u32,
        flags: u32,
        (start, count): (u32, u32),
        eventfds: Vec<File>,
    ) -> io::Result<()> {
        // Signalling must not wait, even if the client has passed a pipe that it never reads.
        eventfds.iter().try_for_each(|file| rustix::io::ioctl_fionbio(file, true))?;
        let is_intx = index == VFIO_PCI_INTX_IRQ_INDEX;
        let has_eventfds = flags & VFIO_IRQ_SET_DATA_EVENTFD != 0;
        let lines = match index {
            VFIO_PCI_INTX_IRQ_INDEX => std::slice::from_mut(&mut self.intx),
            VFIO_PCI_MSIX_IRQ_INDEX => self.vectors.as_mut_slice(),
            _ => return describe(index).map(drop),
        };
        match flags & VFIO_IRQ_SET_ACTION_TYPE_MASK {
            VFIO_IRQ_SET_ACTION_TRIGGER if count == 0 => lines.fill_with(Line::default),
            VFIO_IRQ_SET_ACTION_TRIGGER if has_eventfds => {
                let range = start as usize..start.saturating_add(count) as usize;
                let mut eventfds = eventfds.into_iter();
                for line in lines.get_mut(range).ok_or(io::ErrorKind::InvalidInput)? {
                    line.eventfd = eventfds.next();
                    if !is_intx {
                        line.deliver();
                    }
                }
                self.intx_masked &= !is_intx;
            }
            VFIO_IRQ_SET_ACTION_MASK if is_intx => self.intx_masked = true,
            VFIO_IRQ_SET_ACTION_UNMASK if is_intx && !has_eventfds => self.intx_masked = false,
            _ => return Err(io::ErrorKind::Unsupported.into()),
        }
        Ok(())
    }
}
