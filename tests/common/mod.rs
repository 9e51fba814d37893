//! Running the `mgm` binary as a user does.

// Each test binary uses its own part of this.
#![allow(dead_code)]

use std::io::{Seek, Write};
use std::process::Command;

use serde_json::Value;

/// What one run of `mgm` gave.
#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn mgm(arguments: &[&str]) -> Ran {
    mgm_with_input(arguments, "")
}

pub fn mgm_with_input(arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_ref()).unwrap();
    stdin.rewind().unwrap();
    run(command(arguments).stdin(stdin))
}

/// For a run that needs more than arguments and input. `MGM_UNDER_TEST` can name a faster build.
pub fn command(arguments: &[&str]) -> Command {
    let program = std::env::var_os("MGM_UNDER_TEST");
    let mut command = Command::new(program.unwrap_or(env!("CARGO_BIN_EXE_mgm").into()));
    command.args(arguments);
    command
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    Ran {
        status: output.status.code().unwrap_or_else(|| panic!("mgm died: {output:?}")),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

impl Ran {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that one of the two streams holds this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let Self { stdout, stderr, .. } = &self;
        assert!(stdout.contains(text) || stderr.contains(text), "no {text:?} in\n{stdout}{stderr}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let report: Value = serde_json::from_str(&self.stdout).expect(&self.stderr);
        assert_eq!(report["schema"], 1);
        report
    }

    /// The rule of each finding in the JSON report, in order.
    #[track_caller]
    pub fn rules(&self) -> Vec<String> {
        let report = self.json();
        let findings = report["findings"].as_array().unwrap().iter();
        findings.map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect()
    }
}
