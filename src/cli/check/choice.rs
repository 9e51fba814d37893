//! Which drivers a check is of. A kernel tree has two, and a baseline says which a patch touches.

use std::fs;
use std::path::{Path, PathBuf};

use mgm_hw_model::Family;

use crate::c_driver::{BuildError, CompileFlags, LINUX_DRIVERS, LinuxDriver};
use crate::check::{CheckReport, Outcome};
use crate::cli::Failure;
use crate::cli::driver_choice::{Chosen, Prepared, revision_in};

/// One driver to check, compiled.
pub struct Compiled {
    /// Its name in Linux, if it is one of a tree's two.
    pub name: Option<&'static str>,
    pub candidate: Prepared,
    pub baseline: Option<Prepared>,
    /// The files beside it that differ from the baseline's, and that the check does not compile.
    pub changed_and_unread: Vec<PathBuf>,
}

pub struct Choice {
    pub drivers: Vec<Compiled>,
    /// The tree's driver that is not checked: its name, and its main file.
    pub left_out: Option<(&'static str, PathBuf)>,
}

/// One driver and its report.
pub struct Checked<'a> {
    pub compiled: &'a Compiled,
    pub report: CheckReport,
}

/// The worst of the drivers' outcomes.
pub fn outcome(checked: &[Checked<'_>]) -> Outcome {
    checked.iter().map(|it| it.report.outcome()).max().unwrap_or(Outcome::Incomplete)
}

pub fn choose(
    path: &Path,
    baseline: Option<&Path>,
    flags: &CompileFlags,
    entry_size: Option<u32>,
) -> Result<Choice, Failure> {
    let compile = |name, family, mut changed: Vec<PathBuf>| -> Result<_, Failure> {
        let chosen = Chosen::open(path, family)?;
        let candidate = chosen.prepare(flags, entry_size)?;
        let baseline =
            baseline.map(|it| candidate.baseline(it, chosen.family(), flags, entry_size));
        let read: Vec<_> = candidate.inputs().iter().flat_map(fs::canonicalize).collect();
        changed.retain(|path| !fs::canonicalize(path).is_ok_and(|path| read.contains(&path)));
        Ok(Compiled {
            name,
            candidate,
            baseline: baseline.transpose()?,
            changed_and_unread: changed,
        })
    };
    let in_tree: Vec<_> = LINUX_DRIVERS.iter().filter(|driver| driver.is_in(path)).collect();
    let mut wanted = Vec::new();
    for &driver in &in_tree {
        let changed = baseline.map_or(Ok(None), |it| changed_files(driver, path, it))?;
        wanted.extend(changed.map(|changed| (driver, changed)));
    }
    if wanted.is_empty() {
        wanted.extend(in_tree.first().map(|&driver| (driver, Vec::new())));
    }
    let is_wanted = |driver: &LinuxDriver| wanted.iter().any(|it| it.0.name == driver.name);
    let left_out = in_tree.iter().find(|driver| !is_wanted(driver));
    let left_out = left_out.map(|driver| (driver.name, path.join(driver.main)));
    let mut drivers = Vec::new();
    for (driver, changed) in wanted {
        drivers.push(compile(Some(driver.name), driver.family, changed)?);
    }
    if drivers.is_empty() {
        drivers.push(compile(None, Family::InfiniHost, Vec::new())?);
    }
    Ok(Choice { drivers, left_out })
}

/// The driver's files that differ from the baseline's, if there is a reason to check it.
fn changed_files(
    driver: &LinuxDriver,
    tree: &Path,
    baseline: &Path,
) -> Result<Option<Vec<PathBuf>>, Failure> {
    let changed = match revision_in(baseline) {
        Some(name) => driver
            .changed_from_revision(tree, name)
            .map_err(|error| BuildError::Revision(name.to_owned(), error.to_string()))?,
        None if driver.is_in(baseline) => driver
            .changed_from_tree(tree, baseline)
            .map_err(|error| BuildError::File(tree.to_owned(), error))?,
        // A baseline that is one driver says which is meant.
        None => {
            let family = Chosen::open(baseline, Family::InfiniHost)?.family();
            return Ok((family == driver.family).then(Vec::new));
        }
    };
    Ok(Some(changed).filter(|changed| !changed.is_empty()))
}
