//! Event queues, and the interrupts that they raise.

use rustc_hash::FxHashMap;

use super::layout::{Event, RawContext};
use super::refusal::Refusal;
use super::regions::Regions;
use super::ring::{Ring, RingRequest};
use super::space::MSI_X_VECTORS;
use super::surroundings::Surroundings;
use crate::layout::{DeviceLimits, Status};

/// The bit of the interrupt-clear register that belongs to the INTx line.
pub const INTX_PIN: u8 = 0;

#[derive(Clone, Copy, Debug)]
pub enum Interrupt {
    Pin,
    Vector(u16),
}

#[derive(Clone, Debug)]
pub struct EventQueue {
    pub context: RawContext,
    pub ring: Ring,
    pub interrupt: Interrupt,
    pub armed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Events {
    queues: FxHashMap<u32, EventQueue>,
    slots: u32,
    /// For each kind of event that MAP_EQ has routed, its queue.
    pub routes: FxHashMap<u8, u32>,
    /// The event cause register (ECR): a bit for each queue that has raised INTx.
    pub causes: u64,
    pub intx: bool,
}

impl Events {
    pub fn new(log_slots: u8) -> Result<Self, Refusal> {
        if log_slots > DeviceLimits::LOG_MAX_EQS {
            return Err(Refusal(Status::EXCEED_LIM, "the card has fewer event queues"));
        }
        Ok(Self { slots: 1 << log_slots, ..Self::default() })
    }

    pub fn open(&mut self, number: u32, queue: EventQueue) -> Result<(), Refusal> {
        if number >= self.slots {
            Err(Refusal::OUTSIDE_TABLE)
        } else if matches!(queue.interrupt, Interrupt::Vector(MSI_X_VECTORS..)) {
            Err(Refusal(Status::BAD_PARAM, "the card has no such interrupt"))
        } else if self.context(number).is_ok() {
            Err(Refusal(Status::BAD_RES_STATE, "the card already owns that queue"))
        } else {
            self.queues.insert(number, queue);
            Ok(())
        }
    }

    pub fn context(&self, number: u32) -> Result<&RawContext, Refusal> {
        self.queues.get(&number).map(|queue| &queue.context).ok_or(Refusal::NOT_OWNED)
    }

    pub fn close(&mut self, number: u32) {
        self.queues.remove(&number);
        self.routes.retain(|_, queue| *queue != number);
    }

    /// Sends to a queue the kinds of event whose bits are set, or stops doing so.
    pub fn route(&mut self, kinds: u64, number: u32, stop: bool) -> Result<(), Refusal> {
        self.context(number)?;
        let is_named = |kind: u8| kinds >> kind & 1 != 0;
        if stop {
            self.routes.retain(|&kind, queue| *queue != number || !is_named(kind));
        } else {
            self.routes.extend((0..64).filter(|&kind| is_named(kind)).map(|kind| (kind, number)));
        }
        Ok(())
    }

    pub fn ring(
        &mut self,
        page: u32,
        number: u32,
        request: RingRequest,
        host: &mut Surroundings<'_>,
    ) -> Result<(), &'static str> {
        let queue = self.queues.get_mut(&number).filter(|queue| queue.ring.listens_to(page));
        let queue = queue.ok_or("its page has no such event queue")?;
        queue.ring.consume(request);
        queue.armed |= request == RingRequest::Arm;
        self.interrupt_if_due(number, host);
        Ok(())
    }

    pub fn post(
        &mut self,
        number: u32,
        event: Event,
        regions: &Regions,
        host: &mut Surroundings<'_>,
    ) {
        let Some(queue) = self.queues.get_mut(&number) else {
            return host.refuse(format_args!("an event is lost: there is no EQ {number}"));
        };
        match queue.ring.push(regions, host.memory, event.into()) {
            Ok(()) => self.interrupt_if_due(number, host),
            Err(loss) => host.refuse(format_args!("EQ {number} loses an event: {}", loss.cause())),
        }
    }

    fn interrupt_if_due(&mut self, number: u32, host: &mut Surroundings<'_>) {
        let queue = self.queues.get_mut(&number);
        let Some(queue) = queue.filter(|queue| queue.armed && queue.ring.unread() > 0) else {
            return;
        };
        queue.armed = false;
        match queue.interrupt {
            Interrupt::Vector(vector) => host.observer.msi_x(vector),
            Interrupt::Pin => (self.causes, self.intx) = (self.causes | 1 << number, true),
        }
    }
}
