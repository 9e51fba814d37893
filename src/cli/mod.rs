//! The command line: arguments and rendering, nothing else.

mod driver_choice;
mod failure;
mod files;
mod gid;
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
    /// Be a PCI card for a virtual machine
    #[cfg(all(feature = "vm", target_os = "linux"))]
    Serve(serve::Arguments),
    /// Explain an MGID, or map an IP address or a multicast MAC to one
    Gid(gid::Arguments),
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
    let result = match Arguments::try_parse() {
        Ok(arguments) => dispatch(arguments.command),
        Err(error) => Err(Failure::from_usage(error)),
    };
    match result {
        Ok(Verdict::Clean) => ExitCode::SUCCESS,
        Ok(Verdict::Errors) => ExitCode::from(1),
        Err(failure) => {
            failure.print();
            ExitCode::from(2)
        }
    }
}

fn dispatch(command: Command) -> Result<Verdict, Failure> {
    match command {
        Command::Replay(arguments) => replay::main(arguments),
        Command::Run(arguments) => run::main(arguments),
        Command::Table(arguments) => table::main(arguments),
        #[cfg(all(feature = "vm", target_os = "linux"))]
        Command::Serve(arguments) => serve::main(arguments),
        Command::Gid(arguments) => gid::main(arguments),
        Command::Rules(arguments) => rules::main(arguments),
    }
}
