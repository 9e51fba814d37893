//! `mgm seed` and `mgm decode`: from scenarios to fuzz inputs, and back.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::files::{self, OutputFile};
use super::{Failure, Verdict, output};
use crate::check::fuzz::Input;
use crate::scenario::HostScenario;
use crate::simulation::encode;
use crate::text::Counted;

/// libFuzzer's own inputs stay under 4 KiB unless it is told otherwise.
const MAX_INPUT_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct SeedArguments {
    /// Scenario files
    #[arg(required = true)]
    scenarios: Vec<PathBuf>,
    /// The corpus folder; each seed takes its scenario's name, with `.seed` as the ending
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

#[derive(clap::Args)]
pub struct DecodeArguments {
    /// A corpus file or an artifact of the `attach_detach` or `c_driver` target
    input: PathBuf,
}

pub fn seed(SeedArguments { scenarios, out }: SeedArguments) -> Result<Verdict, Failure> {
    let name =
        |path: &PathBuf| out.join(path.file_name().unwrap_or_default()).with_extension("seed");
    let outputs: Vec<PathBuf> = scenarios.iter().map(name).collect();
    files::refuse_overwriting(&scenarios, &outputs)?;
    let seeds = scenarios
        .iter()
        .map(|path| files::read_scenario(path).map(encode))
        .collect::<Result<Vec<_>, Failure>>()?;

    files::create_folder(&out)?;
    let mut stdout = output::stdout();
    for ((bytes, left_out), path) in seeds.into_iter().zip(outputs) {
        OutputFile::create(&path)?.finish_with(|file| file.write_all(&bytes))?;
        write!(stdout, "{}: {}", files::display_name(&path), Counted(bytes.len(), "byte"))?;
        if left_out > 0 {
            write!(stdout, "; a fuzz input cannot say all of {}", Counted(left_out, "statement"))?;
        }
        writeln!(stdout)?;
    }
    stdout.flush()?;
    Ok(Verdict::Clean)
}

pub fn decode(arguments: DecodeArguments) -> Result<Verdict, Failure> {
    let mut out = output::stdout();
    write!(out, "{}", read_input(&arguments.input)?)?;
    out.flush()?;
    Ok(Verdict::Clean)
}

/// The scenario that a fuzz input stands for.
pub fn read_input(path: &Path) -> Result<HostScenario, Failure> {
    let mut bytes = Vec::new();
    let read = files::open(path)?.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes);
    if read.map_err(|error| Failure::in_file(path, error))? as u64 > MAX_INPUT_BYTES {
        let failure = Failure::new(format!("{} is over 1 MiB", files::display_name(path)));
        return Err(failure.hint("a fuzz input is a few kilobytes"));
    }
    let mut input = Input::default();
    input.decode(&bytes);
    Ok(input.to_scenario())
}
