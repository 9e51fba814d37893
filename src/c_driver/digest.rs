//! A hash of a driver's memory that does not depend on where that memory lies.
//!
//! Each thread has its own instance, and a block's address depends on what was freed before. So a
//! word that points into the driver's memory is replaced by what it points to, and blocks are
//! numbered in the order in which pointers lead to them. Any other word is taken as it is, which
//! can only make two equal states look different.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_128;
use zerocopy::IntoBytes;

use super::callbacks::Context;
use super::statics::Statics;
use super::storage::Storage;

/// How far from this function's frame a stale pointer into the stack can lead.
const STACK_REACH: usize = 1 << 20;
/// Nothing of a driver's is mapped lower.
const LOWEST_ADDRESS: usize = 1 << 24;
/// Most of a driver's structs are zero, and so many words are skipped at once.
const CHUNK_WORDS: usize = 64;

/// What a word of the hashed text means.
#[derive(Clone, Copy)]
enum Meaning {
    Number,
    InLibrary,
    InStorage,
    InQp,
    InBlock,
    InBus,
    /// A pointer to freed memory, or to the variables of a call that has returned.
    Dangling,
    /// The start of a stretch of memory, with its length.
    Start,
}

pub struct Digest<'a> {
    library: Range<usize>,
    storage: &'a Storage,
    qps: &'a [u64],
    context: &'a Context,
    stack: usize,
    /// The live blocks by address, each with its number once a pointer has led to it.
    blocks: Vec<(Range<usize>, Option<usize>)>,
    /// The positions in `blocks`, by number.
    numbered: Vec<usize>,
    /// Pairs of a position and its meaning, and a value.
    text: Vec<[u64; 2]>,
}

/// # Safety
/// The range must start at a whole word, and be readable up to the end of its last word.
unsafe fn words<'a>(range: &Range<usize>) -> &'a [u64] {
    match range.len().div_ceil(8) {
        0 => &[],
        // SAFETY: the caller's promise.
        length => unsafe { std::slice::from_raw_parts(range.start as *const u64, length) },
    }
}

impl<'a> Digest<'a> {
    /// # Safety
    /// All three must be of one loaded driver, which is not running.
    pub unsafe fn of(at_load: &Statics, storage: &'a Storage, context: &'a Context) -> u128 {
        // SAFETY: the caller's promise. Every range below is memory of that driver.
        let read = |range: &Range<usize>| unsafe { words(range) };
        let (statics, [own, qps]) = (at_load.range(), storage.used());
        let mut blocks: Vec<_> = context.heap.live().map(|block| (block, None)).collect();
        blocks.sort_unstable_by_key(|(block, _)| block.start);
        let mut digest = Self {
            library: context.code.base..statics.end,
            storage,
            qps: read(&qps),
            context,
            stack: std::ptr::from_ref(&own) as usize,
            blocks,
            numbered: Vec::new(),
            text: Vec::with_capacity(256),
        };
        // A variable that is as the loader left it says nothing, and may hold any address.
        let pairs = (0..).zip(read(&statics).iter().zip(at_load.words()));
        let scratch = storage.scratch();
        for (position, (&word, _)) in pairs.filter(|(_, (now, then))| now != then) {
            if !scratch.contains(&(statics.start + 8 * position as usize)) {
                digest.add_word(position, word);
            }
        }
        digest.add(read(&own));
        for (qpn, object) in storage.changed_qps(digest.qps) {
            digest.add(&[qpn.into()]);
            digest.add(object);
        }
        digest.add(&context.sync.lasting().words());
        // A block that no pointer leads to is leaked, or reached by a disguised one.
        let mut unreached = context.heap.live();
        for number in 0..digest.blocks.len() {
            while digest.numbered.len() == number {
                digest.meaning_of(unreached.next().expect("a block has no number yet").start);
            }
            let block = digest.blocks[digest.numbered[number]].0.clone();
            digest.text.push([Meaning::Start as u64, block.len() as u64]);
            digest.add(read(&block));
        }
        xxh3_128(digest.text.as_bytes())
    }

    fn add(&mut self, words: &[u64]) {
        self.text.push([Meaning::Start as u64, words.len() as u64]);
        for (start, chunk) in (0..).step_by(CHUNK_WORDS).zip(words.chunks(CHUNK_WORDS)) {
            if chunk == [0; CHUNK_WORDS] {
                continue;
            }
            for (position, &word) in (start..).zip(chunk).filter(|it| *it.1 != 0) {
                self.add_word(position, word);
            }
        }
    }

    fn add_word(&mut self, position: u64, word: u64) {
        let (meaning, value) = self.meaning_of(word as usize);
        self.text.push([position << 8 | meaning as u64, value as u64]);
    }

    fn meaning_of(&mut self, word: usize) -> (Meaning, usize) {
        let offset_in = |range: Range<usize>| range.contains(&word).then(|| word - range.start);
        let (qps, bus) = (self.qps.as_ptr() as usize, std::ptr::from_ref(self.context) as usize);
        if word < LOWEST_ADDRESS {
            (Meaning::Number, word)
        } else if let Some(offset) = offset_in(self.library.clone()) {
            (Meaning::InLibrary, offset)
        } else if let Some(offset) = offset_in(qps..qps + 8 * self.qps.len()) {
            let (qpn, within) = self.storage.qp_at(self.qps, offset);
            (Meaning::InQp, (qpn as usize) << 32 | within)
        } else if let Some(offset) = offset_in(self.storage.mapping()) {
            (Meaning::InStorage, offset)
        } else if let Some(offset) = offset_in(bus..bus + size_of::<Context>()) {
            (Meaning::InBus, offset)
        } else if let Some(pointer) = self.in_block(word) {
            (Meaning::InBlock, pointer)
        } else if self.context.heap.is_spare(word) || word.abs_diff(self.stack) < STACK_REACH {
            (Meaning::Dangling, 0)
        } else {
            (Meaning::Number, word)
        }
    }

    /// The block's number and the offset in it. A pointer may be to just behind a block.
    fn in_block(&mut self, word: usize) -> Option<usize> {
        let position = self.blocks.partition_point(|it| it.0.start <= word).checked_sub(1)?;
        let (block, number) = &mut self.blocks[position];
        (word <= block.end).then(|| {
            let number = *number.get_or_insert_with(|| {
                self.numbered.push(position);
                self.numbered.len() - 1
            });
            number << 32 | (word - block.start)
        })
    }
}
