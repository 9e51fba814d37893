//! Memory regions: from a key and a virtual address to the host's memory.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::contexts::Contexts;
use super::layout::{DDR_SIZE, PageList, RegionContext};
use super::refusal::{Refusal, Violation};
use crate::HostMemory;
use crate::layout::Status;

const PAGE_ENTRY_SIZE: u64 = 8;
const PAGE_PRESENT: u64 = 1;
const ENTRIES_PER_BLOCK: u64 = 64;

/// An address in a region, as someone in a protection domain names it.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub key: u32,
    pub domain: u32,
    pub address: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Regions {
    pub contexts: Contexts<RegionContext>,
    /// The page lists in the card's memory. Only blocks that were written are stored.
    pages: FxHashMap<u64, Box<[u64; ENTRIES_PER_BLOCK as usize]>>,
}

impl Regions {
    pub fn new(log_slots: u8) -> Result<Self, Refusal> {
        Ok(Self { contexts: Contexts::new::<RegionContext>(log_slots)?, ..Self::default() })
    }

    pub fn open(&mut self, slot: u32, region: RegionContext) -> Result<(), Refusal> {
        if self.contexts.slot_of(region.key.get()) != slot {
            return Err(Refusal(Status::BAD_INDEX, "the key does not belong to that slot"));
        }
        self.contexts.insert(region.key.get(), region)
    }

    pub fn write_pages(&mut self, list: &PageList, count: u32) -> Result<(), Refusal> {
        let too_many = Refusal(Status::BAD_PARAM, "a mailbox holds at most 510 pages");
        let pages = list.pages.get(..count as usize).ok_or(too_many)?;
        let address = list.address.get();
        let last_start = DDR_SIZE - u64::from(count) * PAGE_ENTRY_SIZE;
        if !address.is_multiple_of(PAGE_ENTRY_SIZE) || address > last_start {
            return Err(Refusal(Status::BAD_PARAM, "the list does not lie in the card's memory"));
        }
        for (entry, page) in (address / PAGE_ENTRY_SIZE..).zip(pages) {
            let block = self.pages.entry(entry / ENTRIES_PER_BLOCK);
            let block = block.or_insert_with(|| Box::new([0; _]));
            block[(entry % ENTRIES_PER_BLOCK) as usize] = page.get();
        }
        Ok(())
    }

    pub fn read(
        &self,
        memory: &impl HostMemory,
        from: Place,
        bytes: &mut [u8],
    ) -> Result<(), Violation> {
        self.for_each_page(from, bytes.len(), RegionContext::LOCAL_READ, |address, part| {
            Ok(memory.read(address, &mut bytes[part])?)
        })
    }

    pub fn write(
        &self,
        memory: &mut impl HostMemory,
        to: Place,
        bytes: &[u8],
    ) -> Result<(), Violation> {
        self.for_each_page(to, bytes.len(), RegionContext::LOCAL_WRITE, |address, part| {
            Ok(memory.write(address, &bytes[part])?)
        })
    }

    /// Checks an access, and gives `transfer` the bus address of each part of it.
    fn for_each_page(
        &self,
        place: Place,
        length: usize,
        permission: u32,
        mut transfer: impl FnMut(u64, Range<usize>) -> Result<(), Violation>,
    ) -> Result<(), Violation> {
        if length == 0 {
            return Ok(());
        }
        let region = self.admit(place, length as u64, permission)?;
        if region.flags.get() & RegionContext::PHYSICAL != 0 {
            return transfer(place.address, 0..length);
        }
        let shift = region.page_shift();
        let mut done = 0;
        while done < length {
            let address = place.address + done as u64;
            let page = self.page(region, (address >> shift) - (region.start.get() >> shift))?;
            let within = address & ((1 << shift) - 1);
            let part = ((1 << shift) - within).min((length - done) as u64) as usize;
            transfer(page >> shift << shift | within, done..done + part)?;
            done += part;
        }
        Ok(())
    }

    fn admit(&self, at: Place, length: u64, permission: u32) -> Result<&RegionContext, Violation> {
        let region = self.contexts.get(at.key).ok_or(Violation("no region has that key"))?;
        let start = region.start.get();
        let ends_inside = |end| end - start <= region.length.get();
        if region.domain() != at.domain {
            Err(Violation("the region is in another protection domain"))
        } else if region.flags.get() & permission == 0 {
            Err(Violation("the region does not permit the access"))
        } else if at.address < start || !at.address.checked_add(length).is_some_and(ends_inside) {
            Err(Violation("the buffer is outside its region"))
        } else {
            Ok(region)
        }
    }

    fn page(&self, region: &RegionContext, position: u64) -> Result<u64, Violation> {
        let entry = region.pages.get() / PAGE_ENTRY_SIZE + position;
        let block = self.pages.get(&(entry / ENTRIES_PER_BLOCK));
        let page = block.map(|block| block[(entry % ENTRIES_PER_BLOCK) as usize]);
        page.filter(|page| page & PAGE_PRESENT != 0).ok_or(Violation("the page is not present"))
    }
}
