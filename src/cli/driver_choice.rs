//! Which driver a command runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mgm_hw_model::{Family, Geometry};

use super::failure::Failure;
use super::files;
use super::isolation::Job;
use super::verdict::Verdict;
use crate::c_driver::{
    BuildError, Built, CompileFlags, Coverage, DriverSource, NoCoverage, scratch,
    stop_watching_for_hangs,
};
use crate::driver::{ConnectXDriver, Driver, Hardened, Mthca};

#[derive(clap::Args)]
pub struct DriverChoice {
    /// Run this driver instead of our own for the card: C source, a kernel tree, a shared object,
    /// or `hardened`. Its code is executed
    #[arg(long = "driver", value_name = "PATH", id = "driver")]
    path: Option<PathBuf>,
    /// Run the driver in this process and never take it for hung, as a debugger needs
    #[arg(long, requires = "driver")]
    debug: bool,
    #[command(flatten)]
    compile: CompileFlags,
}

/// Makes an instance of the chosen driver, one for each host.
pub type MakeDriver<'a> = dyn FnMut() -> Result<Box<dyn Driver>, Failure> + 'a;

impl DriverChoice {
    /// The driver for a family's cards.
    pub fn source(&self, family: Family) -> Result<Chosen, Failure> {
        Chosen::open(self.path.as_deref().unwrap_or(Path::new("reference")), family)
    }

    pub fn prepare(&self, chosen: &Chosen, entry_size: u32) -> Result<Prepared, Failure> {
        chosen.prepare(&self.compile, Some(entry_size))
    }

    /// As [`isolated`], unless a debugger is to see the drivers.
    pub fn run<'a>(
        &self,
        job: Job,
        drivers: impl IntoIterator<Item = &'a Prepared>,
        work: impl Fn(bool) -> Result<Verdict, Failure>,
    ) -> Result<Verdict, Failure> {
        if !self.debug {
            return isolated(job, drivers, work);
        }
        stop_watching_for_hangs();
        work(false)
    }

    /// Does a job with the chosen driver, built for such a table. `traced` adds the printk trace
    /// to the reference driver.
    pub fn with_driver(
        &self,
        geometry: Geometry,
        traced: bool,
        json: bool,
        job: impl Fn(&mut MakeDriver<'_>) -> Result<Verdict, Failure>,
    ) -> Result<Verdict, Failure> {
        let entry_size = geometry.entry_size() as u32;
        match self.prepare(&self.source(geometry.family())?, entry_size)? {
            Prepared::Reference if traced => job(&mut || Ok(Box::new(Mthca::traced()))),
            driver => self.run(Job { json, searches: false }, [&driver], |_| {
                job(&mut || driver.load_for(geometry))
            }),
        }
    }
}

/// A driver as the user named it.
pub enum Chosen {
    Reference,
    Hardened,
    ConnectX,
    C(Box<DriverSource>),
}

/// A driver that is compiled, if it needs that.
pub enum Prepared {
    Reference,
    Hardened,
    ConnectX,
    C(Arc<Built>),
}

impl Chosen {
    /// A file that has a built-in driver's name is reached as `./hardened`. `reference`, and a
    /// tree with both of Linux's drivers, mean the one for `family`.
    pub fn open(path: &Path, family: Family) -> Result<Self, Failure> {
        Ok(match (path.to_str(), family) {
            (Some("reference"), Family::InfiniHost) => Self::Reference,
            (Some("reference" | "connectx"), _) => Self::ConnectX,
            (Some("hardened"), _) => Self::Hardened,
            _ => Self::C(Box::new(DriverSource::open_like(path, family)?)),
        })
    }

    /// Only a loaded library can tell its family, so this takes one for an InfiniHost's.
    pub fn family(&self) -> Family {
        match self {
            Self::ConnectX => Family::ConnectX,
            Self::C(source) if matches!(**source, DriverSource::Kernel(Family::ConnectX, _)) => {
                Family::ConnectX
            }
            _ => Family::InfiniHost,
        }
    }

    pub fn prepare(
        &self,
        flags: &CompileFlags,
        entry_size: Option<u32>,
    ) -> Result<Prepared, Failure> {
        Ok(match self {
            Self::Reference => Prepared::Reference,
            Self::Hardened => Prepared::Hardened,
            Self::ConnectX => Prepared::ConnectX,
            Self::C(source) => {
                scratch::create().map_err(BuildError::Scratch)?;
                let built = source.build(&flags.options(entry_size))?;
                files::claim_input(built.source())?;
                built.inputs().iter().try_for_each(|path| files::claim_input(path))?;
                Prepared::C(Arc::new(built))
            }
        })
    }
}

impl Prepared {
    /// The driver that `--baseline` names: another, or for `git:REV` this one at that revision.
    pub fn baseline(
        &self,
        name: &Path,
        family: Family,
        flags: &CompileFlags,
        entry_size: Option<u32>,
    ) -> Result<Self, Failure> {
        match (revision_in(name), self) {
            (None, _) => Chosen::open(name, family)?.prepare(flags, entry_size),
            (Some(revision), Self::C(built)) => {
                Ok(Self::C(Arc::new(built.at_revision(revision, &flags.options(entry_size))?)))
            }
            (Some(_), _) => {
                Err(Failure::in_flag("--baseline", "a built-in driver has no revisions"))
            }
        }
    }

    fn built(&self) -> Option<&Built> {
        if let Self::C(built) = self { Some(built) } else { None }
    }

    /// The main file of a driver in C.
    pub fn source(&self) -> Option<&Path> {
        self.built().map(Built::source)
    }

    /// The user's files that its build read.
    pub fn inputs(&self) -> &[PathBuf] {
        self.built().map_or(&[], Built::inputs)
    }

    /// Call it before loading an instance.
    pub fn measure_coverage(&self) {
        self.built().inspect(|built| built.measure_coverage());
    }

    pub fn coverage(&self) -> Result<Coverage, NoCoverage> {
        self.built().ok_or(NoCoverage::BuiltIn)?.coverage()
    }

    pub fn can_run_on_threads(&self) -> bool {
        self.built().is_none_or(Built::is_our_build)
    }

    /// An instance for such a table.
    pub fn load_for(&self, table: Geometry) -> Result<Box<dyn Driver>, Failure> {
        let (driver, _) = self.load(Some(table.entry_size() as u32))?;
        let (own, card) = (driver.family(), table.family());
        if own != card {
            let failure =
                Failure::new(format!("the driver is for {own} cards, not for {card} ones"));
            return Err(failure
                .hint("a scenario is for an InfiniHost, unless it starts with `device connectx`"));
        }
        Ok(driver)
    }

    /// An instance, and the one entry size to run it with, if it has one or one is asked for.
    pub fn load(&self, asked: Option<u32>) -> Result<(Box<dyn Driver>, Option<u32>), Failure> {
        let (driver, own): (Box<dyn Driver>, _) = match self {
            Self::Reference => (Box::new(Mthca::default()), None),
            Self::Hardened => (Box::new(Hardened::default()), None),
            Self::ConnectX => (Box::new(ConnectXDriver::default()), None),
            Self::C(built) => built
                .load()
                .map(|it| (it.entry_size(), it))
                .map(|(own, it)| (Box::new(it) as _, own))?,
        };
        match (own, asked) {
            (Some(own), Some(asked)) if own != asked => {
                let message = format!("the driver works only with {own}-byte entries, not {asked}");
                Err(Failure::new(message).hint(format!("ask for an entry size of {own}")))
            }
            _ => Ok((driver, own.or(asked))),
        }
    }

    /// Which code is the user's, and which is ours.
    pub fn provenance(&self) -> (Vec<String>, Vec<String>) {
        match self {
            Self::Reference => (Vec::new(), vec!["the reference driver".into()]),
            Self::Hardened => (Vec::new(), vec!["the hardened driver".into()]),
            Self::ConnectX => (Vec::new(), vec!["our ConnectX driver".into()]),
            Self::C(built) => (built.yours.clone(), built.shim.clone()),
        }
    }
}

/// The revision that a `--baseline` of the form `git:REV` names.
pub fn revision_in(baseline: &Path) -> Option<&str> {
    baseline.to_str()?.strip_prefix("git:")
}

/// Runs a job with [`Job::in_worker`] if one of its drivers is C.
pub fn isolated<'a>(
    job: Job,
    drivers: impl IntoIterator<Item = &'a Prepared>,
    work: impl Fn(bool) -> Result<Verdict, Failure>,
) -> Result<Verdict, Failure> {
    let has_c = drivers.into_iter().any(|driver| driver.built().is_some());
    if has_c { job.in_worker(work) } else { work(false) }
}

impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Self {
        let failure = Self::new(&error);
        match &error {
            BuildError::Compile { messages, .. } => Self::of_compiler(&error, messages).hint(
                "if the shim lacks something, declare it in a header of your own and add \
                 `--include FILE`, or `-I DIR` for a missing header",
            ),
            BuildError::MissingMlx4File(..) => failure.hint(
                "give mcg.c where it lies in a kernel tree, or add \
                 `-I TREE/drivers/net/ethernet/mellanox/mlx4`",
            ),
            BuildError::AmbiguousHelper(..) => failure.hint("name the right one with `--source FILE`"),
            BuildError::NoCompiler(..) => failure.hint("install gcc or clang, or name one in CC"),
            BuildError::NotADriver(_) | BuildError::Load(_) => failure
                .hint("give mthca_mcg.c, mlx4's mcg.c, or a driver that defines `mgm_driver` as in mgm_driver.h"),
            _ => failure,
        }
    }
}
