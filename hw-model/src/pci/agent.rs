//! The commands for the ports, and the events and traps that follow from them.

use super::device::PciDevice;
use super::layout::Event;
use super::ports::CABLED;
use super::surroundings::{PciObserver, Surroundings};
use crate::layout::management::{Notice, Smp};
use crate::{HostMemory, Lid, Port, Qpn};

impl PciDevice {
    /// Tells a card from [`PciDevice::on_subnet`] that its link has come or gone. A port that the
    /// driver has not switched on stays down.
    pub fn set_link(
        &mut self,
        is_up: bool,
        memory: &mut impl HostMemory,
        observer: &mut impl PciObserver,
    ) {
        let was_active = self.ports.is_active();
        self.ports.set_link(is_up);
        self.announce_port(was_active, &mut Surroundings { memory, observer });
    }

    /// INIT_IB or CLOSE_IB.
    pub(super) fn switch_port(
        &mut self,
        port: Port,
        is_on: bool,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        let was_active = self.ports.is_active();
        self.ports.switch(port, is_on);
        self.announce_port(was_active, host);
    }

    /// MAD_IFC. The driver makes the events for a new LID, new P_Keys and client reregister itself.
    pub(super) fn answer_management(
        &mut self,
        smp: &mut Smp,
        port: Port,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        let (was_active, pkeys) =
            (self.ports.is_active(), self.ports.get_mut(port).pkey_table(None));
        self.ports.answer(smp, port);
        if self.ports.get_mut(port).pkey_table(None) != pkeys {
            for (number, pair) in self.queues.qps.iter() {
                if let Some(qp) = self.card.qps.get_mut(&Qpn::from_word(number)) {
                    qp.pkey = self.ports.get(qp.port).pkey(pair.context.pkey_index());
                }
            }
        }
        self.announce_port(was_active, host);
    }

    /// SET_IB. The card hands its trap to its own QP0 from LID 0, and the driver sends it on.
    pub(super) fn set_capabilities(
        &mut self,
        port: Port,
        mask: u32,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        let has_changed = self.ports.get_mut(port).set_capabilities(mask);
        let (lid, manager) = (self.ports.get(port).lid(), self.ports.get(port).manager_lid());
        if has_changed && port == CABLED && manager.is_some() && !self.ports.is_alone() {
            let trap = Smp::trap(&Notice::capabilities_changed(lid, mask), mask.into());
            self.take_in(&trap.to_wire(Lid::new(0), lid), host);
        }
    }

    fn announce_port(
        &mut self,
        was_active: bool,
        host: &mut Surroundings<impl HostMemory, impl PciObserver>,
    ) {
        if self.ports.is_active() != was_active {
            self.queues.announce(Event::port_changed(CABLED, !was_active), host);
        }
    }
}
