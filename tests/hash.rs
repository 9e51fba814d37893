//! `mgm hash`, and a learned function in the commands that take `--pins`.

#![cfg(feature = "cli")]

mod common;

use std::fs;

use common::{Ran, mgm, mgm_with_input};
use crc::Crc;
use mgm_emu::hw::BucketHash;
use mgm_emu::{Geometry, Gid};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A card's hash, of which the table keeps the low 12 bits.
type Secret = fn(Gid) -> u32;

const CCITT: Secret = |it| Crc::<u16>::new(&crc::CRC_16_IBM_3740).checksum(&it.to_bytes()).into();
const ETHERNET: Secret = |it| Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(&it.to_bytes());
const FOLD: Secret = |it| (0..8).fold(0, |sum, at| sum ^ (it.to_bits() >> (16 * at)) as u16).into();
const SUM: Secret = |it| (0..8).map(|at| u32::from((it.to_bits() >> (16 * at)) as u16)).sum();
const STAND_IN: Secret = |it| BucketHash::default().bucket(it, Geometry::LINUX).get();

fn groups(seed: u64, count: usize) -> Vec<Gid> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| Gid::from_bits(random.u128(..) | 0xff << 120)).collect()
}

fn pins(secret: Secret, groups: &[Gid]) -> String {
    groups.iter().map(|&group| format!("pin {group} {:#x}\n", secret(group) & 0xfff)).collect()
}

fn hash(pins: &str, options: &[&str]) -> Ran {
    mgm_with_input(&[&["hash", "-"], options].concat(), pins)
}

fn predict(pins: &str, groups: &[impl ToString]) -> Ran {
    let flags: Vec<_> = groups.iter().map(|it| format!("--predict={}", it.to_string())).collect();
    hash(pins, &flags.iter().map(String::as_str).chain(["--json"]).collect::<Vec<_>>())
}

fn buckets(ran: &Ran) -> Vec<Option<u64>> {
    let report = ran.json();
    let predictions = report["predictions"].as_array().unwrap().iter();
    predictions.map(|it| it.get("bucket").map(|bucket| bucket.as_u64().unwrap())).collect()
}

fn file(folder: &TempDir, name: &str, text: &str) -> String {
    let path = folder.path().join(name);
    fs::write(&path, text).unwrap();
    path.to_str().unwrap().to_owned()
}

#[test]
fn crcs_and_folds_are_recovered_and_named() {
    let crc = |width, polynomial: u32, reflected| json!({"width": width, "polynomial": polynomial, "reflected": reflected});
    let fresh = groups(2, 20);
    for (secret, form) in [
        (CCITT, crc(16, 0x1021, false)),
        (ETHERNET, crc(32, 0x04c1_1db7, true)),
        (FOLD, crc(16, 1, false)),
    ] {
        let ran = predict(&pins(secret, &groups(1, 200)), &fresh).exits(0);
        let right: Vec<_> = fresh.iter().map(|&it| Some(u64::from(secret(it) & 0xfff))).collect();
        assert_eq!(buckets(&ran), right);
        let report = ran.json();
        assert_eq!([&report["spare"], &report["confirming"]], [200 - 121; 2]);
        assert_eq!(report["open_bits"], "ff00::");
        assert_eq!(report["crc"], form);
        assert_eq!(report["lead"]["agrees"], false);
        assert!(ran.rules().is_empty());
    }
}

#[test]
fn an_affine_function_of_no_known_form_is_given_no_name() {
    let scrambled: Secret = |group| {
        let bits = (0..128).filter(|bit| group.to_bits() >> bit & 1 == 1);
        bits.fold(7, |sum, bit| sum ^ STAND_IN(Gid::from_bits(bit)))
    };
    let report = hash(&pins(scrambled, &groups(1, 200)), &["--json"]).exits(0).json();
    assert_eq!((&report["fits"], &report["crc"]), (&Value::Bool(true), &Value::Null));
}

#[test]
fn other_hashes_and_one_wrong_pin_fit_nothing_and_predict_only_their_pins() {
    let (known, fresh) = (groups(1, 200), groups(2, 1)[0]);
    let slip = pins(CCITT, &known[..199]) + &pins(|it| CCITT(it) ^ 0x800, &known[199..]);
    for (pins, secret) in
        [(pins(SUM, &known), SUM), (pins(STAND_IN, &known), STAND_IN), (slip, CCITT)]
    {
        let ran = predict(&pins, &[known[0], fresh]).exits(1);
        assert_eq!(ran.rules(), ["hash-not-affine"]);
        assert_eq!(buckets(&ran), [Some(u64::from(secret(known[0]) & 0xfff)), None]);
        assert_eq!(ran.stdout.contains("stand-in"), secret(fresh) == STAND_IN(fresh));
    }
}

#[test]
fn too_few_spare_pins_predict_and_save_nothing() {
    let three = "pin ff12::10 0x100\npin ff12::11 0x153\npin ff12::16 0x150\n";
    let ran = predict(three, &["ff12::17", "ff12::10"]).exits(0);
    assert_eq!(buckets(&ran), [None, Some(0x100)]);
    assert_eq!(ran.rules(), ["hash-unconfirmed"]);
    hash(&format!("{three}pin ff12::17 0x103"), &[]).exits(0).says("once in 16 times");
    hash(&format!("{three}pin ff12::17 0x102"), &[]).exits(1).says("imply 0x103");

    let folder = tempfile::tempdir().unwrap();
    let kept = file(&folder, "kept", "as it was");
    hash(three, &["--save", &kept]).exits(1).says("no function is confirmed");
    assert_eq!(fs::read_to_string(kept).unwrap(), "as it was");
}

/// The neighbours that users pin first, for which a sum often looks affine.
#[test]
fn a_hash_that_adds_is_never_predicted_wrongly() {
    let bytes: Secret = |it| it.to_bytes().into_iter().map(u32::from).sum();
    let times_31: Secret =
        |it| it.to_bytes().iter().fold(0, |sum, &b| (sum * 31 + b as u32) % 4096);
    let mut random = fastrand::Rng::with_seed(19);
    for secret in [SUM, bytes, times_31].repeat(30) {
        let (base, shift) = (groups(random.u64(..), 1)[0].to_bits(), random.u32(..24));
        let near = |low: u128| Gid::from_bits(base & !(0x3f << shift) | low << shift);
        let mut lows = vec![0, 1, 2, 4, 8, 16, 32];
        lows.extend((0..random.usize(1..4)).map(|_| random.u128(..64)));
        let all: Vec<_> = (0..64).map(near).collect();
        let ran = predict(&pins(secret, &lows.into_iter().map(near).collect::<Vec<_>>()), &all);
        assert_eq!(ran.json()["confirmed"], false);
        for (group, bucket) in all.into_iter().zip(buckets(&ran)) {
            assert!(bucket.is_none_or(|it| it == u64::from(secret(group) & 0xfff)), "{group}");
        }
    }
}

#[test]
fn a_grid_of_pins_confirms_no_hash_that_mixes_each_byte_by_itself() {
    let by_byte: Secret = |it| {
        let bytes = (0..).zip(it.to_bytes());
        bytes
            .fold(0, |sum, (at, byte)| sum ^ STAND_IN(Gid::from_bits(u128::from(byte) << (8 * at))))
    };
    let prefixes = groups(3, 8).into_iter().map(|it| it.to_bits() & !0xff);
    let grid = prefixes.flat_map(|it| [1, 2, 0x16, 0xfb, 0xfc].map(|low| Gid::from_bits(it | low)));
    let grid: Vec<_> = grid.collect();
    let other = Gid::from_bits(grid[0].to_bits() ^ 2 ^ 0x16);
    let ran = predict(&pins(by_byte, &grid), &[other]);
    assert_eq!((&ran.json()["fits"], buckets(&ran)), (&true.into(), vec![None]));
}

#[test]
fn a_pin_that_no_spare_pin_tests_settles_only_itself() {
    let low = |group: Gid| Gid::from_bits(0xff12 << 112 | group.to_bits() & 0xffff);
    let known: Vec<_> = groups(1, 30).into_iter().map(low).collect();
    let text = pins(CCITT, &known) + "pin ff15::1 0x123\n";
    let ran = predict(&text, &["ff12::77", "ff15::1", "ff15::2"]).exits(0);
    let right = u64::from(CCITT("ff12::77".parse().unwrap()) & 0xfff);
    assert_eq!(buckets(&ran), [Some(right), Some(0x123), None]);

    let folder = tempfile::tempdir().unwrap();
    let saved = file(&folder, "saved", "");
    hash(&text, &["--save", &saved]).exits(0).says("leaves out 1 pin").says("once in 2^");
    assert!(!fs::read_to_string(saved).unwrap().contains("ff15"));
}

#[test]
fn files_add_up_and_a_repeated_pin_confirms_nothing() {
    let (folder, known) = (tempfile::tempdir().unwrap(), groups(1, 150));
    let first = file(&folder, "first", &pins(CCITT, &known[..100]));
    assert_eq!(hash(&pins(CCITT, &known[..100]), &[&first, "--json"]).json()["spare"], 0);
    assert_eq!(hash(&pins(CCITT, &known[50..]), &[&first, "--json"]).json()["spare"], 29);

    let group = known[0].to_string();
    let ran = hash(&pins(FOLD, &known[..1]), &[&first, "--json", "--predict", &group]).exits(1);
    assert_eq!(buckets(&ran), [None]);
}

#[test]
fn the_lead_is_compared_in_the_bits_that_the_table_keeps() {
    let lead = |pins, heads| hash(pins, &["--json", "--heads", heads]).json()["lead"].clone();
    let agrees = json!({"agrees": true, "matches": 1});
    assert_eq!(lead("pin ff12:4001:ffff::a:a0a 0xa20", "4096"), agrees);
    assert_eq!(lead("pin ff12:4001:ffff::a:a0a 0x5a20", "32768"), agrees);
    assert_eq!(lead("pin ff12:4001:ffff::a:a0a 0xa20", "32768")["agrees"], false);
    assert_eq!(lead("pin ff0e::e000:1 0xaf9", "32768")["agrees"], false);
}

#[test]
fn a_saved_function_serves_run_table_and_replay() {
    let folder = tempfile::tempdir().unwrap();
    let [right, wrong, image] = ["right", "wrong", "image"].map(|name| file(&folder, name, ""));
    hash(&pins(CCITT, &groups(1, 200)), &["--save", &right]).exits(0);
    hash(&pins(FOLD, &groups(1, 200)), &["--save", &wrong]).exits(0);
    let group: Gid = "ff12:4001:ffff::a:a0a".parse().unwrap();
    let bucket = format!("{:#x}", CCITT(group) & 0xfff);

    let attach = format!("attach 0x406 {group}\nshow\n");
    let run = |text: &str| mgm_with_input(&["run", "-", "--pins", &right, "--image", &image], text);
    run(&format!("pin {group} 0x777\n{attach}")).exits(0).says("head 0x777");
    run(&attach).exits(0).says(&format!("head {bucket}"));
    run("device tavor entries=16").exits(2).says("for 4096 heads, not for 8");

    mgm(&["table", &image, "--pins", &right]).exits(0);
    mgm(&["table", &image, "--pins", &wrong]).exits(1).says("wrong-bucket");

    let trace = fs::read_to_string("examples/portable-trace.dmesg").unwrap();
    let replay =
        |pins| mgm_with_input(&["replay", "-", "--pins", pins], trace.replace("0xa20", &bucket));
    replay(&right).exits(0);
    replay(&wrong).exits(1);
}

#[test]
fn a_function_that_is_partly_open_leaves_other_groups_to_the_stand_in() {
    let folder = tempfile::tempdir().unwrap();
    let text = "\u{feff}HASH Affine\r\n\r\npin ff12::0 1\r\npin ff12::1 2\r\npin ff12::2 4\r\n";
    let pins = file(&folder, "pins", text);
    let free = STAND_IN("ff12::4".parse().unwrap());
    mgm_with_input(&["run", "-", "--pins", &pins], "attach 8 ff12::3\nattach 8 ff12::4\nshow")
        .says("head 0x7\n")
        .says(&format!("head {free:#x}"));

    let untrue = file(&folder, "untrue", &format!("{text}pin ff12::3 6\n"));
    mgm_with_input(&["run", "-", "--pins", &untrue], "").exits(2).says("fit no affine function");
    mgm(&["hash", &untrue]).exits(1);
}

#[test]
fn nothing_is_saved_when_nothing_fits_nor_over_the_pins() {
    let folder = tempfile::tempdir().unwrap();
    let kept = file(&folder, "kept", "pin ff12::1 1\n");
    hash(&pins(SUM, &groups(1, 200)), &["--save", &kept]).exits(1).says("is not written");
    mgm(&["hash", &kept, "--save", &kept]).exits(2);
    assert_eq!(fs::read_to_string(kept).unwrap(), "pin ff12::1 1\n");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    for (pins, options, cause) in [
        ("# nothing\n", &[][..], "pins no GID"),
        ("pin ff12::1", &[], "a bucket is missing"),
        ("heads 100", &[], "a power of two"),
        ("heads 0", &[], "a power of two"),
        ("heads 16\npin ff12::1 16", &[], "no bucket 0x10"),
        ("pin ff12::1 16\nheads 16", &[], "which is no head"),
        ("heads 16\nheads 32", &[], "for 32 heads, not for 16"),
        ("heads 16", &["--heads", "32"], "for 16 heads, not for 32"),
        ("hash crc", &[], "unknown kind of function"),
        ("pin ff12::1 1", &["--predict", "banana"], "write a GID"),
    ] {
        hash(pins, options).exits(2).says(cause);
    }
}
