//! The flags of `mgm check`.

use std::path::PathBuf;

use crate::c_driver::CompileFlags;
use crate::check::Depth;
use crate::cli::bisect::Bisect;
use crate::cli::exports::Exports;
use crate::cli::options::{self, Reporting};

#[derive(clap::Args)]
pub struct Arguments {
    /// mthca_mcg.c or mlx4's mcg.c, its folder or a kernel tree's root; source or a shared object
    /// that defines `mgm_driver`; or `reference`, `hardened` or `connectx`. Its code is executed
    pub path: PathBuf,
    /// Also make each command, allocation and wait go wrong, in init and in recovery code too
    #[arg(long)]
    pub faults: bool,
    /// Run the same cases on this driver too, and fail only for what is new. `git:REV` is the
    /// same files at that revision
    #[arg(long, value_name = "PATH")]
    pub baseline: Option<PathBuf>,
    /// Apply this diff, mailbox or folder of patches to a copy of the tree, and judge each patch
    /// against the one before. More files may follow, and `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "commits"])]
    pub patch: Vec<PathBuf>,
    /// What a shell makes of `--patch *.patch`.
    #[arg(hide = true, value_name = "FILE")]
    pub more_patches: Vec<PathBuf>,
    /// Judge each of these commits of the driver's repository against its parent
    #[arg(long, value_name = "A..B", conflicts_with = "baseline")]
    pub commits: Option<String>,
    /// Save each reproducer in this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Bytes in an entry [default: the driver's own, or Linux's]
    #[arg(long, value_name = "N", value_parser = options::number::<u32>)]
    pub entry_size: Option<u32>,
    /// Seed of the random runs
    #[arg(long, value_name = "N", default_value = "0", value_parser = options::number::<u64>)]
    pub seed: u64,
    /// Try every sequence of up to this many calls, or with `all` until no new state appears
    /// [default: 6]
    #[arg(long, value_name = "N|all", value_parser = depth)]
    pub depth: Option<Depth>,
    /// After the usual work, search deeper and run more random cases until this much time has passed
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    pub time: Option<u32>,
    #[command(flatten)]
    pub exports: Exports,
    #[command(flatten)]
    pub bisect: Bisect,
    #[command(flatten)]
    pub compile: CompileFlags,
    #[command(flatten)]
    pub reporting: Reporting,
}

fn depth(text: &str) -> Result<Depth, &'static str> {
    match text.eq_ignore_ascii_case("all") {
        true => Ok(Depth::All),
        false => options::number::<u8>(text).map(|calls| Depth::Calls(calls.into())),
    }
}
