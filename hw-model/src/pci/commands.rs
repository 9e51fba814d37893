//! The commands that both cards have besides those of the multicast table. Which status a real card
//! gives for a mistake is unknown; these are the natural readings of the status names.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::adapter::Adapter;
use super::contexts::CARD_MEMORY;
use super::deliver::take_packet;
use super::layout::{Event, PortSettings, QpMailbox, TableSizes};
use super::ports;
use super::queues::{QueuePair, Queues};
use super::refusal::Refusal;
use super::send::run_send_queue;
use super::surroundings::Surroundings;
use crate::QpState::{self, Init, Rtr, Rts, Sqd, Sqe};
use crate::firmware::mailbox;
use crate::layout::management::{Notice, Smp};
use crate::layout::{Command, InitHca, Status};
use crate::{Lid, Qpn};

/// In the modifier of a command that returns a context: leave the output mailbox alone.
const NO_OUTPUT: u8 = 1;
/// In the modifier of the command that resets a QP: the QP may be in any state.
const FROM_ANY_STATE: u8 = 2;
/// In the input modifier of MAP_EQ, it unmaps; in that of RTS2SQD_QP, it asks for an event.
const FLAG: u32 = 1 << 31;

pub type Outcome = Result<(), Refusal>;
type Handler = fn(&mut Adapter, &mut Call<'_, '_>) -> Outcome;

/// When a command may come: between INIT_HCA and CLOSE_HCA, outside them, or at any time.
#[derive(Clone, Copy, Debug)]
pub enum When {
    Open,
    Closed,
    Always,
}

/// A command: its opcode, its name, the largest opcode modifier that it takes, and what it does.
#[derive(Debug)]
pub struct Operation(pub u16, pub &'static str, pub u8, pub When, pub Handler);

use self::When::{Always, Open};

const COMMON: &[Operation] = &[
    Operation(0x08, "CLOSE_HCA", 1, Open, close_hca),
    Operation(0x09, "INIT_PORT", 0, Open, |it, call| switch_port(it, call, true)),
    Operation(0x0a, "CLOSE_PORT", 0, Open, |it, call| switch_port(it, call, false)),
    Operation(0x0f, "HW2SW_MPT", 1, Open, close_region),
    Operation(0x12, "MAP_EQ", 0, Open, route_events),
    Operation(0x14, "HW2SW_EQ", 1, Open, close_eq),
    Operation(0x17, "HW2SW_CQ", 1, Open, close_cq),
    Operation(0x1a, "INIT2RTR_QP", 0, Open, |it, call| modify_qp(it, call, Init, Rtr)),
    Operation(0x1b, "RTR2RTS_QP", 0, Open, |it, call| modify_qp(it, call, Rtr, Rts)),
    Operation(0x1c, "RTS2RTS_QP", 0, Open, |it, call| modify_qp(it, call, Rts, Rts)),
    Operation(0x1d, "SQERR2RTS_QP", 0, Open, |it, call| modify_qp(it, call, Sqe, Rts)),
    Operation(0x1e, "2ERR_QP", 0, Open, break_qp),
    Operation(0x1f, "RTS2SQD_QP", 0, Open, |it, call| modify_qp(it, call, Rts, Sqd)),
    Operation(0x20, "SQD2RTS_QP", 0, Open, |it, call| modify_qp(it, call, Sqd, Rts)),
    Operation(0x22, "QUERY_QP", 0, Open, query_qp),
    Operation(0x24, "MAD_IFC", 7, Open, answer_management),
    Operation(0x2d, "INIT2INIT_QP", 0, Open, |it, call| modify_qp(it, call, Init, Init)),
    Operation(0x2f, "SYNC_TPT", 0, Open, accept),
    Operation(0x31, "NOP", 0, Always, accept),
    Operation(0x38, "SQD2SQD_QP", 0, Open, |it, call| modify_qp(it, call, Sqd, Sqd)),
];

/// One command under way.
pub struct Call<'a, 'host> {
    pub command: &'a Command,
    pub host: &'a mut Surroundings<'host>,
    /// For a command that answers in the register.
    pub result: Option<u64>,
}

impl Call<'_, '_> {
    /// The input modifier, which mostly names an object.
    pub fn number(&self) -> u32 {
        self.command.in_modifier
    }

    pub fn qpn(&self) -> Result<Qpn, Refusal> {
        let refusal = Refusal(Status::BAD_PARAM, "end-to-end contexts are not emulated");
        Qpn::try_from(self.number() & !FLAG).or(Err(refusal))
    }

    pub fn input<T: FromBytes + IntoBytes>(&self) -> Result<T, Refusal> {
        let mut value = T::new_zeroed();
        self.host.memory.read(mailbox(self.command.in_param)?, value.as_mut_bytes())?;
        Ok(value)
    }

    pub fn output(&mut self, value: &(impl IntoBytes + Immutable)) -> Outcome {
        Ok(self.host.memory.write(mailbox(self.command.out_param)?, value.as_bytes())?)
    }

    pub fn output_if_wanted(&mut self, value: &(impl IntoBytes + Immutable)) -> Outcome {
        if self.command.op_modifier & NO_OUTPUT == 0 { self.output(value) } else { Ok(()) }
    }
}

/// Runs a common command or one of a card's `own`, and tells the observer why it failed.
pub fn execute(adapter: &mut Adapter, own: &[Operation], call: &mut Call<'_, '_>) -> Status {
    let Command { opcode, op_modifier: modifier, in_modifier, .. } = *call.command;
    let found = own.iter().chain(COMMON).find(|it| it.0 == opcode.get() && modifier <= it.2);
    let Some(&Operation(_, name, _, when, run)) = found else {
        call.host.refuse(format_args!(
            "command {opcode} with modifier {modifier} gets BAD_OP: it is not emulated"
        ));
        return Status::BAD_OP;
    };
    let outcome = match (when, adapter.card.initialised) {
        (When::Open, false) => Err(Refusal(Status::BAD_SYS_STATE, "INIT_HCA must come first")),
        (When::Closed, true) => Err(Refusal(Status::BAD_SYS_STATE, "CLOSE_HCA must come first")),
        _ => run(adapter, call),
    };
    let Err(Refusal(status, cause)) = outcome else { return Status::OK };
    call.host.refuse(format_args!("{name} {in_modifier:#x} gets {status}: {cause}"));
    status
}

/// For a setting that the model has no use for.
pub fn accept(_: &mut Adapter, _: &mut Call<'_, '_>) -> Outcome {
    Ok(())
}

pub fn init_hca(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let queues = Queues::new(&call.input::<TableSizes>()?)?;
    let table = call.input::<InitHca>()?.geometry(adapter.card.model().family());
    if table.is_some_and(|it| u64::from(it.entries()) * it.entry_size() as u64 > CARD_MEMORY) {
        return Err(Refusal::TABLE_TOO_LARGE);
    }
    let illegal = |status| Refusal(status, "the multicast table is not legal");
    adapter.card.execute(call.command, call.host.memory).map_err(illegal)?;
    adapter.queues.replace_with(queues);
    Ok(())
}

fn close_hca(adapter: &mut Adapter, _: &mut Call<'_, '_>) -> Outcome {
    adapter.close();
    Ok(())
}

fn switch_port(adapter: &mut Adapter, call: &mut Call<'_, '_>, is_on: bool) -> Outcome {
    let port = ports::checked(call.number())?;
    adapter.change_ports(call.host, |ports| ports.switch(port, is_on));
    Ok(())
}

/// The card hands its trap to its own QP0 from LID 0, and the driver sends it on.
pub fn set_capabilities(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let number = ports::checked(call.number())?;
    let mask = call.input::<PortSettings>()?.capabilities.get();
    let (is_alone, port) = (adapter.ports.is_alone(), adapter.ports.get_mut(number));
    if port.set_capabilities(mask) && port.manager_lid().is_some() && !is_alone {
        let trap = Smp::trap(&Notice::capabilities_changed(port.lid(), mask), mask.into());
        let wire = trap.to_wire(Lid::new(0), port.lid());
        take_packet(adapter, number, &wire, false, call.host);
    }
    Ok(())
}

fn answer_management(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let (mut smp, port) = (call.input::<Smp>()?, ports::checked(call.number() & 0xff)?);
    adapter.change_ports(call.host, |ports| ports.answer(&mut smp, port));
    call.output(&smp)
}

fn close_region(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let regions = &mut adapter.queues.regions.contexts;
    let number = regions.number_at(call.number()).ok_or(Refusal::NOT_OWNED)?;
    call.output_if_wanted(&regions.get(number).ok_or(Refusal::NOT_OWNED)?.context)?;
    regions.remove(number);
    Ok(())
}

fn route_events(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let (kinds, number) = (call.command.in_param, call.number());
    adapter.queues.events.route(kinds, number & !FLAG, number & FLAG != 0)
}

fn close_eq(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    call.output_if_wanted(adapter.queues.events.context(call.number())?)?;
    adapter.queues.events.close(call.number());
    Ok(())
}

fn close_cq(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let (cqs, number) = (&mut adapter.queues.cqs, call.number());
    call.output_if_wanted(&cqs.get(number).ok_or(Refusal::NOT_OWNED)?.context)?;
    cqs.remove(number);
    call.host.observer.cq_closed(number, adapter.card.table());
    Ok(())
}

/// The first of a port's special QPs, from an input modifier in which 0 means none.
pub fn special_qp(number: u32) -> Result<Option<u32>, Refusal> {
    if number > Qpn::MULTICAST.get() || !number.is_multiple_of(2) {
        return Err(Refusal(Status::BAD_PARAM, "the first of the pair must be an even QPN"));
    }
    Ok((number != 0).then_some(number))
}

pub fn open_qp(adapter: &mut Adapter, call: &mut Call<'_, '_>, pair: QueuePair) -> Outcome {
    let qpn = call.qpn()?;
    adapter.queues.open_qp(&mut adapter.card, &adapter.ports, qpn, pair)?;
    call.host.observer.qp_opened(qpn, adapter.card.table());
    Ok(())
}

fn modify_qp(
    adapter: &mut Adapter,
    call: &mut Call<'_, '_>,
    from: QpState,
    to: QpState,
) -> Outcome {
    let (qpn, wanted) = (call.qpn()?, call.input::<QpMailbox>()?);
    adapter.queues.modify_qp(&mut adapter.card, &adapter.ports, qpn, (from, to), &wanted)?;
    if (from, to) == (Rts, Sqd) && call.number() & FLAG != 0 {
        adapter.queues.announce(Event::send_queue_drained(qpn), call.host);
    }
    run_send_queue(adapter, qpn, call.host);
    Ok(())
}

fn break_qp(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    adapter.queues.break_qp(&mut adapter.card, call.qpn()?, call.host)
}

fn query_qp(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    call.output(&adapter.queues.query_qp(&adapter.card, call.qpn()?))
}

/// `hand_back` gets the QP's last context, and may still refuse.
pub fn reset_qp(
    Adapter { card, queues, .. }: &mut Adapter,
    call: &mut Call<'_, '_>,
    hand_back: fn(&mut Call<'_, '_>, &QpMailbox) -> Outcome,
) -> Outcome {
    let qpn = call.qpn()?;
    let state = card.qp(qpn).map(|qp| qp.state);
    if state != Some(QpState::Error) && call.command.op_modifier & FROM_ANY_STATE == 0 {
        return Err(Refusal(Status::BAD_QPEE_STATE, "the QP is not in error"));
    }
    let last = queues.query_qp(card, qpn);
    hand_back(call, &last)?;
    if state.is_some() {
        queues.qps.remove(qpn.get());
        card.remove_qp(qpn);
        call.host.observer.qp_reset(qpn, last.context.receive_cq(), card.table());
    }
    Ok(())
}
