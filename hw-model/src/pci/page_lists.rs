//! Page lists (MTTs), which say where in the host's memory each page of a buffer lies.
//!
//! An InfiniHost keeps them in its own memory. A ConnectX has none, so its driver lends it some
//! (ICM), and writes the lists straight into that.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::contexts::CARD_MEMORY;
use super::refusal::{Refusal, Violation};
use crate::HostMemory;
use crate::layout::Status;

pub const PAGE_SHIFT: u32 = 12;

const ENTRY_SIZE: u64 = 8;
const PRESENT: u64 = 1;
const ENTRIES_PER_BLOCK: u64 = 64;
/// Linux lends 256 KiB at a time, so this is 16 GiB.
const MAX_LOANS: usize = 1 << 16;

/// One buffer's list.
#[derive(Clone, Copy, Debug)]
pub struct PageList {
    /// Where it starts among all the lists, in bytes.
    pub start: u64,
    /// Log2 of the size of its pages, below 64.
    pub shift: u32,
}

/// Pages of the host that the card may use as its own.
#[derive(Clone, Copy, Debug)]
struct Loan {
    pages: u64,
    bus_address: u64,
}

#[derive(Clone, Debug, Default)]
pub struct PageLists {
    /// The lists in the card's memory. Only blocks that were written are stored.
    stored: FxHashMap<u64, Box<[u64; ENTRIES_PER_BLOCK as usize]>>,
    /// By the first page of the card's address space that each covers.
    loans: BTreeMap<u64, Loan>,
    /// Where the lists start in the card's address space, if they lie in lent memory.
    pub lent_at: Option<u64>,
}

impl PageLists {
    /// WRITE_MTT.
    pub fn store(
        &mut self,
        address: u64,
        pages: impl ExactSizeIterator<Item = u64>,
    ) -> Result<(), Refusal> {
        let last_start = CARD_MEMORY - pages.len() as u64 * ENTRY_SIZE;
        if !address.is_multiple_of(ENTRY_SIZE) || address > last_start {
            return Err(Refusal(Status::BAD_PARAM, "the list does not lie in the card's memory"));
        }
        for (entry, page) in (address / ENTRY_SIZE..).zip(pages) {
            let block = self.stored.entry(entry / ENTRIES_PER_BLOCK);
            block.or_insert_with(|| Box::new([0; _]))[(entry % ENTRIES_PER_BLOCK) as usize] = page;
        }
        Ok(())
    }

    /// One record of MAP_ICM.
    pub fn lend(&mut self, address: u64, pages: u64, bus_address: u64) -> Result<(), Refusal> {
        let first = address >> PAGE_SHIFT;
        let last_before_end = self.loans.range(..first + pages).next_back();
        if last_before_end.is_some_and(|(start, loan)| start + loan.pages > first) {
            return Err(Refusal(Status::BAD_RES_STATE, "those pages are mapped already"));
        } else if self.loans.len() >= MAX_LOANS {
            return Err(Refusal(Status::EXCEED_LIM, "the card takes at most 65536 mappings"));
        }
        self.loans.insert(first, Loan { pages, bus_address });
        Ok(())
    }

    /// UNMAP_ICM. It ends each loan that starts among the pages.
    pub fn give_back(&mut self, address: u64, pages: u32) {
        let first = address >> PAGE_SHIFT;
        while let Some((&start, _)) = self.loans.range(first..first + u64::from(pages)).next() {
            self.loans.remove(&start);
        }
    }

    /// The bus address of a byte of a buffer.
    pub fn translate(
        &self,
        memory: &dyn HostMemory,
        PageList { start, shift }: PageList,
        offset: u64,
    ) -> Result<u64, Violation> {
        let entry = (start / ENTRY_SIZE).saturating_add(offset >> shift);
        let page = match self.lent_at {
            Some(base) => {
                self.read_lent(memory, base.saturating_add(entry.saturating_mul(ENTRY_SIZE)))?
            }
            None => (self.stored.get(&(entry / ENTRIES_PER_BLOCK)))
                .map_or(0, |block| block[(entry % ENTRIES_PER_BLOCK) as usize]),
        };
        if page & PRESENT == 0 {
            return Err(Violation("the page is not present"));
        }
        Ok(page >> shift << shift | offset & ((1 << shift) - 1))
    }

    fn read_lent(&self, memory: &dyn HostMemory, address: u64) -> Result<u64, Violation> {
        let page = address >> PAGE_SHIFT;
        let found = self.loans.range(..=page).next_back();
        let (first, loan) = (found.filter(|&(first, loan)| page - first < loan.pages))
            .ok_or(Violation("its page list is in no memory that the driver has mapped"))?;
        let mut bytes = [0; ENTRY_SIZE as usize];
        memory
            .read(loan.bus_address.saturating_add(address - (first << PAGE_SHIFT)), &mut bytes)?;
        Ok(u64::from_be_bytes(bytes))
    }
}
