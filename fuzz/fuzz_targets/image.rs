//! Any bytes as a dump of the table.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mgm_emu::unstable::log::fuzz_image(bytes));
