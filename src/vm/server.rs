//! The threads that serve the guests, from the first connection to the last guest's going.

use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixListener;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mgm_hw_model::PciDevice;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::control;
use super::events::{Captured, Outlet, Outlets, Stamped};
use super::judges::Judges;
use super::network::Network;
use super::protocol::{self, Request};
use super::session::{CardEnding, Problem, Session};
use super::socket::Socket;
use super::watch::{Watch, lock};
use crate::fabric::HostId;
use crate::report::Findings;
use crate::subnet::Topology;
use crate::text::InputError;

/// When the last guest has gone but a card has had none yet, that one's guest has this long to come.
const LATECOMERS: Duration = Duration::from_secs(5);

/// It is taken at the end, after which the threads that are left do nothing.
type SharedSession = Arc<Mutex<Option<Session>>>;

pub struct Plan<'a> {
    pub cards: Vec<(&'a Socket, PciDevice)>,
    /// With a host for each card. Without one there is one card, which is alone.
    pub topology: Option<Arc<Topology>>,
    /// Gives an empty collection for each judge.
    pub findings: &'a dyn Fn() -> Findings,
    pub events: Outlet<Stamped>,
    pub packets: Option<Outlet<Captured>>,
    pub shows_packets: bool,
}

pub struct Ending {
    pub cards: Vec<CardEnding>,
    /// The findings about packets between cards.
    pub losses: Findings,
}

enum News {
    Came(HostId),
    Went,
    Interrupted,
}

pub struct Server {
    subnet: Option<(Arc<Topology>, Arc<Mutex<Network>>)>,
    supervisor: JoinHandle<Ending>,
}

impl Server {
    /// Serves until the last guest has gone or the process is told to stop. Then the plan's
    /// outlets close.
    pub fn start(plan: Plan<'_>) -> io::Result<Self> {
        let Plan { cards, topology, findings, events, packets, shows_packets } = plan;
        let outlets = Outlets { events, packets, shows_packets };
        let mut queues = Vec::new().into_iter();
        let subnet = topology.map(|topology| {
            let (network, ends) = Network::new(topology.clone(), findings(), outlets.clone());
            queues = ends.into_iter();
            (topology, Arc::new(Mutex::new(network)))
        });
        let network = subnet.as_ref().map(|(_, network)| network.clone());

        let (reporter, news) = mpsc::channel();
        let mut sessions = Vec::new();
        for (host, (socket, device)) in (0..).map(HostId).zip(cards) {
            let judges = Judges::new(device.card().hash().clone(), findings());
            let watch = Watch::new(host, judges, outlets.clone(), network.clone());
            let session = Arc::new(Mutex::new(Some(Session::new(device, watch))));
            sessions.push(session.clone());
            if let Some(queue) = queues.next() {
                let session = session.clone();
                let take = move |incoming| with(&session, |it| it.take(incoming)).unwrap_or(());
                thread::Builder::new().spawn(|| queue.into_iter().for_each(take))?;
            }
            let (listener, reporter) = (socket.listener()?, reporter.clone());
            thread::Builder::new().spawn(move || listen(&listener, host, &session, &reporter))?;
        }
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
        thread::Builder::new()
            .spawn(move || signals.forever().try_for_each(|_| reporter.send(News::Interrupted)))?;

        let supervisor = thread::Builder::new().spawn(move || {
            wait_for_the_end(&news, sessions.len());
            let cards =
                sessions.iter().filter_map(|it| lock(it).take()).map(Session::end).collect();
            Ending { cards, losses: network.map(|it| lock(&it).end()).unwrap_or_default() }
        })?;
        Ok(Self { subnet, supervisor })
    }

    /// Obeys `cut` and `restore` from `input` as they come, and tells `complain` of each mistake.
    pub fn take_statements(
        &self,
        input: impl Read + Send + 'static,
        complain: impl Fn(InputError) + Send + 'static,
    ) -> io::Result<()> {
        let Some((topology, network)) = self.subnet.clone() else { return Ok(()) };
        let read = move || {
            let result = control::read_statements(input, &topology, |statement| match statement {
                Ok((link, is_cut)) => lock(&network).set_cut(link, is_cut),
                Err(mistake) => complain(mistake.into()),
            });
            result.unwrap_or_else(complain);
        };
        thread::Builder::new().spawn(read).map(drop)
    }

    pub fn finish(self) -> Ending {
        self.supervisor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn with<T>(session: &SharedSession, work: impl FnOnce(&mut Session) -> T) -> Option<T> {
    lock(session).as_mut().map(work)
}

/// Serves one client after another. No lock is held while it waits for one.
fn listen(listener: &UnixListener, host: HostId, session: &SharedSession, reporter: &Sender<News>) {
    for stream in listener.incoming() {
        // Whoever connects and leaves without using the device was not a guest.
        let mut is_guest = false;
        let mut arrive = || {
            if !std::mem::replace(&mut is_guest, true) {
                let _ = reporter.send(News::Came(host));
                with(session, Session::guest_came);
            }
        };
        let is_listening = stream.is_ok();
        let result = stream.and_then(|stream| {
            protocol::converse(&stream, |request, files| {
                use Request::{DeviceInfo, InterruptInfo, RegionInfo, Version};
                if !matches!(request, Version(_) | DeviceInfo | RegionInfo(_) | InterruptInfo(_)) {
                    arrive();
                }
                let reply = with(session, |it| it.answer(request, files));
                reply.ok_or(ErrorKind::NotConnected)?
            })
        });
        let problem = result.err().inspect(|_| arrive()).map(|error| match error.kind() {
            ErrorKind::InvalidData => Problem::Garbled(error),
            _ => Problem::Connection(error),
        });
        if is_guest {
            with(session, |it| it.guest_went(problem));
            let _ = reporter.send(News::Went);
        }
        if !is_listening {
            return;
        }
    }
}

fn wait_for_the_end(news: &Receiver<News>, cards: usize) {
    let (mut present, mut has_had_guest) = (0, vec![false; cards]);
    loop {
        let next = match has_had_guest.iter().filter(|&&has| has).count() {
            used if used == 0 || present > 0 => news.recv().ok(),
            used if used < cards => news.recv_timeout(LATECOMERS).ok(),
            _ => None,
        };
        match next {
            Some(News::Came(host)) => (present, has_had_guest[host]) = (present + 1, true),
            Some(News::Went) => present -= 1,
            Some(News::Interrupted) | None => return,
        }
    }
}
