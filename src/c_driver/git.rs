//! Reading files from one revision of a git repository, without touching its working tree.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub struct Revision {
    /// The top of the working tree. The paths that go in and out are relative to it.
    pub root: PathBuf,
    tree: String,
    /// One `git cat-file` answers for every file.
    reader: Child,
    /// The submodules that files have been asked of, by their folders.
    submodules: BTreeMap<PathBuf, Option<Revision>>,
}

impl Revision {
    /// The named revision of the repository that holds `folder`.
    pub fn open(folder: &Path, name: &str) -> io::Result<Self> {
        let root = top_of_working_tree(folder)?;
        let resolve = |name: &str| {
            let found =
                output(git(&root).args(["rev-parse", "--verify", "--end-of-options", name]));
            let found =
                found.map_err(|_| io::Error::other("the repository has no such revision"))?;
            io::Result::Ok(String::from_utf8_lossy(&found).trim().to_owned())
        };
        // In two steps, since a name such as `:/fix` would take the ending for a part of itself.
        let tree = resolve(&format!("{}^{{tree}}", resolve(name)?))?;
        let mut reader = git(&root);
        reader.args(["cat-file", "--batch", "--follow-symlinks"]);
        let reader = reader.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok(Self { root, tree, reader, submodules: BTreeMap::new() })
    }

    /// What a folder holds directly.
    pub fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut list = git(&self.root);
        list.args(["--literal-pathspecs", "ls-tree", "-z", "--name-only", &self.tree, "--"]);
        Ok(paths_in(&output(list.arg(Path::new(".").join(folder).join("")))?).collect())
    }

    /// The files that differ in another revision. A submodule counts as one file.
    pub fn differences(&self, other: &Self) -> io::Result<Vec<PathBuf>> {
        changed_files(&self.root, &self.tree, &other.tree)
    }

    /// A file's content, if the revision has that file, or the commit that it names for a submodule.
    pub fn read(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let is_repository =
            |it: &&Path| *it != Path::new("") && self.root.join(it).join(".git").exists();
        if let Some(folder) = path.ancestors().filter(is_repository).last() {
            if !self.submodules.contains_key(folder) {
                let submodule = self.open_submodule(folder)?;
                self.submodules.insert(folder.to_owned(), submodule);
            }
            if let Some(Some(submodule)) = self.submodules.get_mut(folder) {
                return submodule.read(path.strip_prefix(folder).unwrap_or(path));
            }
        }
        self.read_own(path)
    }

    /// There is none if the folder was no submodule at this revision.
    fn open_submodule(&self, folder: &Path) -> io::Result<Option<Self>> {
        let mut list = git(&self.root);
        list.args(["--literal-pathspecs", "ls-tree", &self.tree, "--"]).arg(folder);
        let entry = String::from_utf8_lossy(&output(&mut list)?).into_owned();
        let [_, "commit", commit, ..] = entry.split_whitespace().collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        let lacks =
            |_| io::Error::other(format!("submodule {} lacks commit {commit}", folder.display()));
        Self::open(&self.root.join(folder), commit).map(Some).map_err(lacks)
    }

    /// Whether the repository that holds a file today has it in its index.
    pub fn is_tracked_today(path: &Path) -> bool {
        let mut list = git(path.parent().unwrap_or(path));
        output(list.args(["--literal-pathspecs", "ls-files", "--error-unmatch", "--"]).arg(path))
            .is_ok()
    }

    fn read_own(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let path = path.as_os_str().as_bytes();
        let (Some(requests), Some(answers), false) =
            (&mut self.reader.stdin, &mut self.reader.stdout, path.contains(&b'\n'))
        else {
            return Ok(None);
        };
        requests.write_all(&[self.tree.as_bytes(), b":", path, b"\n"].concat())?;
        // Git says nothing after an answer, so the buffer ends up empty.
        let (mut answers, mut header) = (BufReader::new(answers), Vec::new());
        if answers.read_until(b'\n', &mut header)? == 0 {
            return Err(io::Error::other("git stopped answering"));
        }
        let header = String::from_utf8_lossy(&header);
        let mut words = header.split_whitespace().rev();
        let Some(size) = words.next().and_then(|size| size.parse::<u64>().ok()) else {
            return Ok(None);
        };
        let mut content = Vec::new();
        answers.take(size + 1).read_to_end(&mut content)?;
        content.pop();
        Ok((words.next() == Some("blob")).then_some(content))
    }
}

impl Drop for Revision {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        drop(self.reader.stdout.take());
        let _ = self.reader.wait();
    }
}

pub fn top_of_working_tree(folder: &Path) -> io::Result<PathBuf> {
    let root = output(git(folder).args(["rev-parse", "--show-toplevel"]))?;
    Ok(OsStr::from_bytes(root.strip_suffix(b"\n").unwrap_or(&root)).into())
}

/// The files that differ between two objects, from the top of the working tree.
pub fn changed_files(root: &Path, old: &str, new: &str) -> io::Result<Vec<PathBuf>> {
    let flags = ["-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"];
    Ok(paths_in(&output(git(root).arg("diff-tree").args(flags).args([old, new, "--"]))?).collect())
}

/// Splits what git prints with `-z`.
pub fn paths_in(list: &[u8]) -> impl Iterator<Item = PathBuf> {
    let names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    names.map(|name| OsStr::from_bytes(name).into())
}

/// Git as a tool for the files in a temporary folder. It sees no repository and none of the
/// user's settings, and writes a symbolic link as a plain file.
pub fn git_without_repository(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear().envs(std::env::var_os("PATH").map(|it| ("PATH", it)));
    git.env("GIT_DIR", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "core.symlinks=false"]);
    git
}

pub fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // A hook's settings are relative to the folder that it started in.
    git.current_dir(folder).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    // Reading the index would run this hook.
    git.args(["-c", "core.fsmonitor=false"]);
    git
}

pub fn output(git: &mut Command) -> io::Result<Vec<u8>> {
    let ran = git.output().map_err(|error| io::Error::other(format!("cannot run git: {error}")))?;
    if !ran.status.success() {
        let said = String::from_utf8_lossy(&ran.stderr);
        let first = said.lines().find(|it| !it.starts_with("warning: ")).unwrap_or_default();
        return Err(io::Error::other(
            first.trim_start_matches("fatal: ").trim_start_matches("error: "),
        ));
    }
    Ok(ran.stdout)
}
