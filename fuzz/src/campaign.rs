//! Running input after input, and deciding what becomes of each.

use std::time::Duration;

use libfuzzer_sys::Corpus;
use mgm_emu::unstable::{Flavour, Input};
use rustix::time::{ClockId, clock_gettime};

use crate::driver::DriverUnderTest;
use crate::error::Result;
use crate::findings::FindingsFolder;
use crate::mutator::Mutator;
use crate::sanitizer;
use crate::settings::Settings;

/// The state of one fuzzing process. It prints its totals when it is dropped.
pub struct Campaign {
    settings: Settings,
    drivers: Vec<DriverUnderTest>,
    findings: Option<FindingsFolder>,
    pub(crate) mutator: Mutator,
    input: Input,
    executions: u64,
    started: Duration,
}

impl Campaign {
    /// On the drivers that are written in Rust.
    pub fn on_reference(settings: Settings) -> Result<Self> {
        Self::new(
            DriverUnderTest::reference(&settings.allowed),
            Settings { faults: true, baseline: None, ..settings },
        )
    }

    /// On a C driver, instrumented as this program is.
    pub fn on_c_driver(settings: Settings) -> Result<Self> {
        let address_sanitizer = env!("SANITIZERS").contains("address");
        let flavour = match cfg!(fuzzing) {
            true => Flavour::Fuzzing { address_sanitizer },
            false => Flavour::Uninstrumented,
        };
        sanitizer::install_callback(settings.findings.clone());
        Self::new(DriverUnderTest::compiled(&settings, &flavour)?, settings)
    }

    fn new(drivers: Vec<DriverUnderTest>, settings: Settings) -> Result<Self> {
        let findings = settings.findings.clone().map(FindingsFolder::open).transpose()?;
        let mutator = Mutator::for_families(drivers.iter().map(DriverUnderTest::family));
        Ok(Self {
            settings,
            drivers,
            findings,
            mutator,
            input: Input::default(),
            executions: 0,
            started: cpu_time(),
        })
    }

    /// Runs one input. An error is the report of a finding, and ends the campaign.
    ///
    /// A failing input is kept out of the corpus, since most of its mutations would fail alike.
    pub fn run(&mut self, bytes: &[u8]) -> Result<Corpus> {
        let input = &mut self.input;
        input.decode(bytes);
        // The whole input is skipped: without its faults, the bytes would mean another scenario.
        if !self.settings.faults && input.has_faults() {
            return Ok(Corpus::Reject);
        }
        let Some(driver) = self.drivers.iter_mut().find(|driver| driver.accepts(input)) else {
            return Ok(Corpus::Reject);
        };
        self.executions += 1;
        let Some(rule) = driver.run(input) else { return Ok(Corpus::Keep) };
        if driver.baseline_fails(input) {
            return Ok(Corpus::Reject);
        }
        let mut shrink = || driver.shrink(input, &self.settings.allowed);
        if let Some(findings) = &mut self.findings {
            findings.save_if_new(rule, bytes, shrink)?;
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

/// The CPU time of this process, which does not grow when the machine is busy.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

impl Drop for Campaign {
    fn drop(&mut self) {
        // The parent of forked jobs runs nothing itself.
        if self.executions == 0 {
            return;
        }
        let operations: u64 = self.drivers.iter().map(DriverUnderTest::operations).sum();
        let (executions, seconds) = (self.executions, self.cpu_time().as_secs_f64());
        eprintln!(
            "mgm: {seconds:.3} s of CPU time, {operations} operations ({:.0}/s), {executions} executions ({:.0}/s)",
            operations as f64 / seconds,
            executions as f64 / seconds,
        );
    }
}
