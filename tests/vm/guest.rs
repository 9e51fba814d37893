//! Debian's kernels on the card, booted by the script that users run.

use std::fs;

use serde_json::Value;

use crate::boot::Boot;
use crate::common::{mgm, mgm_with_input};

fn probes_and_reloads(boot: &Boot) {
    for (mode, controller) in [("msi-x", "PCI-MSI"), ("intx", "IO-APIC")] {
        let file = |name| boot.file(&format!("{mode}.{name}"));
        let info = file("devinfo").split_whitespace().collect::<Vec<_>>().join(" ");
        for fact in [
            "max_mcast_grp: 8192 ",
            "max_mcast_qp_attach: 56 ",
            "max_srq: 0 ",
            "state: PORT_ACTIVE",
        ] {
            assert!(info.contains(fact), "no {fact} in {info}");
        }
        assert!(file("interrupts").contains(controller), "{}", file("interrupts"));
        assert_eq!(file("polling").matches("10 iters in").count(), 2);
        assert_eq!(file("events").matches("50 iters in").count(), 2);
        assert!(!(file("polling") + &file("events")).contains("invalid data"));
        assert_eq!(boot.results(&format!("{mode}.two-qps"), "send"), ["a b", "b", "none"]);
    }
    assert_eq!(boot.results("keys", "send"), ["a c", "a b c", "a b"]);
    assert_eq!(boot.results("keys", "flush"), ["4 receives flushed"]);
    assert!(boot.file("reliable").contains("Failed to modify QP to INIT"));

    assert_eq!(boot.file("tainted"), "0\n");
    let replay = |log| mgm(&["replay", &boot.path(log), "--json"]).exits(0).rules();
    assert_eq!(replay("healthy.log"), [""; 0]);
    assert_eq!(replay("kernel.log"), ["card-failed"], "for the reliable QP");
    assert!(!boot.file("kernel.log").contains("NOP command failed"));
    assert_eq!(boot.report()["findings"], Value::Array(Vec::new()));
    let refusals: Vec<_> = boot.ran.stderr.lines().filter(|line| line.contains(" gets ")).collect();
    assert!(matches!(refusals[..], [only] if only.contains("only UD QPs")), "{refusals:?}");
}

fn collides_fills_and_replays(boot: &Boot) {
    // Each row sends to all five groups of one chain; between rows its middle, head and tail leave.
    let rows: Vec<_> =
        boot.results("results", "send ff12::c").chunks(5).map(|row| row.join(" ")).collect();
    assert_eq!(
        rows,
        ["c1 c2 c3 c4 c5", "c1 c2 none c4 c5", "none c2 none c4 c5", "none c2 none c4 none"]
    );
    let groups = boot.report()["groups"].as_array().unwrap().clone();
    let places: Vec<_> = groups.iter().map(|group| group["index"].as_u64().unwrap()).collect();
    assert_eq!(places, [0x84a, 0x911, 0xa20, 0x1002, 0x1000]);

    assert_eq!(boot.results("results", "attach q"), [vec!["ok"; 56], vec!["ENOMEM"]].concat());
    let members: Vec<_> = (1..=56).map(|number| format!("q{number}")).collect();
    assert_eq!(boot.results("results", "send ff12::f"), [members.join(" ")]);

    assert_eq!(boot.replay().exits(0).rules(), ["group-full"]);
}

/// The checks share a boot, which is most of their cost.
fn drives_the_card(linux: &str) {
    let scripts = ["--add", "tests/vm/probe.sh", "--add", "tests/fixtures/kprobe/guest.sh"];
    let options = [scripts.as_slice(), &["--run", "probe.sh && guest.sh >results"]].concat();
    let pcap = tempfile::NamedTempFile::new().unwrap();
    let pins = "tests/fixtures/kprobe/guest.pins";
    let serve = ["--pins", pins, "--pcap", pcap.path().to_str().unwrap()];
    let boot = Boot::run(linux, &options, &serve).exits(0);
    probes_and_reloads(&boot);
    collides_fills_and_replays(&boot);

    let files = ["msi-x.two-qps", "keys", "intx.two-qps", "results"];
    let multicasts: usize = files.iter().map(|file| boot.results(file, "send").len()).sum();
    let pings_and_pongs = 2 * 2 * (10 + 50);
    let mut capture = pcap_file::pcap::PcapReader::new(fs::File::open(&pcap).unwrap()).unwrap();
    let packets = std::iter::from_fn(|| capture.next_packet().map(|packet| drop(packet.unwrap())));
    assert_eq!(packets.count(), multicasts + pings_and_pongs);
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn linux_6_12_drives_the_card() {
    drives_the_card("6.12");
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn linux_6_1_drives_the_card() {
    drives_the_card("6.1");
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn a_failed_write_strands_an_empty_entry_as_the_checker_predicts() {
    let job = "kprobe-trace.sh start; strand-entry >results; kprobe-trace.sh stop >guest.trace";
    let boot = Boot::run("6.12", &["--run", job], &["--fail", "7"]).exits(1);
    assert_eq!(boot.results("results", ""), ["ok", "EIO", "EINVAL", "EBUSY", "none"]);
    let findings = boot.report()["findings"].clone();
    assert_eq!(findings.as_array().unwrap().len(), 1);
    assert_eq!(findings[0]["rule"], "empty-group");

    let predicted = mgm(&["check", "reference", "--faults", "--depth", "2", "--json"]).exits(1);
    assert!(predicted.rules().contains(&"empty-group".to_owned()));
    let scenario = "attach 0x405 ff12::1\nfail 4\ndetach 0x405 ff12::1\n";
    let modelled =
        mgm_with_input(&["run", "-", "--json", "--image", &boot.path("modelled")], scenario);
    assert_eq!(modelled.exits(1).json()["steps"][1]["errno"], -5);
    boot.assert_same_table("modelled");
    let replayed = boot.replay().rules();
    let has = |rule: &str| replayed.iter().any(|found| found == rule);
    assert!(has("empty-group") && !has("divergence") && !has("read-differs"), "{replayed:?}");
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn the_newest_linux_is_traced_with_no_offset_until_a_reload() {
    let job = "kprobe-trace.sh start; rmmod ib_mthca; load ib_mthca; \
               ! kprobe-trace.sh stop >/dev/null 2>refusal && \
               kprobe-trace.sh start && verbs attach a ff12::1 && kprobe-trace.sh stop >guest.trace";
    let boot = Boot::run("newest", &["--run", job], &[]).exits(0);
    assert!(fs::read_to_string(boot.path("refusal")).unwrap().contains("set QP_NUM_OFFSET"));
    let report = boot.replay().exits(0).json();
    assert_eq!(report["events"][0]["qpn"], 0x405, "{report}");
}
