//! A driver's memory. Each block ends at a page that cannot be touched, so an overrun faults at
//! once instead of damaging ours. Blocks are reused, so the steady state makes no system call.

use std::ptr;

use crate::driver::{Origin, POISON};

const ALIGNMENT: usize = 16;
/// What freed memory, and the slack round a block, are filled with.
const FREED: u8 = 0x6b;
/// How much of a freed block is overwritten, and how much slack in front of it is watched.
const WATCHED_BYTES: usize = 64;
const MAX_BLOCKS: usize = 8192;
/// As in the kernel, a larger request fails.
const MAX_SIZE: usize = 256 << 20;

/// Pages with an untouchable one on either side.
#[derive(Debug)]
struct Pages {
    start: *mut u8,
    length: usize,
}

fn page_size() -> usize {
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

impl Pages {
    fn map(length: usize) -> Option<Self> {
        let (page, flags) = (page_size(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping aliases nothing, and only its middle is opened.
        unsafe {
            let base =
                libc::mmap(ptr::null_mut(), length + 2 * page, libc::PROT_NONE, flags, -1, 0);
            let pages = (base != libc::MAP_FAILED)
                .then(|| Self { start: base.cast::<u8>().add(page), length })?;
            let access = libc::PROT_READ | libc::PROT_WRITE;
            (libc::mprotect(pages.start.cast(), length, access) == 0).then_some(pages)
        }
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the pages are ours, and the driver is not running while the host is.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let page = page_size();
        // SAFETY: this is the whole mapping that `map` made.
        unsafe { libc::munmap(self.start.sub(page).cast(), self.length + 2 * page) };
    }
}

#[derive(Debug)]
struct Block {
    pages: Pages,
    offset: usize,
    size: usize,
    origin: Origin,
}

impl Block {
    fn address(&self) -> *mut u8 {
        self.pages.start.wrapping_add(self.offset)
    }

    /// The slack in front, the block, and the slack behind.
    fn parts(&mut self) -> [&mut [u8]; 3] {
        let (front, rest) = self.pages.bytes().split_at_mut(self.offset);
        let (block, behind) = rest.split_at_mut(self.size);
        [&mut front[self.offset.saturating_sub(WATCHED_BYTES)..], block, behind]
    }
}

/// What is wrong with a free.
#[derive(Debug, PartialEq, Eq)]
pub enum BadFree {
    NotAllocated,
    /// Bytes next to the block allocated here were overwritten.
    Overrun(Origin),
}

#[derive(Debug)]
pub struct Heap {
    live: Vec<Block>,
    spare: Vec<Pages>,
    page_size: usize,
}

impl Default for Heap {
    fn default() -> Self {
        Self { live: Vec::new(), spare: Vec::new(), page_size: page_size() }
    }
}

impl Heap {
    pub fn is_full(&self) -> bool {
        self.live.len() == MAX_BLOCKS
    }

    pub fn allocate(&mut self, size: usize, origin: Origin) -> Option<*mut u8> {
        if size > MAX_SIZE {
            return None;
        }
        let length = size.max(1).next_multiple_of(self.page_size).next_power_of_two();
        let pages = match self.spare.iter().rposition(|pages| pages.length == length) {
            Some(position) => self.spare.swap_remove(position),
            None => Pages::map(length)?,
        };
        let mut block =
            Block { pages, offset: length - size.next_multiple_of(ALIGNMENT), size, origin };
        for (part, filler) in block.parts().into_iter().zip([FREED, POISON, FREED]) {
            part.fill(filler);
        }
        let address = block.address();
        self.live.push(block);
        Some(address)
    }

    pub fn free(&mut self, address: *mut u8) -> Result<(), BadFree> {
        let position = self.live.iter().rposition(|block| block.address() == address);
        let mut block = self.live.remove(position.ok_or(BadFree::NotAllocated)?);
        let [front, bytes, behind] = block.parts();
        let is_intact = front.iter().chain(&*behind).all(|&byte| byte == FREED);
        let watched = bytes.len().min(WATCHED_BYTES);
        bytes[..watched].fill(FREED);
        self.spare.push(block.pages);
        if is_intact { Ok(()) } else { Err(BadFree::Overrun(block.origin)) }
    }

    /// The size and origin of the newest block that is still allocated.
    pub fn outstanding(&self) -> Option<(usize, Origin)> {
        self.live.last().map(|block| (block.size, block.origin))
    }

    pub fn reclaim_all(&mut self) {
        self.spare.extend(self.live.drain(..).map(|block| block.pages));
    }
}
