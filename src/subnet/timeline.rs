//! What happens in the subnet, as values and as sentences.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use mgm_hw_model::{Gid, Key, Lid, Qpn, Reception};

use super::packet::{Fate, Miss, Packet};
use super::port::PortEvent;
use super::query::Silence;
use super::record::{Method, Record, Refusal, Request};
use super::topology::Topology;
use crate::driver;
use crate::fabric::{HostId, Loss};
use crate::host::CallError;
use crate::text::{Counted, Errno, Listed};

/// Who asked a host's multicast core to join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consumer {
    Ipoib,
    Application(Qpn),
}

#[derive(Clone, Debug)]
pub struct Event {
    pub time: Duration,
    /// The host concerned. Without one it is the SM's own affair.
    pub host: Option<HostId>,
    pub what: What,
}

#[derive(Clone, Debug)]
pub enum What {
    Restarted,
    Swept,
    PortDropped { groups: usize },
    PortFound { reregisters: bool },
    PortEvent(PortEvent),
    GroupCreated(Gid, Lid),
    GroupDeleted(Gid, Lid),
    Asked(Request),
    Answered(Request, Result<Record, Refusal>),
    Unanswered(Request, Silence),
    TimedOut(Request),
    LeaveAbandoned(Gid),
    Completed(Consumer, Gid, Result<(), Errno>),
    Called(driver::Request, Result<(), CallError>),
    IpoibJoining(Gid),
    IpoibFlushed,
    HandleReleased { group: Gid, qpn: Qpn, references: u32 },
    Closed { after: Duration },
    Packet(Packet, Fate),
    Arrived(Packet, Reception),
    Lost(Packet, Miss),
    // These two are for files, and not for the timeline.
    Logged(String),
    Wire(Vec<u8>),
}

impl What {
    /// Its name in JSON, which never changes, and its group. `None` if it is not for the timeline.
    pub fn kind(&self) -> Option<(&'static str, Option<Gid>)> {
        Some(match *self {
            Self::Restarted => ("restart", None),
            Self::Swept => ("sweep", None),
            Self::PortDropped { .. } => ("port-dropped", None),
            Self::PortFound { .. } => ("port-found", None),
            Self::PortEvent(_) => ("port-event", None),
            Self::GroupCreated(group, _) => ("group-created", Some(group)),
            Self::GroupDeleted(group, _) => ("group-deleted", Some(group)),
            Self::Asked(Request { method: Method::Leave, group, .. }) => ("sa-leave", Some(group)),
            Self::Asked(request) => ("sa-join", Some(request.group)),
            Self::Answered(request, Ok(_)) => ("sa-ok", Some(request.group)),
            Self::Answered(request, Err(_)) => ("sa-refused", Some(request.group)),
            Self::Unanswered(request, _) => ("sa-unanswered", Some(request.group)),
            Self::TimedOut(request) => ("sa-timeout", Some(request.group)),
            Self::LeaveAbandoned(group) => ("leave-abandoned", Some(group)),
            Self::Completed(_, group, Ok(())) => ("join-ok", Some(group)),
            Self::Completed(_, group, Err(_)) => ("join-failed", Some(group)),
            Self::Called(call, Ok(())) => (call.name(), call.key().map(Key::gid)),
            Self::Called(driver::Request::Attach { key, .. }, _) => {
                ("attach-failed", Some(key.gid()))
            }
            Self::Called(call, _) => ("detach-failed", call.key().map(Key::gid)),
            Self::IpoibJoining(group) => ("ipoib-join", Some(group)),
            Self::IpoibFlushed => ("ipoib-flush", None),
            Self::HandleReleased { group, .. } => ("ibal-release", Some(group)),
            Self::Closed { .. } => ("ibal-closed", None),
            Self::Packet(packet, Fate::Sent(_)) => ("packet-sent", Some(packet.group)),
            Self::Packet(packet, Fate::Held) => ("packet-held", Some(packet.group)),
            Self::Packet(packet, Fate::Refused) => ("packet-refused", Some(packet.group)),
            Self::Packet(packet, Fate::Dropped(_)) => ("packet-dropped", Some(packet.group)),
            Self::Arrived(packet, _) => ("packet-arrived", Some(packet.group)),
            Self::Lost(packet, _) => ("packet-lost", Some(packet.group)),
            Self::Logged(_) | Self::Wire(_) => return None,
        })
    }

    /// The result of a consumer's join, attach or detach: 0 or Linux's negative value.
    pub fn errno(&self) -> Option<i32> {
        match *self {
            Self::Completed(.., Ok(())) | Self::Called(_, Ok(())) => Some(0),
            Self::Completed(.., Err(errno)) | Self::Called(_, Err(CallError::Errno(errno))) => {
                Some(errno.get())
            }
            _ => None,
        }
    }

    /// The status word of the SA's answer.
    pub fn status(&self) -> Option<u16> {
        let Self::Answered(_, answer) = self else { return None };
        Some(answer.map_or_else(|refusal| refusal.status().0, |_| 0))
    }

    /// The QPs that got a packet which arrived.
    pub fn received(&self) -> Option<Vec<Qpn>> {
        let Self::Arrived(_, reception) = self else { return None };
        Some(reception.received())
    }
}

impl Topology {
    /// Something that happened, in a sentence whose subject is the event's host.
    pub fn describe<'a>(&'a self, what: &'a What) -> impl Display + 'a {
        Sentence(self, what)
    }

    /// Why a host missed a packet. The simulated SM's tables always follow the SA's records.
    pub fn explain(&self, miss: Miss) -> String {
        let loss = match miss {
            Miss::Unsent(fate) => return format!("it {fate}"),
            Miss::Lost(loss) => loss,
        };
        self.name_hop(loss)
            + match loss {
                Loss::NoEntry(..) => ", as the SA has no member behind it",
                Loss::NotForwarded(..) => ", which the SA does not list for it",
                _ => "",
            }
    }
}

/// What a card made of a packet, as in `received by 0x406; dropped for 0x407: no such QP`.
pub struct Received<'a>(pub &'a Reception);

impl Display for Received<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(reason) = self.0.dropped() {
            return write!(f, "dropped by the card: {reason}");
        }
        write!(f, "received by {}", Listed(&self.0.received()))?;
        let mut drops = self.0.copies().iter().filter_map(|(qpn, fate)| Some((qpn, fate.err()?)));
        drops.try_for_each(|(qpn, reason)| write!(f, "; dropped for {qpn}: {reason}"))
    }
}

struct Sentence<'a>(&'a Topology, &'a What);

impl Display for Sentence<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let verb =
            |request: Request| if request.method == Method::Leave { "leave" } else { "join" };
        match *self.1 {
            What::Restarted => f.write_str("starts again, and knows no port and no join"),
            What::Swept => f.write_str("sweeps, and routes round what is cut"),
            What::PortDropped { groups } => {
                write!(f, "is dropped by the SM, and from {} at the SA", Counted(groups, "group"))
            }
            What::PortFound { reregisters } => {
                let how = if reregisters { "with" } else { "without" };
                write!(f, "is found again by the SM, {how} client reregister")
            }
            What::PortEvent(event) => {
                let mut names = PortEvent::NAMES.iter().filter(|(_, named)| *named == event);
                names.try_for_each(|(name, _)| write!(f, "gets the event {name}"))
            }
            What::GroupCreated(group, mlid) => write!(f, "creates {group} with MLID {mlid}"),
            What::GroupDeleted(group, mlid) => write!(f, "deletes {group}, and frees MLID {mlid}"),
            What::Asked(request @ Request { group, state, .. }) => {
                write!(f, "asks the SA to {} {group} ({state})", verb(request))
            }
            What::Answered(request, Ok(Record { mlid, state, .. })) => {
                let (verb, group) = (verb(request), request.group);
                write!(f, "{verb} of {group} granted: MLID {mlid}, state {state}")
            }
            What::Answered(request, Err(refusal)) => {
                let (verb, group, (code, name)) = (verb(request), request.group, refusal.status());
                write!(f, "{verb} of {group} refused with {name} ({code:#06x}): {refusal}")
            }
            What::Unanswered(request, silence) => {
                write!(f, "{} of {} is lost: {silence}", verb(request), request.group)
            }
            What::TimedOut(request) => {
                write!(f, "{} of {} times out", verb(request), request.group)
            }
            What::LeaveAbandoned(group) => write!(f, "gives up leaving {group}: no retry is left"),
            What::Completed(consumer, group, result) => {
                match consumer {
                    Consumer::Ipoib => write!(f, "IPoIB's join of {group}"),
                    Consumer::Application(qpn) => write!(f, "QP {qpn}'s join of {group}"),
                }?;
                match result {
                    Ok(()) => f.write_str(" -> ok"),
                    Err(errno) => write!(f, " -> {errno} ({})", errno.get()),
                }
            }
            What::Called(call, Ok(())) => write!(f, "{call} -> ok"),
            What::Called(call, Err(error)) => write!(f, "{call} -> {error}"),
            What::IpoibJoining(group) => write!(f, "IPoIB joins {group}"),
            What::IpoibFlushed => f.write_str("IPoIB flushes its groups"),
            What::HandleReleased { group, qpn, references } => {
                let left = Counted(references, "reference");
                write!(f, "the handle of QP {qpn} for {group} has {left} left")
            }
            What::Closed { after } => {
                write!(f, "ib_close_al returns after {:.3} s", after.as_secs_f64())
            }
            What::Packet(Packet { number, group, .. }, fate) => {
                write!(f, "packet {number} for {group} {fate}")
            }
            What::Arrived(packet, ref reception) => {
                write!(f, "packet {} is {}", packet.number, Received(reception))
            }
            What::Lost(packet, miss) => {
                write!(f, "packet {} does not arrive: {}", packet.number, self.0.explain(miss))
            }
            What::Logged(ref line) => f.write_str(line),
            What::Wire(ref bytes) => write!(f, "sends {}", Counted(bytes.len(), "byte")),
        }
    }
}
