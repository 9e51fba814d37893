//! Booting one guest, by the script that users run.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{Ran, mgm};

/// One boot, and the files that it left.
pub struct Boot {
    out: TempDir,
    pub ran: Ran,
}

impl Boot {
    pub fn run(linux: &str, options: &[&str], serve: &[&str]) -> Self {
        let out = tempfile::tempdir().unwrap();
        let output = Command::new("scripts/vm.sh")
            .env("MGM", env!("CARGO_BIN_EXE_mgm"))
            // The limit only guards against a hang: a boot takes ten times as long on a busy machine.
            .args(["--timeout", "900", "--linux", linux, "--out", out.path().to_str().unwrap()])
            .args(options)
            .args(["--", "--json", "--image", out.path().join("table").to_str().unwrap()])
            .args(serve)
            .output()
            .unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { out, ran: Ran { status: output.status.code().unwrap(), stdout, stderr } }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        Self { ran: self.ran.exits(status), ..self }
    }

    pub fn path(&self, name: &str) -> String {
        self.out.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect(name)
    }

    /// The results of the guest's statements that start in a given way.
    pub fn results(&self, name: &str, statement: &str) -> Vec<String> {
        let text = self.file(name);
        let lines =
            text.lines().filter(|line| line.starts_with(statement) && line.contains(" -> "));
        lines.map(|line| line.split_once(" -> ").unwrap().1.replace("received by ", "")).collect()
    }

    pub fn report(&self) -> Value {
        serde_json::from_str(&self.file("card.log")).unwrap()
    }

    /// The rules of the judge's findings, each once.
    pub fn rules(&self) -> Vec<String> {
        let rules = Ran { status: 0, stdout: self.file("card.log"), stderr: String::new() }.rules();
        Vec::from_iter(BTreeSet::from_iter(rules))
    }

    #[track_caller]
    pub fn assert_same_table(&self, name: &str) {
        let [served, other] = ["table", name].map(|name| fs::read(self.path(name)).unwrap());
        assert!([8192 * 256, 8192 * 1024].contains(&served.len()));
        assert!(served == other, "{name} is not the server's table");
    }

    /// Replays the guest's kprobe trace, which must give the server's table.
    #[track_caller]
    pub fn replay(&self) -> Ran {
        let ran = mgm(&[
            "replay",
            &self.path("guest.trace"),
            "--json",
            "--image",
            &self.path("replayed"),
        ]);
        assert_ne!(ran.status, 2, "{}", ran.stderr);
        self.assert_same_table("replayed");
        ran
    }
}
