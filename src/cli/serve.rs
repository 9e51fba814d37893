//! `mgm serve`.

mod card_view;
mod devices;
mod subnet_view;
mod topology;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::UNIX_EPOCH;

use self::card_view::{CardView, Detail};
use self::devices::Devices;
use self::subnet_view::SubnetView;
use super::files::{self, OutputFile};
use super::options::{PinsFile, Reporting};
use super::output::remark;
use super::{Failure, Verdict};
use crate::report::rules::scenario::FAULT_NOT_REACHED;
use crate::report::{Capture, Finding, Medium, write_image};
use crate::text::{Counted, Pins};
use crate::vm::{
    Captured, Ending, Event, Outlet, Plan, Problem, Server, Socket, SocketError, Stamped,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to listen for the `vfio-user-pci` device of QEMU 10.1 or later. Repeat it for several
    /// cards on one switch, whose ports wait for a subnet manager
    #[arg(long, value_name = "PATH", required = true)]
    socket: Vec<PathBuf>,
    /// Take the switches and links from this file, which has a `host` for each --socket
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    /// Obey `cut A B` and `restore A B` as they come from this named pipe, or `-`
    #[arg(long, value_name = "PIPE")]
    control: Option<PathBuf>,
    /// With several cards, also show each read of a table and each multicast packet
    #[arg(long)]
    verbose: bool,
    /// Show no table command and no packet, only what goes wrong and the final table
    #[arg(long, conflicts_with = "verbose")]
    quiet: bool,
    /// Save the (first card's) final table as a raw image, which `mgm table` reads
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    /// Save the packets and frames for Wireshark
    #[arg(long, value_name = "FILE")]
    pcap: Option<PathBuf>,
    #[command(flatten)]
    pins: PinsFile,
    #[command(flatten)]
    devices: Devices,
    #[command(flatten)]
    reporting: Reporting,
}

enum View {
    Card(CardView),
    Subnet(SubnetView),
}

pub fn main(arguments: Arguments) -> Result<Verdict, Failure> {
    let Arguments { socket: paths, image, pcap, pins, reporting, .. } = &arguments;
    let topology = topology::choose(arguments.topology.as_deref(), paths.len())?.map(Arc::new);
    if topology.is_none() && arguments.control.is_some() {
        let failure = Failure::in_flag("--control", "a card that is alone has no link to cut");
        return Err(failure.hint("repeat --socket, or give --topology"));
    }
    let control = arguments.control.as_deref().map(open_control).transpose()?;
    files::refuse_overwriting(&pins.path, image.iter().chain(pcap).chain(paths))?;
    let pins = pins.read(None)?;
    let devices = arguments.devices.make(paths.len(), topology.is_some(), &pins)?;
    let image = OutputFile::create_if(image.as_ref())?;
    let begin_capture =
        if arguments.devices.has_only_ethernet() { Capture::of_frames_alone } else { Capture::new };
    let pcap = OutputFile::create_if(pcap.as_ref())?.map(begin_capture).transpose()?;
    let sockets = paths.iter().map(|path| bind(path)).collect::<Result<Vec<_>, _>>()?;

    // A card that is alone waits for a slow reader. On a subnet, that would stall every guest.
    let left_out = topology.is_some().then(Arc::<AtomicU64>::default);
    let (outlet, events) = Outlet::new(left_out.clone());
    let (packet_outlet, packets) = Outlet::new(left_out.clone());
    let cannot_start = |error| Failure::new(format_args!("cannot start the server: {error}"));
    let server = Server::start(Plan {
        cards: sockets.iter().zip(devices).collect(),
        topology: topology.clone(),
        findings: &|| reporting.findings(),
        events: outlet,
        packets: pcap.is_some().then_some(packet_outlet),
        shows_packets: topology.is_none() && !arguments.quiet || arguments.verbose,
    })
    .map_err(cannot_start)?;
    if let Some((input, path)) = control.zip(arguments.control.clone()) {
        let complain = move |mistake| Failure::in_file(&path, mistake).print();
        server.take_statements(input, complain).map_err(cannot_start)?;
    }
    let recorder = pcap.map(|pcap| thread::spawn(|| record(packets, pcap)));
    for path in paths {
        remark(format_args!("waiting for a guest at {}", files::display_name(path)));
    }

    let detail = match arguments {
        Arguments { quiet: true, .. } => Detail::Failures,
        Arguments { verbose: false, .. } if topology.is_some() => Detail::Writes,
        _ => Detail::All,
    };
    let mut view = match topology {
        Some(it) => View::Subnet(SubnetView::begin(it, reporting.json, detail)?),
        None => View::Card(CardView::begin(reporting.json, detail)?),
    };
    follow(&events, &mut view, &pins)?;
    let mut ending = server.finish();
    let first = &mut ending.cards[0];
    let unreached = first.device.card_mut().disarm_faults();
    if unreached > 0 {
        let message = format!("the guest left before {} could strike", Counted(unreached, "fault"));
        first.findings.push(Finding::new(&FAULT_NOT_REACHED, message));
    }
    if let Some(image) = image {
        image.finish_with(|file| write_image(first.device.card().table(), file))?;
    }
    if let Some(recorder) = recorder {
        recorder.join().expect("recording does not panic")?.commit()?;
    }
    end(view, &ending, left_out.map_or(0, |count| count.load(Ordering::Relaxed)))
}

fn end(view: View, ending: &Ending, left_out: u64) -> Result<Verdict, Failure> {
    let Ending { cards, losses } = ending;
    match view {
        View::Card(view) => view.end(cards[0].device.card().table(), cards[0].findings.as_slice()),
        View::Subnet(view) => view.end(ending, left_out),
    }?;
    if let Some(problem) = cards.iter().find_map(|card| card.problem.as_ref()) {
        return Err(explain(problem));
    }
    let all = cards.iter().map(|card| &card.findings).chain([losses]);
    Ok(Verdict::of(&all.flat_map(|findings| findings.as_slice()).cloned().collect::<Vec<_>>()))
}

fn bind(path: &Path) -> Result<Socket, Failure> {
    Socket::bind(path).map_err(|error| {
        let failure = Failure::in_flag("--socket", &error);
        match error {
            SocketError::Io(_) => failure,
            _ => failure.hint("choose another path"),
        }
    })
}

/// A named pipe is opened for writing too, so that it outlasts each `echo` into it.
fn open_control(path: &Path) -> Result<Box<dyn io::Read + Send>, Failure> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    files::claim_input(path)?;
    let is_pipe = path.metadata().is_ok_and(|it| it.file_type().is_fifo());
    let file = File::options().read(true).write(is_pipe).open(path);
    Ok(Box::new(file.map_err(|error| Failure::in_file(path, error))?))
}

fn record(packets: Receiver<Captured>, mut pcap: Capture<OutputFile>) -> io::Result<OutputFile> {
    for (time, medium, wire) in packets {
        let time = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        match medium {
            Medium::InfiniBand => pcap.record(time, &wire),
            Medium::Ethernet => pcap.record_frame(time, &wire),
        }?;
    }
    Ok(pcap.into_inner())
}

/// Shows events as they come, until the last.
fn follow(events: &Receiver<Stamped>, view: &mut View, pins: &Pins) -> io::Result<()> {
    while let Ok(first) = events.recv() {
        for stamped in [first].into_iter().chain(events.try_iter()) {
            match view {
                View::Card(view) => view.show(&stamped.event),
                View::Subnet(view) => view.show(&stamped),
            }?;
            let Event::Initialised(table) = stamped.event else { continue };
            for (group, bucket) in pins.iter().filter(|&(_, bucket)| !table.is_head(bucket)) {
                remark(format_args!(
                    "the guest's table has no bucket {bucket}, so the pin of {group} keeps only \
                     its low bits"
                ));
            }
        }
        match view {
            View::Card(view) => view.flush(),
            View::Subnet(view) => view.flush(),
        }?;
    }
    Ok(())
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
