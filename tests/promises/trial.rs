//! Running both binaries in a copy of the release's source, and noting where they differ.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::compare::{Promised, losses};

pub struct Trial {
    released: PathBuf,
    folder: TempDir,
    differences: Vec<String>,
}

impl Trial {
    pub fn new() -> Self {
        let released = PathBuf::from(std::env::var_os("MGM_RELEASED").expect("MGM_RELEASED"));
        let folder = TempDir::new().unwrap();
        let mut copy = Command::new("cp");
        copy.arg("-R").arg(released.join("source/.")).arg(folder.path());
        assert!(copy.status().unwrap().success());
        Self { released, folder, differences: Vec::new() }
    }

    pub fn differences(self) -> Vec<String> {
        self.differences
    }

    pub fn note(&mut self, command: &str, difference: impl Display) {
        self.differences.push(format!("mgm {command}: {difference}"));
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
