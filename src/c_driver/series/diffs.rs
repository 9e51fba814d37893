//! Applying mailed diffs to the copy of a tree with `git apply`, after finding the folder that
//! their paths start from.

use std::collections::BTreeSet;
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{ffi::OsStr, fs};

use super::super::copy::{TreeCopy, kernel_root};
use super::super::git::{git_without_repository, output, paths_in};
use super::super::tree::LINUX_DRIVERS;
use super::mail::Mail;
use super::patch::{Patch, SeriesError};

pub struct Diffs {
    /// The folder that their paths start from.
    pub root: PathBuf,
    /// How many folders to take off the front of each path, if not as many as git would.
    strip: Option<usize>,
    texts: Vec<Vec<u8>>,
}

impl Diffs {
    /// `folder` is the one that the user named, or the one that holds the file.
    pub fn new(mails: Vec<Mail>, folder: &Path) -> Result<(Self, Vec<Patch>), SeriesError> {
        let (mut patches, mut texts) = (Vec::new(), Vec::new());
        for (number, Mail { subject, diff, .. }) in (1..).zip(mails) {
            patches.push(Patch { number, subject, commit: None, touched: Vec::new() });
            texts.push(diff.unwrap_or_default());
        }
        let root = kernel_root(folder).unwrap_or(folder).to_owned();
        let mut diffs = Self { root, strip: None, texts };
        diffs.find_root(folder);
        for (patch, text) in patches.iter_mut().zip(&diffs.texts) {
            let paths = paths_of(text, diffs.strip).map_err(|error| refusal(patch, error))?;
            if let Some(path) = paths.iter().find(|path| leaves_tree(path)) {
                return Err(refusal(patch, format_args!("{} is outside the tree", path.display())));
            }
            patch.touched = paths.iter().map(|path| diffs.root.join(path)).collect();
        }
        Ok((diffs, patches))
    }

    /// Of the folder and those above it, takes the one that has the most of the diffs' files.
    fn find_root(&mut self, folder: &Path) {
        let roots: Vec<_> = [self.root.as_path()].into_iter().chain(folder.ancestors()).collect();
        // The last two are for a driver's folder that was taken out of its tree.
        let depths = LINUX_DRIVERS.iter().map(|it| Some(Path::new(it.main).components().count()));
        for strip in [None, Some(0)].into_iter().chain(depths) {
            if strip > Some(0) && kernel_root(folder).is_some() {
                return;
            }
            let paths = self.texts.iter().flat_map(|text| paths_of(text, strip)).flatten();
            let paths: BTreeSet<_> = paths.filter(|path| !leaves_tree(path)).collect();
            let count = |root: &Path| paths.iter().filter(|it| root.join(it).is_file()).count();
            let best = roots.iter().rev().max_by_key(|root| count(root));
            if let Some(root) = best.filter(|root| count(root) > 0) {
                (self.root, self.strip) = (root.to_path_buf(), strip);
                return;
            }
        }
    }

    pub fn apply(&self, patch: &Patch, copy: &mut TreeCopy) -> Result<(), SeriesError> {
        for path in &patch.touched {
            copy.fetch(path)?;
        }
        let (folder, text) = (copy.place(&self.root), &self.texts[patch.number - 1]);
        fs::create_dir_all(&folder)?;
        git_apply(&folder, text, self.strip, &[]).map(drop).map_err(|error| {
            let undoing = git_apply(&folder, text, self.strip, &["--check", "--reverse"]);
            let (patch, reason) = (patch.name(), error.to_string());
            SeriesError::DoesNotApply { patch, reason, is_applied_already: undoing.is_ok() }
        })
    }
}

fn refusal(patch: &Patch, reason: impl ToString) -> SeriesError {
    let (patch, reason) = (patch.name(), reason.to_string());
    SeriesError::DoesNotApply { patch, reason, is_applied_already: false }
}

fn leaves_tree(path: &Path) -> bool {
    path.components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir))
}

/// The files that a diff names. Only its reverse tells what a renamed file was called.
fn paths_of(diff: &[u8], strip: Option<usize>) -> io::Result<BTreeSet<PathBuf>> {
    let mut paths = BTreeSet::new();
    for flags in [&["--numstat", "-z"][..], &["--numstat", "-z", "--reverse"]] {
        for row in paths_in(&git_apply(Path::new("/"), diff, strip, flags)?) {
            let name = row.as_os_str().as_bytes().splitn(3, |&byte| byte == b'\t').nth(2);
            paths.extend(name.map(|name| PathBuf::from(OsStr::from_bytes(name))));
        }
    }
    Ok(paths)
}

fn git_apply(
    folder: &Path,
    diff: &[u8],
    strip: Option<usize>,
    flags: &[&str],
) -> io::Result<Vec<u8>> {
    let mut input = tempfile::tempfile()?;
    input.write_all(diff)?;
    input.rewind()?;
    let mut git = git_without_repository(folder);
    git.args(["apply", "--whitespace=nowarn"]).args(strip.map(|count| format!("-p{count}")));
    output(git.args(flags).stdin(input))
}
