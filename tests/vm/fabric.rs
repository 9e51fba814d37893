//! Several guests with the real OpenSM, booted by the script that users run, and the simulation
//! beside them.

use std::fs;
use std::process::Command;

use regex::Regex;
use tempfile::TempDir;

use crate::common::{Ran, mgm, mgm_with_input};

const TWO_SWITCHES: &str = "examples/fabric/two-switches.mgm";
const BROADCAST: &str = "ff12:401b:ffff::ffff:ffff";
const MCKEY: &str = "ff12:4001:ffff::a:a0a";

struct Boot(TempDir);

impl Boot {
    /// Runs a job that must succeed, and saves the packets.
    #[track_caller]
    fn run(job: &str, options: &[&str], serve: &[&str]) -> Self {
        let boot = Self(tempfile::tempdir().unwrap());
        let output = Command::new("scripts/fabric.sh")
            .env("MGM", env!("CARGO_BIN_EXE_mgm"))
            // The limit only guards against a hang.
            .args(["--timeout", "900", "--job", job, "--out", &boot.path("")])
            .args(options)
            .args(["--", "--pcap", &boot.path("packets")])
            .args(serve)
            .output()
            .unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran { status: output.status.code().unwrap(), stdout, stderr }.exits(0);
        boot
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect(name)
    }

    /// A host's joins and leaves of a group that the SA granted, in order.
    fn requests(&self, host: &str, group: &str) -> Vec<String> {
        let granted = Regex::new(&format!(r" {host} +(join|leave) {group} \S+ -> (?:ok|MLID)"));
        let log = self.file("card.log");
        granted.unwrap().captures_iter(&log).map(|found| found[1].to_owned()).collect()
    }

    /// The layer and rule of each finding at error level.
    fn errors(&self, log: &str) -> Vec<String> {
        let report = mgm(&["replay", &self.path(log), "--json"]).json();
        let errors = report["findings"].as_array().unwrap().iter();
        let errors = errors.filter(|it| it["severity"] == "error");
        errors.map(|it| format!("{} {}", it["layer"], it["rule"]).replace('"', "")).collect()
    }
}

/// As [`Boot::requests`], for a scenario on the same switches whose expectations are all met.
fn simulated(statements: &str, host: &str, group: &str) -> Vec<String> {
    let start = "on a ipoib up\non b ipoib up\non c ipoib up\nwait 1s";
    let scenario = format!("{}{start}\n{statements}", fs::read_to_string(TWO_SWITCHES).unwrap());
    let report = mgm_with_input(&["run", "-", "--json"], scenario).exits(0).json();
    let events = report["timeline"].as_array().unwrap().iter();
    let kinds = events.filter(|it| it["host"] == host && it["gid"] == group).map(|it| &it["kind"]);
    let names = kinds.filter_map(|kind| kind.as_str()?.strip_prefix("sa-"));
    names.filter(|&name| name == "join" || name == "leave").map(str::to_owned).collect()
}

#[test]
#[ignore = "needs QEMU, Debian's packages and tshark: .ci/steps/vm.sh"]
fn three_guests_on_two_switches_carry_ipoib_and_mckey() {
    let boot = Boot::run("tests/vm/jobs/traffic.sh", &["--topology", TWO_SWITCHES], &[]);
    let topology = boot.file("topology");
    assert_eq!(["\nSwitch\t", "\nCa\t"].map(|kind| topology.matches(kind).count()), [2, 3]);
    for receiver in ["receiver1", "receiver2"] {
        assert!(boot.file(receiver).contains("return status 0"));
    }
    let log = boot.file("card.log");
    let unjoined = Regex::new(r"misses c: switch far does not forward .* \(and 999 more").unwrap();
    assert!(unjoined.is_match(&log) && !log.contains(&format!("{MCKEY} misses b")), "{log}");

    let scenario = format!(
        "on b join 1 {MCKEY}\non b join 2 {MCKEY}\non c attach 1 {MCKEY}\non a join 1 {MCKEY}
        wait 1s\non a send {MCKEY}\non b expect received 1 2\non c expect received none
        on b leave 1 {MCKEY}\non b leave 2 {MCKEY}
        on a ipoib send 239.9.9.9\nwait 2min"
    );
    for (host, group) in [("b", MCKEY), ("a", "ff12:401b:ffff::f09:909")] {
        assert_eq!(boot.requests(host, group), ["join", "leave"]);
        assert_eq!(simulated(&scenario, host, group), ["join", "leave"]);
    }

    for healthy in ["b.dmesg", "opensm.log"] {
        let ran = mgm(&["replay", &boot.path(healthy), "--json"]);
        assert!(ran.status != 1 && !ran.stdout.contains(r#""warning""#), "{}", ran.stdout);
    }
    let joins = "infiniband.mad.method == 2 && infiniband.mcmemberrecord.mgid";
    let decoded = Command::new("tshark")
        .args(["-r", &boot.path("packets"), "-Y", joins, "-T", "fields"])
        .args(["-e", "infiniband.mcmemberrecord.mgid"])
        .output();
    assert!(String::from_utf8(decoded.unwrap().stdout).unwrap().contains(MCKEY));
}

#[test]
#[ignore = "needs QEMU and Debian's packages: .ci/steps/vm.sh"]
fn a_link_flap_needs_client_reregister_as_in_2007() {
    let boot = Boot::run("examples/fabric/2007-link-flap.sh", &["--topology", TWO_SWITCHES], &[]);
    let flap = "cut near far\nwait 15s\nrestore near far\nwait 15s\non a ipoib send broadcast";
    let scenario = format!(
        "set reregister=off\n{flap}\non b expect received none
        set reregister=on\n{flap}\non b expect received 0x404"
    );
    for host in ["a", "b"] {
        assert_eq!(boot.requests(host, BROADCAST), simulated(&scenario, host, BROADCAST), "{host}");
    }
}

#[test]
#[ignore = "needs QEMU and Debian's packages: .ci/steps/vm.sh"]
fn a_new_opensm_starves_a_waiting_mckey_and_the_hop_is_named() {
    let boot = Boot::run("examples/fabric/opensm-restart.sh", &[], &[]);
    assert!(boot.file("card.log").contains("misses b: switch s1 does not forward LID"));
    // To a host, a new SM is like one that has lost its port and found it again.
    let scenario = format!(
        "on b join 1 {MCKEY}\nwait 1s\ncut near far\nwait 15s\nrestore near far\nwait 15s
        on b expect ENETRESET\non b expect views {MCKEY} sa=no card=yes
        on a join 1 {MCKEY}\nwait 1s\non a send {MCKEY}\non b expect received none"
    );
    for group in [BROADCAST, MCKEY] {
        assert_eq!(boot.requests("b", group), simulated(&scenario, "b", group), "{group}");
    }
}

#[test]
#[ignore = "needs QEMU and Debian's packages: .ci/steps/vm.sh"]
fn replay_names_the_layer_in_the_real_logs() {
    // Each attach is a hash, a read and a write.
    let writes: Vec<_> = (1..20).map(|attach| (3 * attach).to_string()).collect();
    let boot = Boot::run("tests/vm/jobs/failures.sh", &[], &["--fail", &writes.join(",")]);
    assert_eq!(boot.errors("refused.dmesg"), ["sa broadcast-join-failed"]);
    assert_eq!(boot.errors("refused.opensm").concat().replace("sa sa-refused", ""), "");
    assert!(!boot.errors("refused.opensm").is_empty());
    assert_eq!(boot.errors("attach.dmesg"), ["firmware command-failed"]);
}
