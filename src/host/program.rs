//! The QPs of programs, whose calls pass the kernel's `ib_uverbs` before its verbs.
//!
//! That layer lists each pair of GID and LID, and the verbs count each call that it lets through.
//! The table holds a QP once for a GID, so the three can disagree.

use mgm_hw_model::Qpn;

use super::machine::Host;
use crate::driver::{Driver, Purpose, Request, Verb};
use crate::report::Finding;
use crate::report::rules::membership::QP_STUCK;
use crate::text::{Counted, Errno};

impl<D: Driver> Host<D> {
    pub(crate) fn set_owner(&mut self, qpn: Qpn, is_program: bool) {
        self.qp(qpn);
        let listed = &mut self.queues.0.entry(qpn).or_default().listed;
        *listed = is_program.then(|| listed.take().unwrap_or_default());
    }

    /// Gives the result of a call that `ib_uverbs` answers by itself: a repeated attach, or a detach
    /// of a pair that it has not listed. Any other detach takes its pair off the list, come what may.
    #[inline]
    pub(crate) fn answer_for_program(&mut self, request: Request) -> Option<Result<(), Errno>> {
        let listed = self.queues.0.get_mut(&request.qpn())?.listed.as_mut()?;
        let answer = match request.with_pair()? {
            (Verb::Attach, pair) => listed.contains(&pair).then_some(Ok(())),
            (Verb::Detach, pair) => (!listed.remove(&pair)).then_some(Err(Errno::EINVAL)),
        }?;
        self.bus.begin(Purpose::Call);
        self.lapse_faults();
        Some(answer)
    }

    /// Takes note of a call that has reached the verbs.
    #[inline]
    pub(crate) fn note_for_program(&mut self, request: Request, has_succeeded: bool) {
        let Some(queue) = self.queues.0.get_mut(&request.qpn()) else { return };
        match (queue.listed.as_mut().zip(request.with_pair()), has_succeeded) {
            (Some((listed, (Verb::Attach, pair))), true) => drop(listed.insert(pair)),
            (Some((listed, (Verb::Detach, _))), false)
                if queue.attachments as usize > listed.len() =>
            {
                let (qpn, calls) = (request.qpn(), Counted(queue.attachments, "attach"));
                let pairs = Counted(listed.len(), "detach");
                let message = format!(
                    "QP {qpn} can never be destroyed: the verbs count {calls}, and its program has \
                     {pairs} left"
                );
                self.bus.findings.push(Finding::new(&QP_STUCK, message).with_qpn(qpn));
            }
            _ => {}
        }
    }
}
