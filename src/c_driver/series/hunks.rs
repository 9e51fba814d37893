//! Which lines differ between two versions of a file, by `git diff`.

use std::ops::Range;
use std::{fs, io};

use regex::bytes::Regex;

use super::super::git::git_without_repository;

/// Lines of the old version, and those that replace them. One of the two may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub old: Range<u32>,
    pub new: Range<u32>,
}

pub fn hunks(old: &[u8], new: &[u8]) -> io::Result<Vec<Hunk>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("old"), old)?;
    fs::write(folder.path().join("new"), new)?;
    let mut git = git_without_repository(folder.path());
    let diff = git.args(["diff", "--no-index", "--text", "-U0", "old", "new"]).output()?;
    if old != new && diff.stdout.is_empty() {
        return Err(io::Error::other(String::from_utf8_lossy(&diff.stderr)));
    }
    let header =
        Regex::new(r"(?m-u)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?").expect("it is valid");
    let hunks = header.captures_iter(&diff.stdout).map(|found| {
        let number = |at| str::from_utf8(found.get(at)?.as_bytes()).ok()?.parse::<u32>().ok();
        let [old, new] = [1, 3].map(|at| {
            let count = number(at + 1).unwrap_or(1);
            // An empty range is written as the line before it.
            let start = number(at).unwrap_or(0) + u32::from(count == 0);
            start..start + count
        });
        Hunk { old, new }
    });
    Ok(hunks.collect())
}

/// Where a line of the old version is in the new. One that was changed is at the start of its hunk.
pub fn moved(line: u32, hunks: &[Hunk]) -> u32 {
    match hunks.iter().rfind(|hunk| hunk.old.start <= line) {
        None => line,
        Some(hunk) if hunk.old.contains(&line) => hunk.new.start,
        Some(hunk) => line - hunk.old.end + hunk.new.end,
    }
}

#[test]
fn a_line_moves_with_the_hunks_before_it() {
    let hunks = [Hunk { old: 2..2, new: 2..5 }, Hunk { old: 4..7, new: 7..8 }];
    assert_eq!([1, 2, 3, 5, 7].map(|line| moved(line, &hunks)), [1, 5, 6, 7, 8]);
}
