//! Making inputs of the format's version 2.
//!
//! libFuzzer would seldom write the mark that starts one, and would soon damage it. So it mutates
//! only what follows the mark.

use libfuzzer_sys::fuzzer_mutate;
use mgm_emu::unstable::MARK;

/// Short inputs run fast and shrink well, so their limit starts here and rises slowly. libFuzzer
/// does the same by itself, except for a target that has its own mutator.
const FIRST_LIMIT: usize = 8;
const MUTATIONS_PER_BYTE: usize = 100;

#[derive(Default)]
pub struct Mutator {
    mutations: usize,
    body: Vec<u8>,
}

impl Mutator {
    pub fn mutate(&mut self, buffer: &mut [u8], size: usize, max_size: usize, _seed: u32) -> usize {
        if max_size <= MARK.len() {
            return fuzzer_mutate(buffer, size, max_size);
        }
        self.mutations += 1;
        let old = buffer[..size].strip_prefix(MARK).unwrap_or(&buffer[..size]);
        let limit = old.len().max(FIRST_LIMIT + self.mutations / MUTATIONS_PER_BYTE);
        let limit = limit.min(max_size - MARK.len());
        old.clone_into(&mut self.body);
        self.body.resize(limit, 0);
        let length = fuzzer_mutate(&mut self.body, old.len().min(limit), limit);

        let (mark, body) = buffer.split_at_mut(MARK.len());
        mark.copy_from_slice(MARK);
        body[..length].copy_from_slice(&self.body[..length]);
        MARK.len() + length
    }
}
