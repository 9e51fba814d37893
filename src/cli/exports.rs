//! The files that `mgm check` writes for other tools.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::PathBuf;

use super::coverage;
use super::driver_choice::Prepared;
use super::failure::Failure;
use super::files::OutputFile;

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
    /// The coverage is that of `drivers`.
    pub fn finish<'a>(
        self,
        drivers: impl Iterator<Item = &'a Prepared>,
        write_sarif: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<(), Failure> {
        if let Some(file) = self.lcov {
            let all: Result<Vec<_>, _> = drivers.map(Prepared::coverage).collect();
            let all = all.map_err(Failure::new)?;
            file.finish_with(|out| all.iter().try_for_each(|it| coverage::write_lcov(out, it)))?;
        }
        self.sarif.map_or(Ok(()), |file| file.finish_with(write_sarif))
    }
}
