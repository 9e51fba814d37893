//! Making inputs of the format's version 2.
//!
//! libFuzzer would seldom write the mark that starts one, and would soon damage it. So it mutates
//! only what follows the mark.

use libfuzzer_sys::fuzzer_mutate;
use mgm_emu::Family;
use mgm_emu::unstable::{MARK_SIZE, MARKS, mark_of};

/// Short inputs run fast and shrink well, so their limit starts here and rises slowly. libFuzzer
/// does the same by itself, except for a target that has its own mutator.
const FIRST_LIMIT: usize = 8;
const MUTATIONS_PER_BYTE: usize = 100;
/// One mutation in this many may move an input to the other family of cards.
const MUTATIONS_PER_MOVE: u32 = 16;

pub struct Mutator {
    /// The marks of the cards that the campaign has drivers for.
    marks: Vec<&'static [u8]>,
    mutations: usize,
    body: Vec<u8>,
}

impl Mutator {
    pub fn for_families(families: impl Iterator<Item = Family>) -> Self {
        let marks = families.map(mark_of);
        Self { marks: marks.collect(), mutations: 0, body: Vec::new() }
    }

    pub fn mutate(&mut self, buffer: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
        if max_size <= MARK_SIZE {
            return fuzzer_mutate(buffer, size, max_size);
        }
        self.mutations += 1;
        let old_mark =
            MARKS.iter().map(|it| &it.1[..]).find(|mark| buffer[..size].starts_with(mark));
        let old = &buffer[old_mark.map_or(0, <[u8]>::len)..size];
        let kept = old_mark
            .filter(|mark| self.marks.contains(mark) && !seed.is_multiple_of(MUTATIONS_PER_MOVE));
        let new_mark =
            kept.unwrap_or(self.marks[(seed / MUTATIONS_PER_MOVE) as usize % self.marks.len()]);
        let limit = old.len().max(FIRST_LIMIT + self.mutations / MUTATIONS_PER_BYTE);
        let limit = limit.min(max_size - MARK_SIZE);
        old.clone_into(&mut self.body);
        self.body.resize(limit, 0);
        let length = fuzzer_mutate(&mut self.body, old.len().min(limit), limit);

        let (mark, body) = buffer.split_at_mut(MARK_SIZE);
        mark.copy_from_slice(new_mark);
        body[..length].copy_from_slice(&self.body[..length]);
        MARK_SIZE + length
    }
}
