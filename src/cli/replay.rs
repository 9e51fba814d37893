//! `mgm replay`.

mod findings;
mod json;
mod tables;
mod text;

use std::io::Write;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mgm_hw_model::Geometry;

use super::files::{self, OutputFile};
use super::options::{self, PinsFile, Reporting};
use super::{Failure, Verdict, output};
use crate::log::diagnose::Reading;
use crate::log::replay::{LoggedCard, ReplayOptions, Shape, Snapshot};
use crate::log::{LogReader, Source, reading_order};
use crate::report::write_image;

/// A file that takes long enough to want a progress bar.
const LONG_FILE: u64 = 64 << 20;

const WANTED: &str = "it looks for IPoIB's lines (`ib0: multicast join failed for ...`), mthca's and \
    mlx4's (`MGM at index ... is full`), traces (`mthca_multicast_attach qp_num ...`, \
    `mgm-trace/1 ...`), OpenSM's `ERR 1B..`, and the output of saquery, ibv_devinfo -v, \
    ip maddr, ibdiagnet, mlxmcg and mckey. \
    It unpacks gzip, but no other compression, and no base64";

#[derive(clap::Args)]
pub struct Arguments {
    /// Logs, in any order: dmesg, syslog, a journal, opensm.log, or a mail that quotes them
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// The table was empty where the log begins, so state that it does not show is a divergence
    #[arg(long)]
    from_reset: bool,
    /// Entries in the table [default: what the log says, or 8192]
    #[arg(long, value_name = "N", value_parser = options::number::<u32>)]
    entries: Option<u32>,
    /// How many entries are hash heads [default: what the log says, or half]
    #[arg(long, value_name = "N", value_parser = options::number::<u32>)]
    heads: Option<u32>,
    /// Bytes in an entry [default: what the log says, or 256]
    #[arg(long, value_name = "N", value_parser = options::number::<u32>)]
    entry_size: Option<u32>,
    /// Save the traced calls as a scenario, which `mgm run` repeats
    #[arg(long, value_name = "FILE")]
    emit_scenario: Option<PathBuf>,
    /// Save the final table as a raw image, which `mgm table` reads
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    /// Save the buckets that the trace shows, for --pins
    #[arg(long, value_name = "FILE")]
    save_pins: Option<PathBuf>,
    #[command(flatten)]
    pins: PinsFile,
    #[command(flatten)]
    reporting: Reporting,
}

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    let Arguments { logs, emit_scenario, image, save_pins, pins, reporting, .. } = &arguments;
    let &Arguments { entries, heads, entry_size, from_reset, .. } = &arguments;
    let outputs = [emit_scenario, image, save_pins].into_iter().flatten();
    files::refuse_overwriting(logs.iter().chain(&pins.path), outputs)?;
    // The log may yet tell how many entries there are.
    options::geometry(entries.or(heads.map(|_| Geometry::MAX_ENTRIES)), heads, entry_size)?;
    let outputs = [
        OutputFile::create_if(emit_scenario.as_ref())?,
        OutputFile::create_if(image.as_ref())?,
        OutputFile::create_if(save_pins.as_ref())?,
    ];

    let options = ReplayOptions {
        shape: Shape { entries, heads, entry_size, family: None },
        pins: pins.read(heads)?.into(),
        from_reset,
        keep_events: reporting.json,
        keep_calls: emit_scenario.is_some(),
    };
    let names = logs.iter().map(|path| files::display_name(path)).collect();
    let mut reader = LogReader::new(names, options, &reporting.allow);
    read_in_order(&mut reader, logs)?;
    let reading = reader.finish();
    findings::warn_of_input(&reading.diagnoses);
    if reading.unrecognised_files().count() == logs.len() {
        let message = format_args!(
            "{}: no line about InfiniBand multicast was recognised",
            reading.diagnoses.files.join(", ")
        );
        return Err(Failure::new(message).hint(WANTED));
    }
    findings::warn_of_files(reading.unrecognised_files());
    save(&reading, outputs)?;

    match reporting.json {
        true => json::write(output::stdout(), &reading)?,
        false => text::write(output::stdout(), &reading)?,
    }
    Ok(Verdict::of(reading.diagnoses.list.iter().map(|diagnosis| &diagnosis.finding)))
}

fn read_in_order(reader: &mut LogReader, logs: &[PathBuf]) -> Result<(), Failure> {
    let open = |path| {
        let input = progress(path).wrap_read(files::open(path)?);
        Source::open(input).map_err(|error| Failure::in_file(path, error))
    };
    let (mut starts, mut streams) = (Vec::new(), Vec::new());
    for path in logs {
        let source = open(path)?;
        starts.push((logs.len() > 1).then(|| source.start()).flatten());
        // A pipe can be read only once, and there may be more files than can be open together.
        streams.push(Some(source).filter(|_| files::is_standard_input(path) || !path.is_file()));
    }
    for file in reading_order(&starts) {
        let path = &logs[file];
        let source = streams[file].take().map_or_else(|| open(path), Ok)?;
        reader.read(file, source, starts[file]).map_err(|error| Failure::in_file(path, error))?;
    }
    Ok(())
}

/// It draws on a terminal only.
fn progress(path: &Path) -> ProgressBar {
    let length = std::fs::metadata(path).map_or(0, |file| file.len());
    if length < LONG_FILE {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}");
    let bar = ProgressBar::new(length).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.expect("the template is well formed"))
}

fn save(reading: &Reading, outputs: [Option<OutputFile>; 3]) -> Result<(), Failure> {
    if outputs.iter().all(Option::is_none) {
        return Ok(());
    }
    let (card, snapshot) = only_traced_card(reading)?;
    let [scenario, image, pins] = outputs;
    if let Some(image) = image {
        if !snapshot.is_complete {
            let failure =
                Failure::in_flag("--image", "the log does not show all of the chains that it uses");
            return Err(failure.hint(
                "trace from the driver's start, or add --from-reset if the table was empty",
            ));
        }
        image.finish_with(|file| write_image(&snapshot.table, file))?;
    }
    if let Some(scenario) = scenario {
        scenario.finish_with(|file| write!(file, "{}", card.scenario()))?;
    }
    pins.map_or(Ok(()), |pins| pins.finish_with(|file| write!(file, "{}", card.facts.pins())))
}

fn only_traced_card(reading: &Reading) -> Result<(&LoggedCard, &Snapshot), Failure> {
    // Under kprobes, a card whose driver is loaded again looks like a second card.
    let has_groups = reading.traced().any(|(.., snapshot)| !snapshot.groups.is_empty());
    let mut traced = reading.traced().filter(|(.., it)| !(has_groups && it.groups.is_empty()));
    match (traced.next(), traced.next()) {
        (Some((_, card, snapshot)), None) => Ok((card, snapshot)),
        (None, _) => Err(Failure::new(
            "there is nothing to save: the log has no trace since the last reset",
        )
        .hint("stock kernels log no QP numbers or buckets; docs/bring-up.md says how to get them")),
        _ => Err(Failure::new("the log traces several cards, and a saved file describes one")
            .hint("pick one card's lines with grep")),
    }
}
