//! Running a release's binary and this tree's in a copy of the release's source, and noting where they differ.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::compare::{Promised, losses};

/// The releases, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    First,
    /// It added ConnectX, more faults, schedules and saved hash functions.
    Second,
}

impl Version {
    pub const ALL: [Self; 2] = [Self::First, Self::Second];

    fn commit(self) -> &'static str {
        match self {
            Self::First => "6608247",
            Self::Second => "ac4515d",
        }
    }
}

/// Its folder has Linux's drivers too, under `6.12`.
pub struct Release {
    pub version: Version,
    released: PathBuf,
    folder: TempDir,
    differences: Vec<String>,
}

impl Release {
    pub fn new(version: Version) -> Self {
        let target = Path::new(env!("CARGO_MANIFEST_DIR")).join("target");
        let released = target.join("released").join(version.commit());
        let folder = TempDir::new().unwrap();
        let mut copy = Command::new("cp");
        copy.arg("-R").args([released.join("source/."), target.join("linux/6.12")]);
        assert!(copy.arg(folder.path()).status().unwrap().success());
        Self { version, released, folder, differences: Vec::new() }
    }

    pub fn differences(self) -> Vec<String> {
        self.differences
    }

    pub fn note(&mut self, command: &str, difference: impl Display) {
        self.differences.push(format!("{} mgm {command}: {difference}", self.version.commit()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Gives the name back.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), content).unwrap();
        name.to_owned()
    }

    /// The files of a folder whose names end so, of which there must be some.
    pub fn list(&self, folder: &str, ending: &str) -> Vec<String> {
        let names = fs::read_dir(self.path(folder)).unwrap().map(|it| it.unwrap().file_name());
        let names = names.map(|name| format!("{folder}/{}", name.to_str().unwrap()));
        let mut names: Vec<_> = names.filter(|name| name.ends_with(ending)).collect();
        assert!(!names.is_empty(), "{folder} has no *{ending}");
        names.sort();
        names
    }

    /// Runs a program with the words of `command`.
    pub fn run(&self, program: impl AsRef<Path>, command: &str) -> Output {
        let mut program = Command::new(program.as_ref());
        program.args(command.split_whitespace()).current_dir(&self.folder).output().unwrap()
    }

    pub fn run_old(&self, command: &str) -> Output {
        self.run(self.released.join("bin/mgm"), command)
    }

    /// Runs both, with `{}` as `old` for the one and `new` for the other. They must exit alike.
    pub fn run_both(&mut self, command: &str) -> [String; 2] {
        let old = self.run_old(&command.replace("{}", "old"));
        let new = self.run(env!("CARGO_BIN_EXE_mgm"), &command.replace("{}", "new"));
        if old.status != new.status {
            let said = String::from_utf8_lossy(&new.stderr);
            let said = said.lines().next().unwrap_or_default();
            self.note(command, format_args!("was {}, and is {} {said}", old.status, new.status));
        }
        [old, new].map(|ran| String::from_utf8(ran.stdout).unwrap())
    }

    /// Both do the job, and this tree's report says all that the release's does.
    pub fn compare(&mut self, command: &str, promised: Promised) {
        let [old, new] = self.run_both(&format!("{command} --json"));
        let old: Value = serde_json::from_str(&old)
            .unwrap_or_else(|_| panic!("the release cannot do `mgm {command}`"));
        for loss in losses(&old, &serde_json::from_str(&new).unwrap_or_default(), promised) {
            self.note(command, loss);
        }
    }
}
