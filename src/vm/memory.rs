//! The guest's RAM, mapped from the files that the VMM sends.

use std::fs::File;
use std::io;
use std::sync::atomic::{Ordering, fence};

use mgm_hw_model::{BadAddress, HostMemory};
use vm_memory::{
    Bytes, FileOffset, GuestAddress, GuestMemoryBackend, GuestMemoryMmap, GuestRegionMmap,
};

#[derive(Default)]
pub struct GuestRam(GuestMemoryMmap);

impl GuestRam {
    pub fn is_empty(&self) -> bool {
        self.0.num_regions() == 0
    }

    pub fn map(&mut self, address: u64, size: u64, file: File, offset: u64) -> io::Result<()> {
        // Touching a page beyond the end of a file would be a fatal signal.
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

    fn checked(&self, address: u64, length: usize) -> Result<GuestAddress, BadAddress> {
        let fits = address.checked_add(length as u64).is_some();
        let address = GuestAddress(address);
        if fits && self.0.check_range(address, length) { Ok(address) } else { Err(BadAddress) }
    }
}

impl HostMemory for GuestRam {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress> {
        self.0.read_slice(bytes, self.checked(address, bytes.len())?).or(Err(BadAddress))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        // As on PCI, a running guest must see writes in order: an entry first, then its owner byte.
        fence(Ordering::Release);
        self.0.write_slice(bytes, self.checked(address, bytes.len())?).or(Err(BadAddress))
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
    fn a_mapping_must_fit_its_file_and_overlap_no_other() {
        let mut ram = GuestRam::default();
        assert!(ram.map(0, 0x2000, file_of(0x1000), 0).is_err());
        assert!(ram.map(0, 0x1000, file_of(0x1000), u64::MAX).is_err());
        ram.map(0, 0x2000, file_of(0x2000), 0).unwrap();
        assert!(ram.map(0x1000, 0x1000, file_of(0x1000), 0).is_err());
    }
}
