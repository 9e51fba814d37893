//! The commands that are InfiniHost's own. Source: `mthca_cmd.c`.

use zerocopy::transmute;

use super::answers::{AdapterInfo, DdrInfo, FirmwareInfo};
use super::layout::{CqContext, EqContext, PATH, PageEntries, RingContext, WorkContext};
use super::work::LinkedQueues;
use crate::layout::{DeviceLimits, Status};
use crate::pci::adapter::Adapter;
use crate::pci::commands::When::{Always, Closed, Open};
use crate::pci::commands::{self, Call, Operation, Outcome, accept};
use crate::pci::events::{EventQueue, INTX_PIN, Interrupt};
use crate::pci::layout::{QpMailbox, RegionContext, number_in};
use crate::pci::page_lists::PAGE_SHIFT;
use crate::pci::queues::{CompletionQueue, Interest, QueuePair};
use crate::pci::refusal::Refusal;
use crate::pci::regions::{Place, Region, Space};
use crate::pci::ring::{Ownership, Ring};

/// In an event queue's context, the number of MSI-X vector 0.
const FIRST_MSI_X: u8 = 128;

pub const OPERATIONS: &[Operation] = &[
    Operation(0x01, "SYS_EN", 0, Closed, accept),
    Operation(0x02, "SYS_DIS", 0, Closed, accept),
    Operation(0x03, "QUERY_DEV_LIM", 0, Always, |_, it| it.output(&DeviceLimits::of_pci_device())),
    Operation(0x04, "QUERY_FW", 0, Always, |_, it| it.output(&FirmwareInfo::of_model())),
    Operation(0x05, "QUERY_DDR", 0, Always, |_, it| it.output(&DdrInfo::of_model())),
    Operation(0x06, "QUERY_ADAPTER", 0, Always, |_, it| it.output(&AdapterInfo::of_model())),
    Operation(0x07, "INIT_HCA", 0, Closed, commands::init_hca),
    Operation(0x0c, "SET_IB", 0, Open, commands::set_capabilities),
    Operation(0x0d, "SW2HW_MPT", 0, Open, open_region),
    Operation(0x11, "WRITE_MTT", 0, Open, write_pages),
    Operation(0x13, "SW2HW_EQ", 0, Open, open_eq),
    Operation(0x16, "SW2HW_CQ", 0, Open, open_cq),
    Operation(0x19, "RST2INIT_QPEE", 0, Open, open_qp),
    Operation(0x21, "ERR2RST_QPEE", 3, Open, reset_qp),
    Operation(0x23, "CONF_SPECIAL_QP", 1, Open, set_special_qp),
];

fn open_region(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let context: RegionContext = call.input()?;
    let page_shift = PAGE_SHIFT + (context.early_page_size.get() & 0x1f);
    adapter.queues.regions.open(call.number(), Region { context, page_shift })
}

fn write_pages(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let list: PageEntries = call.input()?;
    let too_many = Refusal(Status::BAD_PARAM, "a mailbox holds at most 510 pages");
    let pages = list.pages.get(..call.number() as usize).ok_or(too_many)?;
    adapter.queues.regions.page_lists.store(list.address.get(), pages.iter().map(|it| it.get()))
}

fn ring(context: &RingContext, key: u32, domain: u32) -> Result<Ring, Refusal> {
    let start = Place { space: Space::Region { key, domain }, address: context.start.get() };
    let word = context.size_and_page.get();
    Ring::new(start, word, number_in(word), Ownership::Cleared)
}

fn open_eq(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let context: EqContext = call.input()?;
    let ring = ring(&context.ring, context.key.get(), context.domain.get())?;
    let interrupt = match context.interrupt {
        INTX_PIN => Interrupt::Pin,
        other => Interrupt::Vector(other.wrapping_sub(FIRST_MSI_X).into()),
    };
    let armed = context.ring.is_armed();
    let queue = EventQueue { context: transmute!(context), ring, interrupt, armed };
    adapter.queues.events.open(call.number(), queue)
}

fn open_cq(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let context: CqContext = call.input()?;
    if context.number.get() != call.number() {
        return Err(Refusal(Status::BAD_INDEX, "the context is that of another queue"));
    }
    let ring = ring(&context.ring, context.key.get(), context.domain.get())?;
    let queue = CompletionQueue {
        error_eq: Some(context.error_eq.get()),
        armed: context.ring.is_armed().then_some(Interest::Any),
        ..CompletionQueue::new(transmute!(context.clone()), ring, context.completion_eq.get())
    };
    adapter.queues.open_cq(call.number(), queue)
}

fn open_qp(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let (qpn, context) = (call.qpn()?, call.input::<QpMailbox>()?.context);
    let own: WorkContext = transmute!(context.clone());
    let (domain, work) = (number_in(own.domain.get()), Box::new(LinkedQueues::new(qpn, own)));
    commands::open_qp(adapter, call, QueuePair { context, format: &PATH, domain, work })
}

fn reset_qp(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    commands::reset_qp(adapter, call, |call, last| call.output_if_wanted(last))
}

/// The opcode modifier chooses between QP0 and QP1.
fn set_special_qp(adapter: &mut Adapter, call: &mut Call<'_, '_>) -> Outcome {
    let which = usize::from(call.command.op_modifier);
    adapter.queues.special_qps[which] = commands::special_qp(call.number())?;
    Ok(())
}
