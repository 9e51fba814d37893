//! Any bytes as a log.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mgm_emu::unstable::log::fuzz_log(bytes));
