//! Debian's mlx4 drivers on the ConnectX.

use std::fs;
use std::process::Command;

use regex::Regex;
use serde_json::Value;

use crate::boot::Boot;
use crate::common::{mgm, mgm_with_input, run};

/// The lines that `mlx4_en` prints as warnings on any card.
const ROUTINE: [&str; 2] = ["X rings", "Initializing port"];

fn probe(linux: &str, ports: &str, serve: &[&str]) {
    let card = ["--device", "connectx", "--ports", ports, "--cpus", "2"];
    let job = ["--add", "tests/vm/connectx-probe.sh", "--run", "connectx-probe.sh"];
    let boot = Boot::run(linux, &[card.as_slice(), &job].concat(), serve).exits(0);
    assert_eq!((boot.file("tainted").as_str(), boot.rules()), ("0\n", Vec::new()));
    let stderr = &boot.ran.stderr;
    assert!(!stderr.contains(" gets ") && !stderr.contains("ignored"), "{stderr}");
    let log = boot.file("kernel.log");
    let warning = Regex::new(r"(?m)^<[0-4]>.*(mlx4|infiniband|WARNING).*$").unwrap();
    let mut warnings = warning.find_iter(&log).map(|it| it.as_str());
    assert_eq!(warnings.find(|line| !ROUTINE.iter().any(|it| line.contains(it))), None);
    for (mode, controller) in [(1, "PCI-MSI"), (0, "IO-APIC")] {
        let file = |name| format!("{mode}.{name}");
        assert!(boot.file(&file("interrupts")).contains(controller));
        if ports == "eth,eth" {
            assert!(!boot.file(&file("large-sends")).ends_with(": 0\n"));
            continue;
        }
        assert_eq!(boot.results(&file("two-qps"), "send"), ["a b", "b", "none"]);
        assert_eq!(boot.results(&file("loopback"), "send"), ["a", "n a"]);
        assert_eq!(boot.results(&file("loopback"), "flush"), ["4 receives flushed"]);
        assert_eq!(boot.file(&file("pingpong")).matches("50 iters in").count(), 2);
    }
}

/// How many of a capture's records Wireshark shows under each filter.
fn count<const N: usize>(pcap: &str, filters: [&str; N]) -> [usize; N] {
    let checks = ["-o", "ip.check_checksum:TRUE", "-o", "tcp.check_checksum:TRUE"];
    let shown = |it| run(Command::new("tshark").args(checks).args(["-r", pcap, "-Y", it])).exits(0);
    filters.map(|filter| shown(filter).stdout.lines().count())
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn linux_6_1_drives_one_port_of_each_type() {
    probe("6.1", "ib,eth", &[]);
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn linux_6_12_sends_between_the_ethernet_ports() {
    let pcap = tempfile::NamedTempFile::new().unwrap();
    let pcap = pcap.path().to_str().unwrap();
    probe("6.12", "eth,eth", &["--pcap", pcap, "--one-bucket"]);
    let good = "tcp.checksum.status == 1 && tcp.len > 1000";
    let bad = "tcp.checksum.status == 0 || ip.checksum.status == 0";
    let [plain, tagged, bad] =
        count(pcap, [&format!("ip && {good}"), &format!("vlan && {good}"), bad]);
    assert!(plain > 100 && tagged > 100 && bad == 0, "{plain} {tagged} {bad}");
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn the_newest_linux_drives_both_types_into_one_capture() {
    let pcap = tempfile::NamedTempFile::new().unwrap();
    let pcap = pcap.path().to_str().unwrap();
    probe("newest", "eth,ib", &["--pcap", pcap]);
    let [frames, packets] = count(pcap, ["eth.type == 0x88b5", "infiniband.grh"]);
    assert!(frames > 0 && packets == 10, "{frames} {packets}");
}

/// The trace tells which calls the guest's drivers made, and the shim then makes the same.
#[test]
#[ignore = "boots a guest, and needs Linux's source; .ci/steps/vm.sh runs it"]
fn a_trace_gives_the_servers_table_and_the_shim_the_same_commands() {
    let card = ["--device", "connectx", "--ports", "eth,ib", "--add", "tests/vm/workload.sh"];
    let options = [card.as_slice(), &["--run", "workload.sh"]].concat();
    let boot = Boot::run("6.12", &options, &["--pins", "tests/vm/workload.pins"]).exits(0);
    let [trace, image, scenario] = ["guest.trace", "replayed", "calls"].map(|it| boot.path(it));
    mgm(&["replay", &trace, "--image", &image, "--emit-scenario", &scenario]).exits(0);
    boot.assert_same_table("replayed");

    let driver = "target/linux/6.12/drivers/net/ethernet/mellanox/mlx4/mcg.c";
    let arguments = ["run", "-", "--json", "--driver", driver, "--image", &boot.path("shim")];
    let steps = mgm_with_input(&arguments, fs::read(scenario).unwrap()).json()["steps"].clone();
    let brief = |it: &Value| format!("{} {}", it["op"], it["index"]);
    let calls = steps.as_array().unwrap().iter().filter_map(|step| step["commands"].as_array());
    let over_shim: Vec<_> = calls.flatten().map(brief).collect();
    let in_guest = Vec::from_iter(boot.report()["commands"].as_array().unwrap().iter().map(brief));
    assert_eq!(over_shim, in_guest);
    assert!(in_guest.len() > 100 && in_guest.iter().any(|it| it.contains("WRITE_DEFAULT")));
    boot.assert_same_table("shim");
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn a_failed_command_reaches_the_program() {
    let job = "for try in 1 2; do verbs attach a ff12::1; verbs send ff12::1; done >results";
    let boot =
        Boot::run("6.12", &["--device", "connectx", "--run", job], &["--fail", "3"]).exits(0);
    assert_eq!(boot.results("results", ""), ["EIO", "none", "ok", "a"]);
}
