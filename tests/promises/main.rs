//! The two promises, held by running the released `mgm` beside this one.
//!
//! `.ci/steps/promises.sh` builds the release, and runs this. `corrected.txt` lists the differences
//! that are meant.

mod compare;
mod programs;
mod stored;
mod trial;

use regex::Regex;

use self::trial::Trial;

#[test]
#[ignore = "needs the release, which .ci/steps/promises.sh builds"]
fn both_promises_hold() {
    let mut trial = Trial::new();
    programs::keep_working(&mut trial);
    stored::files_mean_the_same(&mut trial);

    let corrected = include_str!("corrected.txt").lines();
    let corrected = corrected.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let corrected: Vec<Regex> = corrected.map(|line| Regex::new(line).unwrap()).collect();
    let differences = trial.differences();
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
