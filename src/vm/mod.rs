//! The card as a PCI device for a virtual machine: a vfio-user server, with the judge looking on.
//!
//! The guest is served on a thread of its own, which streams [`Event`]s to whoever shows them, so
//! that a slow terminal does not make the driver's commands time out.

mod interrupts;
mod memory;
mod session;
mod socket;
mod watch;

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{io, thread};

use mgm_hw_model::{Geometry, Gid, PciDevice, Reception};

use self::session::SharedSession;
pub use self::socket::{Socket, SocketError};
use crate::driver::Record;
use crate::report::{Finding, Findings};

/// How far the guest may run ahead of the display.
const EVENTS_IN_FLIGHT: usize = 4096;
const THREAD: &str = "vfio-user";

/// Something that the guest did, or that came of it.
pub enum Event {
    /// INIT_HCA has made an empty table.
    Initialised(Geometry),
    Command(TableCommand),
    /// A QP has sent a packet, this long after 1970.
    Sent {
        time: Duration,
        wire: Vec<u8>,
        reception: Reception,
    },
    /// Why the card refused or lost something.
    Refused(String),
    /// A finding, at its first showing.
    Found(Finding),
    /// The last event.
    Ended(Box<Ending>),
}

pub struct TableCommand {
    /// Its place among all table commands, from 1, as faults count them.
    pub number: u64,
    pub record: Record,
    /// The GID that was hashed.
    pub group: Option<Gid>,
    /// The bytes that were read or written.
    pub entry: Option<Vec<u8>>,
}

pub struct Ending {
    pub device: PciDevice,
    pub findings: Findings,
    /// Why the guest could not be served.
    pub problem: Option<Problem>,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("the guest's memory is not shared with the card, so no mailbox can be read")]
    MemoryNotShared,
    #[error("a message from the client could not be handled: {0}")]
    Garbled(String),
    #[error("the connection failed: {0}")]
    Connection(vfio_user::Error),
}

/// Serves one guest, until it goes or the process is told to stop.
pub fn serve(
    socket: &Socket,
    device: PciDevice,
    findings: Findings,
) -> io::Result<Receiver<Event>> {
    let (sender, events) = mpsc::sync_channel(EVENTS_IN_FLIGHT);
    let mut session = SharedSession::new(device, findings, sender);
    let server = session::server(socket.listener()?);

    let interrupted = session.clone();
    ctrlc::set_handler(move || interrupted.end(None)).map_err(io::Error::other)?;
    // The library panics on a malformed greeting. That is bad input, and is reported as such.
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if thread::current().name() != Some(THREAD) {
            usual_hook(panic);
        }
    }));
    thread::Builder::new().name(THREAD.into()).spawn(move || {
        let problem = loop {
            match panic::catch_unwind(AssertUnwindSafe(|| server.run(&mut session))) {
                Err(panic) => break Some(Problem::Garbled(message_of(&*panic))),
                Ok(Err(error)) if !is_departure(&error) => break Some(Problem::Connection(error)),
                Ok(_) if session.has_begun() => break None,
                // Whoever connects and leaves without using the device was not the guest.
                Ok(_) => {}
            }
        };
        session.end(problem);
    })?;
    Ok(events)
}

fn message_of(panic: &dyn Any) -> String {
    let literal = || panic.downcast_ref::<&str>().map(ToString::to_string);
    panic.downcast_ref::<String>().cloned().or_else(literal).unwrap_or_default()
}

/// A VMM that is killed leaves in the middle of a message.
fn is_departure(error: &vfio_user::Error) -> bool {
    let kind = match error {
        vfio_user::Error::StreamWrite(error) => error.kind(),
        vfio_user::Error::ReceiveWithFd(error) => io::Error::from(*error).kind(),
        _ => return false,
    };
    matches!(kind, io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset)
}
