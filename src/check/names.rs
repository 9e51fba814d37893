//! The plain QPs, groups and calls that generated scenarios use. Each kind counts from 0.

use mgm_hw_model::{Cast, FrameClass, Gid, Key, Lid, Loopback, Mac, Qpn};

use crate::driver::{Request, Verb};
use crate::scenario::Statement;

pub fn nth_gid(number: usize) -> Gid {
    Gid::from_bits((0xff12_401b_ffff << 80) + 1 + number as u128)
}

pub fn nth_group(number: usize) -> Key {
    nth_gid(number).into()
}

pub fn nth_mac(number: usize, class: FrameClass) -> Key {
    let base = if class.cast() == Cast::Multicast { 0x0100_5e00_0001 } else { 0x0200_0000_0001 };
    mac_key(base + number as u64, class)
}

/// The key of the address in the low 48 bits, on the class's port.
pub fn mac_key(address: u64, class: FrameClass) -> Key {
    let [_, _, bytes @ ..] = address.to_be_bytes();
    Key::ethernet(Mac::from_bytes(bytes), class.port())
}

pub fn nth_qp(number: usize) -> Qpn {
    Qpn::from_word(0x406 + number as u32)
}

pub fn attach(qpn: Qpn, key: Key) -> Request {
    Request::new(Verb::Attach, qpn, key)
}

pub fn attach_without_loopback(qpn: Qpn, key: Key) -> Request {
    Request::Attach { qpn, key, lid: Lid::FIRST_MULTICAST, loopback: Loopback::Off }
}

pub fn detach(qpn: Qpn, key: Key) -> Request {
    Request::new(Verb::Detach, qpn, key)
}

pub fn promisc(qpn: Qpn, class: FrameClass, on: bool) -> Request {
    Request::Promisc { qpn, class, on }
}

/// Whether it is a detach, or an end of promiscuous mode.
pub fn is_undoing(statement: &Statement) -> bool {
    matches!(
        statement,
        Statement::Call(Request::Detach { .. } | Request::Promisc { on: false, .. })
    )
}
