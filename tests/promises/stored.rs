//! The second promise: what users stored with the release opens, whole, and means the same.

use std::fs;

use mgm_emu::Scenario;

use crate::compare::Promised;
use crate::programs::wrong_shift;
use crate::trial::Trial;

const GENERATED_INPUTS: u64 = 200;
/// So many of them are also run, as scenarios.
const GENERATED_SCENARIOS: usize = 30;

pub fn files_mean_the_same(trial: &mut Trial) {
    let decoded = fuzz_inputs(trial);
    let scenarios = [
        trial.list("examples", ".mgm"),
        trial.list("fuzz/seeds/scenario", ".mgm"),
        scenarios_in_the_manual(trial),
        decoded[..GENERATED_SCENARIOS].to_vec(),
    ];
    scenarios.concat().iter().for_each(|name| scenario_and_its_outputs(trial, name));
    reproducers(trial);

    let logs = [
        trial.list("examples", ".dmesg"),
        trial.list("fuzz/seeds/log", ""),
        trial.list("tests/fixtures/logs", ".log"),
        trial.list("tests/fixtures/kprobe", ".trace"),
    ];
    logs.concat().iter().for_each(|name| log_and_its_outputs(trial, name));
    let kprobe = "tests/fixtures/kprobe/guest";
    trial.compare(&format!("replay {kprobe}.trace --pins {kprobe}.pins"), Promised::Values);

    for image in
        [trial.list("fuzz/seeds/image", ""), trial.list("tests/fixtures/logs", ".hex")].concat()
    {
        for flags in ["", "--entry-size 64"] {
            compare_if_the_release_can(trial, &format!("table {image} {flags}"));
        }
    }
    // This target shows nothing of what it did, but asserts that the card stays sound.
    for seed in trial.list("fuzz/seeds/registers", "") {
        mgm_emu::hw::unstable::fuzz_registers(&fs::read(trial.path(&seed)).unwrap());
    }
}

/// What the release refused, nobody relies on. Says whether it did the job.
fn compare_if_the_release_can(trial: &mut Trial, command: &str) -> bool {
    let can = trial.run_old(&command.replace("{}", "old")).status.code() != Some(2);
    if can {
        trial.compare(command, Promised::Values);
    }
    can
}

/// Every byte string is a fuzz input, so random ones stand for users' corpora. Gives the files of
/// the scenarios that they stand for.
fn fuzz_inputs(trial: &mut Trial) -> Vec<String> {
    let generate = |seed| {
        let mut bytes = vec![0; 8 + 2 * seed as usize];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        trial.write(&format!("input-{seed}"), bytes)
    };
    let generated: Vec<_> = (0..GENERATED_INPUTS).rev().map(generate).collect();
    let inputs = [trial.list("fuzz/seeds/attach_detach", ""), generated].concat();
    let decode = |input: &String| {
        let command = format!("decode {input}");
        let [old, new] = trial.run_both(&command);
        match (old.parse::<Scenario>(), new.parse::<Scenario>()) {
            (Ok(old), Ok(new)) if old.to_string() == new.to_string() => {}
            _ => trial.note(&command, "it stands for another scenario"),
        }
        trial.write(&format!("{input}.mgm"), old)
    };
    inputs.iter().map(decode).collect()
}

fn scenarios_in_the_manual(trial: &Trial) -> Vec<String> {
    let mut names = Vec::new();
    for page in trial.list("docs", ".md") {
        for (number, rest) in trial.read(&page).split("```mgm\n").enumerate().skip(1) {
            let block = rest.split("```").next().unwrap();
            names.push(trial.write(&format!("{page}-{number}.mgm"), block));
        }
    }
    names
}

fn scenario_and_its_outputs(trial: &mut Trial, name: &str) {
    let run = format!("run {name} --image {name}.{{}}.image --dmesg {name}.{{}}.dmesg");
    trial.compare(&run, Promised::Values);
    let [old, new] =
        ["old", "new"].map(|by| fs::read(trial.path(&format!("{name}.{by}.image"))).ok());
    if old != new {
        trial.note(&run, "the image differs");
    }
    let scenario = trial.read(name);
    let setting = |key: &str| {
        let device = scenario.lines().find(|line| line.starts_with("device"))?;
        let value = device.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))?;
        Some(format!(" --{key} {value}"))
    };
    let shape: String = ["heads", "entry-size"].into_iter().filter_map(setting).collect();
    trial.compare(&format!("table {name}.old.image{shape}"), Promised::Values);
    log_and_its_outputs(trial, &format!("{name}.old.dmesg"));
    for by in ["old", "new"] {
        // An image can be hundreds of megabytes.
        let _ = fs::remove_file(trial.path(&format!("{name}.{by}.image")));
    }
}

fn log_and_its_outputs(trial: &mut Trial, name: &str) {
    if !compare_if_the_release_can(trial, &format!("replay {name}")) {
        return;
    }
    trial.compare(&format!("replay {name} --from-reset"), Promised::Values);
    let saving = format!("replay {name} --save-pins {name}.pins --emit-scenario {name}.mgm");
    // A log with no trace has neither.
    if trial.run_old(&saving).status.code() != Some(2) {
        compare_if_the_release_can(trial, &format!("run {name}.mgm --pins {name}.pins"));
        compare_if_the_release_can(trial, &format!("replay {name} --pins {name}.pins"));
    }
}

/// What `mgm check --out` saved still repeats its finding.
fn reproducers(trial: &mut Trial) {
    for driver in ["reference".to_owned(), wrong_shift(trial)] {
        trial.run_old(&format!("check {driver} --faults --depth 3 --out {driver}.saved"));
        for name in trial.list(&format!("{driver}.saved"), ".mgm") {
            trial.compare(&format!("run {name} --driver {driver}"), Promised::Values);
        }
    }
}
