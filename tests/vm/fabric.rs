//! Several guests with the real OpenSM, booted by the script that users run, and the simulation
//! beside them.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use regex::Regex;
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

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

    fn replay(&self, log: &str) -> Value {
        mgm(&["replay", &self.path(log), "--json"]).json()
    }

    /// The layer and rule of each finding of a severity.
    fn findings(&self, log: &str, severity: &str) -> Vec<String> {
        let report = self.replay(log);
        let findings = report["findings"].as_array().unwrap().iter();
        let findings = findings.filter(|it| it["severity"] == severity);
        findings.map(|it| format!("{} {}", it["layer"], it["rule"]).replace('"', "")).collect()
    }

    /// Holds the simulation to what the guests did about the broadcast group, and sees that their
    /// logs point at the SA alone.
    #[track_caller]
    fn agrees_after_lost_joins(&self, simulation: &Simulation) {
        for host in ["a", "b"] {
            assert_eq!(self.requests(host, BROADCAST), simulation.requests(host, BROADCAST));
        }
        let real = since_voided(&self.replay("b.kernel.log"));
        assert_eq!(real, ["join-failed -102", "leave", "join", "join-ok 0"]);
        assert_eq!(real, since_voided(&simulation.replay("b")));

        assert_eq!(self.findings("b.kernel.log", "error"), [""; 0]);
        assert!(self.findings("b.kernel.log", "note").contains(&"sa recovered".into()));
        assert!(self.findings("a.opensm.log", "warning").contains(&"sa sa-lost-joins".into()));
    }
}

/// A scenario whose expectations are all met, run once IPoIB is up on hosts a and b.
struct Simulation {
    report: Value,
    dmesg: String,
}

impl Simulation {
    fn run(topology: &str, statements: &str) -> Self {
        let scenario = format!("{topology}on a ipoib up\non b ipoib up\nwait 1s\n{statements}");
        let dmesg = NamedTempFile::new().unwrap();
        let arguments = ["run", "-", "--json", "--dmesg", dmesg.path().to_str().unwrap()];
        let report = mgm_with_input(&arguments, scenario).exits(0).json();
        Self { report, dmesg: fs::read_to_string(dmesg.path()).unwrap() }
    }

    fn on_two_switches(statements: &str) -> Self {
        Self::run(&fs::read_to_string(TWO_SWITCHES).unwrap(), statements)
    }

    /// As [`Boot::requests`].
    fn requests(&self, host: &str, group: &str) -> Vec<String> {
        let events = self.report["timeline"].as_array().unwrap().iter();
        let events = events.filter(|it| it["host"] == host && it["gid"] == group);
        let names = events.filter_map(|it| it["kind"].as_str()?.strip_prefix("sa-"));
        names.filter(|&name| name == "join" || name == "leave").map(str::to_owned).collect()
    }

    /// Reads a host's lines from IPoIB. A stock driver prints none of its own.
    fn replay(&self, host: &str) -> Value {
        let of_ipoib = Regex::new(&format!(r".* {host} kernel: .*ib0: .*\n")).unwrap();
        let log = of_ipoib.find_iter(&self.dmesg).map(|line| line.as_str());
        mgm_with_input(&["replay", "-", "--json"], log.collect::<String>()).json()
    }
}

/// What a kernel's log shows of the broadcast group, from the error that voids its membership.
fn since_voided(replay: &Value) -> Vec<String> {
    let mut steps = Vec::new();
    let events = replay["events"].as_array().unwrap().iter().filter(|it| it["gid"] == BROADCAST);
    for event in events.skip_while(|it| it["errno"] != -102) {
        let kind = event["kind"].as_str().unwrap();
        match event["errno"].as_i64() {
            // On a busy machine a join can time out, and is tried again.
            Some(-110) => drop(steps.pop()),
            Some(errno) => steps.push(format!("{kind} {errno}")),
            None => steps.push(kind.to_owned()),
        }
    }
    steps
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
    let simulation = Simulation::on_two_switches(&scenario);
    for (host, group) in [("b", MCKEY), ("a", "ff12:401b:ffff::f09:909")] {
        assert_eq!(boot.requests(host, group), ["join", "leave"]);
        assert_eq!(simulation.requests(host, group), ["join", "leave"]);
    }

    for healthy in ["b.kernel.log", "a.opensm.log"] {
        assert!(boot.replay(healthy)["lines"]["understood"].as_u64() > Some(0));
        assert_eq!(["error", "warning"].map(|it| boot.findings(healthy, it)).concat(), [""; 0]);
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
    boot.agrees_after_lost_joins(&Simulation::on_two_switches(&scenario));
}

#[test]
#[ignore = "needs QEMU and Debian's packages: .ci/steps/vm.sh"]
fn a_new_opensm_starves_a_waiting_mckey_and_the_hop_is_named() {
    let boot = Boot::run("examples/fabric/opensm-restart.sh", &[], &[]);
    assert!(boot.file("card.log").contains("misses b: switch s1 does not forward LID"));
    assert!(boot.file("b.log").contains("RDMA_CM_EVENT_MULTICAST_ERROR, status: -102"));
    assert_eq!(boot.findings("b.log", "error"), ["sa join-failed"]);

    let scenario = format!(
        "on b join 1 {MCKEY}\nwait 1s\nsa restart\nwait 1s
        on b expect ENETRESET\non b expect views {MCKEY} sa=no card=yes
        on a join 1 {MCKEY}\nwait 1s\non a send {MCKEY}\non b expect received none"
    );
    let simulation = Simulation::run("switch s1\nhost a at s1\nhost b at s1\n", &scenario);
    assert_eq!(boot.requests("b", MCKEY), simulation.requests("b", MCKEY));
    boot.agrees_after_lost_joins(&simulation);
}

#[test]
#[ignore = "needs QEMU and Debian's packages: .ci/steps/vm.sh"]
fn replay_names_the_layer_in_the_real_logs() {
    // Each attach is a hash, a read and a write.
    let writes: Vec<_> = (1..20).map(|attach| (3 * attach).to_string()).collect();
    let boot = Boot::run("tests/vm/jobs/failures.sh", &[], &["--fail", &writes.join(",")]);
    assert_eq!(boot.findings("refused.dmesg", "error"), ["sa broadcast-join-failed"]);
    let refusals = boot.findings("refused.opensm", "error");
    assert!(!refusals.is_empty() && refusals.iter().all(|it| it == "sa sa-refused"));
    assert_eq!(boot.findings("attach.dmesg", "error"), ["firmware command-failed"]);
}

#[test]
#[ignore = "needs QEMU and Debian's packages: .ci/steps/vm.sh"]
fn a_connectx_and_an_infinihost_share_a_switch() {
    let cards = ["--device", "connectx,infinihost", "--ports", "eth,ib"];
    let boot = Boot::run("tests/vm/jobs/both-cards.sh", &cards, &[]);
    assert!(
        ["MT4099 ConnectX-3", "InfiniHost"].iter().all(|it| boot.file("topology").contains(it))
    );
    for host in ["a", "b"] {
        assert!(boot.file(&format!("{host}.received")).contains("return status 0"));
        assert_eq!(boot.findings(&format!("{host}.kernel.log"), "error"), [""; 0]);
    }
    let log = boot.file("card.log");
    assert!(log.contains("QPs 0x209(no loopback)"), "{log}");
    assert!(!log.contains(" gets ") && !log.contains("loopback off"), "{log}");
}

#[test]
#[ignore = "needs QEMU and Debian's packages: .ci/steps/vm.sh"]
fn ctrl_c_at_the_prompt_ends_a_command_and_no_guest() {
    // A test that runs in the background inherits an ignored SIGINT, which no shell can trap.
    let mut fabric = Command::new("env")
        .args(["--default-signal=INT", "scripts/fabric.sh", "--shell", "--timeout", "900"])
        .env("MGM", env!("CARGO_BIN_EXE_mgm"))
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut keys = fabric.stdin.take().unwrap();
    let mut lines = BufReader::new(fabric.stdout.take().unwrap()).lines().map(Result::unwrap);

    writeln!(keys, "on a ping 10.0.0.2").unwrap();
    assert!(lines.any(|line| line.contains("bytes from 10.0.0.2")));
    let group = format!("kill -INT -- -{}", fabric.id());
    assert!(Command::new("bash").args(["-c", &group]).status().unwrap().success());
    assert!(lines.any(|line| line.contains("ping statistics")));

    writeln!(keys, "on a 'pidof opensm >/dev/null && echo $((6 * 7)) runs'\nexit").unwrap();
    let rest: Vec<_> = lines.collect();
    assert!(rest.iter().any(|line| line.ends_with("42 runs")), "{rest:?}");
    assert!(fabric.wait().unwrap().success());
}
