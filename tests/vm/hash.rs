//! `scripts/record-pins.sh` in a guest, and `mgm hash` on what it records.

use std::fs;
use std::process::Command;

use crc::{CRC_16_KERMIT, Crc};
use mgm_emu::Gid;
use mgm_hw_model::{Key, Mac, Port};
use tempfile::TempDir;

use crate::boot::Boot;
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
        .says("by 253 spare pins")
        .says("CRC-16 with polynomial 0x1021, low bit first");
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn nothing_fits_the_stand_in() {
    let out = tempfile::tempdir().unwrap();
    mgm(&["hash", &record(&out, "6.1", &[])]).exits(1).says("nothing fits").says("own stand-in");
}

#[test]
#[ignore = "boots a guest; .ci/steps/vm.sh runs it"]
fn one_run_on_a_connectx_settles_both_hashes_and_gives_a_trace() {
    let crc = |key: Key| Crc::<u16>::new(&CRC_16_KERMIT).checksum(&key.gid().to_bytes());
    let secret = |key: Key| crc(key) >> if key.frame_class().is_some() { 4 } else { 0 } & 0xfff;
    let mac = |bits: u64| Mac::from_bytes(*bits.to_be_bytes().last_chunk().unwrap());
    let frames = |bits| Key::ethernet(mac(bits | 1 << 40), Port::FIRST);
    let groups = (0..128).map(|bit| Gid::from_bits(1 << bit)).chain([Gid::ZERO]).map(Key::from);
    let basis = groups.chain((0..48).map(|bit| frames(1 << bit)));
    let basis: String = basis.map(|key| format!("pin {key} {}\n", secret(key))).collect();
    let out = tempfile::tempdir().unwrap();
    let [source, hidden, saved] = ["attach-gids.c", "secret", "saved"].map(|name| path(&out, name));
    fs::write(&hidden, format!("hash affine\nhash affine-ethernet\n{basis}")).unwrap();
    fs::write(&source, Command::new(SCRIPT).arg("--source").output().unwrap().stdout).unwrap();

    let job = "ports-up && record-pins.sh --program attach-gids --trace card.trace card.pins && \
               frames && reload log_num_mgm_entry_size=-1 && \
               ! record-pins.sh more.pins 2>refusals && ! kprobe-trace.sh start 2>>refusals";
    let card = ["--device", "connectx", "--ports", "eth,ib"];
    let options = [card.as_slice(), &["--add", SCRIPT, "--add", &source, "--run", job]].concat();
    let boot = Boot::run("newest", &options, &["--quiet", "--pins", &hidden]).exits(0);
    assert_eq!(boot.file("refusals").matches("device-managed mode").count(), 2);
    assert!(!boot.file("card.pins").contains("33:33:00:00:00:01"), "it has the host's own group");
    let replayed = mgm(&["replay", &boot.path("card.trace"), "--json"]).exits(0);
    assert_eq!(replayed.rules(), [""; 0]);

    let pins = boot.path("card.pins");
    mgm(&["hash", &pins, "--save", &saved]).exits(0).says("at these ports: 1\n");
    let mut random = fastrand::Rng::with_seed(21);
    for key in [Gid::from_bits(random.u128(..) | 0xff << 120).into(), frames(random.u64(..))] {
        let ran = mgm(&["hash", &pins, "--json", "--predict", &key.to_string()]).exits(0);
        assert_eq!(ran.json()["predictions"][0]["bucket"], secret(key));
        let scenario = format!("device connectx\nattach 0x48 {key}\n");
        let ran =
            crate::common::mgm_with_input(&["run", "-", "--json", "--pins", &saved], scenario);
        assert_eq!(ran.json()["steps"][0]["commands"][0]["index"], secret(key));
    }
}
