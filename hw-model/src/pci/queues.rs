//! What the driver has handed to the card since INIT_HCA. `completions` and `pairs` work on it.

use std::mem::take;

use super::contexts::Contexts;
use super::events::Events;
use super::layout::{Event, PathFormat, QpContext, RawContext, RegionContext, TableSizes};
use super::refusal::Refusal;
use super::regions::Regions;
use super::ring::Ring;
use super::surroundings::Surroundings;
use super::work::WorkQueues;

#[derive(Clone, Debug)]
pub struct CompletionQueue {
    pub context: RawContext,
    pub ring: Ring,
    pub completion_eq: u32,
    /// Without one of its own, its errors go where MAP_EQ has sent them.
    pub error_eq: Option<u32>,
    /// What the driver wants an event for.
    pub armed: Option<Interest>,
    /// How many entries there were at the last event.
    pub announced: u64,
    /// How many there were after the last solicited or failed one.
    pub solicited: u64,
    /// It has lost an entry, and takes no more.
    pub broken: bool,
}

impl CompletionQueue {
    pub fn new(context: RawContext, ring: Ring, completion_eq: u32) -> Self {
        let (error_eq, armed, announced, solicited, broken) = Default::default();
        Self { context, ring, completion_eq, error_eq, armed, announced, solicited, broken }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    Solicited,
    Any,
}

#[derive(Clone, Debug)]
pub struct QueuePair {
    /// Its state is not kept here: the card has that, with the rest that its receive path checks.
    pub context: QpContext,
    pub format: &'static PathFormat,
    pub domain: u32,
    pub work: Box<dyn WorkQueues>,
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
        let contexts = Contexts::new::<RegionContext>(sizes.log_regions)?;
        Ok(Self {
            regions: Regions { contexts, ..Regions::default() },
            events: Events::new(sizes.log_eqs)?,
            cqs: Contexts::new::<RawContext>(sizes.log_cqs)?,
            qps: Contexts::new::<QpContext>(sizes.log_qps)?,
            special_qps: [None; 2],
        })
    }

    /// Memory is lent before INIT_HCA and taken back after CLOSE_HCA, so the page lists stay.
    pub fn replace_with(&mut self, mut others: Self) {
        others.regions.page_lists = take(&mut self.regions.page_lists);
        *self = others;
    }

    /// Posts an event to the queue that MAP_EQ chose for its kind.
    pub fn announce(&mut self, event: Event, host: &mut Surroundings<'_>) {
        match self.events.routes.get(&event.kind) {
            Some(&number) => self.events.post(number, event, &self.regions, host),
            None => host.refuse(format_args!("event {:#04x} is mapped to no EQ", event.kind)),
        }
    }
}
