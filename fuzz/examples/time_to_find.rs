//! Measures how long the `c_driver` target takes, from an empty corpus, to find each defect of
//! 2005 when it is put back into Linux's file, and the self-linked entry in the file as it is.

#[allow(dead_code)]
#[path = "../../tests/linux/defects.rs"]
mod defects;

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use mgm_emu::{Rule, Severity};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RUNS: u32 = 5;
const LIMIT_SECONDS: f64 = 60.0;

fn main() -> Result<()> {
    let [_, target, linux] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: time_to_find C_DRIVER_BINARY MTHCA_FOLDER".into());
    };
    let (linux, scratch) = (Path::new(linux), tempfile::tempdir()?);
    let source = fs::read_to_string(linux.join("mthca_mcg.c"))?;
    for name in ["mthca_allocator.c", "mthca_dev.h"] {
        fs::copy(linux.join(name), scratch.path().join(name))?;
    }
    let fuzzer = |faults: bool| {
        let mut command = Command::new(target);
        command.env("MGM_DRIVER", scratch.path()).env("MGM_FAULTS", u8::from(faults).to_string());
        command.arg(format!("-artifact_prefix={}/", scratch.path().display()));
        command.arg(format!("-max_total_time={LIMIT_SECONDS}"));
        command
    };

    println!("| Defect | Median, s | Slowest, s | Found as |\n|---|---|---|---|");
    for defect in &defects::DEFECTS {
        fs::write(scratch.path().join("mthca_mcg.c"), defect.apply(&source))?;
        measure(defect.name, fuzzer(defect.needs_faults).env("MGM_BASELINE", linux))?;
    }
    // Lesser findings come first, on the way to the cycle.
    let others =
        Rule::all().filter(|it| it.severity() == Severity::Error && it.id() != "chain-cycle");
    let allowed = others.map(Rule::id).collect::<Vec<_>>().join(",");
    fs::write(scratch.path().join("mthca_mcg.c"), source)?;
    measure("self-linked entry", fuzzer(true).env("MGM_ALLOW", allowed))
}

/// Prints a row of the table. A run that finds nothing counts as infinite.
fn measure(name: &str, fuzzer: &mut Command) -> Result<()> {
    let (mut times, mut rules) = (Vec::new(), Vec::new());
    for seed in 1..=RUNS {
        // The last of several `-seed` flags counts.
        let output = fuzzer.arg(format!("-seed={seed}")).output()?;
        let text = String::from_utf8_lossy(&output.stderr);
        let word_after = |start| {
            text.lines().find_map(|line| line.strip_prefix(start)?.split([' ', ':']).next())
        };
        let seconds: f64 = word_after("mgm: ").ok_or(text.to_string())?.parse()?;
        let rule = word_after("# ");
        times.push(if rule.is_some() { seconds } else { f64::INFINITY });
        rules.extend(rule.map(|rule| format!("`{rule}`")));
    }
    times.sort_by(f64::total_cmp);
    rules.sort();
    rules.dedup();
    let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
    println!("| {name} | {median:.2} | {slowest:.2} | {} |", rules.join(", "));
    Ok(())
}
