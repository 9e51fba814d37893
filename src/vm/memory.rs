//! The guest's RAM, mapped from the files that the VMM sends.

use std::fs::File;
use std::io;
use std::sync::atomic::{Ordering, fence};

use libc::{c_ulong, iovec, pid_t};
use mgm_hw_model::{BadAddress, HostMemory};
use vm_memory::{FileOffset, GuestAddress, GuestMemoryBackend, GuestMemoryMmap, GuestRegionMmap};

/// Each keeps a file open. QEMU makes about ten.
const MAX_MAPPINGS: usize = 64;

/// `process_vm_readv` or `process_vm_writev`.
type SystemCall =
    unsafe extern "C" fn(pid_t, *const iovec, c_ulong, *const iovec, c_ulong, c_ulong) -> isize;

#[derive(Default)]
pub struct GuestRam(GuestMemoryMmap);

impl GuestRam {
    pub fn is_empty(&self) -> bool {
        self.0.num_regions() == 0
    }

    pub fn map(&mut self, address: u64, size: u64, file: File, offset: u64) -> io::Result<()> {
        if self.0.num_regions() >= MAX_MAPPINGS {
            return Err(io::Error::other(format!("a card takes at most {MAX_MAPPINGS} mappings")));
        }
        let found = file.metadata()?;
        if found.is_file() && offset.checked_add(size).is_none_or(|end| end > found.len()) {
            return Err(io::Error::other("the mapping is larger than its file"));
        }
        let size = usize::try_from(size).map_err(io::Error::other)?;
        let file = Some(FileOffset::new(file, offset));
        let region = GuestRegionMmap::from_range(GuestAddress(address), size, file);
        let region = region.map_err(io::Error::other)?;
        self.0 = self.0.insert_region(region.into()).map_err(io::Error::other)?;
        Ok(())
    }

    /// The VMM also unmaps ranges that came with no file, and so were never mapped here.
    pub fn unmap(&mut self, address: u64, size: u64) {
        if let Ok((rest, _)) = self.0.remove_region(GuestAddress(address), size) {
            self.0 = rest;
        }
    }

    /// Has the kernel copy between the guest's memory and ours. If the client has shortened its
    /// file, that fails, where touching the mapping ourselves would be a fatal signal.
    ///
    /// # Safety
    /// `call` must be allowed to do what it does to the `length` bytes at `own`.
    #[allow(unsafe_code)]
    unsafe fn copy(
        &self,
        call: SystemCall,
        address: u64,
        mut own: *mut u8,
        length: usize,
    ) -> Result<(), BadAddress> {
        let start = GuestAddress(address);
        if address.checked_add(length as u64).is_none() || !self.0.check_range(start, length) {
            return Err(BadAddress);
        }
        for part in self.0.get_slices(start, length) {
            let part = part.or(Err(BadAddress))?.ptr_guard_mut();
            let [ours, theirs] =
                [own, part.as_ptr()].map(|at| iovec { iov_base: at.cast(), iov_len: part.len() });
            // SAFETY: The parts add up to `length`, and each lies in a mapping that `self` keeps.
            let copied = unsafe { call(std::process::id() as pid_t, &ours, 1, &theirs, 1, 0) };
            if copied != part.len() as isize {
                return Err(BadAddress);
            }
            own = own.wrapping_add(part.len());
        }
        Ok(())
    }
}

#[allow(unsafe_code)]
impl HostMemory for GuestRam {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress> {
        // SAFETY: It writes to `bytes`, which are ours to change.
        unsafe { self.copy(libc::process_vm_readv, address, bytes.as_mut_ptr(), bytes.len()) }
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        // As on PCI, a running guest must see writes in order: an entry first, then its owner byte.
        fence(Ordering::Release);
        // SAFETY: It only reads `bytes`.
        unsafe {
            self.copy(libc::process_vm_writev, address, bytes.as_ptr().cast_mut(), bytes.len())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file_of(size: u64) -> File {
        let file = tempfile::tempfile().unwrap();
        file.set_len(size).unwrap();
        file
    }

    #[test]
    fn a_transfer_that_leaves_the_ram_moves_no_bytes() {
        let mut ram = GuestRam::default();
        ram.map(0x1000, 0x1000, file_of(0x1000), 0).unwrap();
        assert_eq!(ram.write(0x1ffe, &[1; 4]), Err(BadAddress));
        assert_eq!(ram.write(u64::MAX, &[1; 4]), Err(BadAddress));
        let mut last = [9; 2];
        ram.read(0x1ffe, &mut last).unwrap();
        assert_eq!(last, [0; 2]);

        ram.unmap(0x1000, 0x1000);
        assert_eq!(ram.read(0x1ffe, &mut last), Err(BadAddress));
    }

    #[test]
    fn a_transfer_spans_mappings_and_fails_where_a_file_has_shrunk() {
        let (mut ram, second) = (GuestRam::default(), file_of(0x1000));
        ram.map(0, 0x1000, file_of(0x1000), 0).unwrap();
        ram.map(0x1000, 0x1000, second.try_clone().unwrap(), 0).unwrap();
        let mut bytes = [0; 4];
        ram.write(0xffe, &[1, 2, 3, 4]).unwrap();
        assert_eq!((ram.read(0xffe, &mut bytes), bytes), (Ok(()), [1, 2, 3, 4]));
        second.set_len(0).unwrap();
        assert_eq!([ram.read(0xffe, &mut bytes), ram.write(0x1000, &bytes)], [Err(BadAddress); 2]);
    }

    #[test]
    fn a_mapping_must_fit_its_file_and_overlap_no_other() {
        let mut ram = GuestRam::default();
        assert!(ram.map(0, 0x2000, file_of(0x1000), 0).is_err());
        assert!(ram.map(0, 0x1000, file_of(0x1000), u64::MAX).is_err());
        ram.map(0, 0x2000, file_of(0x2000), 0).unwrap();
        assert!(ram.map(0x1000, 0x1000, file_of(0x1000), 0).is_err());
    }
}
