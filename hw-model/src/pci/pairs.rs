//! Queue pairs: their states, and the work that waits in them.

use super::layout::{QpContext, QpMailbox, Request, Side, Syndrome, WorkCompletion};
use super::ports::{self, Ports};
use super::queues::{Backlog, QueuePair, Queues};
use super::refusal::{Refusal, WorkError};
use super::surroundings::{PciObserver, Surroundings};
use crate::layout::Status;
use crate::managed::ManagedPort;
use crate::{Card, HostMemory, QpAttributes, QpState, Qpn, Transport};

const WRONG_STATE: Refusal = Refusal(Status::BAD_QPEE_STATE, "the QP is in another state");

impl Queues {
    /// Takes a QP from reset, where the card knows nothing of it, to its first state.
    pub(super) fn open_qp(
        &mut self,
        card: &mut Card,
        ports: &Ports,
        qpn: Qpn,
        mut context: QpContext,
    ) -> Result<(), Refusal> {
        let unsupported = Refusal(Status::BAD_PARAM, "only UD QPs, QP0 and QP1 are emulated");
        let transport = context.transport().ok_or(unsupported)?;
        let is_special = self.special_qps.contains(&Some(qpn.get() & !1));
        if self.qps.get(qpn.get()).is_some() {
            return Err(WRONG_STATE);
        } else if (transport == Transport::Mlx) != is_special {
            return Err(Refusal(Status::BAD_PARAM, "transport MLX is for QP0 and QP1, and theirs"));
        } else if context.uses_shared_queue() {
            return Err(Refusal(Status::BAD_PARAM, "shared receive queues are not emulated"));
        } else if [context.send_cq(), context.receive_cq()].map(|cq| self.cqs.get(cq).is_some())
            != [true; 2]
        {
            return Err(Refusal(Status::BAD_RESOURCE, "its completion queue does not exist"));
        }
        if is_special {
            // A special QP's port follows from its number.
            context.port = 1 + (qpn.get() & 1) as u8;
        }
        check_path(&context)?;
        let pair = QueuePair { context, backlogs: Default::default() };
        let attributes = attributes(&pair.context, ports, transport, QpState::Init);
        self.qps.insert(qpn.get(), pair)?;
        card.set_qp(qpn, attributes);
        Ok(())
    }

    /// Moves a QP between two states, and takes the optional fields that the mailbox marks.
    pub(super) fn modify_qp(
        &mut self,
        card: &mut Card,
        ports: &Ports,
        qpn: Qpn,
        (from, to): (QpState, QpState),
        wanted: &QpMailbox,
    ) -> Result<(), Refusal> {
        let transport = card.qp(qpn).filter(|qp| qp.state == from).ok_or(WRONG_STATE)?.transport;
        let pair = self.qps.get_mut(qpn.get()).ok_or(WRONG_STATE)?;
        let mut context = pair.context.clone();
        let sets = |field| wanted.optional.get() & field != 0;
        if sets(QpMailbox::SETS_PKEY_INDEX) {
            context.pkey_index = wanted.context.pkey_index;
        }
        if sets(QpMailbox::SETS_QKEY) {
            context.qkey = wanted.context.qkey;
        }
        if sets(QpMailbox::SETS_PORT) && transport != Transport::Mlx {
            context.port = wanted.context.port;
        }
        check_path(&context)?;
        pair.context = context;
        card.set_qp(qpn, attributes(&pair.context, ports, transport, to));
        Ok(())
    }

    /// A QP's context as QUERY_QPEE gives it. One that the card does not know is in reset.
    pub(super) fn query_qp(&self, card: &Card, qpn: Qpn) -> QpMailbox {
        let mut mailbox: QpMailbox = zerocopy::FromZeros::new_zeroed();
        if let (Some(pair), Some(attributes)) = (self.qps.get(qpn.get()), card.qp(qpn)) {
            mailbox.context = pair.context.clone();
            mailbox.context.set_state(attributes.state);
        }
        mailbox
    }

    /// Puts a QP in error, which flushes all its work.
    pub(super) fn break_qp(
        &mut self,
        card: &mut Card,
        qpn: Qpn,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) -> Result<(), Refusal> {
        card.qps.get_mut(&qpn).ok_or(WRONG_STATE)?.state = QpState::Error;
        self.flush(qpn, Side::Send, Syndrome::Flushed, host);
        self.flush(qpn, Side::Receive, Syndrome::Flushed, host);
        Ok(())
    }

    /// Notes work that a doorbell announces.
    pub(super) fn post(
        &mut self,
        page: u32,
        qpn: Qpn,
        side: Side,
        (first, count): (Request, u32),
    ) -> Result<(), &'static str> {
        let pair = self.qps.get_mut(qpn.get()).filter(|pair| pair.context.doorbell_page() == page);
        let backlog = pair.ok_or("its page has no such QP")?.backlog(side);
        let total = u16::try_from(u32::from(backlog.count) + count).or(Err("the queue is full"))?;
        let next = if backlog.count == 0 { first } else { backlog.next };
        *backlog = Backlog { next, count: total };
        Ok(())
    }

    /// Fails the first request that waits on one side, and flushes those behind it.
    pub(super) fn fail(
        &mut self,
        qpn: Qpn,
        side: Side,
        WorkError(syndrome, cause): WorkError,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        let work = if side == Side::Send { "send" } else { "receive" };
        host.refuse(format_args!("a {work} of QP {qpn} completes in error: {cause}"));
        self.flush(qpn, side, syndrome, host);
    }

    pub(super) fn flush(
        &mut self,
        qpn: Qpn,
        side: Side,
        syndrome: Syndrome,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        let Some(pair) = self.qps.get_mut(qpn.get()) else { return };
        let Backlog { next, count } = std::mem::take(pair.backlog(side));
        let Some(later) = count.checked_sub(1) else { return };
        let cq = match side {
            Side::Send => pair.context.send_cq(),
            Side::Receive => pair.context.receive_cq(),
        };
        self.complete(cq, WorkCompletion::failed(qpn, side, next, syndrome, later), true, host);
    }
}

fn attributes(
    context: &QpContext,
    ports: &Ports,
    transport: Transport,
    state: QpState,
) -> QpAttributes {
    let (port, qkey) = (context.port(), context.qkey());
    QpAttributes { transport, state, port, pkey: ports.get(port).pkey(context.pkey_index()), qkey }
}

fn check_path(context: &QpContext) -> Result<(), Refusal> {
    ports::checked(context.port().get().into())?;
    if context.pkey_index() >= ManagedPort::PKEYS {
        return Err(Refusal(Status::BAD_PARAM, "the P_Key index is outside the table"));
    }
    Ok(())
}
