//! A driver that is being fuzzed, with its baseline.

use mgm_emu::unstable::{BuildOptions, Built, DriverSource, Flavour, Input, Interpreter, triage};
use mgm_emu::{ConnectXDriver, Counterexample, Driver, Family, Hardened, Mthca, Rule};

use crate::error::Result;
use crate::settings::Settings;

/// Linux's entry size, and the one that it had until 2.6.23, at which a group fills sooner.
const ENTRY_SIZES: [u32; 2] = [256, 64];

/// A driver, loaded twice: the interpreter owns one copy, so shrinking needs another.
struct LoadedDriver {
    interpreter: Interpreter<Box<dyn Driver>>,
    for_shrinking: Box<dyn Driver>,
    /// The one entry size that it works with, if it has one.
    entry_size: Option<u32>,
    /// Kept for the sanitizer, which reads the library's file to name source lines.
    _built: Option<Built>,
}

impl LoadedDriver {
    fn of<D: Driver + Default + 'static>(allowed: &[&'static Rule]) -> Self {
        let interpreter = Interpreter::new(Box::new(D::default()) as _, allowed);
        Self { interpreter, for_shrinking: Box::new(D::default()), entry_size: None, _built: None }
    }

    fn compile(
        source: &DriverSource,
        settings: &Settings,
        flavour: &Flavour,
        entry_size: Option<u32>,
    ) -> Result<Self> {
        let options =
            BuildOptions { flavour: flavour.clone(), ..settings.compile.options(entry_size) };
        let built = source.build(&options).map_err(|error| error.in_full())?;
        let (driver, for_shrinking) = (built.load()?, built.load()?);
        Ok(Self {
            entry_size: driver.entry_size(),
            interpreter: Interpreter::new(Box::new(driver), &settings.allowed),
            for_shrinking: Box::new(for_shrinking),
            _built: matches!(flavour, Flavour::Fuzzing { address_sanitizer: true })
                .then_some(built),
        })
    }
}

/// One build of a driver. A campaign gives each input to the first build that accepts it.
pub struct DriverUnderTest {
    driver: LoadedDriver,
    baseline: Option<LoadedDriver>,
    /// Whether the driver can be expected to cope with an input.
    suits: fn(&Input) -> bool,
}

impl DriverUnderTest {
    /// Linux's driver is known to go wrong under faults, so those go to the hardened one.
    pub fn reference(allowed: &[&'static Rule]) -> Vec<Self> {
        let build = |driver, suits| Self { driver, baseline: None, suits };
        vec![
            build(
                LoadedDriver::of::<Mthca>(allowed),
                (|input| !input.has_faults()) as fn(&Input) -> bool,
            ),
            build(LoadedDriver::of::<Hardened>(allowed), |_| true),
            build(LoadedDriver::of::<ConnectXDriver>(allowed), |_| true),
        ]
    }

    /// A build for the driver's own entry size, and for mthca one for each usual size.
    pub fn compiled(settings: &Settings, flavour: &Flavour) -> Result<Vec<Self>> {
        let source = DriverSource::open(&settings.driver)?;
        let family =
            if let DriverSource::Kernel(family, _) = source { family } else { Family::default() };
        let baseline = settings
            .baseline
            .as_deref()
            .map(|it| DriverSource::open_like(it, family))
            .transpose()?;
        let build = |entry_size| -> Result<Self> {
            let driver = LoadedDriver::compile(&source, settings, flavour, entry_size)?;
            // The baseline runs only on inputs that fail, and must not guide the fuzzer.
            let compile =
                |it| LoadedDriver::compile(it, settings, &Flavour::Checking, driver.entry_size);
            let baseline = baseline.as_ref().map(compile).transpose()?;
            // Linux splits its table in half, so a driver may rely on that.
            Ok(Self {
                driver,
                baseline,
                suits: |input| input.geometry.heads() * 2 == input.geometry.entries(),
            })
        };
        let mut drivers = vec![build(None)?];
        if matches!(source, DriverSource::Kernel(Family::InfiniHost, _)) {
            let own = drivers[0].driver.entry_size;
            for size in ENTRY_SIZES.map(Some).into_iter().filter(|&size| size != own) {
                drivers.push(build(size)?);
            }
        }
        Ok(drivers)
    }

    pub fn family(&self) -> Family {
        self.driver.for_shrinking.family()
    }

    pub fn accepts(&self, input: &Input) -> bool {
        let mut sizes = self.baseline.iter().chain([&self.driver]).filter_map(|it| it.entry_size);
        self.family() == input.geometry.family()
            && sizes.all(|size| size as usize == input.geometry.entry_size())
            && (self.suits)(input)
    }

    /// The first rule that the driver breaks.
    pub fn run(&mut self, input: &Input) -> Option<&'static str> {
        self.driver.interpreter.run(input)
    }

    pub fn baseline_fails(&mut self, input: &Input) -> bool {
        self.baseline.as_mut().is_some_and(|baseline| baseline.interpreter.run(input).is_some())
    }

    pub fn shrink(&mut self, input: &Input, allowed: &[&'static Rule]) -> Option<Counterexample> {
        let baseline = self.baseline.as_mut().map(|baseline| &mut baseline.for_shrinking as _);
        triage(&mut self.driver.for_shrinking, baseline, input.to_scenario(), allowed, true)
    }

    pub fn operations(&self) -> u64 {
        self.driver.interpreter.operations
    }
}
