//! The verbs that make, change and destroy a QP.

use mgm_hw_model::{QpAttributes, Qpn};

use super::machine::Host;
use super::queues::Receives;
use crate::driver::Driver;
use crate::text::Errno;

impl<D: Driver> Host<D> {
    /// A QP's attributes. Naming it creates it.
    #[inline(always)]
    pub fn qp(&mut self, qpn: Qpn) -> QpAttributes {
        self.bus.card.qp(qpn).copied().unwrap_or_else(|| {
            self.set_qp(qpn, QpAttributes::default());
            QpAttributes::default()
        })
    }

    /// Creates or modifies a QP.
    #[inline(never)]
    pub fn set_qp(&mut self, qpn: Qpn, attributes: QpAttributes) {
        self.bus.card.set_qp(qpn, attributes);
        self.queues.0.entry(qpn).or_default();
    }

    /// The receives that a QP has left, to change. Naming it creates it.
    pub fn receives_mut(&mut self, qpn: Qpn) -> &mut Receives {
        self.qp(qpn);
        &mut self.queues.0.entry(qpn).or_default().receives
    }

    /// Destroys a QP. As in Linux this is EBUSY until each successful attach, repeats included,
    /// has had a successful detach.
    pub fn destroy_qp(&mut self, qpn: Qpn) -> Result<(), Errno> {
        if self.queues.0.get(&qpn).is_some_and(|queue| queue.attachments > 0) {
            return Err(Errno::EBUSY);
        }
        self.queues.0.remove(&qpn);
        self.bus.card.remove_qp(qpn);
        Ok(())
    }

    /// What the QP's last receive was filled with: the GRH, then the payload.
    pub fn last_received(&self, qpn: Qpn) -> Option<&[u8]> {
        let bytes = self.queues.0.get(&qpn)?.last_received.as_slice();
        (!bytes.is_empty()).then_some(bytes)
    }
}
