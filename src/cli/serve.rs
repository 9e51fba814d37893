//! `mgm serve`.

mod view;

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;

use mgm_hw_model::{BucketHash, Fault, PciDevice};

use self::view::View;
use super::files::{self, OutputFile};
use super::options::{self, PinsFile, Reporting};
use super::{Failure, Verdict};
use crate::report::rules::scenario::FAULT_NOT_REACHED;
use crate::report::{Capture, Finding, write_image};
use crate::text::{Counted, Pins};
use crate::vm::{self, Ending, Event, Problem, Socket, SocketError};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to listen for the `vfio-user-pci` device of QEMU 10.1 or later
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// Save the final table as a raw image, which `mgm table` reads
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    /// Save the packets for Wireshark
    #[arg(long, value_name = "FILE")]
    pcap: Option<PathBuf>,
    #[command(flatten)]
    pins: PinsFile,
    /// Hash every GID that is not pinned to bucket 0, so that they all collide
    #[arg(long)]
    one_bucket: bool,
    /// Give table command N, as the output numbers them, INTERNAL_ERR and no effect
    #[arg(long, value_name = "N", value_parser = command_number, value_delimiter = ',')]
    fail: Vec<u32>,
    /// Let table command N take effect, but only complete after the driver has given up
    #[arg(long, value_name = "N", value_parser = command_number, value_delimiter = ',')]
    fail_late: Vec<u32>,
    #[command(flatten)]
    reporting: Reporting,
}

fn command_number(text: &str) -> Result<u32, &'static str> {
    Some(options::number(text)?).filter(|&number| number > 0).ok_or("commands count from 1")
}

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    let Arguments { socket: path, image, pcap, pins, reporting, .. } = &arguments;
    files::refuse_overwriting(&pins.path, image.iter().chain(pcap).chain([path]))?;
    let pins = pins.read(None)?;
    let device = device(&arguments, &pins)?;
    let image = OutputFile::create_if(image.as_ref())?;
    let mut pcap = OutputFile::create_if(pcap.as_ref())?.map(Capture::new).transpose()?;

    let socket = Socket::bind(path).map_err(|error| {
        let failure = Failure::in_flag("--socket", &error);
        match error {
            SocketError::Io(_) => failure,
            _ => failure.hint("choose another path"),
        }
    })?;
    let events = vm::serve(&socket, device, reporting.findings())
        .map_err(|error| Failure::new(format_args!("cannot start the server: {error}")))?;
    remark(format_args!("waiting for a guest at {}", files::display_name(path)));

    let mut view = View::begin(reporting.json)?;
    let Ending { mut device, mut findings, problem } =
        follow(&events, &mut view, &mut pcap, &pins)?;
    let unreached = device.card_mut().disarm_faults();
    if unreached > 0 {
        let message = format!("the guest left before {} could strike", Counted(unreached, "fault"));
        findings.push(Finding::new(&FAULT_NOT_REACHED, message));
    }

    if let Some(image) = image {
        image.finish_with(|file| write_image(device.card().table(), file))?;
    }
    pcap.map(Capture::into_inner).map_or(Ok(()), OutputFile::commit)?;
    view.end(device.card().table(), findings.as_slice())?;
    problem.map_or(Ok(Verdict::of(findings.as_slice())), |problem| Err(explain(&problem)))
}

fn device(arguments: &Arguments, pins: &Pins) -> Result<PciDevice, Failure> {
    let mut device = PciDevice::new();
    let card = device.card_mut();
    if arguments.one_bucket {
        *card.hash_mut() = BucketHash::from_fn(|_| 0);
    }
    pins.apply_to(card.hash_mut());
    if let Some(twice) = arguments.fail.iter().find(|nth| arguments.fail_late.contains(nth)) {
        return Err(Failure::in_flag("--fail-late", format!("--fail names command {twice} too")));
    }
    arguments.fail.iter().for_each(|&nth| card.arm_fault(nth, Fault::Fail));
    arguments.fail_late.iter().for_each(|&nth| card.arm_fault(nth, Fault::Late));
    Ok(device)
}

/// Shows events as they come, until the last.
fn follow(
    events: &Receiver<Event>,
    view: &mut View,
    pcap: &mut Option<Capture<OutputFile>>,
    pins: &Pins,
) -> Result<Ending, Failure> {
    loop {
        let event = match events.try_recv() {
            Ok(event) => event,
            Err(_) => {
                view.flush()?;
                events.recv().map_err(|_| Failure::new("the server has stopped"))?
            }
        };
        view.show(&event)?;
        match (event, pcap.as_mut()) {
            (Event::Ended(ending), _) => return Ok(*ending),
            (Event::Sent { time, wire, .. }, Some(pcap)) => pcap.record(time, &wire)?,
            (Event::Initialised(table), _) => {
                for (group, bucket) in pins.iter().filter(|&(_, bucket)| !table.is_head(bucket)) {
                    remark(format_args!(
                        "the guest's table has no bucket {bucket}, so the pin of {group} keeps \
                         only its low bits"
                    ));
                }
            }
            _ => {}
        }
    }
}

fn explain(problem: &Problem) -> Failure {
    Failure::new(problem).hint(match problem {
        Problem::MemoryNotShared => {
            "give QEMU `-object memory-backend-memfd,id=ram,size=512M,share=on` and \
             `-machine memory-backend=ram`"
        }
        _ => "the socket is for the `vfio-user-pci` device of QEMU 10.1 or later",
    })
}

/// Tells of progress. There is nowhere to report a failure to do so.
fn remark(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}
