//! Calls, collisions and faults on the reference driver, under the judge.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use mgm_fuzz::{Campaign, run, start};

fuzz_target!(init: start(Campaign::on_reference), |bytes: &[u8]| -> Corpus { run(bytes) });
