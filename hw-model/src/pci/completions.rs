//! Completion queues.

use super::layout::{Event, RingEntry};
use super::queues::{CompletionQueue, Interest, Queues};
use super::refusal::Refusal;
use super::ring::{Loss, RingRequest};
use super::surroundings::Surroundings;
use crate::layout::Status;

impl Queues {
    pub fn open_cq(&mut self, number: u32, queue: CompletionQueue) -> Result<(), Refusal> {
        for events in queue.error_eq.into_iter().chain([queue.completion_eq]) {
            let missing = Refusal(Status::BAD_RESOURCE, "its event queue does not exist");
            self.events.context(events).or(Err(missing))?;
        }
        self.cqs.insert(number, queue)
    }

    pub fn ring_cq(
        &mut self,
        page: u32,
        number: u32,
        request: RingRequest,
        host: &mut Surroundings<'_>,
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

    /// Says whether the queue has taken the entry.
    pub fn complete(
        &mut self,
        number: u32,
        entry: RingEntry,
        solicited: bool,
        host: &mut Surroundings<'_>,
    ) -> bool {
        let Some(queue) = self.cqs.get_mut(number).filter(|queue| !queue.broken) else {
            host.refuse(format_args!("a completion is lost: CQ {number:#x} is unusable"));
            return false;
        };
        if let Err(loss) = queue.ring.push(&self.regions, host.memory, entry) {
            host.refuse(format_args!("CQ {number:#x} breaks: {}", loss.cause()));
            queue.broken = true;
            let event = match loss {
                Loss::Overrun => Event::cq_overrun(number),
                Loss::Violation(_) => Event::cq_access_violation(number),
            };
            match queue.error_eq {
                Some(events) => self.events.post(events, event, &self.regions, host),
                None => self.announce(event, host),
            }
            return false;
        }
        if solicited {
            queue.solicited = queue.ring.produced;
        }
        self.notify_if_due(number, host);
        true
    }

    /// An entry that came before the queue was armed counts too, if it is still unread: doorbells
    /// are posted writes, so it may have come after the driver last looked. One that has had its
    /// event does not: while a port stops, `mlx4_en` arms from its interrupt handler without reading.
    fn notify_if_due(&mut self, number: u32, host: &mut Surroundings<'_>) {
        let Some(queue) = self.cqs.get_mut(number) else { return };
        let latest = match queue.armed {
            Some(Interest::Any) => queue.ring.produced,
            Some(Interest::Solicited) => queue.solicited,
            None => return,
        };
        if latest > queue.announced.max(queue.ring.consumed) {
            (queue.armed, queue.announced) = (None, queue.ring.produced);
            self.events.post(queue.completion_eq, Event::completion(number), &self.regions, host);
        }
    }
}
