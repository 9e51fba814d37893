//! `mgm check` on drivers of our own, so that it needs only a C compiler.

#[path = "../common/mod.rs"]
mod common;
mod coverage;
mod crashes;
mod history;
mod mailboxes;
mod owed;
mod portable;
mod repository;
mod rust;
mod sarif;
mod series;
mod shim;
mod states;

use std::fs;
use std::process::Command;

use tempfile::TempDir;

/// A driver's source after some edits, in a folder of its own.
struct Edited {
    folder: TempDir,
    path: String,
}

impl Edited {
    fn new(name: &str, source: &str, edits: &[(&str, &str)]) -> Self {
        let edited = edits.iter().fold(source.to_owned(), |source, (from, to)| {
            assert!(source.contains(from), "no {from:?}");
            source.replacen(from, to, 1)
        });
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(name).to_str().unwrap().to_owned();
        fs::write(&path, edited).unwrap();
        Self { folder, path }
    }

    fn beside(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().to_owned()
    }

    /// The number of the first line that holds this text.
    fn line_of(&self, text: &str) -> usize {
        1 + fs::read_to_string(&self.path)
            .unwrap()
            .lines()
            .position(|it| it.contains(text))
            .unwrap()
    }

    /// Compiles a driver on the C interface, and gives the library's path.
    fn prebuilt(&self) -> String {
        let library = self.beside("driver.so");
        let arguments = ["-shared", "-fPIC", "-Iinclude", &self.path, "-o", &library];
        assert!(Command::new("cc").args(arguments).status().unwrap().success());
        library
    }

    fn check(&self, flags: &[&str]) -> common::Ran {
        common::mgm(&[&["check", &self.path, "--depth", "4"], flags].concat())
    }

    /// Asserts that the check finds the rule, and that its reproducer does so again.
    #[track_caller]
    fn breaks(&self, rule: &str, flags: &[&str]) -> String {
        let out = self.beside("out");
        self.check(&[flags, &["--out", &out]].concat()).exits(1).says(&format!("error[{rule}]"));
        let reproducer = format!("{out}/{rule}.mgm");
        let ran = common::mgm(&["run", &reproducer, "--driver", &self.path, "--json"]).exits(1);
        assert!(ran.rules().contains(&rule.to_owned()), "{}", ran.stdout);
        fs::read_to_string(reproducer).unwrap()
    }
}

fn calls_in(scenario: &str) -> usize {
    scenario.lines().filter(|line| line.starts_with("attach") || line.starts_with("detach")).count()
}
