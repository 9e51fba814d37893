//! Any bytes as a scenario. One that parses must print, and parse again to the same.

#![no_main]

use mgm_emu::Scenario;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match Scenario::read(bytes) {
    Ok(scenario) => assert_eq!(scenario.to_string().parse::<Scenario>().unwrap(), scenario),
    Err(error) => assert!(!error.to_string().is_empty()),
});
