//! The flags of `mgm run`.

use std::path::PathBuf;

use crate::cli::driver_choice::DriverChoice;
use crate::cli::options::{PinsFile, Reporting};

#[derive(clap::Args)]
pub struct Arguments {
    /// The scenario file
    pub(super) scenario: PathBuf,
    /// Save the final table (of the first host) as a raw image, which `mgm table` reads
    #[arg(long, value_name = "FILE")]
    pub(super) image: Option<PathBuf>,
    /// Save the kernel log, which `mgm replay` reads
    #[arg(long, value_name = "FILE")]
    pub(super) dmesg: Option<PathBuf>,
    /// Save the packets for Wireshark
    #[arg(long, value_name = "FILE")]
    pub(super) pcap: Option<PathBuf>,
    #[command(flatten)]
    pub(super) pins: PinsFile,
    #[command(flatten)]
    pub(super) reporting: Reporting,
    #[command(flatten)]
    pub(super) driver: DriverChoice,
}
