//! The files that `mgm check` writes for other tools.

use std::path::PathBuf;

use super::driver_choice::Prepared;
use super::failure::Failure;
use super::files::OutputFile;
use super::{coverage, sarif};
use crate::check::CheckReport;

#[derive(clap::Args)]
pub struct Exports {
    /// Save the line coverage for genhtml and editors
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
    /// Save the findings at their lines of C, for code review tools
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
}

/// The files, open but not yet named.
pub struct OpenExports {
    lcov: Option<OutputFile>,
    sarif: Option<OutputFile>,
}

impl Exports {
    /// Call it before the check, so that what cannot be written is refused at once.
    pub fn create<'a>(
        &self,
        mut drivers: impl Iterator<Item = &'a Prepared>,
    ) -> Result<OpenExports, Failure> {
        if let (Some(_), Some(reason)) = (&self.lcov, drivers.find_map(|it| it.coverage().err())) {
            return Err(Failure::in_flag("--lcov", format_args!("there is no coverage: {reason}")));
        }
        let create = |path: &Option<PathBuf>| OutputFile::create_if(path.as_ref());
        Ok(OpenExports { lcov: create(&self.lcov)?, sarif: create(&self.sarif)? })
    }
}

impl OpenExports {
    pub fn finish(self, checked: &[(&Prepared, &CheckReport)]) -> Result<(), Failure> {
        if let Some(file) = self.lcov {
            let all: Result<Vec<_>, _> = checked.iter().map(|it| it.0.coverage()).collect();
            let all = all.map_err(Failure::new)?;
            file.finish_with(|out| all.iter().try_for_each(|it| coverage::write_lcov(out, it)))?;
        }
        let reports: Vec<_> =
            checked.iter().map(|&(driver, report)| (report, driver.source())).collect();
        self.sarif.map_or(Ok(()), |file| file.finish_with(|out| sarif::write(out, &reports)))
    }
}
