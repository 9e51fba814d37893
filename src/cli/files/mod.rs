//! Opening inputs and creating outputs. Whatever goes through here cannot be lost: an output that
//! is also an input or another output is refused, in whichever order the two are opened.

mod claims;
mod destination;
mod output_file;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

pub use self::claims::{claim_input, claim_standard_streams, refuse_overwriting};
pub use self::output_file::{OutputFile, append_to_report};
use super::failure::Failure;
pub use super::paths::{display_name, is_standard_input};
use crate::simulation::Scenario;

/// Opens a file, or standard input for `-`.
pub fn open(path: &Path) -> Result<Box<dyn Read>, Failure> {
    claim_input(path)?;
    if is_standard_input(path) {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(File::open(path).map_err(|error| Failure::in_file(path, error))?))
}

pub fn read_scenario(path: &Path) -> Result<Scenario, Failure> {
    Scenario::read(open(path)?).map_err(|error| Failure::in_file(path, error))
}

pub fn create_folder(path: &Path) -> Result<(), Failure> {
    fs::create_dir_all(path).map_err(|error| Failure::in_file(path, error))
}
