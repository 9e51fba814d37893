//! The commands that are ConnectX's own. Source: `cmd.h`, and the callers of each.

use zerocopy::transmute;

use super::answers::{self, Answer};
use super::doorbells::EQS_PER_PAGE;
use super::layout::{Mapping, PATH, RingContext, WorkContext};
use super::work::RingQueues;
use crate::layout::{MAILBOX_SIZE, Status};
use crate::pci::adapter::Adapter;
use crate::pci::commands::When::{Always, Closed, Open};
use crate::pci::commands::{self, Call, Operation, Outcome, accept};
use crate::pci::events::{EventQueue, Interrupt};
use crate::pci::layout::{QpMailbox, RegionContext, TableSizes, number_in};
use crate::pci::page_lists::PAGE_SHIFT;
use crate::pci::ports;
use crate::pci::queues::{CompletionQueue, QueuePair};
use crate::pci::refusal::{Refusal, Violation};
use crate::pci::regions::Region;
use crate::pci::ring::{Ownership, Ring};

pub const OPERATIONS: &[Operation] = &[
    Operation(0x03, "QUERY_DEV_CAP", 0, Always, |_, call| call.output(&answers::capabilities())),
    Operation(0x04, "QUERY_FW", 0, Always, |_, call| call.output(&answers::firmware())),
    Operation(0x06, "QUERY_ADAPTER", 0, Always, answer_zeros),
    Operation(0x07, "INIT_HCA", 0, Closed, init_hca),
    Operation(0x0b, "QUERY_HCA", 0, Open, answer_zeros),
    // The first modifier is for InfiniBand, and the others for Ethernet and the port's light.
    Operation(0x0c, "SET_PORT", 0, Open, commands::set_capabilities),
    Operation(0x0c, "SET_PORT", 4, Open, accept),
    Operation(0x0d, "SW2HW_MPT", 0, Open, open_region),
    Operation(0x13, "SW2HW_EQ", 0, Open, open_eq),
    Operation(0x16, "SW2HW_CQ", 0, Open, open_cq),
    Operation(0x19, "RST2INIT_QP", 0, Open, open_qp),
    Operation(0x21, "2RST_QP", 3, Open, |it, call| commands::reset_qp(it, call, |_, _| Ok(()))),
    Operation(0x23, "CONF_SPECIAL_QP", 0, Open, set_special_qps),
    Operation(0x2c, "MODIFY_CQ", 0, Open, |_, _| Err(NO_RESIZING)),
    Operation(0x2c, "MODIFY_CQ", 1, Open, accept),
    Operation(0x30, "DIAG_RPRT", 3, Open, answer_zeros),
    // The first modifier sets, and the others ask.
    Operation(0x34, "MOD_STAT_CFG", 0, Always, accept),
    Operation(0x34, "MOD_STAT_CFG", 2, Always, answer_zeros),
    // IPoIB makes a shared receive queue, and in datagram mode gives it to no QP.
    Operation(0x35, "SW2HW_SRQ", 0, Open, accept),
    Operation(0x36, "HW2SW_SRQ", 1, Open, accept),
    Operation(0x43, "QUERY_PORT", 0, Always, query_port),
    Operation(0x47, "SET_VLAN_FLTR", 0, Open, accept),
    Operation(0x48, "SET_MCAST_FLTR", 2, Open, accept),
    Operation(0x49, "DUMP_ETH_STATS", 0, Open, answer_zeros),
    Operation(0x5a, "SET_NODE", 0, Open, accept),
    Operation(0xff6, "RUN_FW", 0, Closed, accept),
    Operation(0xff9, "UNMAP_ICM", 0, Always, give_back),
    Operation(0xffa, "MAP_ICM", 0, Always, lend),
    Operation(0xffb, "UNMAP_ICM_AUX", 0, Closed, accept),
    Operation(0xffc, "MAP_ICM_AUX", 0, Closed, accept),
    Operation(0xffd, "SET_ICM_SIZE", 0, Closed, ask_for_one_page),
    Operation(0xffe, "UNMAP_FA", 0, Closed, accept),
    Operation(0xfff, "MAP_FA", 0, Closed, accept),
];

const NO_RESIZING: Refusal = Refusal(Status::BAD_OP, "resizing a CQ is not emulated");

fn answer_zeros(_: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    call.output(&[0_u8; size_of::<Answer>()])
}

fn ask_for_one_page(_: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    call.result = Some(1);
    Ok(())
}

fn query_port(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    call.output(&answers::port(&adapter.ports, ports::checked(call.number())?))
}

fn lend(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let mappings: [Mapping; MAILBOX_SIZE / size_of::<Mapping>()] = call.input()?;
    let too_many = Refusal(Status::BAD_PARAM, "a mailbox holds at most 256 mappings");
    for Mapping { address, pages } in mappings.get(..call.number() as usize).ok_or(too_many)? {
        let log_pages = pages.get() % (1 << PAGE_SHIFT);
        if log_pages >= 32 {
            return Err(Refusal(Status::BAD_PARAM, "a mapping is larger than any memory"));
        }
        let page_lists = &mut adapter.queues.regions.page_lists;
        page_lists.lend(address.get(), 1 << log_pages, pages.get() - log_pages)?;
    }
    Ok(())
}

fn give_back(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    adapter.queues.regions.page_lists.give_back(call.command.in_param, call.number());
    Ok(())
}

fn init_hca(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let sizes: TableSizes = call.input()?;
    commands::init_hca(adapter, call)?;
    let regions = &mut adapter.queues.regions;
    (regions.page_lists.lent_at, regions.key_rotation) = (Some(sizes.page_lists.get()), 8);
    Ok(())
}

fn open_region(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let context: RegionContext = call.input()?;
    let page_shift = PAGE_SHIFT.max(context.late_page_size.get() & 0x1f);
    adapter.queues.regions.open(call.number(), Region { context, page_shift })
}

/// The driver leaves it to the firmware to mark the entries as not yet written.
fn blank_ring(
    adapter: &Adapter,
    call: &mut Call<'_, '_>,
    context: &RingContext,
    page: u32,
) -> Result<Ring, Refusal> {
    let ring =
        Ring::new(context.buffer.start(), context.size_and_page.get(), page, Ownership::ByLap)?;
    let unreachable = |Violation(cause)| Refusal(Status::BAD_PARAM, cause);
    ring.blank(&adapter.queues.regions, call.host.memory).map_err(unreachable)?;
    Ok(ring)
}

fn open_eq(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let context: RingContext = call.input()?;
    let ring = blank_ring(adapter, call, &context, call.number() / EQS_PER_PAGE)?;
    let interrupt = match adapter.config.uses_msi_x() {
        true => Interrupt::Vector(context.target.into()),
        false => Interrupt::Pin,
    };
    let queue = EventQueue { context: transmute!(context), ring, interrupt, armed: true };
    adapter.queues.events.open(call.number(), queue)
}

fn open_cq(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let context: RingContext = call.input()?;
    let mut ring = blank_ring(adapter, call, &context, number_in(context.size_and_page.get()))?;
    ring.consumer_record = Some(context.record.get());
    let events = context.target.into();
    adapter.queues.open_cq(call.number(), CompletionQueue::new(transmute!(context), ring, events))
}

fn open_qp(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let (qpn, context) = (call.qpn()?, call.input::<QpMailbox>()?.context);
    let own: WorkContext = transmute!(context.clone());
    let (domain, work) = (number_in(own.domain.get()), Box::new(RingQueues::new(qpn, &own)));
    commands::open_qp(adapter, call, QueuePair { context, format: &PATH, domain, work })
}

/// Both ports' QP0 come first, and then both ports' QP1.
fn set_special_qps(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let first = commands::special_qp(call.number())?;
    adapter.queues.special_qps = [first, first.map(|qp0| qp0 + 2)];
    Ok(())
}
