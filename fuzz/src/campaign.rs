//! Running input after input, and deciding what becomes of each.

use std::time::Duration;

use libfuzzer_sys::Corpus;
use mgm_emu::unstable::{Flavour, Input};

use crate::lane::Lane;
use crate::shelf::Shelf;
use crate::{Result, Settings, cpu_time, last_words};

/// The state of one fuzzing process. It prints its totals when it is dropped.
pub struct Campaign {
    settings: Settings,
    lanes: Vec<Lane>,
    shelf: Option<Shelf>,
    input: Input,
    executions: u64,
    started: Duration,
}

impl Campaign {
    /// On the drivers that are written in Rust.
    pub fn on_reference(settings: Settings) -> Result<Self> {
        Self::new(
            Lane::reference(&settings.allowed),
            Settings { faults: true, baseline: None, ..settings },
        )
    }

    /// On a C driver, instrumented as this program is.
    pub fn on_c_driver(settings: Settings) -> Result<Self> {
        let address_sanitizer = env!("SANITIZERS").contains("address");
        let flavour =
            if cfg!(fuzzing) { Flavour::Fuzzing { address_sanitizer } } else { Flavour::Checking };
        last_words::listen(settings.findings.clone());
        Self::new(Lane::compiled(&settings, &flavour)?, settings)
    }

    fn new(lanes: Vec<Lane>, settings: Settings) -> Result<Self> {
        let shelf = settings.findings.clone().map(Shelf::open).transpose()?;
        Ok(Self {
            settings,
            lanes,
            shelf,
            input: Input::default(),
            executions: 0,
            started: cpu_time(),
        })
    }

    /// An error is the report of a finding that ends the run. A failing input never joins the
    /// corpus, where it would only breed more of its kind.
    pub fn run(&mut self, bytes: &[u8]) -> Result<Corpus> {
        let input = &mut self.input;
        input.decode(bytes);
        // Skipping only the faults would make the same bytes mean two scenarios.
        if !self.settings.faults && input.has_faults() {
            return Ok(Corpus::Reject);
        }
        let Some(lane) = self.lanes.iter_mut().find(|lane| lane.accepts(input)) else {
            return Ok(Corpus::Reject);
        };
        self.executions += 1;
        let Some(rule) = lane.run(input) else { return Ok(Corpus::Keep) };
        if lane.baseline_fails(input) {
            return Ok(Corpus::Reject);
        }
        let mut shrink = || lane.shrink(input, &self.settings.allowed);
        if let Some(shelf) = &mut self.shelf {
            shelf.offer(rule, bytes, shrink)?;
        } else if let Some(counterexample) = shrink() {
            let text = counterexample.text();
            return Err(format!("{counterexample}\n\nAs a file for `mgm run`:\n\n{text}").into());
        } else if self.settings.baseline.is_none() {
            return Err(format!(
                "the input broke `{rule}` once and not again, so the driver is not deterministic"
            )
            .into());
        }
        Ok(Corpus::Reject)
    }

    /// The CPU time since the drivers were ready.
    pub fn cpu_time(&self) -> Duration {
        cpu_time() - self.started
    }
}

impl Drop for Campaign {
    fn drop(&mut self) {
        // The parent of forked jobs runs nothing itself.
        if self.executions == 0 {
            return;
        }
        let operations: u64 = self.lanes.iter().map(Lane::operations).sum();
        let (executions, seconds) = (self.executions, self.cpu_time().as_secs_f64());
        eprintln!(
            "mgm: {seconds:.3} s of CPU time, {operations} operations ({:.0}/s), {executions} executions ({:.0}/s)",
            operations as f64 / seconds,
            executions as f64 / seconds,
        );
    }
}
