//! The second promise: what users stored with the release opens, whole, and means the same.

use std::fs;

use mgm_emu::Scenario;

use crate::compare::Promised;
use crate::programs::{MLX4, wrong_shift};
use crate::release::{Release, Version};

const GENERATED_INPUTS: u64 = 200;
/// So many of them are also run, as scenarios.
const GENERATED_SCENARIOS: usize = 30;

pub fn files_mean_the_same(release: &mut Release) {
    let decoded = fuzz_inputs(release);
    let scenarios = [
        release.list("examples", ".mgm"),
        release.list("fuzz/seeds/scenario", ".mgm"),
        scenarios_in_the_manual(release),
        decoded[..GENERATED_SCENARIOS].to_vec(),
    ];
    scenarios.concat().iter().for_each(|name| scenario_and_its_outputs(release, name));
    reproducers(release, "reference", "--faults --depth 3");
    reproducers(release, &wrong_shift(release), "--faults --depth 3");
    if release.version >= Version::Second {
        reproducers(release, MLX4, "--depth 4");
        reproducers(release, &without_its_lock(release), "--depth 2");
        hash_function(release);
    }

    let logs = [
        release.list("examples", ".dmesg"),
        release.list("fuzz/seeds/log", ""),
        release.list("tests/fixtures/logs", ".log"),
        release.list("tests/fixtures/kprobe", ".trace"),
    ];
    logs.concat().iter().for_each(|name| log_and_its_outputs(release, name));
    let kprobe = "tests/fixtures/kprobe/guest";
    release.compare(&format!("replay {kprobe}.trace --pins {kprobe}.pins"), Promised::Values);

    for image in
        [release.list("fuzz/seeds/image", ""), release.list("tests/fixtures/logs", ".hex")].concat()
    {
        for flags in ["", "--entry-size 64"] {
            compare_if_the_release_can(release, &format!("table {image} {flags}"));
        }
    }
    // This target shows nothing of what it did, but asserts that the card stays sound.
    for seed in release.list("fuzz/seeds/registers", "") {
        mgm_emu::hw::unstable::fuzz_registers(&fs::read(release.path(&seed)).unwrap());
    }
}

/// What the release refused, nobody relies on. Says whether it did the job.
fn compare_if_the_release_can(release: &mut Release, command: &str) -> bool {
    let can = release.run_old(&command.replace("{}", "old")).status.code() != Some(2);
    if can {
        release.compare(command, Promised::Values);
    }
    can
}

/// Every byte string is a fuzz input, so random ones stand for users' corpora. Gives the files of
/// the scenarios that they stand for.
fn fuzz_inputs(release: &mut Release) -> Vec<String> {
    let marks: &[&str] = match release.version {
        Version::First => &[""],
        Version::Second => &["", "mgm-fuzz/2", "mgm-fuzz/X"],
    };
    let generate = |seed| {
        let mut bytes = vec![0; 8 + 2 * seed as usize];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        let mark = marks[seed as usize % marks.len()].as_bytes();
        release.write(&format!("input-{seed}"), [mark, &bytes].concat())
    };
    let generated: Vec<_> = (0..GENERATED_INPUTS).rev().map(generate).collect();
    let inputs = [release.list("fuzz/seeds/attach_detach", ""), generated].concat();
    let decode = |input: &String| {
        let command = format!("decode {input}");
        let [old, new] = release.run_both(&command);
        match (old.parse::<Scenario>(), new.parse::<Scenario>()) {
            (Ok(old), Ok(new)) if old.to_string() == new.to_string() => {}
            _ => release.note(&command, "it stands for another scenario"),
        }
        release.write(&format!("{input}.mgm"), old)
    };
    inputs.iter().map(decode).collect()
}

fn scenarios_in_the_manual(release: &Release) -> Vec<String> {
    let mut names = Vec::new();
    for page in release.list("docs", ".md") {
        for (number, rest) in release.read(&page).split("```mgm\n").enumerate().skip(1) {
            let block = rest.split("```").next().unwrap();
            names.push(release.write(&format!("{page}-{number}.mgm"), block));
        }
    }
    names
}

fn scenario_and_its_outputs(release: &mut Release, name: &str) {
    let run = format!("run {name} --image {name}.{{}}.image --dmesg {name}.{{}}.dmesg");
    release.compare(&run, Promised::Values);
    let [old, new] =
        ["old", "new"].map(|by| fs::read(release.path(&format!("{name}.{by}.image"))).ok());
    if old != new {
        release.note(&run, "the image differs");
    }
    let scenario = release.read(name);
    let setting = |key: &str| {
        let device = scenario.lines().find(|line| line.starts_with("device"))?;
        let value = device.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))?;
        Some(format!(" --{key} {value}"))
    };
    let mut shape: String = ["heads", "entry-size"].into_iter().filter_map(setting).collect();
    if scenario.lines().any(|line| line.starts_with("device connectx")) {
        shape += " --device connectx";
    }
    release.compare(&format!("table {name}.old.image{shape}"), Promised::Values);
    log_and_its_outputs(release, &format!("{name}.old.dmesg"));
    for by in ["old", "new"] {
        // An image can be hundreds of megabytes.
        let _ = fs::remove_file(release.path(&format!("{name}.{by}.image")));
    }
}

fn log_and_its_outputs(release: &mut Release, name: &str) {
    if !compare_if_the_release_can(release, &format!("replay {name}")) {
        return;
    }
    release.compare(&format!("replay {name} --from-reset"), Promised::Values);
    let saving = format!("replay {name} --save-pins {name}.pins --emit-scenario {name}.mgm");
    // A log with no trace has neither.
    if release.run_old(&saving).status.code() != Some(2) {
        compare_if_the_release_can(release, &format!("run {name}.mgm --pins {name}.pins"));
        compare_if_the_release_can(release, &format!("replay {name} --pins {name}.pins"));
    }
}

/// What `mgm check --out` saved still repeats its finding.
fn reproducers(release: &mut Release, driver: &str, flags: &str) {
    release.run_old(&format!("check {driver} {flags} --out {driver}.saved"));
    for name in release.list(&format!("{driver}.saved"), ".mgm") {
        release.compare(&format!("run {name} --driver {driver}"), Promised::Values);
    }
}

/// Linux's mthca with a race, whose reproducers have schedules.
fn without_its_lock(release: &Release) -> String {
    let folder = "6.12/drivers/infiniband/hw/mthca";
    let source = release.read(&format!("{folder}/mthca_mcg.c"));
    let unlocked = source.replace("mutex_lock(", "(void)(").replace("mutex_unlock(", "(void)(");
    assert!(release.run("cp", &format!("-R {folder} unlocked")).status.success());
    release.write("unlocked/mthca_mcg.c", unlocked)
}

/// A function that `mgm hash` saved still puts each group in the same bucket.
fn hash_function(release: &mut Release) {
    assert!(release.run_old("hash examples/made-up.pins --save card.hash").status.success());
    let calls: String =
        (1..64).map(|it| format!("attach 0x406 ff12:401b:ffff::{it:x}\n")).collect();
    let scenario = release.write("hashed.mgm", calls);
    release.compare(&format!("run {scenario} --pins card.hash"), Promised::Values);
}
