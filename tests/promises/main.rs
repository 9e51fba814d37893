//! The two promises, held by running each released `mgm` beside this one.
//!
//! `.ci/steps/promises.sh` builds the releases, and runs this. `corrected.txt` lists the differences
//! that are meant.

mod compare;
mod programs;
mod release;
mod stored;

use std::thread;

use regex::Regex;

use self::release::{Release, Version};

fn differences_from(version: Version) -> Vec<String> {
    let mut release = Release::new(version);
    programs::keep_working(&mut release);
    stored::files_mean_the_same(&mut release);
    release.differences()
}

#[test]
#[ignore = "needs the releases and Linux's source, which .ci/steps/promises.sh provides"]
fn both_promises_hold() {
    let runs = Version::ALL.map(|version| thread::spawn(move || differences_from(version)));
    let differences = runs.map(|run| run.join().unwrap()).concat();

    let corrected = include_str!("corrected.txt").lines();
    let corrected = corrected.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let corrected: Vec<Regex> = corrected.map(|line| Regex::new(line).unwrap()).collect();
    let is_explained = |difference: &&String| corrected.iter().any(|it| it.is_match(difference));
    let is_used = |entry: &&Regex| differences.iter().any(|it| entry.is_match(it));

    let breaks = differences.iter().filter(|it| !is_explained(it)).cloned();
    let unused = corrected.iter().filter(|it| !is_used(it));
    let problems: Vec<_> =
        breaks.chain(unused.map(|it| format!("corrected.txt: `{it}` explains nothing"))).collect();
    assert!(
        problems.is_empty(),
        "{}\n\nIf the release was wrong, say so in tests/promises/corrected.txt.",
        problems.join("\n")
    );
}
