//! Queue pairs: their states, and the work that waits in them.

use zerocopy::IntoBytes;

use super::layout::{QpMailbox, Side, Syndrome};
use super::message::Dma;
use super::ports::{self, PortType, Ports};
use super::queues::{QueuePair, Queues};
use super::refusal::{Refusal, WorkError};
use super::surroundings::Surroundings;
use crate::layout::Status;
use crate::managed::ManagedPort;
use crate::{Card, QpAttributes, QpState, Qpn, Transport};

const WRONG_STATE: Refusal = Refusal(Status::BAD_QPEE_STATE, "the QP is in another state");

impl QueuePair {
    pub fn pkey_index(&self) -> u8 {
        self.context.as_bytes()[self.format.pkey_index_at] & 0x7f
    }
}

impl Queues {
    /// Takes a QP from reset, where the card knows nothing of it, to its first state.
    pub fn open_qp(
        &mut self,
        card: &mut Card,
        ports: &Ports,
        qpn: Qpn,
        pair: QueuePair,
    ) -> Result<(), Refusal> {
        let context = &pair.context;
        let has_cq = |cq| self.cqs.get(cq).is_some();
        if self.qps.get(qpn.get()).is_some() {
            return Err(WRONG_STATE);
        }
        let attributes = self.attributes(qpn, &pair, ports, QpState::Init)?;
        if context.uses_shared_queue() {
            return Err(Refusal(Status::BAD_PARAM, "shared receive queues are not emulated"));
        } else if !has_cq(context.send_cq()) || !has_cq(context.receive_cq()) {
            return Err(Refusal(Status::BAD_RESOURCE, "its completion queue does not exist"));
        }
        self.qps.insert(qpn.get(), pair)?;
        card.set_qp(qpn, attributes);
        Ok(())
    }

    /// Moves a QP between two states, and takes the optional fields that the mailbox marks.
    pub fn modify_qp(
        &mut self,
        card: &mut Card,
        ports: &Ports,
        qpn: Qpn,
        (from, to): (QpState, QpState),
        wanted: &QpMailbox,
    ) -> Result<(), Refusal> {
        card.qp(qpn).filter(|qp| qp.state == from).ok_or(WRONG_STATE)?;
        let mut pair = self.qps.get(qpn.get()).ok_or(WRONG_STATE)?.clone();
        let (format, sets) = (pair.format, |field| wanted.optional.get() & field != 0);
        let brings_port = format.has_late_port && (from, to) == (QpState::Init, QpState::Rtr);
        let path = [
            (sets(QpMailbox::SETS_PKEY_INDEX), format.pkey_index_at),
            (sets(format.sets_port) || brings_port, format.port_at),
        ];
        for (_, at) in path.into_iter().filter(|&(is_set, _)| is_set) {
            pair.context.as_mut_bytes()[at] = wanted.context.as_bytes()[at];
        }
        if sets(QpMailbox::SETS_QKEY) {
            pair.context.qkey = wanted.context.qkey;
        }
        card.set_qp(qpn, self.attributes(qpn, &pair, ports, to)?);
        self.qps.remove(qpn.get());
        self.qps.insert(qpn.get(), pair)
    }

    /// Checks a context, and gives what the card's receive path needs of it.
    fn attributes(
        &self,
        qpn: Qpn,
        pair: &QueuePair,
        ports: &Ports,
        state: QpState,
    ) -> Result<QpAttributes, Refusal> {
        let bad = |cause| Refusal(Status::BAD_PARAM, cause);
        let QueuePair { context, format, .. } = pair;
        let transport = context.transport().ok_or(bad("only UD QPs, QP0 and QP1 are emulated"))?;
        let is_special = self.special_qps.contains(&Some(qpn.get() & !1));
        let port = ports::checked(match is_special {
            true => 1 + (qpn.get() & 1),
            false => (format.port_in)(context.as_bytes()[format.port_at]).into(),
        })?;
        let is_ethernet = match format.has_late_port && state == QpState::Init {
            true => transport == Transport::Mlx,
            false => ports.type_of(port) == PortType::Ethernet,
        };
        if is_ethernet && transport == Transport::Ud {
            return Err(bad("a UD QP on an Ethernet port (RoCE) is not emulated"));
        } else if (transport == Transport::Mlx) != (is_special || is_ethernet) {
            return Err(bad("transport MLX is for QP0 and QP1, and theirs"));
        } else if pair.pkey_index() >= ManagedPort::PKEYS {
            return Err(bad("the P_Key index is outside the table"));
        }
        let (pkey, qkey) = (ports.get(port).pkey(pair.pkey_index()), context.qkey());
        Ok(QpAttributes { transport, state, port, pkey, qkey })
    }

    /// A QP's context, as a query gives it. One that the card does not know is in reset.
    pub fn query_qp(&self, card: &Card, qpn: Qpn) -> QpMailbox {
        let mut mailbox: QpMailbox = zerocopy::FromZeros::new_zeroed();
        if let (Some(pair), Some(attributes)) = (self.qps.get(qpn.get()), card.qp(qpn)) {
            mailbox.context = pair.context.clone();
            mailbox.context.set_state(attributes.state);
        }
        mailbox
    }

    /// Puts a QP in error, which flushes all its work.
    pub fn break_qp(
        &mut self,
        card: &mut Card,
        qpn: Qpn,
        host: &mut Surroundings<'_>,
    ) -> Result<(), Refusal> {
        card.qps.get_mut(&qpn).ok_or(WRONG_STATE)?.state = QpState::Error;
        self.flush(qpn, Side::Send, Syndrome::Flushed, host);
        self.flush(qpn, Side::Receive, Syndrome::Flushed, host);
        Ok(())
    }

    /// Notes work that a doorbell announces.
    pub fn post(
        &mut self,
        page: u32,
        qpn: Qpn,
        side: Side,
        words: [u32; 2],
    ) -> Result<(), &'static str> {
        let pair = self.qps.get_mut(qpn.get()).filter(|pair| pair.context.doorbell_page() == page);
        pair.ok_or("its page has no such QP")?.work.ring(side, words)
    }

    /// Fails the first request that waits on one side, and flushes those behind it.
    pub fn fail(
        &mut self,
        qpn: Qpn,
        side: Side,
        WorkError(syndrome, cause): WorkError,
        host: &mut Surroundings<'_>,
    ) {
        let work = if side == Side::Send { "send" } else { "receive" };
        host.refuse(format_args!("a {work} of QP {qpn} completes in error: {cause}"));
        self.flush(qpn, side, syndrome, host);
    }

    pub fn flush(&mut self, qpn: Qpn, side: Side, syndrome: Syndrome, host: &mut Surroundings<'_>) {
        let Some(pair) = self.qps.get_mut(qpn.get()) else { return };
        let cq = match side {
            Side::Send => pair.context.send_cq(),
            Side::Receive => pair.context.receive_cq(),
        };
        let dma = Dma { regions: &self.regions, memory: host.memory, domain: pair.domain };
        for completion in pair.work.flush(&dma, side, syndrome) {
            if !self.complete(cq, completion, true, host) {
                break;
            }
        }
    }
}
