//! The command line: arguments and rendering, nothing else.

mod bisect;
mod check;
mod corpus;
mod coverage;
mod driver_choice;
mod exports;
mod failure;
mod files;
mod gid;
mod hash;
mod isolation;
mod json;
mod options;
mod output;
mod paths;
mod replay;
mod rules;
mod run;
mod sarif;
#[cfg(all(feature = "vm", target_os = "linux"))]
mod serve;
mod steps;
mod table;
mod triage;
mod verdict;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::failure::Failure;
use self::verdict::Verdict;
use crate::c_driver::scratch;

/// Emulates the multicast group table of Mellanox InfiniBand cards, and judges drivers and logs by it.
#[derive(Parser)]
#[command(name = "mgm", version, after_help = EXIT_STATUS)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 nothing at error level, 1 a finding at error level, \
                           2 the job could not be done.\nA file named `-` is standard input.";

#[derive(Subcommand)]
enum Command {
    /// Compare logs with the model, and say which layer is at fault
    Replay(replay::Arguments),
    /// Run a scenario
    Run(run::Arguments),
    /// Decode and judge a table dump
    Table(table::Arguments),
    /// Validate a driver written in C. This executes the driver's code
    Check(check::Arguments),
    /// Group fuzz artifacts by rule and shrunk scenario
    Triage(triage::Arguments),
    /// Turn scenarios into fuzz inputs
    Seed(corpus::SeedArguments),
    /// Print the scenario that a fuzz input stands for
    Decode(corpus::DecodeArguments),
    /// Be a PCI card for a virtual machine
    #[cfg(all(feature = "vm", target_os = "linux"))]
    Serve(serve::Arguments),
    /// Explain an MGID, or map an IP address or a multicast MAC to one
    Gid(gid::Arguments),
    /// Learn a real card's hash from observed buckets
    Hash(hash::Arguments),
    /// List the rules, or explain one
    Rules(rules::Arguments),
    /// For `scripts/vm.sh`: save each patch of a series as a diff
    #[command(hide = true)]
    SplitPatches(check::split::Arguments),
}

/// Runs `mgm` with the process's arguments.
pub fn main() -> ExitCode {
    let result = Arguments::try_parse().map_err(Failure::from_usage).and_then(|arguments| {
        files::claim_standard_streams()?;
        isolation::whole(dispatch(arguments.command))
    });
    scratch::remove();
    Verdict::into_status(result).into()
}

fn dispatch(command: Command) -> Result<Verdict, Failure> {
    match command {
        Command::Replay(arguments) => replay::main(arguments),
        Command::Run(arguments) => run::main(arguments),
        Command::Table(arguments) => table::main(arguments),
        Command::Check(arguments) => check::main(arguments),
        Command::Triage(arguments) => triage::main(arguments),
        Command::Seed(arguments) => corpus::seed(arguments),
        Command::Decode(arguments) => corpus::decode(arguments),
        #[cfg(all(feature = "vm", target_os = "linux"))]
        Command::Serve(arguments) => serve::main(arguments),
        Command::Gid(arguments) => gid::main(arguments),
        Command::Hash(arguments) => hash::main(arguments),
        Command::Rules(arguments) => rules::main(arguments),
        Command::SplitPatches(arguments) => check::split::main(arguments),
    }
}
