//! From a send queue to the wire.

use rustc_hash::FxHashSet;

use super::adapter::Adapter;
use super::deliver::{take_frame, take_packet};
use super::layout::{Side, Syndrome};
use super::message::{Dma, Message, Sender};
use super::refusal::WorkError;
use super::surroundings::Surroundings;
use crate::layout::Addressing;
use crate::layout::management::{MANAGEMENT_LANE, PERMISSIVE_LID};
use crate::managed::LinkState;
use crate::{DropReason, Port, QpAttributes, QpState, Qpn, Reception};

/// Does what a QP's state calls for with the sends that wait in it.
pub fn run_send_queue(adapter: &mut Adapter, qpn: Qpn, host: &mut Surroundings<'_>) {
    let mut visited = FxHashSet::default();
    loop {
        let Adapter { card, queues, ports, .. } = adapter;
        let Some((&qp, pair)) = card.qp(qpn).zip(queues.qps.get_mut(qpn.get())) else { return };
        match qp.state {
            QpState::Rts => {}
            QpState::Sqe | QpState::Error => {
                return queues.flush(qpn, Side::Send, Syndrome::Flushed, host);
            }
            _ => return,
        }
        let dma = Dma { regions: &queues.regions, memory: host.memory, domain: pair.domain };
        let Some(request) = pair.work.next_send(&dma) else { return };
        let sent = match visited.len() < u16::MAX.into() && visited.insert(request) {
            true => pair.work.send(&Sender { dma, qpn, qp, source: ports.identity(qp.port) }),
            false => Err(WorkError::malformed("the chain of requests does not end")),
        };
        let (message, completion) = match sent {
            Ok(sent) => sent,
            Err(error) => {
                card.set_qp(qpn, QpAttributes { state: QpState::Sqe, ..qp });
                return queues.fail(qpn, Side::Send, error, host);
            }
        };
        // The send completes first, since its own packet may put the QP in error and flush the rest.
        let cq = pair.context.send_cq();
        if let Some(completion) = completion {
            queues.complete(cq, completion, false, host);
        }
        match message {
            Message::Packet { wire, to } => emit_packet(adapter, qp.port, &to, &wire, host),
            Message::Frames { frames, loop_back } => {
                let arrival = if loop_back { Some(qp.port) } else { ports.peer_of(qp.port) };
                let sender = loop_back.then_some(qpn);
                for frame in &frames {
                    let fate = arrival.map(|port| take_frame(adapter, port, frame, sender, host));
                    host.observer.frame_sent(qp.port, frame, fate.as_ref());
                }
            }
        }
    }
}

/// A packet for the port's own LID stays in the card. A multicast both stays and leaves.
fn emit_packet(
    adapter: &mut Adapter,
    port: Port,
    to: &Addressing,
    wire: &[u8],
    host: &mut Surroundings<'_>,
) {
    let needed =
        if to.service.lane == MANAGEMENT_LANE { LinkState::Init } else { LinkState::Active };
    if adapter.ports.get(port).state() < needed {
        return host.observer.sent(wire, &Reception::dropped_for(DropReason::PortDown));
    }
    let reception = match to.dlid {
        PERMISSIVE_LID => Reception::dropped_for(DropReason::OtherLid),
        _ => take_packet(adapter, port, wire, true, host),
    };
    host.observer.sent(wire, &reception);
    if !adapter.ports.is_alone() && !adapter.ports.get(port).has_lid(to.dlid) {
        host.observer.transmitted(wire);
    }
}
