//! `mgm hash`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use mgm_hw_model::{Family, Geometry, Gid, Index, Key, Mac, Port, Protocol};
use serde::Serialize;

use super::files::{self, OutputFile};
use super::json::{self, AsText, JsonKey, Report};
use super::options::{self, Reporting};
use super::{Failure, Verdict, output};
use crate::hash::{Fit, Polynomial, pins_that_match_the_lead};
use crate::report::{Finding, Severity};
use crate::text::{Counted, GidInFull, Listed, Pins, parse_gid};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files of `pin GID BUCKET` lines, from scripts/record-pins.sh or `mgm replay --save-pins`
    #[arg(value_name = "PINS", required = true)]
    files: Vec<PathBuf>,
    /// Give this GID's bucket, or this MAC's at each port, if the pins settle it
    #[arg(long, value_name = "GID", value_parser = keys)]
    predict: Vec<Keys>,
    /// Save the function for --pins, if the pins confirm it
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// How many heads the card's table has [default: as the files say, or else Linux's 4096]
    #[arg(long, value_name = "N", value_parser = heads)]
    heads: Option<u32>,
    #[command(flatten)]
    reporting: Reporting,
}

type Keys = Vec<Key>;

fn keys(text: &str) -> Result<Keys, &'static str> {
    if let Ok(mac) = text.parse::<Mac>() {
        return Ok([1, 2].map(|port| Key::ethernet(mac, Port::new(port))).into());
    }
    let group =
        parse_gid(text).ok_or("write a GID as in ff12:401b:ffff::1, or as 32 hex digits")?;
    Ok(vec![group.into()])
}

fn heads(text: &str) -> Result<u32, &'static str> {
    Pins::check_heads(options::number(text)?)
}

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    files::refuse_overwriting(&arguments.files, &arguments.save)?;
    let (pins, stated_heads) = read(&arguments)?;
    let needed = pins.iter().map(|(_, bucket)| (bucket.get() + 1).next_power_of_two());
    let heads = stated_heads.unwrap_or_else(|| needed.fold(Geometry::LINUX.heads(), u32::max));
    let asked = arguments.predict.concat();
    let [fit, ethernet] = [Protocol::InfiniBand, Protocol::Ethernet].map(|protocol| {
        let own = pins.iter().filter(|(key, _)| key.protocol() == protocol);
        Fit::new(protocol, own.map(|&(key, bucket)| (key.gid(), bucket)).collect(), heads)
    });
    let ethernet = Some(&ethernet).filter(|it| !it.pins.is_empty());
    let predict = |&key: &Key| {
        let own = if key.protocol() == Protocol::Ethernet { ethernet } else { Some(&fit) };
        (key, own.and_then(|it| it.bucket(key.gid())))
    };
    let predictions: Vec<_> = asked.iter().map(predict).collect();
    let mut findings = arguments.reporting.findings();
    // A script that asks for a file must not take its absence for success.
    let grave = |it: Finding| match arguments.save {
        Some(_) => it.with_severity(Severity::Error),
        None => it,
    };
    fit.finding().into_iter().for_each(|finding| findings.push(grave(finding)));
    ethernet.and_then(Fit::finding).into_iter().for_each(|finding| findings.push(finding));
    if let Some(path) = &arguments.save {
        save(&fit, ethernet, path)?;
    }
    let answer = Answer { fit: &fit, ethernet, predictions, findings: findings.as_slice() };
    match arguments.reporting.json {
        true => write_json(&answer)?,
        false => write_text(&answer, stated_heads.is_some())?,
    }
    Ok(Verdict::of(findings.as_slice()))
}

struct Answer<'a> {
    fit: &'a Fit,
    /// Only a ConnectX's pins have one.
    ethernet: Option<&'a Fit>,
    predictions: Vec<(Key, Option<Index>)>,
    findings: &'a [Finding],
}

fn save(fit: &Fit, ethernet: Option<&Fit>, path: &Path) -> Result<(), Failure> {
    let name = files::display_name(path);
    if fit.confirmed_pins().is_empty() {
        let lack = if fit.fits() { "is confirmed" } else { "fits" };
        eprintln!("{name} is not written, since no function {lack}");
        return Ok(());
    }
    let fits = || ethernet.into_iter().chain([fit]);
    let keyed =
        |fit: &Fit| Vec::from_iter(fit.confirmed_pins().iter().map(|it| (fit.key(it.0), it.1)));
    let pins: Pins = fits().flat_map(keyed).collect();
    if let left @ 1.. = fits().map(|it| it.pins.len()).sum::<usize>() - pins.keyed().len() {
        eprintln!("{name} leaves out {} that no spare pin tests", Counted(left, "pin"));
    }
    OutputFile::create(path)?.finish_with(|file| pins.write_affine(fit.heads, file))
}

type Pairs = Vec<(Key, Index)>;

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
        pairs.extend(pins.keyed());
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

fn write_text(answer: &Answer<'_>, are_heads_stated: bool) -> io::Result<()> {
    let (mut out, fit) = (output::stdout(), answer.fit);
    let pins = Counted(fit.pins.len(), "pin");
    let assumed = if are_heads_stated { "" } else { " (assumed; see --heads)" };
    writeln!(out, "{pins}, of a table with {} heads{assumed}", fit.heads)?;
    write_fit(&mut out, fit)?;
    let matches = pins_that_match_the_lead(&fit.pins, fit.heads);
    let verdict = if matches == fit.pins.len() { "agrees" } else { "does not agree" };
    writeln!(out, "  the lead   {verdict}: CRC-16 0x100b gives {matches} of {pins}")?;
    if let Some(fit) = answer.ethernet {
        writeln!(out, "{} of the Ethernet hash", Counted(fit.pins.len(), "pin"))?;
        write_fit(&mut out, fit)?;
    }
    for (group, bucket) in &answer.predictions {
        match bucket {
            Some(bucket) => writeln!(out, "{group} -> {bucket}")?,
            None => writeln!(out, "{group} -> not settled by these pins")?,
        }
    }
    answer.findings.iter().try_for_each(|finding| output::write_finding(&mut out, finding))?;
    out.flush()
}

/// The ports at which a fit settles every multicast address.
fn settled_ports(fit: &Fit) -> Vec<u8> {
    let is_settled = |&port: &u8| {
        (0..48).all(|bit| {
            let [_, _, mac @ ..] = (1_u64 << 40 | 1 << bit).to_be_bytes();
            let key = Key::ethernet(Mac::from_bytes(mac), Port::new(port));
            fit.function().is_some_and(|it| it.bucket(key.gid()).is_some())
        })
    };
    [1, 2].into_iter().filter(is_settled).collect()
}

fn write_fit(out: &mut impl Write, fit: &Fit) -> io::Result<()> {
    if let Some(function) = fit.function() {
        writeln!(out, "  fit        an affine function fits")?;
        let (tests, chance) = (Counted(fit.confirmation.tests, "spare pin"), fit.chance());
        writeln!(out, "  confirmed  by {tests}, which another kind of hash would give {chance}")?;
        let open = fit.open_bits();
        let (count, mask) = (open.count_ones(), GidInFull(Gid::from_bits(open)));
        match count {
            _ if fit.protocol == Protocol::Ethernet => {
                let ports = Listed(settled_ports(fit));
                writeln!(out, "  settled    every multicast address, at these ports: {ports}")?;
            }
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
    Ok(())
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
    #[serde(flatten)]
    key: JsonKey,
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

fn write_json(&Answer { fit, ethernet, ref predictions, findings }: &Answer<'_>) -> io::Result<()> {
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
    if let Some(fit) = ethernet {
        let fields = serde_json::json!({
            "pins": fit.pins.len(),
            "fits": fit.fits(),
            "confirmed": fit.function().is_some(),
            "evidence_bits": fit.confirmation.bits,
            "settled_ports": settled_ports(fit),
        });
        report.field("ethernet", &fields)?;
    }
    report.list("predictions")?;
    for &(key, bucket) in predictions {
        let family = key.frame_class().map_or(Family::InfiniHost, |_| Family::ConnectX);
        report
            .item(&Prediction { key: JsonKey::new(key, family), bucket: bucket.map(Index::get) })?;
    }
    report.field("findings", &json::findings(findings))?;
    report.end()
}
