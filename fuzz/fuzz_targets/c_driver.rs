//! Calls, collisions and faults on the C driver that `MGM_DRIVER` names, under the judge.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use mgm_fuzz::{Campaign, run, start};

fuzz_target!(init: start(Campaign::on_c_driver), |bytes: &[u8]| -> Corpus { run(bytes) });
