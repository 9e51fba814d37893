//! `mgm replay`, `mgm table` and `mgm gid`, as users run them.
//!
//! Every log here is synthetic, built from format strings, except the 2006 trace in `examples/` and
//! the kprobe capture.

mod carriers;
#[path = "../common/mod.rs"]
mod common;
mod diagnosis;
mod gid;
mod hosts;
mod portable;
mod posts;
mod printk;
mod properties;
mod real;
mod round_trip;
mod table;
mod verdict;

use common::{Ran, mgm_with_input};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

const BROADCAST: &str = "ff12:401b:ffff:0000:0000:0000:ffff:ffff";
const MTHCA: &str = "ib_mthca 0000:04:00.0:";

/// Replays a log from standard input, for its JSON.
fn replay(log: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    mgm_with_input(&[&["replay", "-", "--json"], flags].concat(), log)
}

fn items(ran: &Ran, list: &str) -> Vec<Value> {
    ran.json()[list].as_array().unwrap().clone()
}

/// The values of some fields of each item of a list, with spaces between them.
fn rows(ran: &Ran, list: &str, fields: &[&str]) -> Vec<String> {
    let row = |item: Value| {
        let values = fields.iter().filter_map(|&field| item.get(field));
        let values = values.map(|value| value.as_str().map_or(value.to_string(), str::to_owned));
        values.collect::<Vec<_>>().join(" ")
    };
    items(ran, list).into_iter().map(row).collect()
}

fn events(ran: &Ran) -> Vec<String> {
    rows(ran, "events", &["kind", "gid", "qpn", "errno"])
}

fn findings(ran: &Ran) -> Vec<String> {
    rows(ran, "findings", &["severity", "rule", "layer"])
}

/// `PROPTEST_CASES` asks for a longer run.
fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |_| Config::default().cases);
    Config { cases, rng_seed: RngSeed::Fixed(2006), failure_persistence: None, ..Config::default() }
}

/// A folder for the files of one test.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The kernel log of a scenario's run. Its final table is left in `run.image`.
    fn dmesg_of(&self, scenario: &str, flags: &[&str]) -> (String, Ran) {
        let (dmesg, image) = (self.path("dmesg"), self.path("run.image"));
        let arguments = ["run", "-", "--json", "--dmesg", &dmesg, "--image", &image];
        let ran = mgm_with_input(&[&arguments, flags].concat(), scenario);
        assert!(ran.status < 2, "{}", ran.stderr);
        (self.text("dmesg"), ran)
    }
}
