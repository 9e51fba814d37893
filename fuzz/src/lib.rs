//! What the `attach_detach` and `c_driver` targets share. `docs/fuzzing.md` is the manual.

mod campaign;
mod lane;
mod last_words;
mod settings;
mod shelf;

use std::cell::RefCell;
use std::error::Error;
use std::process;
use std::time::Duration;

use libfuzzer_sys::Corpus;
use rustix::time::{ClockId, clock_gettime};

pub use self::campaign::Campaign;
pub use self::settings::Settings;

/// An error here is a message for whoever started the run.
pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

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
    last_words::remember(bytes);
    CAMPAIGN.with_borrow_mut(|campaign| {
        let verdict = campaign.as_mut().expect("`start` comes first").run(bytes);
        verdict.unwrap_or_else(|report| {
            eprintln!("\n{report}\n");
            *campaign = None;
            process::abort()
        })
    })
}

/// The CPU time of this process, which a busy machine does not stretch.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
