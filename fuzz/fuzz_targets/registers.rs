//! Register writes, mailboxes, table bytes and packets, on the card.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mgm_emu::hw::unstable::fuzz_registers(bytes));
