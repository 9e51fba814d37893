//! What guests do, on its way to whoever shows or saves it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::SystemTime;

use mgm_hw_model::layout::Entry;
use mgm_hw_model::{Family, Geometry, Gid, Key, Lid, Mac, Port, Reception};

use super::joins::Exchange;
use crate::driver::Record;
use crate::fabric::{HostId, Link};
use crate::report::{Finding, Medium};

/// Something that a guest did, or that came of it.
pub enum Event {
    /// INIT_HCA has made an empty table.
    Initialised(Geometry),
    Command(TableCommand),
    /// A QP has sent a packet, and this is what its own card made of it.
    Sent(Vec<u8>, Reception),
    /// A port has sent a frame for an address, and it has come in again at a port of the same card.
    Frame(Port, Mac, Reception),
    /// Why the card refused or lost something.
    Refused(String),
    /// A finding, at its first showing since INIT_HCA.
    Found(Finding),
    // The rest happen only on a subnet.
    /// The guest has connected, or gone.
    Present(bool),
    /// The port has become active with this LID, or has ceased to be.
    Active(Option<Lid>),
    /// The user has cut a link, or restored it.
    Cut(Link, bool),
    Asked(Exchange),
    /// A group's packets from one sender have begun to miss the host for this reason, or have
    /// begun to arrive again.
    Misses {
        sender: HostId,
        group: Gid,
        reason: Option<String>,
    },
}

pub struct TableCommand {
    /// Its place among all the card's table commands, from 1, as faults count them.
    pub number: u64,
    pub record: Record,
    /// The group that was hashed.
    pub group: Option<Key>,
    pub family: Family,
    /// The bytes that were read or written.
    pub bytes: Option<Vec<u8>>,
}

impl TableCommand {
    pub fn entry(&self) -> Option<Entry<'_>> {
        Entry::of(self.family, self.bytes.as_deref()?)
    }
}

pub struct Stamped {
    pub time: SystemTime,
    /// The host concerned, if it is about one.
    pub host: Option<HostId>,
    pub event: Event,
}

/// A packet or frame, and when it was sent.
pub type Captured = (SystemTime, Medium, Vec<u8>);

/// The sending end of a bounded queue to a reader that may be slow.
pub struct Outlet<T> {
    sender: SyncSender<T>,
    /// With a count, an item that finds the queue full is left out. Without, its sender waits.
    left_out: Option<Arc<AtomicU64>>,
}

impl<T> Clone for Outlet<T> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), left_out: self.left_out.clone() }
    }
}

impl<T> Outlet<T> {
    const CAPACITY: usize = 16384;

    pub fn new(left_out: Option<Arc<AtomicU64>>) -> (Self, Receiver<T>) {
        let (sender, receiver) = mpsc::sync_channel(Self::CAPACITY);
        (Self { sender, left_out }, receiver)
    }

    pub fn send(&self, item: T) {
        match &self.left_out {
            // A reader goes only when the process is about to exit.
            None => drop(self.sender.send(item)),
            Some(count) if self.sender.try_send(item).is_err() => {
                count.fetch_add(1, Ordering::Relaxed);
            }
            Some(_) => {}
        }
    }
}

/// Where events and packets go.
#[derive(Clone)]
pub struct Outlets {
    pub events: Outlet<Stamped>,
    pub packets: Option<Outlet<Captured>>,
    /// Whether the packets that guests send are events too.
    pub shows_packets: bool,
}

impl Outlets {
    pub fn tell(&self, host: Option<HostId>, event: Event) {
        self.events.send(Stamped { time: SystemTime::now(), host, event });
    }

    pub fn capture(&self, medium: Medium, wire: &[u8]) {
        if let Some(packets) = &self.packets {
            packets.send((SystemTime::now(), medium, wire.to_vec()));
        }
    }
}
