//! A git repository that holds the example driver.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::Edited;
use crate::common::{Ran, command, run};
use crate::portable::example;

pub const RIGHT: &str = "#define SHIFT 6\n";
pub const WRONG: &str = "#define SHIFT 5\n";

/// A repository in which `src/driver.c` takes the shift of a link from `src/shift.h`.
pub struct Repository(Edited);

impl Repository {
    pub fn new() -> Self {
        let header = ("#include <string.h>", "#include <string.h>\n#include \"shift.h\"");
        let repository = Self(example(&[header, ("index << 6", "index << SHIFT")]));
        repository.write("src/driver.c", fs::read_to_string(&repository.0.path).unwrap());
        fs::remove_file(&repository.0.path).unwrap();
        repository.git(&["init", "-q", "-b", "main"]);
        repository
    }

    /// With a right driver in one commit, which has the tag `base`.
    pub fn with_base() -> Self {
        let repository = Self::new();
        repository.commit("src/shift.h", RIGHT);
        repository.git(&["tag", "base"]);
        repository
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.file(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.org"]).args(arguments);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE");
        run(git.current_dir(&self.0.folder)).exits(0).stdout
    }

    /// The commit's subject is the file's name.
    pub fn commit(&self, name: &str, text: &str) {
        self.write(name, text);
        self.commit_all(name);
    }

    pub fn commit_all(&self, subject: &str) {
        self.git(&["add", "src"]);
        self.git(&["commit", "-qm", subject]);
    }

    /// Commits a change to the driver, in the first place that has `from`.
    pub fn commit_edit(&self, subject: &str, from: &str, to: &str) {
        let source = fs::read_to_string(self.file("src/driver.c")).unwrap();
        assert!(source.contains(from), "no {from:?}");
        self.write("src/driver.c", source.replacen(from, to, 1));
        self.commit_all(subject);
    }

    /// Gives the commits since `base` as a mailbox, and takes them back.
    pub fn mail(&self, flags: &[&str]) -> String {
        let mailbox = self.git(&[&["format-patch", "--stdout"], flags, &["base"]].concat());
        self.git(&["reset", "-q", "--hard", "base"]);
        mailbox
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command(arguments);
        command.current_dir(&self.0.folder);
        command
    }

    pub fn check(&self, flags: &[&str]) -> Ran {
        run(self.command(&["check", "src/driver.c", "--depth", "2"]).args(flags))
    }

    pub fn check_mailbox(&self, mailbox: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
        self.write("series.mbox", mailbox);
        self.check(&[&["--patch", "series.mbox"], flags].concat())
    }
}
