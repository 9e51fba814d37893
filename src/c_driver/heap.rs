//! A driver's memory. Each block ends at a page that cannot be touched, so an overrun faults at
//! once instead of damaging ours. Blocks are reused, so the steady state makes no system call.

use std::ops::Range;
use std::ptr;

use crate::driver::{Origin, POISON};

const ALIGNMENT: usize = 16;
/// What freed memory, and the slack round a block, are filled with.
const FREED: u8 = 0x6b;
/// How much of a freed block is overwritten, and how much slack in front of it is watched.
const WATCHED_BYTES: usize = 64;
/// Above this glibc fills with a string instruction, which is slow to start for a mere mailbox.
const QUICKEST_FILL: usize = 2048;
const MAX_BLOCKS: usize = 8192;
/// A driver that holds this much more than its `init` left it with is taken to be leaking.
const MAX_GROWTH: usize = 64 << 20;
/// As in the kernel, a larger request fails.
const MAX_SIZE: usize = 256 << 20;
const MAX_BYTES_IN_INIT: usize = 2 * MAX_SIZE;

/// Pages with an untouchable one on either side.
#[derive(Debug)]
pub struct Pages {
    start: *mut u8,
    length: usize,
}

fn page_size() -> usize {
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

impl Pages {
    pub fn map(length: usize) -> Option<Self> {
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

    pub fn bytes(&mut self) -> &mut [u8] {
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

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.pages.bytes()[self.offset..][..self.size]
    }

    #[inline]
    fn mark_slack(&mut self) {
        self.slack().into_iter().flatten().for_each(|bytes| bytes.fill(FREED));
    }

    /// The block's bytes, with those that are watched on either side.
    fn with_slack(&mut self) -> &mut [u8] {
        &mut self.pages.bytes()[self.offset.saturating_sub(WATCHED_BYTES)..]
    }

    /// The watched bytes in front of the block and behind it. A mailbox fills its page, and has none.
    #[inline]
    fn slack(&mut self) -> Option<[&mut [u8]; 2]> {
        (self.size < self.pages.length).then(|| {
            let (front, rest) = self.pages.bytes().split_at_mut(self.offset);
            [&mut front[self.offset.saturating_sub(WATCHED_BYTES)..], &mut rest[self.size..]]
        })
    }
}

/// What is wrong with a free.
#[derive(Debug, PartialEq, Eq)]
pub enum BadFree {
    NotAllocated,
    /// Bytes next to the block allocated here were overwritten.
    Overrun(Origin),
}

/// The live blocks of a heap: where each lay, and all their bytes end to end.
pub struct SavedHeap {
    blocks: Vec<(*mut u8, usize, usize, Origin)>,
    bytes: Vec<u8>,
    max_bytes: usize,
}

#[derive(Debug)]
pub struct Heap {
    /// The first `live` are allocated. The rest are spare, the latest to be freed first.
    blocks: Vec<Block>,
    live: usize,
    live_bytes: usize,
    max_bytes: usize,
    page_size: usize,
}

impl Default for Heap {
    fn default() -> Self {
        Self {
            blocks: Vec::new(),
            live: 0,
            live_bytes: 0,
            max_bytes: MAX_BYTES_IN_INIT,
            page_size: page_size(),
        }
    }
}

impl Heap {
    pub fn is_full(&self) -> bool {
        self.live == MAX_BLOCKS || self.live_bytes > self.max_bytes
    }

    pub fn end_init(&mut self) {
        self.max_bytes = self.live_bytes + MAX_GROWTH;
    }

    #[inline]
    pub fn allocate(&mut self, size: usize, origin: Origin) -> Option<*mut u8> {
        if self.blocks.get(self.live).is_none_or(|spare| spare.size != size) {
            self.prepare_spare(size)?;
        }
        let block = &mut self.blocks[self.live];
        self.live += 1;
        self.live_bytes += size;
        block.origin = origin;
        block.mark_slack();
        block.bytes().chunks_mut(QUICKEST_FILL).for_each(|chunk| chunk.fill(POISON));
        Some(block.address())
    }

    /// Makes the first spare block one of this size.
    #[cold]
    fn prepare_spare(&mut self, size: usize) -> Option<()> {
        let length = (size <= MAX_SIZE).then(|| size.max(self.page_size).next_power_of_two())?;
        let fitting =
            (self.live..self.blocks.len()).find(|&at| self.blocks[at].pages.length == length);
        if fitting.is_none() {
            let pages = Pages::map(length)?;
            self.blocks.push(Block { pages, offset: 0, size, origin: Origin::default() });
        }
        let position = fitting.unwrap_or(self.blocks.len() - 1);
        self.blocks.swap(self.live, position);
        let block = &mut self.blocks[self.live];
        (block.offset, block.size) = (length - size.next_multiple_of(ALIGNMENT), size);
        Some(())
    }

    /// Gives the size of the block.
    #[inline]
    pub fn free(&mut self, address: *mut u8) -> Result<usize, BadFree> {
        let live = &mut self.blocks[..self.live];
        let (block, earlier) = live.split_last_mut().ok_or(BadFree::NotAllocated)?;
        if block.address() != address {
            let found = earlier.iter_mut().rfind(|block| block.address() == address);
            std::mem::swap(block, found.ok_or(BadFree::NotAllocated)?);
        }
        self.live -= 1;
        self.live_bytes -= block.size;
        let watched = block.size.min(WATCHED_BYTES);
        block.bytes()[..watched].fill(FREED);
        let is_intact = |bytes: &&mut [u8]| bytes.iter().all(|&byte| byte == FREED);
        let size = block.size;
        match block.slack() {
            Some(slack) if !slack.iter().all(is_intact) => Err(BadFree::Overrun(block.origin)),
            _ => Ok(size),
        }
    }

    /// The size and origin of the largest block that is still allocated, the latest of equals.
    pub fn outstanding(&self) -> Option<(usize, Origin)> {
        self.blocks[..self.live]
            .iter()
            .max_by_key(|block| block.size)
            .map(|block| (block.size, block.origin))
    }

    pub fn live_bytes(&self) -> usize {
        self.live_bytes
    }

    /// The addresses of each live block.
    pub fn live(&self) -> impl Iterator<Item = Range<usize>> {
        let blocks = self.blocks[..self.live].iter();
        blocks.map(|block| block.address() as usize..block.address() as usize + block.size)
    }

    /// Whether an address lies in a block that has been freed.
    pub fn is_spare(&self, address: usize) -> bool {
        let mut spare = self.blocks[self.live..].iter().map(|block| &block.pages);
        spare.any(|pages| address.wrapping_sub(pages.start as usize) <= pages.length)
    }

    pub fn save(&mut self) -> SavedHeap {
        let (live, mut bytes) = (&mut self.blocks[..self.live], Vec::new());
        live.iter_mut().for_each(|block| bytes.extend_from_slice(block.with_slack()));
        let blocks = live.iter().map(|it| (it.pages.start, it.offset, it.size, it.origin));
        SavedHeap { blocks: blocks.collect(), bytes, max_bytes: self.max_bytes }
    }

    /// Pages are never given back, so each block returns to its address.
    pub fn restore(&mut self, saved: &SavedHeap) {
        let mut bytes = saved.bytes.as_slice();
        for (position, &(start, offset, size, origin)) in saved.blocks.iter().enumerate() {
            let found = self.blocks[position..].iter().position(|it| it.pages.start == start);
            self.blocks.swap(position, position + found.expect("it was saved from this heap"));
            let block = &mut self.blocks[position];
            (block.offset, block.size, block.origin) = (offset, size, origin);
            let (own, rest) = bytes.split_at(block.with_slack().len());
            block.with_slack().copy_from_slice(own);
            bytes = rest;
        }
        (self.live, self.max_bytes) = (saved.blocks.len(), saved.max_bytes);
        self.live_bytes = saved.blocks.iter().map(|block| block.2).sum();
    }

    pub fn reclaim_all(&mut self) {
        (self.live, self.live_bytes, self.max_bytes) = (0, 0, MAX_BYTES_IN_INIT);
    }
}
