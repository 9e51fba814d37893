//! Memory regions: from a key and a virtual address to the host's memory.

use super::contexts::Contexts;
use super::layout::RegionContext;
use super::page_lists::{PageList, PageLists};
use super::refusal::{Refusal, Violation};
use crate::HostMemory;
use crate::layout::Status;

/// What an address is an address in.
#[derive(Clone, Copy, Debug)]
pub enum Space {
    /// A region, as someone in a protection domain names it.
    Region { key: u32, domain: u32 },
    /// A queue's own buffer, which starts at address 0.
    Buffer(PageList),
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub space: Space,
    pub address: u64,
}

impl Place {
    pub fn plus(self, offset: u64) -> Self {
        Self { address: self.address.saturating_add(offset), ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Region {
    pub context: RegionContext,
    /// Log2 of the size of its pages.
    pub page_shift: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Regions {
    pub contexts: Contexts<Region>,
    pub page_lists: PageLists,
    /// A key is its region's number, rotated left by this many bits.
    pub key_rotation: u32,
}

impl Regions {
    pub fn open(&mut self, slot: u32, region: Region) -> Result<(), Refusal> {
        let number = region.context.number.get();
        if self.contexts.slot_of(number) != slot {
            return Err(Refusal(Status::BAD_INDEX, "the key does not belong to that slot"));
        }
        self.contexts.insert(number, region)
    }

    pub fn read(
        &self,
        memory: &dyn HostMemory,
        from: Place,
        bytes: &mut [u8],
    ) -> Result<(), Violation> {
        let mut done = 0;
        while done < bytes.len() {
            let rest = &mut bytes[done..];
            let at = from.plus(done as u64);
            let (address, part) = self.locate(memory, at, rest.len(), RegionContext::LOCAL_READ)?;
            memory.read(address, &mut rest[..part])?;
            done += part;
        }
        Ok(())
    }

    pub fn write(
        &self,
        memory: &mut dyn HostMemory,
        to: Place,
        bytes: &[u8],
    ) -> Result<(), Violation> {
        let mut done = 0;
        while done < bytes.len() {
            let (rest, at) = (&bytes[done..], to.plus(done as u64));
            let (address, part) =
                self.locate(memory, at, rest.len(), RegionContext::LOCAL_WRITE)?;
            memory.write(address, &rest[..part])?;
            done += part;
        }
        Ok(())
    }

    /// Checks an access. Gives the bus address at which it starts, and how many bytes lie there.
    fn locate(
        &self,
        memory: &dyn HostMemory,
        Place { space, address }: Place,
        length: usize,
        permission: u32,
    ) -> Result<(u64, usize), Violation> {
        let (list, offset) = match space {
            Space::Buffer(list) => (list, address),
            Space::Region { key, domain } => {
                let region = self.contexts.get(key.rotate_right(self.key_rotation));
                let &Region { ref context, page_shift: shift } =
                    region.ok_or(Violation("no region has that key"))?;
                admit(context, domain, (address, length as u64), permission)?;
                if context.flags.get() & RegionContext::PHYSICAL != 0 {
                    return Ok((address, length));
                }
                let first_page = context.start.get() >> shift << shift;
                (PageList { start: context.pages.get(), shift }, address - first_page)
            }
        };
        let room = (1 << list.shift) - (offset & ((1 << list.shift) - 1));
        Ok((self.page_lists.translate(memory, list, offset)?, room.min(length as u64) as usize))
    }
}

fn admit(
    region: &RegionContext,
    domain: u32,
    (address, length): (u64, u64),
    permission: u32,
) -> Result<(), Violation> {
    let start = region.start.get();
    let ends_inside = |end| end - start <= region.length.get();
    if region.domain() != domain {
        Err(Violation("the region is in another protection domain"))
    } else if region.flags.get() & permission == 0 {
        Err(Violation("the region does not permit the access"))
    } else if address < start || !address.checked_add(length).is_some_and(ends_inside) {
        Err(Violation("the buffer is outside its region"))
    } else {
        Ok(())
    }
}
