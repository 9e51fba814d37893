//! Management packets, as an untrusted guest could send them to the switches and to a card.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    mgm_emu::unstable::fuzz_management(bytes);
});
