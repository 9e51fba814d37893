//! Completion queues.

use super::layout::{CqContext, Event, RingRequest, WorkCompletion};
use super::queues::{CompletionQueue, Interest, Queues};
use super::refusal::Refusal;
use super::ring::{Loss, Ring};
use super::surroundings::{PciObserver, Surroundings};
use crate::HostMemory;
use crate::layout::Status;

impl Queues {
    pub(super) fn open_cq(&mut self, number: u32, context: CqContext) -> Result<(), Refusal> {
        if context.number.get() != number {
            return Err(Refusal(Status::BAD_INDEX, "the context is that of another queue"));
        }
        for events in [context.completion_eq, context.error_eq] {
            let missing = Refusal(Status::BAD_RESOURCE, "its event queue does not exist");
            self.events.context(events.get()).or(Err(missing))?;
        }
        let ring = Ring::new(&context.ring, context.key.get(), context.domain.get())?;
        let armed = context.ring.is_armed().then_some(Interest::Any);
        let queue =
            CompletionQueue { context, ring, armed, announced: 0, solicited: 0, broken: false };
        self.cqs.insert(number, queue)
    }

    pub(super) fn ring_cq(
        &mut self,
        page: u32,
        number: u32,
        request: RingRequest,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) -> Result<(), &'static str> {
        let queue = self.cqs.get_mut(number).filter(|queue| queue.ring.listens_to(page));
        let queue = queue.ok_or("its page has no such completion queue")?;
        queue.ring.consume(request);
        queue.armed = queue.armed.max(match request {
            RingRequest::Arm => Some(Interest::Any),
            RingRequest::ArmForSolicited => Some(Interest::Solicited),
            _ => None,
        });
        self.notify_if_due(number, host);
        Ok(())
    }

    pub(super) fn complete(
        &mut self,
        number: u32,
        completion: WorkCompletion,
        solicited: bool,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        let Some(queue) = self.cqs.get_mut(number).filter(|queue| !queue.broken) else {
            return host.refuse(format_args!("a completion is lost: CQ {number:#x} is unusable"));
        };
        if let Err(loss) = queue.ring.push(&self.regions, host.memory, completion.into()) {
            host.refuse(format_args!("CQ {number:#x} breaks: {}", loss.cause()));
            queue.broken = true;
            let event = match loss {
                Loss::Overrun => Event::cq_overrun(number),
                Loss::Violation(_) => Event::cq_access_violation(number),
            };
            let events = queue.context.error_eq.get();
            return self.post_event(events, event, host);
        }
        if solicited {
            queue.solicited = queue.ring.produced;
        }
        self.notify_if_due(number, host);
    }

    /// An entry that came before the queue was armed counts too, if it is still unread: doorbells
    /// are posted writes, so it may have come after the driver last looked.
    fn notify_if_due(
        &mut self,
        number: u32,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        let Some(queue) = self.cqs.get_mut(number) else { return };
        let latest = match queue.armed {
            Some(Interest::Any) => queue.ring.produced,
            Some(Interest::Solicited) => queue.solicited,
            None => return,
        };
        if latest > queue.announced.max(queue.ring.consumed) {
            (queue.armed, queue.announced) = (None, queue.ring.produced);
            let events = queue.context.completion_eq.get();
            self.post_event(events, Event::completion(number), host);
        }
    }
}
