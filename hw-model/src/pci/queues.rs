//! What the driver has handed to the card since INIT_HCA. `completions` and `pairs` work on it.

use super::contexts::Contexts;
use super::events::Events;
use super::layout::{CqContext, Event, QpContext, Request, Side, TableSizes};
use super::refusal::Refusal;
use super::regions::{Place, Regions};
use super::ring::Ring;
use super::surroundings::{PciObserver, Surroundings};
use crate::HostMemory;

#[derive(Clone, Debug)]
pub struct CompletionQueue {
    pub context: CqContext,
    pub ring: Ring,
    /// What the driver wants an event for.
    pub armed: Option<Interest>,
    /// How many entries there were at the last event.
    pub announced: u64,
    /// How many there were after the last solicited or failed one.
    pub solicited: u64,
    /// It has lost an entry, and takes no more.
    pub broken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    Solicited,
    Any,
}

/// Work that doorbells have announced. The requests stay in host memory, each linked to the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    pub next: Request,
    /// How many sends' doorbells, or how many receives.
    pub count: u16,
}

#[derive(Clone, Debug)]
pub struct QueuePair {
    /// Its state is not kept here: the card has that, with the rest that its receive path checks.
    pub context: QpContext,
    pub backlogs: [Backlog; 2],
}

impl QueuePair {
    pub fn backlog(&mut self, side: Side) -> &mut Backlog {
        &mut self.backlogs[side as usize]
    }

    pub fn place(&self, key: u32, address: u64) -> Place {
        Place { key, domain: self.context.domain(), address }
    }

    pub fn place_of(&self, request: Request) -> Place {
        let address = u64::from(self.context.work_base.get()) << 32 | u64::from(request.address);
        self.place(self.context.work_key.get(), address)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Queues {
    pub regions: Regions,
    pub events: Events,
    pub cqs: Contexts<CompletionQueue>,
    pub qps: Contexts<QueuePair>,
    /// The numbers that stand for port 1's QP0 and QP1. Port 2's come next to each.
    pub special_qps: [Option<u32>; 2],
}

impl Queues {
    pub fn new(sizes: &TableSizes) -> Result<Self, Refusal> {
        Ok(Self {
            regions: Regions::new(sizes.log_regions)?,
            events: Events::new(sizes.log_eqs)?,
            cqs: Contexts::new::<CqContext>(sizes.log_cqs)?,
            qps: Contexts::new::<QpContext>(sizes.log_qps)?,
            special_qps: [None; 2],
        })
    }

    /// Posts an event to the queue that MAP_EQ chose for its kind.
    pub fn announce(
        &mut self,
        event: Event,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        match self.events.routes.get(&event.kind) {
            Some(&number) => self.post_event(number, event, host),
            None => host.refuse(format_args!("event {:#04x} is mapped to no EQ", event.kind)),
        }
    }

    pub fn post_event(
        &mut self,
        number: u32,
        event: Event,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        self.events.post(number, event, &self.regions, host);
    }
}
