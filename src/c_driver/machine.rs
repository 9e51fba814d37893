//! Telling the shim which machine it is on, and hearing what the driver does to its cards.

use std::ffi::c_int;

use super::abi::MgmBus;
use super::callbacks::in_host;
use crate::driver::{Bus, CardId};

/// `struct mgm_machine`, which the shim exports under that name.
#[repr(C)]
pub struct ShimMachine {
    has_one_port: c_int,
    is_sriov_host: c_int,
    card_of_caller: [c_int; 2],
    use_card: unsafe extern "C" fn(*const MgmBus, c_int),
    reset_card: unsafe extern "C" fn(*const MgmBus),
}

impl ShimMachine {
    pub fn of(bus: &Bus) -> Self {
        Self {
            has_one_port: bus.cards.machine.has_one_port.into(),
            is_sriov_host: bus.cards.machine.is_sriov_host.into(),
            card_of_caller: bus.cards.called.map(|card| card as c_int),
            use_card,
            reset_card,
        }
    }
}

unsafe extern "C" fn use_card(host: *const MgmBus, card: c_int) {
    let card = if card == 0 { CardId::First } else { CardId::Second };
    // SAFETY: the shim calls this during a guarded call, with the pointer that it was given.
    unsafe { in_host(host, |_, bus| bus.turn_to(card)) }
}

unsafe extern "C" fn reset_card(host: *const MgmBus) {
    // SAFETY: as in `use_card`.
    unsafe { in_host(host, |_, bus| bus.cards.is_reset = true) }
}
