//! Saving counterexamples as scenario files, for `--out`.

use std::io::Write;
use std::path::Path;

use crate::check::{Counterexample, Standing};
use crate::cli::Failure;
use crate::cli::files::OutputFile;

/// Each name starts with `prefix`.
pub fn save_all<'a>(
    counterexamples: impl IntoIterator<Item = &'a Counterexample>,
    folder: &Path,
    prefix: &str,
) -> Result<(), Failure> {
    for counterexample in counterexamples {
        let ways = [counterexample].into_iter().chain(counterexample.others());
        for (number, way) in (1..).zip(ways) {
            save(way, &folder.join(format!("{prefix}{}", file_name(way, number))))?;
        }
    }
    Ok(())
}

/// `number` counts the ways in which one rule is broken, from 1.
fn file_name(counterexample: &Counterexample, number: usize) -> String {
    let rule = counterexample.finding().rule();
    let name = if number == 1 { rule.to_owned() } else { format!("{rule}-{number}") };
    match counterexample.standing() {
        Standing::New => format!("{name}.mgm"),
        standing => format!("{name}.{standing}.mgm"),
    }
}

pub fn save(counterexample: &Counterexample, path: &Path) -> Result<(), Failure> {
    OutputFile::create(path)?.finish_with(|file| file.write_all(counterexample.text().as_bytes()))
}
