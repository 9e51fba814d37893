//! `scripts/record-pins.sh` in a guest, and `mgm hash` on what it records.

use std::fs;
use std::process::Command;

use crc::{CRC_16_KERMIT, Crc};
use mgm_emu::Gid;
use tempfile::TempDir;

use crate::common::mgm;

const SCRIPT: &str = "scripts/record-pins.sh";

/// Runs the script while another program holds a group, and lists all that it might leave behind.
const JOB: &str = r#"
state() { cat /proc/mounts /sys/kernel/tracing/kprobe_events; ls /tmp /sys/kernel/tracing/instances; }
mount -t tracefs tracefs /sys/kernel/tracing
printf 'attach a ff12:4001:ffff::a:a0a\nstay\n' | mcast
state >before
! record-pins.sh --program false failed.pins && [ ! -e failed.pins ] &&
    record-pins.sh --program attach-gids card.pins && state >after
"#;

fn path(folder: &TempDir, name: &str) -> String {
    folder.path().join(name).to_str().unwrap().to_owned()
}

/// Boots a guest whose card has these options, and gives the pins file that the script has left.
fn record(out: &TempDir, linux: &str, serve: &[&str]) -> String {
    let [source, pcap] = ["attach-gids.c", "sent.pcap"].map(|name| path(out, name));
    fs::write(&source, Command::new(SCRIPT).arg("--source").output().unwrap().stdout).unwrap();
    let boot = Command::new("scripts/vm.sh")
        .env("MGM", env!("CARGO_BIN_EXE_mgm"))
        .args(["--timeout", "900", "--linux", linux, "--out", &path(out, "")])
        .args(["--add", SCRIPT, "--add", &source, "--run", JOB, "--", "--json", "--pcap", &pcap])
        .args(serve)
        .output()
        .unwrap();
    let read = |name| fs::read_to_string(path(out, name)).unwrap_or_default();
    assert!(boot.status.success(), "{}{}", read("guest.log"), boot.stderr.escape_ascii());

    assert_eq!(read("before"), read("after"));
    let card: serde_json::Value = serde_json::from_str(&read("card.log")).unwrap();
    assert_eq!(card["groups"].as_array().unwrap().len(), 1);
    assert_eq!(card["groups"][0]["members"].as_array().unwrap().len(), 1);
    let mut sent = pcap_file::pcap::PcapReader::new(fs::File::open(pcap).unwrap()).unwrap();
    assert!(sent.next_packet().is_none());
    path(out, "card.pins")
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn a_secret_crc_is_recovered_and_predicts_fresh_groups() {
    let secret = |group: Gid| Crc::<u16>::new(&CRC_16_KERMIT).checksum(&group.to_bytes()) & 0xfff;
    let out = tempfile::tempdir().unwrap();
    let basis = (0..128).map(|bit| Gid::from_bits(1 << bit)).chain([Gid::ZERO]);
    let basis: String = basis.map(|group| format!("pin {group} {}\n", secret(group))).collect();
    fs::write(path(&out, "secret"), format!("hash affine\n{basis}")).unwrap();
    let pins = record(&out, "6.12", &["--pins", &path(&out, "secret")]);

    let mut random = fastrand::Rng::with_seed(13);
    for _ in 0..20 {
        let fresh = Gid::from_bits(random.u128(..) | 0xff << 120);
        let ran = mgm(&["hash", &pins, "--json", "--predict", &fresh.to_string()]).exits(0);
        assert_eq!(ran.json()["predictions"][0]["bucket"], secret(fresh));
    }
    mgm(&["hash", &pins])
        .says("377 pins, of a table with 4096 heads\n")
        .says("by 256 spare pins")
        .says("CRC-16 with polynomial 0x1021, low bit first");
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn nothing_fits_the_stand_in() {
    let out = tempfile::tempdir().unwrap();
    mgm(&["hash", &record(&out, "6.1", &[])]).exits(1).says("nothing fits").says("own stand-in");
}
