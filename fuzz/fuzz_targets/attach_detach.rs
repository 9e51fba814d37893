//! Calls, collisions and faults on the reference driver, under the judge.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};
use mgm_fuzz::{Campaign, mutate, run, start};

fuzz_target!(init: start(Campaign::on_reference), |bytes: &[u8]| -> Corpus { run(bytes) });
fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate(buffer, size, max_size, seed)
});
