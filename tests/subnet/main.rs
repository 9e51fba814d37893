//! The subnet, through scenarios and `mgm run`. The ignored tests need OpenSM or tshark.

#[path = "../common/mod.rs"]
mod common;

mod agreement;
mod capture;
mod fabric;
mod hosts;
mod incidents;
mod language;
mod opensm;
mod reports;

use serde_json::Value;

/// Two hosts, `a` and `b`, on one switch.
const PAIR: &str = "switch sw\nhost a at sw\nhost b at sw\n";

/// The JSON report of a scenario whose expectations are all met.
struct Run(Value);

#[track_caller]
fn run(scenario: &str) -> Run {
    Run(common::mgm_with_input(&["run", "--json", "-"], scenario).exits(0).json())
}

impl Run {
    /// One field of each timeline event of a kind.
    fn each(&self, kind: &str, field: &str) -> Vec<Value> {
        let events = self.0["timeline"].as_array().unwrap().iter();
        events.filter(|event| event["kind"] == kind).map(|event| event[field].clone()).collect()
    }

    fn times(&self, kind: &str) -> Vec<f64> {
        self.each(kind, "time").iter().map(|time| time.as_f64().unwrap()).collect()
    }

    fn rules(&self) -> Vec<&str> {
        let findings = self.0["findings"].as_array().unwrap().iter();
        findings.map(|finding| finding["rule"].as_str().unwrap()).collect()
    }

    /// Asserts that an event of a kind says this.
    #[track_caller]
    fn tells(&self, kind: &str, text: &str) -> &Self {
        let messages = self.each(kind, "message");
        assert!(messages.iter().any(|it| it.as_str().unwrap().contains(text)), "{messages:#?}");
        self
    }
}

/// The file that a flag such as `--dmesg` writes for a scenario.
fn saved(flag: &str, scenario: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved");
    common::mgm_with_input(&["run", "-", flag, path.to_str().unwrap()], scenario).exits(0);
    std::fs::read(path).unwrap()
}

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("examples/{name}.mgm")).unwrap()
}
