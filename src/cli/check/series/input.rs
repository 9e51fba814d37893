//! From `--patch` or `--commits` to a series whose revisions are built.

use std::fs;
use std::path::{Path, PathBuf};

use super::super::arguments::Arguments;
use crate::c_driver::series::{Mail, Series, SeriesError, Source, mails_in};
use crate::c_driver::{BuildError, scratch};
use crate::cli::{Failure, files};

/// Of the files in a folder, these are patches.
const ENDINGS: [&str; 5] = ["patch", "diff", "eml", "mbox", "mbx"];

pub fn build(arguments: &Arguments) -> Result<Series, Failure> {
    scratch::create().map_err(BuildError::Scratch)?;
    let source = match &arguments.commits {
        Some(range) => Source::Range(range),
        None => Source::Mails(mails(arguments.patch.iter().chain(&arguments.more_patches))?),
    };
    let options = arguments.compile.options(arguments.entry_size);
    let series = Series::build(&arguments.path, source, &options)?;
    for (patch, steps) in &series.patches {
        let read = steps.iter().flat_map(|step| step.before.texts.keys());
        read.chain(&patch.touched).try_for_each(|path| files::claim_input(path))?;
    }
    Ok(series)
}

pub fn mails<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<Vec<Mail>, Failure> {
    let mut mails = Vec::new();
    for path in paths {
        for file in if path.is_dir() { patches_in(path)? } else { vec![path.clone()] } {
            mails.extend(mails_in(&files::display_name(&file), files::open(&file)?)?);
        }
    }
    Ok(mails)
}

/// By name, which is the order that `git format-patch` gives them.
fn patches_in(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let entries = fs::read_dir(folder).and_then(|all| all.map(|it| Ok(it?.path())).collect());
    let mut paths: Vec<_> = entries.map_err(|error| Failure::in_file(folder, error))?;
    paths.retain(|path| {
        path.extension().is_some_and(|own| ENDINGS.iter().any(|it| own.eq_ignore_ascii_case(it)))
    });
    paths.sort();
    if paths.is_empty() {
        let (folder, endings) = (folder.display(), ENDINGS.join(", ."));
        return Err(Failure::new(format_args!("{folder}: no file here ends in .{endings}")));
    }
    Ok(paths)
}

impl From<SeriesError> for Failure {
    fn from(error: SeriesError) -> Self {
        match error {
            SeriesError::Build(when, error) => Self::from(error).prefixed(when),
            SeriesError::NoDriver(error) => error.into(),
            SeriesError::Unusable(_, hint) => Self::new(error).hint(hint),
            SeriesError::DoesNotApply { is_applied_already: true, .. } => Self::new(error).hint(
                "the tree has this change already, or lacks the one that it undoes; `--commits A..B` judges what is committed",
            ),
            SeriesError::DoesNotApply { .. } => Self::new(error)
                .hint("give the tree that the series was made for, and the mail as it was sent: a mailer or a paste may alter its spaces"),
            SeriesError::Io(_) => Self::new(error),
        }
    }
}
