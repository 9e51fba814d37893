//! What the `attach_detach` and `c_driver` targets share. `docs/fuzzing.md` is the manual.

mod campaign;
mod driver;
mod error;
mod findings;
mod mutator;
mod sanitizer;
mod settings;

use std::cell::RefCell;
use std::process;

use libfuzzer_sys::Corpus;

pub use self::campaign::Campaign;
pub use self::error::Result;
pub use self::settings::Settings;

thread_local! {
    static CAMPAIGN: RefCell<Option<Campaign>> = const { RefCell::new(None) };
}

/// Prepares for [`run`], or ends the process with the reason why it cannot.
pub fn start(prepare: fn(Settings) -> Result<Campaign>) {
    match Settings::from_environment().and_then(prepare) {
        Ok(campaign) => CAMPAIGN.set(Some(campaign)),
        Err(error) => {
            eprintln!("error: {error}");
            process::exit(2)
        }
    }
}

/// Judges one input. At a finding it prints the scenario and aborts, so libFuzzer saves the input.
pub fn run(bytes: &[u8]) -> Corpus {
    sanitizer::note_input(bytes);
    CAMPAIGN.with_borrow_mut(|campaign| {
        let verdict = campaign.as_mut().expect("`start` comes first").run(bytes);
        verdict.unwrap_or_else(|report| {
            eprintln!("\n{report}\n");
            // Dropping the campaign prints its totals.
            *campaign = None;
            process::abort()
        })
    })
}

/// Changes the input in `buffer[..size]` for libFuzzer, and gives its new size.
pub fn mutate(buffer: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    CAMPAIGN.with_borrow_mut(|campaign| {
        campaign.as_mut().expect("`start` comes first").mutator.mutate(buffer, size, max_size, seed)
    })
}
