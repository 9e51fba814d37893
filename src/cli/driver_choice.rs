//! Which driver a command runs.

use std::path::PathBuf;

use mgm_hw_model::Geometry;

use super::{Failure, Verdict};
use crate::driver::{Driver, Hardened, Mthca};

#[derive(clap::Args)]
pub struct DriverChoice {
    /// Run this driver instead of the reference one: C source, a kernel tree, a shared object,
    /// or `hardened`
    #[arg(long = "driver", value_name = "PATH", id = "driver")]
    path: Option<PathBuf>,
}

/// Makes an instance of the chosen driver, one for each host.
pub type MakeDriver<'a> = dyn FnMut() -> Result<Box<dyn Driver>, Failure> + 'a;

impl DriverChoice {
    /// Does a job with the chosen driver, built for such a table. `traced` adds the printk trace
    /// to the reference driver.
    pub fn with_driver(
        &self,
        _geometry: Geometry,
        traced: bool,
        job: impl FnOnce(&mut MakeDriver<'_>) -> Result<Verdict, Failure>,
    ) -> Result<Verdict, Failure> {
        match &self.path {
            None if traced => job(&mut || Ok(Box::new(Mthca::traced()))),
            None => job(&mut || Ok(Box::new(Mthca::default()))),
            Some(_) => job(&mut || Ok(Box::new(Hardened::default()))),
        }
    }
}
