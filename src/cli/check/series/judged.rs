//! What the checks of a series show about each patch, and the verdicts. The text, the JSON and
//! the SARIF file all tell of this.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, io};

use super::super::choice::{Checked, outcome};
use super::super::scope;
use crate::c_driver::series::{ChangedFile, Patch, Series, Step};
use crate::check::{Cause, CauseStanding, Complete, Counterexample, Outcome, Standing};

/// The outcome of a series is the greatest of its patches'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PatchOutcome {
    /// Nothing that it changes ran.
    NotChecked,
    Passed(Complete),
    Incomplete,
    Failed,
}

impl fmt::Display for PatchOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NotChecked => "not checked",
            Self::Passed(_) => "passed",
            Self::Incomplete => "incomplete",
            Self::Failed => "failed",
        })
    }
}

pub struct Judged<'a> {
    pub patch: &'a Patch,
    pub steps: &'a [Step],
    /// One for each step.
    pub checks: Vec<Checked<'a>>,
    /// Those of its files that some driver is built from.
    pub files: Vec<ChangedFile>,
}

impl<'a> Judged<'a> {
    pub fn new(patch: &'a Patch, steps: &'a [Step], checks: Vec<Checked<'a>>) -> io::Result<Self> {
        let mut files = Vec::new();
        for step in steps {
            files.extend(step.changed_files(&patch.touched)?);
        }
        Ok(Self { patch, steps, checks, files })
    }

    pub fn outcome(&self) -> PatchOutcome {
        // A defect that is gone shows that the patch had an effect, whatever its lines say.
        let has_run = self.files.iter().any(|file| file.was_run)
            || self.changed_causes().iter().any(|it| it.standing != CauseStanding::Introduced);
        match outcome(&self.checks) {
            _ if self.checks.is_empty() => PatchOutcome::NotChecked,
            Outcome::Passed(proof) if has_run => PatchOutcome::Passed(proof),
            Outcome::Passed(_) => PatchOutcome::NotChecked,
            Outcome::Incomplete => PatchOutcome::Incomplete,
            Outcome::Failed => PatchOutcome::Failed,
        }
    }

    /// All but those that are unchanged.
    pub fn changed_causes(&self) -> Vec<Cause<'_>> {
        let causes = self.checks.iter().flat_map(|it| it.report.causes());
        causes.filter(|cause| cause.standing != CauseStanding::Unchanged).collect()
    }

    pub fn new_counterexamples(&self) -> impl Iterator<Item = &Counterexample> + Clone {
        let all = self.checks.iter().flat_map(|it| it.report.counterexamples());
        all.filter(|it| it.standing() == Standing::New)
    }

    /// The files that it touches, and of whose changes nothing ran.
    pub fn files_not_run(&self) -> impl Iterator<Item = &Path> {
        let has_run =
            |path: &Path| self.files.iter().any(|it| it.was_run && it.path.starts_with(path));
        self.patch.touched.iter().map(|it| it.as_path()).filter(move |path| !has_run(path))
    }

    /// For each changed line that has code, whether it ran.
    pub fn lines(&self) -> impl Iterator<Item = bool> {
        self.files.iter().flat_map(|file| file.added.iter().chain(&file.removed)).map(|line| line.1)
    }

    pub fn missing(&self) -> impl Iterator<Item = String> {
        self.checks.iter().flat_map(|it| it.report.work.missing())
    }

    /// The failing cases in which the driver before it had already gone wrong.
    pub fn uncompared(&self) -> u64 {
        self.checks.iter().map(|it| it.report.explored.counts.uncompared).sum()
    }
}

pub struct JudgedSeries<'a> {
    pub series: &'a Series,
    pub patches: Vec<Judged<'a>>,
    pub has_faults: bool,
}

impl JudgedSeries<'_> {
    pub fn outcome(&self) -> PatchOutcome {
        self.patches.iter().map(Judged::outcome).max().unwrap_or(PatchOutcome::NotChecked)
    }

    /// Whether something was checked, and all the work that was owed was done.
    pub fn is_complete(&self) -> bool {
        self.outcome() != PatchOutcome::NotChecked
            && self.patches.iter().flat_map(Judged::missing).next().is_none()
    }

    /// A path as the patches have it.
    pub fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.series.root).unwrap_or(path).display().to_string()
    }

    /// The check of the last patch to each driver.
    pub fn last_checks(&self) -> impl Iterator<Item = &Checked<'_>> {
        let checks = self.patches.iter().flat_map(|it| &it.checks);
        BTreeMap::from_iter(checks.map(|it| (it.compiled.name, it))).into_values()
    }

    /// What holds for the whole series: mails that are left out, and what no such check runs.
    pub fn not_run(&self) -> Vec<String> {
        let mut lines = self.series.left_out.clone();
        for line in self.last_checks().flat_map(scope::not_run) {
            lines.extend((!lines.contains(&line)).then_some(line));
        }
        lines
    }
}
