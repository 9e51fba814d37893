//! Listing the commits of a range as patches. Each is compared with its first parent, so a merge
//! is judged for all that it brings in.

use std::io;
use std::path::{Path, PathBuf};

use super::super::copy::TreeCopy;
use super::super::git::{Revision, changed_files, git, output, top_of_working_tree};
use super::patch::{MAX_PATCHES, Patch, SeriesError};

pub struct Commits {
    /// The top of the working tree.
    pub root: PathBuf,
    /// The first parent of each patch.
    parents: Vec<String>,
}

impl Commits {
    /// Parents come before their children.
    pub fn new(range: &str, folder: &Path) -> Result<(Self, Vec<Patch>), SeriesError> {
        let unusable = |what: &str, hint| SeriesError::Unusable(format!("{range}: {what}"), hint);
        if !range.contains("..") || range.contains("...") {
            return Err(unusable("this is no range", "write A..B, as in origin/master..HEAD"));
        }
        let root = top_of_working_tree(folder).map_err(|error| {
            let message = format!("{}: {error}", folder.display());
            SeriesError::Unusable(message, "without a repository, use `--patch`")
        })?;
        let mut list = git(&root);
        list.args(["rev-list", "--topo-order", "--reverse", "--encoding=UTF-8"]);
        list.args(["--format=%P%x00%s%x00", &format!("--max-count={}", MAX_PATCHES + 1)]);
        let list = output(list.args(["--end-of-options", range, "--"])).map_err(|_| {
            unusable(
                "the repository has no such revisions",
                "a shallow clone needs `git fetch --unshallow`",
            )
        })?;
        let list = String::from_utf8_lossy(&list);
        let fields: Vec<_> = list.split('\0').collect();
        match fields.len() / 2 {
            0 => return Err(unusable("the range has no commit", "the older end comes first")),
            1..=MAX_PATCHES => {}
            _ => return Err(SeriesError::too_long()),
        }
        let (mut patches, mut parents) = (Vec::new(), Vec::new());
        for (number, fields) in (1..).zip(fields.chunks_exact(2)) {
            let ["commit", commit, parent, ..] =
                fields[0].split_whitespace().collect::<Vec<_>>()[..]
            else {
                return Err(unusable(
                    &format!("\"{}\" has no parent to be compared with", fields[1]),
                    "start the range at a commit; a shallow clone needs `git fetch --deepen`",
                ));
            };
            let touched = changed_files(&root, parent, commit)?;
            let touched = touched.iter().map(|path| root.join(path)).collect();
            let (subject, commit) = (fields[1].to_owned(), Some(commit.to_owned()));
            patches.push(Patch { number, subject, commit, touched });
            parents.push(parent.to_owned());
        }
        Ok((Self { root, parents }, patches))
    }

    pub fn parent_of(&self, patch: &Patch) -> io::Result<Revision> {
        Revision::open(&self.root, &self.parents[patch.number - 1])
    }

    pub fn apply(&self, patch: &Patch, copy: &mut TreeCopy) -> io::Result<()> {
        let commit = patch.commit.as_deref().unwrap_or_default();
        copy.switch_to(Revision::open(&self.root, commit)?).map(drop)
    }
}
