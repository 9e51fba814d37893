//! The command line: arguments and rendering, nothing else.

mod check;
mod corpus;
mod coverage;
mod driver_choice;
mod failure;
mod files;
mod gid;
mod hash;
mod json;
mod options;
mod output;
mod replay;
mod rules;
mod run;
#[cfg(all(feature = "vm", target_os = "linux"))]
mod serve;
mod steps;
mod table;
mod triage;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::failure::Failure;
use crate::report::Finding;

/// Emulates the multicast group table of Mellanox InfiniHost cards, and judges drivers and logs by it.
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
}

/// How a job that was done came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Clean,
    Errors,
}

impl Verdict {
    fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        if findings.into_iter().any(Finding::is_error) { Self::Errors } else { Self::Clean }
    }
}

/// Runs `mgm` with the process's arguments.
pub fn main() -> ExitCode {
    let arguments = Arguments::try_parse().map_err(Failure::from_usage);
    exit_status(arguments.and_then(|arguments| dispatch(arguments.command))).into()
}

/// Prints a failure, and gives the status to exit with.
fn exit_status(result: Result<Verdict, Failure>) -> u8 {
    match result {
        Ok(Verdict::Clean) => 0,
        Ok(Verdict::Errors) => 1,
        Err(failure) => {
            failure.print();
            2
        }
    }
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
    }
}
