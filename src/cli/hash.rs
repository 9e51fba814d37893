//! `mgm hash`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use mgm_hw_model::{Geometry, Gid, Index};
use serde::Serialize;

use super::files::{self, OutputFile};
use super::json::{self, AsText, Report};
use super::options::{self, Reporting};
use super::{Failure, Verdict, output};
use crate::hash::{Fit, Polynomial, pins_that_match_the_lead};
use crate::report::{Finding, Severity};
use crate::text::{Counted, GidInFull, Pins, parse_gid};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files of `pin GID BUCKET` lines, from scripts/record-pins.sh or `mgm replay --save-pins`
    #[arg(value_name = "PINS", required = true)]
    files: Vec<PathBuf>,
    /// Give this GID's bucket, if the pins settle it
    #[arg(long, value_name = "GID", value_parser = gid)]
    predict: Vec<Gid>,
    /// Save the function for --pins, if the pins confirm it
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// How many heads the card's table has [default: as the files say, or else Linux's 4096]
    #[arg(long, value_name = "N", value_parser = heads)]
    heads: Option<u32>,
    #[command(flatten)]
    reporting: Reporting,
}

fn gid(text: &str) -> Result<Gid, &'static str> {
    parse_gid(text).ok_or("write a GID as in ff12:401b:ffff::1, or as 32 hex digits")
}

fn heads(text: &str) -> Result<u32, &'static str> {
    Pins::check_heads(options::number(text)?)
}

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    files::refuse_overwriting(&arguments.files, &arguments.save)?;
    let (pins, stated_heads) = read(&arguments)?;
    let needed = pins.iter().map(|(_, bucket)| (bucket.get() + 1).next_power_of_two());
    let heads = stated_heads.unwrap_or_else(|| needed.fold(Geometry::LINUX.heads(), u32::max));
    let fit = Fit::new(pins, heads);
    let mut findings = arguments.reporting.findings();
    // A script that asks for a file must not take its absence for success.
    let grave = |it: Finding| match arguments.save {
        Some(_) => it.with_severity(Severity::Error),
        None => it,
    };
    fit.finding().into_iter().for_each(|finding| findings.push(grave(finding)));
    if let Some(path) = &arguments.save {
        save(&fit, path)?;
    }
    match arguments.reporting.json {
        true => write_json(&fit, &arguments.predict, findings.as_slice())?,
        false => write_text(&fit, stated_heads, &arguments.predict, findings.as_slice())?,
    }
    Ok(Verdict::of(findings.as_slice()))
}

fn save(fit: &Fit, path: &Path) -> Result<(), Failure> {
    let (pins, name) = (fit.confirmed_pins(), files::display_name(path));
    if pins.is_empty() {
        let lack = if fit.fits() { "is confirmed" } else { "fits" };
        eprintln!("{name} is not written, since no function {lack}");
        return Ok(());
    }
    if let left @ 1.. = fit.pins.len() - pins.len() {
        eprintln!("{name} leaves out {} that no spare pin tests", Counted(left, "pin"));
    }
    OutputFile::create(path)?.finish_with(|file| Pins::write_affine(&pins, fit.heads, file))
}

type Pairs = Vec<(Gid, Index)>;

/// The pins of all the files, and the number of heads if anything states it.
fn read(arguments: &Arguments) -> Result<(Pairs, Option<u32>), Failure> {
    let (mut pairs, mut heads) = (Pairs::new(), arguments.heads);
    for path in &arguments.files {
        let pins = Pins::read_observed(files::open(path)?, heads)
            .map_err(|error| Failure::in_file(path, error))?;
        if pins.iter().next().is_none() {
            let failure = Failure::new(format_args!("{} pins no GID", files::display_name(path)));
            return Err(failure.hint("write lines such as `pin ff12:401b:ffff::1 0xa20`"));
        }
        heads = heads.or(pins.heads());
        pairs.extend(pins.iter());
    }
    // A later file may have stated the heads.
    if let Some(heads) = heads
        && let Some((group, bucket)) = pairs.iter().find(|(_, bucket)| bucket.get() >= heads)
    {
        let message = format_args!("{group} is pinned to {bucket}, in a table of {heads} heads");
        return Err(Failure::new(message).hint("give the pins of one table at a time"));
    }
    Ok((pairs, heads))
}

fn write_text(
    fit: &Fit,
    stated_heads: Option<u32>,
    asked: &[Gid],
    findings: &[Finding],
) -> io::Result<()> {
    let mut out = output::stdout();
    let pins = Counted(fit.pins.len(), "pin");
    let assumed = if stated_heads.is_some() { "" } else { " (assumed; see --heads)" };
    writeln!(out, "{pins}, of a table with {} heads{assumed}", fit.heads)?;
    if let Some(function) = fit.function() {
        writeln!(out, "  fit        an affine function fits")?;
        let (tests, chance) = (Counted(fit.confirmation.tests, "spare pin"), fit.chance());
        writeln!(out, "  confirmed  by {tests}, which another kind of hash would give {chance}")?;
        let open = fit.open_bits();
        let (count, mask) = (open.count_ones(), GidInFull(Gid::from_bits(open)));
        match count {
            0 => writeln!(out, "  open bits  none")?,
            _ if fit.settles_every_group() => {
                writeln!(out, "  open bits  {count}, in the first byte, which is ff in any group")?;
            }
            _ => writeln!(out, "  open bits  {count} of the GID's 128: {mask}")?,
        }
        if let Some(polynomial) = Polynomial::of(function) {
            writeln!(out, "  form       {}", describe(polynomial))?;
        }
    } else if fit.fits() {
        writeln!(out, "  fit        an affine function fits, but too few pins test it")?;
    } else {
        writeln!(out, "  fit        nothing fits")?;
    }
    let matches = pins_that_match_the_lead(&fit.pins, fit.heads);
    let verdict = if matches == fit.pins.len() { "agrees" } else { "does not agree" };
    writeln!(out, "  the lead   {verdict}: CRC-16 0x100b gives {matches} of {pins}")?;
    for &group in asked {
        match fit.bucket(group) {
            Some(bucket) => writeln!(out, "{group} -> {bucket}")?,
            None => writeln!(out, "{group} -> not settled by these pins")?,
        }
    }
    findings.iter().try_for_each(|finding| output::write_finding(&mut out, finding))?;
    out.flush()
}

fn describe(polynomial: Polynomial) -> String {
    let (degree, first) =
        (polynomial.degree(), if polynomial.is_reflected { "low" } else { "high" });
    match polynomial.conventional() {
        1 => format!("that of an XOR fold into {}", Counted(degree, "bit")),
        terms => format!("that of a CRC-{degree} with polynomial {terms:#x}, {first} bit first"),
    }
}

#[derive(Serialize)]
struct Prediction {
    gid: AsText<Gid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bucket: Option<u32>,
}

#[derive(Serialize)]
struct JsonCrc {
    width: u32,
    polynomial: u64,
    reflected: bool,
}

#[derive(Serialize)]
struct JsonLead {
    agrees: bool,
    matches: usize,
}

fn write_json(fit: &Fit, asked: &[Gid], findings: &[Finding]) -> io::Result<()> {
    let mut report = Report::begin(output::stdout())?;
    report.field("pins", &fit.pins.len())?;
    report.field("heads", &fit.heads)?;
    report.field("fits", &fit.fits())?;
    report.field("confirmed", &fit.function().is_some())?;
    report.field("evidence_bits", &fit.confirmation.bits)?;
    report.field("spare", &fit.spare)?;
    report.field("confirming", &fit.confirming())?;
    report.field("open_bits", &AsText(Gid::from_bits(fit.open_bits())))?;
    if let Some(found) = fit.function().and_then(Polynomial::of) {
        let (width, polynomial) = (found.degree(), found.conventional());
        report.field("crc", &JsonCrc { width, polynomial, reflected: found.is_reflected })?;
    }
    let matches = pins_that_match_the_lead(&fit.pins, fit.heads);
    report.field("lead", &JsonLead { agrees: matches == fit.pins.len(), matches })?;
    report.list("predictions")?;
    for &group in asked {
        report
            .item(&Prediction { gid: AsText(group), bucket: fit.bucket(group).map(Index::get) })?;
    }
    report.field("findings", &json::findings(findings))?;
    report.end()
}
