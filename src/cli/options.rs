//! Flags that several commands share.

use std::path::PathBuf;

use mgm_hw_model::{Family, Geometry, GeometryError};

use super::{Failure, files};
use crate::report::{Findings, Rule};
use crate::scenario::MODELS;
use crate::text::{Pins, did_you_mean, parse_number};

#[derive(clap::Args)]
pub struct Reporting {
    /// Print one JSON object instead of text
    #[arg(long)]
    pub json: bool,
    /// Turn a rule off; `mgm rules` lists them
    #[arg(long, value_name = "RULE", value_parser = Rule::parse, value_delimiter = ',')]
    pub allow: Vec<&'static Rule>,
}

impl Reporting {
    /// An empty collection that drops the allowed rules.
    pub fn findings(&self) -> Findings {
        Findings::allowing(&self.allow)
    }
}

#[derive(clap::Args)]
pub struct PinsFile {
    /// Take observed buckets from a file of `pin GID BUCKET` lines
    #[arg(long = "pins", value_name = "FILE", id = "pins")]
    pub path: Option<PathBuf>,
}

impl PinsFile {
    /// The pins for a table with this many heads, where that is known; none if the flag was not given.
    pub fn read(&self, heads: Option<u32>) -> Result<Pins, Failure> {
        let Some(path) = &self.path else { return Ok(Pins::default()) };
        Pins::read(files::open(path)?, heads).map_err(|error| Failure::in_file(path, error))
    }
}

/// The table that `--entries`, `--heads` and `--entry-size` describe.
pub fn geometry(
    entries: Option<u32>,
    heads: Option<u32>,
    entry_size: Option<u32>,
) -> Result<Geometry, Failure> {
    Geometry::for_family(Family::InfiniHost, entries, heads, entry_size).map_err(|error| {
        let (flag, hint) = match error {
            GeometryError::Entries(_) => ("--entries", "Linux has 8192"),
            GeometryError::EntrySize(_) => {
                ("--entry-size", "Linux has 256, and had 64 until 2.6.23")
            }
            _ if heads.is_none() => ("--entries", "half are heads by default: add --heads 32768"),
            _ => ("--heads", "Linux makes half of the entries heads"),
        };
        Failure::in_flag(flag, error).hint(hint)
    })
}

/// Parses a flag's value as a decimal or `0x` hex number.
pub fn number<T: TryFrom<u64>>(text: &str) -> Result<T, &'static str> {
    let number = parse_number(text).ok_or("numbers are decimal, or hex after `0x`")?;
    T::try_from(number).or(Err("the number is too large"))
}

/// The family of a card, by the name that a scenario has for it.
pub fn family(name: &str) -> Result<Family, String> {
    let model = MODELS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    model
        .map(|(_, model)| model.family())
        .ok_or_else(|| did_you_mean(name, MODELS.iter().map(|it| it.0)))
}
