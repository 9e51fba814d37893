//! Which driver a command runs, and running a job that has C in it out of harm's way.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use mgm_hw_model::Geometry;

use super::{Failure, Verdict, output};
use crate::c_driver::{BuildError, BuildOptions, Built, DriverSource, Supervised, supervise};
use crate::driver::{Driver, Hardened, Mthca};
use crate::report::Finding;
use crate::report::rules::conduct;

#[derive(clap::Args)]
pub struct CompileFlags {
    /// Also look for a driver's headers in this folder
    #[arg(short = 'I', value_name = "DIR")]
    include_folders: Vec<PathBuf>,
    /// Include this header in front of a driver's own files
    #[arg(long = "include", value_name = "FILE")]
    includes: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct DriverChoice {
    /// Run this driver instead of the reference one: C source, a kernel tree, a shared object,
    /// or `hardened`. Its code is executed
    #[arg(long = "driver", value_name = "PATH", id = "driver")]
    path: Option<PathBuf>,
    #[command(flatten)]
    compile: CompileFlags,
}

/// Makes an instance of the chosen driver, one for each host.
pub type MakeDriver<'a> = dyn FnMut() -> Result<Box<dyn Driver>, Failure> + 'a;

impl DriverChoice {
    pub fn source(&self) -> Result<Chosen, Failure> {
        self.path.as_deref().map_or(Ok(Chosen::Reference), Chosen::open)
    }

    pub fn prepare(&self, chosen: &Chosen, entry_size: u32) -> Result<Prepared, Failure> {
        chosen.prepare(&self.compile, Some(entry_size))
    }

    /// Does a job with the chosen driver, built for such a table. `traced` adds the printk trace
    /// to the reference driver.
    pub fn with_driver(
        &self,
        geometry: Geometry,
        traced: bool,
        job: impl Fn(&mut MakeDriver<'_>) -> Result<Verdict, Failure>,
    ) -> Result<Verdict, Failure> {
        let entry_size = geometry.entry_size() as u32;
        match self.prepare(&self.source()?, entry_size)? {
            Prepared::Reference if traced => job(&mut || Ok(Box::new(Mthca::traced()))),
            driver => isolated([&driver], |_| job(&mut || Ok(driver.load(Some(entry_size))?.0))),
        }
    }
}

/// A driver as the user named it.
pub enum Chosen {
    Reference,
    Hardened,
    C(Box<DriverSource>),
}

/// A driver that is compiled, if it needs that.
pub enum Prepared {
    Reference,
    Hardened,
    C(Built),
}

impl Chosen {
    /// A file of one of the two built-in names is reached as `./hardened`.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        Ok(match path.to_str() {
            Some("reference") => Self::Reference,
            Some("hardened") => Self::Hardened,
            _ => Self::C(Box::new(DriverSource::open(path)?)),
        })
    }

    pub fn prepare(
        &self,
        flags: &CompileFlags,
        entry_size: Option<u32>,
    ) -> Result<Prepared, Failure> {
        let (include_folders, includes) = (flags.include_folders.clone(), flags.includes.clone());
        let options =
            BuildOptions { entry_size, include_folders, includes, ..BuildOptions::default() };
        Ok(match self {
            Self::Reference => Prepared::Reference,
            Self::Hardened => Prepared::Hardened,
            Self::C(source) => Prepared::C(source.build(&options)?),
        })
    }
}

impl Prepared {
    /// An instance, and the entry size to run it with: the one asked for, or its own, or Linux's.
    pub fn load(&self, asked: Option<u32>) -> Result<(Box<dyn Driver>, u32), Failure> {
        let (driver, own): (Box<dyn Driver>, _) = match self {
            Self::Reference => (Box::new(Mthca::default()), None),
            Self::Hardened => (Box::new(Hardened::default()), None),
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
            _ => Ok((driver, own.or(asked).unwrap_or(Geometry::LINUX.entry_size() as u32))),
        }
    }

    /// Which code is the user's, and which is ours.
    pub fn provenance(&self) -> (Vec<String>, Vec<String>) {
        match self {
            Self::Reference => (Vec::new(), vec!["the reference driver".into()]),
            Self::Hardened => (Vec::new(), vec!["the hardened driver".into()]),
            Self::C(built) => (built.yours.clone(), built.shim.clone()),
        }
    }
}

/// Runs a job in a worker process if one of its drivers is C. The job is told whether an earlier
/// worker died, in which case it should not provoke the driver more than it must.
pub fn isolated<'a>(
    drivers: impl IntoIterator<Item = &'a Prepared>,
    job: impl Fn(bool) -> Result<Verdict, Failure>,
) -> Result<Verdict, Failure> {
    if !drivers.into_iter().any(|driver| matches!(driver, Prepared::C(_))) {
        return job(false);
    }
    let colour: ColorChoice = AutoStream::choice(&io::stdout());
    let supervised = supervise(|has_died, results| {
        output::redirect(results, colour);
        super::exit_status(job(has_died))
    });
    let mut out = output::stdout();
    let status = match supervised
        .map_err(|error| Failure::new(format!("cannot run a worker process: {error}")))?
    {
        Supervised::Finished(status, mut results) => {
            io::copy(&mut results, &mut out).map(|_| status)?
        }
        Supervised::KeptDying(how) => {
            let message =
                format!("no worker survived the driver, so there is no reproducer: {how}");
            output::write_finding(
                &mut anstream::stderr(),
                &Finding::new(&conduct::DRIVER_CRASH, message),
            )?;
            1
        }
    };
    out.flush()?;
    match status {
        0 => Ok(Verdict::Clean),
        1 => Ok(Verdict::Errors),
        _ => Err(Failure::already_printed()),
    }
}

impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Self {
        let failure = Self::new(&error);
        match error {
            BuildError::Compile { messages, .. } => failure.detail(messages).hint(
                "if the shim lacks something, declare it in a header of your own and add \
                 `--include FILE`, or `-I DIR` for a missing header",
            ),
            BuildError::NoCompiler(..) => failure.hint("install gcc or clang, or name one in CC"),
            BuildError::NotADriver(_) | BuildError::Load(_) => failure
                .hint("give mthca_mcg.c, or a driver that defines `mgm_driver` as in mgm_driver.h"),
            _ => failure,
        }
    }
}
